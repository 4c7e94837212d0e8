//! The hub: a web app, its API and scheduler, and the nodes that work for it.
