//! HTTP/2 exchanges, on a connection that a task of its own keeps going.

use std::cell::{Cell, RefCell};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::{Buf, Bytes, BytesMut};
use h2::Reason;
use h2::client::SendRequest;
use throng_message::{Fault, FaultKind, Request, Response, Timings, Version};
use throng_model::Delivery;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::body::Gatherer;
use crate::failure::{Attempt, fault, malformed, not_sent};
use crate::http1::{host_and_port, needs_length};
use crate::runtime::{Task, spawn};
use crate::stream::{Flow, Stream};

/// Chrome's windows, so that flow control does not slow a download more than it would a browser's.
const STREAM_WINDOW: u32 = 6 << 20;
const CONNECTION_WINDOW: u32 = 15 << 20;
const NOT_IN_HTTP2: [&str; 6] =
    ["host", "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"];

pub struct Session {
    sender: RefCell<SendRequest<Bytes>>,
    wire: Rc<Wire>,
    driver: Task<()>,
}

/// What the driver shares with the exchanges.
struct Wire {
    stream: RefCell<Stream>,
    /// When the driver last received, and first wrote since an exchange cleared it.
    arrived: Cell<Option<Instant>>,
    written: Cell<Option<Instant>>,
}

impl Session {
    pub async fn start(stream: Stream) -> Result<Self, Fault> {
        let wire = Rc::new(Wire { stream: RefCell::new(stream), arrived: Cell::new(None), written: Cell::new(None) });
        let mut settings = h2::client::Builder::new();
        settings.initial_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
        settings.enable_push(false).max_header_list_size(300 << 10);
        let io = Io { wire: Rc::clone(&wire), unread: BytesMut::new() };
        let (sender, connection) = settings.handshake(io).await.map_err(h2_fault)?;
        // The connection's error reaches each exchange that it affects.
        let driver = spawn(async move { drop(connection.await) });
        Ok(Self { sender: RefCell::new(sender), wire, driver })
    }

    pub fn is_open(&self) -> bool {
        !self.driver.is_finished()
    }

    pub async fn exchange(
        self: &Rc<Self>,
        request: &Request,
        delivery: &Delivery,
        timings: &mut Timings,
    ) -> Result<Attempt<Response>, Fault> {
        // Only the client's pool and the caller hold the session, so the next write is this request.
        let alone = Rc::strong_count(self) == 2 && timings.connect.is_none();
        self.wire.written.set(None);
        self.wire.stream.borrow_mut().socket.limit_rate(delivery.limit_rate);
        let head = head_of(request).map_err(not_sent)?;
        let opened = self.sender.borrow().clone().send_request(head, request.body.is_empty());
        let Ok((reply, mut upload)) = opened else { return Ok(Attempt::NeverArrived) };
        if !request.body.is_empty() {
            upload.send_data(request.body.clone(), true).map_err(h2_fault)?;
        }
        let (head, mut download) = match reply.await {
            Ok(reply) => reply.into_parts(),
            Err(error) if was_unprocessed(&error) => return Ok(Attempt::NeverArrived),
            Err(error) => return Err(h2_fault(error)),
        };
        if let Some(written) = self.wire.written.get().filter(|_| alone) {
            timings.started = written;
        }
        timings.first_byte = self.wire.arrived.get().map(|at| at.saturating_duration_since(timings.started));

        let blank = self.wire.stream.borrow().blank_response();
        let mut body =
            Gatherer::new(Response { version: Version::Http2, status: head.status.as_u16(), ..blank }, delivery);
        for (name, value) in &head.headers {
            body.response.headers.push(name.as_str(), &String::from_utf8_lossy(value.as_bytes())).map_err(malformed)?;
        }
        body.expect(None, head.headers.contains_key(http::header::CONTENT_ENCODING))?;
        while let Some(bytes) = download.data().await {
            let bytes = bytes.map_err(h2_fault)?;
            body.push(&bytes)?;
            download.flow_control().release_capacity(bytes.len()).map_err(h2_fault)?;
        }
        self.wire.stream.borrow_mut().account(timings);
        timings.ended = self.wire.arrived.get().unwrap_or(timings.ended).max(timings.started);
        body.finish().map(Attempt::Done)
    }
}

fn head_of(request: &Request) -> http::Result<http::Request<()>> {
    let authority = request.headers.get("host").unwrap_or_else(|| host_and_port(&request.url));
    let uri = [request.url.scheme(), "://", authority, request.target()].concat();
    let mut head = http::Request::builder().method(&*request.method).uri(uri);
    for (name, value) in request.headers.iter() {
        if !NOT_IN_HTTP2.iter().any(|banned| name.eq_ignore_ascii_case(banned)) {
            head = head.header(name, value);
        }
    }
    if needs_length(request) && !request.headers.contains("content-length") {
        head = head.header(http::header::CONTENT_LENGTH, request.body.len());
    }
    head.body(())
}

/// The two ways in which a server promises that it did nothing with a request (RFC 9113, 8.7).
fn was_unprocessed(error: &h2::Error) -> bool {
    let promise = if error.is_go_away() { Reason::NO_ERROR } else { Reason::REFUSED_STREAM };
    error.is_remote() && error.reason() == Some(promise)
}

fn h2_fault(error: h2::Error) -> Fault {
    let (remote, detail) = (error.is_remote(), format!("HTTP/2: {error}"));
    match error.into_io() {
        Some(error) => fault(error),
        None => Fault::new(if remote { FaultKind::Reset } else { FaultKind::Malformed }, detail),
    }
}

/// A stream as the I/O traits that h2 wants.
struct Io {
    wire: Rc<Wire>,
    unread: BytesMut,
}

impl AsyncRead for Io {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Self { wire, unread } = self.get_mut();
        if !unread.is_empty() {
            let count = unread.len().min(buffer.remaining());
            buffer.put_slice(&unread[..count]);
            unread.advance(count);
            return Poll::Ready(Ok(()));
        }
        let (room, mut stream) = (buffer.remaining(), wire.stream.borrow_mut());
        let flow = ready!(stream.poll_receive(context, |bytes| {
            let (now, later) = bytes.split_at(bytes.len().min(buffer.remaining()));
            buffer.put_slice(now);
            unread.extend_from_slice(later);
        }))?;
        wire.arrived.set(stream.socket.traffic.arrived);
        if flow == Flow::Open && buffer.remaining() == room {
            // Only part of a TLS record came, and an empty read would mean the end.
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Io {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.wire.written.update(|written| written.or_else(|| Some(Instant::now())));
        self.wire.stream.borrow_mut().poll_send(context, &[IoSlice::new(bytes)])
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.wire.stream.borrow_mut().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
