//! Turn recordings, logs and specs into scenarios.
