//! Tests through the binary, a module for each topic.

mod help;
