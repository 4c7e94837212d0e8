//! A loopback server with a thread for each connection.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// A connection, with or without TLS.
pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// A request that a test server received.
#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    /// The path and query.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(have, _)| have.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// A response for a test server to send.
#[derive(Clone, Debug)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self { status, headers: String::new(), body: Vec::new() }
    }

    pub fn ok(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::status(200).header("Content-Type", content_type).body(body)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    fn to_wire(&self, with_body: bool) -> Vec<u8> {
        let head = format!(
            "HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n",
            self.status,
            self.headers,
            self.body.len()
        );
        [head.as_bytes(), if with_body { &self.body } else { &[] }].concat()
    }
}

/// Reads one request, and not a byte more; `None` when the connection ends.
pub fn read_request(stream: &mut dyn Read) -> Option<Received> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).ok()?;
        head.extend(byte);
    }
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).ok()?;
    let pair = |header: &httparse::Header| {
        (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned())
    };
    let mut request = Received {
        method: parsed.method?.to_owned(),
        target: parsed.path?.to_owned(),
        headers: parsed.headers.iter().map(pair).collect(),
        body: Vec::new(),
    };
    request.body =
        vec![0; request.header("Content-Length").map_or(Some(0), |length| length.parse().ok())?];
    stream.read_exact(&mut request.body).ok()?;
    Some(request)
}

#[derive(Default)]
struct ServerState {
    requests: Mutex<Vec<Received>>,
    connections: AtomicUsize,
    stopped: AtomicBool,
}

/// A test server that records its requests. It stops listening when dropped.
pub struct Server {
    address: SocketAddr,
    secure: bool,
    state: Arc<ServerState>,
}

impl Server {
    pub fn http(answer: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        Self::answering("127.0.0.1:0", None, answer)
    }

    pub fn https(
        tls: ServerConfig,
        answer: impl Fn(&Received) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::answering("127.0.0.1:0", Some(tls), answer)
    }

    pub fn answering(
        address: &str,
        tls: Option<ServerConfig>,
        answer: impl Fn(&Received) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::start(address, tls, move |stream, state| {
            while let Some(request) = read_request(stream) {
                state.requests.lock().unwrap().push(request.clone());
                if stream.write_all(&answer(&request).to_wire(request.method != "HEAD")).is_err() {
                    break;
                }
            }
        })
    }

    /// Hands each connection to `serve`, for other protocols and for invalid HTTP.
    pub fn raw(
        tls: Option<ServerConfig>,
        serve: impl Fn(&mut dyn Stream) + Send + Sync + 'static,
    ) -> Self {
        Self::start("127.0.0.1:0", tls, move |stream, _| serve(stream))
    }

    fn start(
        address: &str,
        tls: Option<ServerConfig>,
        serve: impl Fn(&mut dyn Stream, &ServerState) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            secure: tls.is_some(),
            state: Arc::default(),
        };
        let state = Arc::clone(&server.state);
        let serve = Arc::new(serve);
        let tls = tls.map(Arc::new);
        std::thread::spawn(move || {
            for mut socket in
                listener.incoming().flatten().take_while(|_| !state.stopped.load(Ordering::SeqCst))
            {
                state.connections.fetch_add(1, Ordering::SeqCst);
                let _ = socket.set_nodelay(true);
                let state = Arc::clone(&state);
                let serve = Arc::clone(&serve);
                let tls = tls.clone();
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(
                        &mut StreamOwned::new(ServerConnection::new(tls).unwrap(), socket),
                        &state,
                    ),
                    None => serve(&mut socket, &state),
                });
            }
        });
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The origin followed by `path`.
    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", if self.secure { "https" } else { "http" }, self.address)
    }

    pub fn requests(&self) -> Vec<Received> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}
