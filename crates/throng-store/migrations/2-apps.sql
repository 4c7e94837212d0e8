-- What exploring has found. `app` is a package, or a URL.
CREATE TABLE throng_app_findings (
    app TEXT NOT NULL,
    id TEXT NOT NULL,
    rule TEXT NOT NULL,
    subject TEXT NOT NULL,
    place TEXT NOT NULL,
    -- The steps that show it, one a line.
    steps TEXT NOT NULL,
    -- 'open', 'fixed' or 'dismissed'.
    standing TEXT NOT NULL,
    PRIMARY KEY (app, id)
);

-- How often an interruption harmed a kind of widget, in the latest exploration of each app that tried it.
CREATE TABLE throng_app_records (
    app TEXT NOT NULL,
    widget TEXT NOT NULL,
    interruption TEXT NOT NULL,
    trials BIGINT NOT NULL,
    bugs BIGINT NOT NULL,
    PRIMARY KEY (app, widget, interruption)
);
