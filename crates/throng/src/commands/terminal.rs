//! The flags that every command takes, for colour and progress.

use anstream::ColorChoice;
use clap::{Arg, ArgAction, ArgMatches};

pub fn flags() -> [Arg; 3] {
    let flag = |name: &'static str, help: &'static str| {
        Arg::new(name)
            .long(name)
            .help(help)
            .action(ArgAction::SetTrue)
            .global(true)
            .help_heading("Terminal")
    };
    [
        flag("quiet", "Show no progress, only the result").short('q'),
        flag("color", "Use colour even if the output is no terminal").overrides_with("no-color"),
        flag("no-color", "Use no colour, as with NO_COLOR"),
    ]
}

pub fn apply(given: &ArgMatches) {
    if given.get_flag("quiet") {
        throng_report::terminal::progress::silence();
    }
    if given.get_flag("no-color") {
        ColorChoice::Never.write_global();
    } else if given.get_flag("color") {
        ColorChoice::Always.write_global();
    }
}
