-- What smoke tests have shown, as JSON. `library` is a library's id with an environment, and `part` an interface's file
-- or the library's own record.
CREATE TABLE throng_case_history (
    library TEXT NOT NULL,
    part TEXT NOT NULL,
    memory TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    PRIMARY KEY (library, part)
);
