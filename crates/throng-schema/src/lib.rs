//! WSDL, OpenAPI, XSD and JSON Schema: read them, make samples, and check messages. No I/O.

mod coverage;
mod documents;
mod json;
mod meaning;
mod mime;
pub mod openapi;
mod scalar;
mod spec;
#[cfg(test)]
mod tests;
mod tree;
pub mod wsdl;
mod xsd;

pub use coverage::Seen;
pub use documents::{Document, Documents, Language};
pub use meaning::echo_difference;
pub use scalar::{Edge, Kind, Scalar, words};
pub use spec::{Detail, Operation, Problem, Reading, Spec};
pub use tree::{Content, Fill, Leaf, Name, Node, Wishes, Written};
