//! Tests through the binary, a module for each topic.

mod browse;
mod crawl;
mod crawl_manners;
mod crawl_site;
mod diff;
mod directives;
mod explore;
mod help;
mod history;
mod hub;
mod hub_accounts;
mod init;
mod load;
mod mock;
mod record;
mod reports;
mod run;
mod scenario_safety;
mod scenario_sockets;
mod shares;
mod smoke;
mod specs;
mod suites;
mod verdicts;
mod workbench;
