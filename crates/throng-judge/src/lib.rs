//! Events and history in, findings out.
