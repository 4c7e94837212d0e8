//! Start and drive Chromium.
