//! Tests through the binary, a module for each topic.

mod help;
mod history;
mod reports;
mod verdicts;
mod init;
mod run;
mod suites;
mod load;
