//! Read and rewrite messages: fields, documents, cookies, links and masking. No I/O.

mod exchange;
mod fault;
mod headers;
pub mod links;

pub use exchange::{Certificate, Exchange, Request, Response, Timings, Version};
pub use fault::{Fault, FaultKind};
pub use headers::{BadHeader, Headers};
