//! All that is written to the terminal goes through here, so that it never collides with the progress.
//!
//! A reader that has had enough, as `head` has, is no failure: what cannot be written is dropped.

use std::io::{self, Write};

use anstream::adapter::strip_str;
use anstream::stream::{AsLockedWrite, RawStream};
use anstream::{AutoStream, ColorChoice};

use super::progress;
use super::style::{PLAIN, WARN, paint};

/// A line on standard output, formatted as by `println!`.
#[macro_export]
macro_rules! say {
    ($($words:tt)*) => { $crate::terminal::console::out(&(format!($($words)*) + "\n")) };
}

/// A line on standard error, formatted as by `eprintln!`.
#[macro_export]
macro_rules! remark {
    ($($words:tt)*) => { $crate::terminal::console::err(&(format!($($words)*) + "\n")) };
}

pub fn out(styled: &str) {
    show(anstream::stdout(), styled);
}

pub fn err(styled: &str) {
    show(anstream::stderr(), styled);
}

fn show(mut stream: AutoStream<impl RawStream + AsLockedWrite>, styled: &str) {
    // The stream would strip the styles too, but with a write for each piece between them.
    let plain =
        (stream.current_choice() == ColorChoice::Never).then(|| strip_str(styled).to_string());
    let _ = progress::aside(|| stream.write_all(plain.as_deref().unwrap_or(styled).as_bytes()));
}

/// Any text is safe here.
pub fn warn(message: &str) {
    remark!("{}: {}", paint(WARN.bold(), "warning"), paint(PLAIN, message));
}

/// Data for standard output, byte for byte. Tells whether anybody still reads it.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<bool> {
    let written = progress::aside(|| {
        let mut out = io::BufWriter::new(io::stdout().lock());
        write(&mut out).and_then(|()| out.flush())
    });
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}
