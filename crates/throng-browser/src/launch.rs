//! Where the browser is, and how it is started.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, io};

use crate::Error;

const NAMES: [&str; 5] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];
const ON_MACOS: &str = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

const FLAGS: [&str; 14] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-quic",
    "--disable-gpu",
    // Containers often have too little shared memory.
    "--disable-dev-shm-usage",
    "--mute-audio",
];

pub fn find() -> Result<PathBuf, Error> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let on_path = NAMES.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    let found = || on_path.chain([ON_MACOS.into()]).find(|path| path.is_file());
    env::var_os("THRONG_CHROMIUM").map(PathBuf::from).or_else(found).ok_or(Error::NotFound)
}

/// The child's standard input and output carry the protocol.
pub fn command(program: &Path, profile: &Path, flags: &[&str], log: &Path) -> io::Result<Child> {
    // Chromium wants the pipes as descriptors 3 and 4, which a shell can arrange without unsafe code.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#]).arg(program);
    command.args(FLAGS).args(flags).arg(format!("--user-data-dir={}", profile.display()));
    // The profile is ours, so its owner is our user. Chromium's sandbox refuses root.
    if profile.metadata()?.uid() == 0 {
        command.arg("--no-sandbox");
    }
    // In a group of its own it does not see Ctrl-C, so pages under way can finish.
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(log)?).spawn()
}
