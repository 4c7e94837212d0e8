//! Where Chromium is installed, and how it takes its pipes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

pub fn usual_places() -> Vec<PathBuf> {
    let roots = ["ProgramFiles", "ProgramFiles(x86)", "LocalAppData"].map(std::env::var_os);
    let under_roots =
        |program| roots.iter().flatten().map(move |root| Path::new(root).join(program));
    let programs =
        [r"Google\Chrome\Application\chrome.exe", r"Microsoft\Edge\Application\msedge.exe"];
    programs.into_iter().flat_map(under_roots).collect()
}

pub fn can_use_sandbox() -> bool {
    true
}

pub fn start(
    program: &Path,
    flags: &[OsString],
    (commands, replies): (PipeReader, PipeWriter),
    log: File,
) -> io::Result<Child> {
    let handles = [commands.as_raw_handle(), replies.as_raw_handle()];
    for handle in handles {
        // SAFETY: the handle is open.
        super::check(unsafe {
            SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT)
        })?;
    }
    let mut command = Command::new(program);
    // An inherited handle has the same number in the child.
    command.args(flags).arg(format!(
        "--remote-debugging-io-pipes={},{}",
        handles[0].addr(),
        handles[1].addr()
    ));
    command
        .creation_flags(CREATE_NEW_PROCESS_GROUP)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
}
