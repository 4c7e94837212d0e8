//! Why an exchange has no usable response.

use serde::{Deserialize, Serialize};

/// A failure to get a response, such as a timeout or a refused connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}: {detail}", kind.label())]
pub struct Fault {
    pub kind: FaultKind,
    pub detail: String,
}

impl Fault {
    pub fn new(kind: FaultKind, detail: impl ToString) -> Self {
        Self { kind, detail: detail.to_string() }
    }
}

/// The categories under which faults are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    Dns,
    Refused,
    Unreachable,
    Tls,
    Proxy,
    Reset,
    /// The connection ended before the answer did.
    Closed,
    Timeout,
    Malformed,
    TooLarge,
    /// throng declined to send: an unknown scheme, or an address that is not allowed.
    NotSent,
    OutOfFiles,
    OutOfPorts,
    /// A volunteer's browser would not follow a redirect.
    Blocked,
}

impl FaultKind {
    /// The words under which faults of this kind are counted.
    pub fn label(self) -> &'static str {
        match self {
            Self::Dns => "name not resolved",
            Self::Refused => "connection refused",
            Self::Unreachable => "host unreachable",
            Self::Tls => "TLS failed",
            Self::Proxy => "proxy failed",
            Self::Reset => "connection reset",
            Self::Closed => "connection closed early",
            Self::Timeout => "timed out",
            Self::Malformed => "malformed reply",
            Self::TooLarge => "reply too large",
            Self::NotSent => "not sent",
            Self::OutOfFiles => "out of file descriptors",
            Self::OutOfPorts => "out of local ports",
            Self::Blocked => "refused by the browser",
        }
    }

    /// Whether this machine ran out of a resource, which says nothing about the target.
    pub fn is_ours(self) -> bool {
        matches!(self, Self::OutOfFiles | Self::OutOfPorts)
    }
}
