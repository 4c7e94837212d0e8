//! Where Chromium is installed, and how it takes its pipes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

/// Where to look when it is not on `PATH`.
pub fn usual_places() -> Vec<PathBuf> {
    vec!["/Applications/Google Chrome.app/Contents/MacOS/Google Chrome".into()]
}

/// Chromium's sandbox refuses root.
pub fn can_use_sandbox() -> bool {
    !rustix::process::geteuid().is_root()
}

/// Starts it so that it reads `commands`, writes `replies`, and does not see Ctrl-C.
pub fn start(
    program: &Path,
    flags: &[OsString],
    (commands, replies): (PipeReader, PipeWriter),
    log: File,
) -> io::Result<Child> {
    // Chromium wants the pipes as descriptors 3 and 4, which a shell can arrange without unsafe code.
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#])
        .arg(program)
        .args(flags);
    command.process_group(0).stdin(commands).stdout(replies).stderr(log).spawn()
}
