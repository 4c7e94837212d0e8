//! Terminal, JSON, JUnit, HTML and other reports.
