//! Connections that carry a series of messages: raw sockets, WebSockets and event streams.

pub mod events;
pub mod frames;
mod websocket;

use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Instant;

use throng_message::{Fault, Protocol, Request, Response, Timings};
use throng_model::{Delivery, Framing, HttpVersion, ReadMode};
use url::Url;

use crate::body::Gatherer;
use crate::dial::{Link, dial};
use crate::failure::{Attempt, closed_early, fault, not_sent, too_large};
use crate::http1::{Call, Decoder, encode_head};
use crate::runtime::yield_now;
use crate::stream::{Flow, Stream};

/// One user's open conversations, by URL.
#[derive(Default)]
pub struct Conversations(RefCell<Vec<(Arc<Url>, Box<Conversation>)>>);

struct Conversation {
    line: Line,
    speech: Speech,
}

enum Speech {
    Frames(frames::Frames),
    WebSocket(Box<websocket::WebSocket>),
    Events(Box<events::Events>),
}

impl Conversations {
    pub fn close(&self) {
        for (_, mut conversation) in self.0.borrow_mut().drain(..) {
            if let Speech::WebSocket(socket) = &mut conversation.speech {
                socket.say_goodbye(&mut conversation.line);
            }
        }
    }

    pub async fn exchange(
        &self,
        request: &Request,
        delivery: &Delivery,
        timings: &mut Timings,
    ) -> Result<Response, Fault> {
        let open = self.0.borrow_mut().extract_if(.., |(url, _)| *url == request.url).next();
        let mut conversation = match open {
            Some((_, conversation)) if !conversation.is_used_up() => conversation,
            _ => match Conversation::open(request, delivery, timings).await? {
                Ok(conversation) => Box::new(conversation),
                Err(refusal) => return Ok(refusal),
            },
        };
        let Conversation { line, speech } = &mut *conversation;
        line.stream.socket.limit_rate(delivery.limit_rate);
        let response = match speech {
            Speech::Frames(frames) => {
                let framing = if let ReadMode::Framed(framing) = &delivery.reading {
                    framing
                } else {
                    &Framing::UntilClose
                };
                frames.exchange(line, &request.body, framing, delivery).await
            }
            Speech::WebSocket(socket) => socket.exchange(line, &request.body, delivery).await,
            Speech::Events(events) => events.next(line, delivery).await,
        };
        line.stream.account(timings);
        if timings.bytes_received == 0 || delivery.reading == ReadMode::Nothing {
            timings.ended = Instant::now();
        }
        let mut response = response?;
        response.body_size = response.body.len() as u64;
        self.0.borrow_mut().push((Arc::clone(&request.url), conversation));
        Ok(response)
    }
}

impl Conversation {
    /// The inner error is an ordinary HTTP reply that came in place of a stream.
    async fn open(
        request: &Request,
        delivery: &Delivery,
        timings: &mut Timings,
    ) -> Result<Result<Self, Response>, Fault> {
        let unknown = || not_sent(format!("throng does not speak {}:", request.url.scheme()));
        let protocol = request.protocol().ok_or_else(unknown)?;
        let version = match protocol {
            // With this no application protocol is offered in the TLS handshake.
            Protocol::Socket => HttpVersion::Http10,
            Protocol::WebSocket | Protocol::Http => HttpVersion::Http11,
        };
        let mut link = dial(&request.url, delivery, version, timings).await?;
        let speech = match protocol {
            Protocol::Socket => Ok(Speech::Frames(frames::Frames::default())),
            Protocol::WebSocket => {
                websocket::open(&mut link, request, delivery, timings).await?.map(Speech::WebSocket)
            }
            Protocol::Http => {
                events::open(&mut link, request, delivery, timings).await?.map(Speech::Events)
            }
        };
        Ok(speech
            .map(|speech| Self { line: Line { stream: link.stream, flow: Flow::Open }, speech }))
    }

    /// Many socket services answer once and hang up; the next message then needs a new connection.
    fn is_used_up(&self) -> bool {
        matches!(&self.speech, Speech::Frames(frames) if frames.is_empty())
            && (self.line.flow == Flow::Closed || self.line.stream.socket.has_ended())
    }
}

/// Sends the request that opens a stream, and reads until the stream begins or the reply ends.
async fn ask(
    link: &mut Link,
    request: &Request,
    delivery: &Delivery,
    timings: &mut Timings,
    begins: impl Fn(&Response) -> bool,
) -> Result<Decoder, Fault> {
    let delivery = Delivery { keep_alive: true, keep_body: true, ..delivery.clone() };
    let decoder =
        Decoder::new(Gatherer::new(link.stream.blank_response(), &delivery), &request.method);
    let mut call = Call::new(encode_head(request, &delivery, &link.via), &request.body, decoder);
    let enough = |decoder: &Decoder| decoder.has_head() && begins(&decoder.body.response);
    let outcome = poll_fn(|context| call.poll(context, &mut link.stream, timings, enough)).await;
    link.stream.account(timings);
    match outcome? {
        Attempt::Done(()) => Ok(call.decoder),
        Attempt::NeverArrived => Err(closed_early()),
    }
}

struct Line {
    stream: Stream,
    flow: Flow,
}

impl Line {
    /// Waits for more bytes, and adds them to `inbox`, which holds less than one message.
    async fn receive(&mut self, inbox: &mut Vec<u8>, delivery: &Delivery) -> Result<(), Fault> {
        if self.flow == Flow::Closed {
            return Err(closed_early());
        }
        if inbox.len() as u64 > delivery.max_body {
            return Err(too_large(delivery.max_body));
        }
        if self.stream.socket.has_news() {
            // An endless stream must not starve other users or its own timeout.
            yield_now().await;
        }
        let receiving = poll_fn(|context| {
            self.stream.poll_receive(context, |bytes| inbox.extend_from_slice(bytes))
        });
        self.flow = receiving.await.map_err(fault)?;
        Ok(())
    }
}
