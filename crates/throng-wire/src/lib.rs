//! Sockets, TLS, HTTP/1.1, HTTP/2, socket framing and proxies.
