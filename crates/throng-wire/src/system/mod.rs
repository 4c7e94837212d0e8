//! The boundary behind which all that is particular to an operating system stays.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod os;

pub(crate) use os::*;

/// How many connections this machine lets the process hold.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub open_files: u64,
    /// To one address and port, where the system tells.
    pub local_ports: Option<u64>,
}

/// Raises the limit on open files as far as is allowed.
pub fn allowance() -> Allowance {
    Allowance { open_files: rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX), local_ports: local_ports() }
}
