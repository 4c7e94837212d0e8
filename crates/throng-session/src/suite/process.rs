//! A command in a process group of its own, which never outlives throng.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, waitpgid};
use throng_message::Masker;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
pub const POLL: Duration = Duration::from_millis(10);
const TAIL_LINES: usize = 30;
const TAIL_LINE_LENGTH: usize = 500;
const LONGEST_LINE: u64 = 1 << 20;
/// Its input ends when throng does, even by `kill -9`.
const GUARD: &str = r#"read group && { read _; kill -TERM "-$group" && sleep 3 && kill -KILL "-$group"; }"#;

/// What commands printed, masked.
#[derive(Clone)]
pub struct Log(Arc<Mutex<Lines>>, Arc<Masker>);

struct Lines {
    file: Option<File>,
    tail: VecDeque<String>,
    /// Until a line holds it.
    awaited: Option<String>,
}

impl Log {
    pub fn new(file: Option<File>, masker: &Arc<Masker>, awaited: Option<String>) -> Self {
        Self(Arc::new(Mutex::new(Lines { file, tail: VecDeque::new(), awaited })), Arc::clone(masker))
    }

    fn lines(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn still_awaits(&self) -> bool {
        self.lines().awaited.is_some()
    }

    pub fn tail(&self) -> String {
        self.lines().tail.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    fn follow(&self, output: impl Read) {
        let (mut output, mut line) = (BufReader::new(output), Vec::new());
        while output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&line)).to_string();
            let masked = self.1.text(&text);
            let mut lines = self.lines();
            lines.awaited.take_if(|awaited| text.contains(awaited.as_str()));
            // A full disk must not block the command.
            lines.file.take_if(|file| file.write_all(masked.as_bytes()).is_err());
            if lines.tail.len() == TAIL_LINES {
                lines.tail.pop_front();
            }
            lines.tail.push_back(masked[..masked.floor_char_boundary(TAIL_LINE_LENGTH)].to_owned());
            line.clear();
        }
    }
}

/// Dropping it stops the whole group.
pub struct Process {
    child: Child,
    guard: Child,
    output_ended: Receiver<()>,
}

impl Process {
    pub fn start(mut command: Command, log: &Log) -> io::Result<Self> {
        // Orphans come to us, to be reaped: in a container nobody else may, and the group would never seem empty.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let mut guard = Command::new("sh");
        guard.args(["-c", GUARD]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut guard = guard.process_group(0).spawn()?;
        let (output, input) = io::pipe()?;
        let child = command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input).process_group(0).spawn()?;
        let told = guard.stdin.as_mut().map(|guard| writeln!(guard, "{}", child.id()));
        let ((ended, output_ended), log) = (channel(), log.clone());
        let process = Self { child, guard, output_ended };
        told.transpose()?;
        thread::Builder::new().spawn(move || {
            log.follow(output);
            drop(ended);
        })?;
        Ok(process)
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// `None` if `give_up` said so first.
    pub fn wait(&mut self, give_up: impl Fn() -> bool) -> Option<ExitStatus> {
        while self.status().is_none() && !give_up() {
            thread::sleep(POLL);
        }
        self.status()
    }

    /// Whether the group is gone.
    fn end_with(&mut self, signal: Signal) -> bool {
        let (group, deadline) = (Pid::from_child(&self.child), Instant::now() + GRACE);
        let _ = kill_process_group(group, signal);
        loop {
            while waitpgid(group, WaitOptions::NOHANG).is_ok_and(|reaped| reaped.is_some()) {}
            let is_gone = test_kill_process_group(group).is_err();
            if is_gone || Instant::now() > deadline {
                return is_gone;
            }
            thread::sleep(POLL / 5);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.end_with(Signal::TERM) {
            self.end_with(Signal::KILL);
        }
        let _ = (self.guard.kill(), self.guard.wait());
        // A daemon that left the group may hold the pipe for ever.
        let _ = self.output_ended.recv_timeout(POLL * 50);
    }
}
