//! Tests that the commands and flags in the manual and in `--help` are real.

use clap::error::ErrorKind;
use clap::{Command, CommandFactory};
use regex::Regex;
use testkit::manual::PAGES;

use super::reference::with_subcommands;

/// The words of each call of throng in a script, up to a pipe or a redirection.
fn calls(script: &str) -> Vec<Vec<String>> {
    let variable = Regex::new(r"\$\{\{.*?\}\}|\$\(\(.*?\)\)|\$\w+").unwrap();
    let script = script.replace("\\\n", " ").replace("\"$START\"", "14:00");
    let script = variable.replace_all(&script, "1").replace("1/1", "0/1");
    let call =
        Regex::new(r"(?m)(?:^|[|&(]|run:|script:|-c '|=\S+ ) *(throng .*?)(?:'$|$)").unwrap();
    let words = |line: &str| {
        let line = line.split(" # ").next().unwrap_or_default().trim_end().trim_end_matches(')');
        let words = shlex::split(line).or_else(|| shlex::split(&format!("{line}'")));
        words.unwrap_or_else(|| panic!("a quote is open in {line}"))
    };
    let lines = call.captures_iter(&script).map(|found| words(&found[1]));
    let commands = |words: Vec<String>| {
        let parts =
            words.split(|word| ["|", "&", "&&", "||", ">", ">>", "<"].contains(&word.as_str()));
        parts
            .filter(|part| part.first().is_some_and(|first| first == "throng"))
            .map(<[_]>::to_vec)
            .collect::<Vec<_>>()
    };
    lines.flat_map(commands).collect()
}

#[test]
fn every_example_parses() {
    let program = super::program_definition();
    let helps = with_subcommands(&program)
        .into_iter()
        .filter_map(|command| Some(command.get_after_help()?.to_string()));
    let blocks = PAGES
        .iter()
        .flat_map(|page| page.blocks("sh").chain(page.blocks("yaml")).map(str::to_owned));
    let calls: Vec<_> = blocks.chain(helps).flat_map(|script| calls(&script)).collect();
    assert!(calls.len() > 100, "only {} examples were found", calls.len());
    let complaint = |words: &Vec<String>| {
        let error = crate::commands::Command::command().try_get_matches_from(words).err()?;
        let is_wrong = ![ErrorKind::DisplayHelp, ErrorKind::DisplayVersion].contains(&error.kind());
        is_wrong.then(|| format!("{}\n{error}\n", words.join(" ")))
    };
    assert_eq!(calls.iter().filter_map(complaint).collect::<String>(), "");
}

fn has_flag(command: &Command, flag: &str) -> bool {
    let names = command.get_arguments().flat_map(|argument| {
        argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default())
    });
    names.into_iter().any(|name| name == flag)
}

#[test]
fn every_command_and_flag_in_the_prose_exists() {
    let program = super::program_definition();
    let mut unknown = Vec::new();
    let flag = Regex::new(r"(?:^|[ \[])--([a-z][\w.-]*)").unwrap();
    // These speak of other programs too, or of flags that are gone.
    let pages = PAGES
        .iter()
        .filter(|page| !["docs/performance.md", "CHANGELOG.md"].contains(&page.name.as_str()));
    for page in pages {
        for span in page.spans() {
            let named = span.strip_prefix("throng ").and_then(|rest| rest.split(' ').next());
            let commands = match named.filter(|name| name.starts_with(char::is_lowercase)) {
                Some(name) => {
                    program.find_subcommand(name).map(with_subcommands).unwrap_or_default()
                }
                None if span.starts_with("--") || named.is_some() => with_subcommands(&program),
                None => continue,
            };
            let is_known = |flag: &str| commands.iter().any(|command| has_flag(command, flag));
            if commands.is_empty() || !flag.captures_iter(span).all(|found| is_known(&found[1])) {
                unknown.push(format!("{}: {span}", page.name));
            }
        }
    }
    assert!(unknown.is_empty(), "{unknown:#?}");
}
