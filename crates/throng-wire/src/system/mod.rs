//! The boundary behind which all that is particular to an operating system stays.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod os;

pub(crate) use os::*;

/// Lets the process open as many files and sockets as the system allows, and returns how many that is.
pub fn raise_open_file_limit() -> u64 {
    rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX)
}
