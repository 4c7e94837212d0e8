//! Hurl's flags that throng lacks. Each is refused by name, with what to do instead.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

/// The flag, whether it takes a value, and the advice.
const REFUSED: [(&str, bool, &str); 10] = [
    ("http3", false, "throng speaks HTTP/1 and HTTP/2"),
    ("ntlm", false, "throng has Basic, Digest and AWS authentication"),
    ("negotiate", false, "throng has Basic, Digest and AWS authentication"),
    ("no-cookie-store", false, "put `# @cookie_storage_clear` before a step"),
    ("pinnedpubkey", true, "write `pinnedpubkey: HASHES` under [Options]"),
    ("no-proxy", true, "set the environment variable no_proxy"),
    ("noproxy", true, "set the environment variable no_proxy"),
    ("repeat", true, "use `throng load --iterations N`"),
    ("pretty", false, "use `-o - | jq`"),
    ("ssl-no-revoke", false, "throng does not check revocation, so leave it out"),
];

/// The flags of Hurl that are parsed only to be refused.
#[derive(Debug)]
pub struct UnsupportedHurlFlags;

impl Args for UnsupportedHurlFlags {
    fn augment_args(command: Command) -> Command {
        command.args(REFUSED.map(|(name, has_value, _)| {
            let action = if has_value { ArgAction::Append } else { ArgAction::Count };
            Arg::new(name).long(name).action(action).allow_negative_numbers(has_value).hide(true)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for UnsupportedHurlFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_given =
            |name| matches.value_source(name) == Some(clap::parser::ValueSource::CommandLine);
        let Some((name, .., advice)) = REFUSED.into_iter().find(|(name, ..)| is_given(name)) else {
            return Ok(Self);
        };
        Err(clap::Error::raw(
            clap::error::ErrorKind::UnknownArgument,
            format!("--{name} is not supported: {advice}\n"),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(drop)
    }
}
