-- Every save of a project's file. The content is gzipped, and the current version is the one in throng_files.
CREATE TABLE throng_file_versions (
    project TEXT NOT NULL REFERENCES throng_projects (name) ON DELETE CASCADE,
    path TEXT NOT NULL,
    version BIGINT NOT NULL,
    author TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (project, path, version)
);

CREATE TABLE throng_files (
    project TEXT NOT NULL REFERENCES throng_projects (name) ON DELETE CASCADE,
    path TEXT NOT NULL,
    version BIGINT NOT NULL,
    is_deleted BIGINT NOT NULL,
    PRIMARY KEY (project, path)
);

-- The kind is `variable`, `secret` or `private`. All but a variable are sealed with the hub's key, which is not in the store.
CREATE TABLE throng_project_values (
    project TEXT NOT NULL REFERENCES throng_projects (name) ON DELETE CASCADE,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (project, name)
);
