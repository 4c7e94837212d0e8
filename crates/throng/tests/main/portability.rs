//! Only throng-system may know which operating system it runs on.

use std::path::{Path, PathBuf};

use regex::RegexSet;
use testkit::manual;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn no_other_crate_has_code_for_one_operating_system() {
    let unportable = RegexSet::new([
        r"(?-u)\bos::(unix|linux|windows|fd)\b",
        r"(?-u)\b(libc|rustix|rlimit|signal_hook|windows_sys)::",
        r"cfg.*(?-u:\b(unix|windows|target_os|target_family)\b)",
        r#""/(proc|sys)/"#,
        r#"Command::new\("(/bin/)?sh""#,
        r"canonicalize\(",
    ])
    .unwrap();
    let crates = entries(&manual::root().join("crates"));
    let portable =
        crates.filter(|path| !path.ends_with("throng-system") && !path.ends_with("testkit"));
    let mut pending: Vec<_> = portable.map(|path| path.join("src")).collect();
    let mut found = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(entries(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let lines = text.lines().filter(|line| unportable.is_match(line));
            found.extend(lines.map(|line| format!("{}: {line}", path.display())));
        }
    }
    assert!(found.is_empty(), "move this into throng-system, or use what is there: {found:#?}");
}
