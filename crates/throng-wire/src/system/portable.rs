//! Other systems: the same functions as in `linux.rs`, from what every system has.

use std::io::{self, Read};
use std::time::{Duration, SystemTime};

use socket2::Socket;

pub fn is_out_of_files(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

pub fn is_connecting(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock || error.raw_os_error() == Some(libc::EINPROGRESS)
}

pub fn sharpen_timers() {}

pub fn wait(poll: &mut mio::Poll, events: &mut mio::Events, timeout: Option<Duration>) -> io::Result<()> {
    poll.poll(events, timeout)
}

pub fn stamp_arrivals(_: &Socket) {}

pub fn receive(mut socket: &Socket, buffer: &mut [u8]) -> io::Result<(usize, Option<SystemTime>)> {
    Ok((socket.read(buffer)?, None))
}

pub fn unacknowledged(_: &Socket) -> u64 {
    0
}
