-- What lists and searches need. Times are microseconds, and `started_at` counts from 1970.
CREATE TABLE throng_runs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    command TEXT NOT NULL,
    test TEXT NOT NULL,
    environment TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    -- 'passed', 'failed' or 'incomplete', which is also what a run is until it ends.
    verdict TEXT NOT NULL,
    pinned BIGINT NOT NULL,
    elapsed BIGINT NOT NULL,
    requests BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    p50 BIGINT NOT NULL,
    p95 BIGINT NOT NULL,
    tests BIGINT NOT NULL,
    tests_failed BIGINT NOT NULL,
    labels TEXT NOT NULL,
    outline TEXT NOT NULL
);

CREATE INDEX throng_runs_by_time ON throng_runs (started_at);

-- Exported runs, gzipped: the whole, and without the timeline and the exchanges.
CREATE TABLE throng_run_documents (
    id TEXT PRIMARY KEY REFERENCES throng_runs (id) ON DELETE CASCADE,
    brief BYTEA NOT NULL,
    whole BYTEA NOT NULL
);
