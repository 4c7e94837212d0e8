-- Times are microseconds since 1970, by the database's clock. An empty text means none.
CREATE TABLE throng_users (
    name TEXT PRIMARY KEY,
    -- Argon2, as a PHC string.
    password TEXT NOT NULL,
    is_administrator BIGINT NOT NULL
);

CREATE TABLE throng_tokens (
    id TEXT PRIMARY KEY,
    -- SHA-256. The token itself is shown once, and kept nowhere.
    digest TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL REFERENCES throng_users (name) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    used_at BIGINT NOT NULL
);

-- Recent attempts to sign in that did not succeed.
CREATE TABLE throng_attempts (name TEXT NOT NULL, address TEXT NOT NULL, made_at BIGINT NOT NULL);

CREATE TABLE throng_projects (name TEXT PRIMARY KEY, allow_list TEXT NOT NULL, webhook TEXT NOT NULL);

CREATE TABLE throng_members (
    project TEXT NOT NULL REFERENCES throng_projects (name) ON DELETE CASCADE,
    member TEXT NOT NULL REFERENCES throng_users (name) ON DELETE CASCADE,
    role TEXT NOT NULL,
    PRIMARY KEY (project, member)
);

CREATE TABLE throng_audit (
    done_at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    address TEXT NOT NULL,
    project TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
);

CREATE INDEX throng_audit_by_time ON throng_audit (done_at);

CREATE TABLE throng_hubs (id TEXT PRIMARY KEY, seen_at BIGINT NOT NULL);

CREATE TABLE throng_nodes (
    id TEXT PRIMARY KEY,
    -- The hub that it is connected to, and the run that has claimed it.
    hub TEXT NOT NULL,
    run TEXT NOT NULL,
    profile TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    runs BIGINT NOT NULL,
    busy_for BIGINT NOT NULL
);

-- The runs that are under way, and the hub that conducts each.
CREATE TABLE throng_jobs (id TEXT PRIMARY KEY, project TEXT NOT NULL, hub TEXT NOT NULL);

CREATE TABLE throng_schedules (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES throng_projects (name) ON DELETE CASCADE,
    name TEXT NOT NULL,
    cron TEXT NOT NULL,
    zone TEXT NOT NULL,
    task TEXT NOT NULL,
    -- The largest number while it is paused.
    next_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    last_run TEXT NOT NULL,
    last_problem TEXT NOT NULL
);

-- The one run that volunteers are making against an origin, since its permit's rate is for all runs together.
CREATE TABLE throng_permit_uses (origin TEXT PRIMARY KEY, run TEXT NOT NULL REFERENCES throng_jobs (id) ON DELETE CASCADE);

-- A holder is `user:NAME`, or the digest of a key that stays in a volunteer's browser.
CREATE TABLE throng_credits (holder TEXT PRIMARY KEY, name TEXT NOT NULL, earned BIGINT NOT NULL, spent BIGINT NOT NULL);

CREATE INDEX throng_runs_by_project ON throng_runs (project, started_at);
