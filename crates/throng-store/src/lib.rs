//! Runs and their history, in SQLite or PostgreSQL.
