use testkit::{Reply, Server, read_request};
use throng_model::{Framing, ReadMode};
use tungstenite::Message;

use super::*;

#[test]
fn framed_messages_share_a_socket() {
    let server = Server::raw(None, |stream| {
        let mut message = [0; 7];
        while stream.read_exact(&mut message).is_ok() {
            stream.write_all(&message.to_ascii_uppercase()).unwrap();
        }
    });
    let url = format!("tcp://{}", server.address());
    let delivery = Delivery {
        reading: ReadMode::Framed(Framing::Digits { width: 4, inclusive: false }),
        ..direct()
    };
    let [first, second] = send_all([post(&url, "abc"), post(&url, "def")], &delivery);
    assert_eq!((text(&first), text(&second), server.connections()), ("ABC", "DEF", 1));
}

#[test]
fn a_socket_that_answers_and_closes_is_opened_again() {
    let server = Server::raw(None, |stream| {
        stream.read_exact(&mut [0]).unwrap();
        stream.write_all(b"bye").unwrap();
    });
    let url = format!("tcp://{}", server.address());
    let delivery = Delivery { reading: ReadMode::Framed(Framing::UntilClose), ..direct() };
    let [_, second] = send_all([post(&url, "a"), post(&url, "b")], &delivery);
    assert_eq!((text(&second), server.connections()), ("bye", 2));
}

#[test]
fn a_websocket_gives_one_message_a_step_and_answers_pings() {
    let server = Server::raw(None, |stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        socket.send(Message::text("welcome")).unwrap();
        let question = socket.read().unwrap();
        socket.send(Message::Ping("?".into())).unwrap();
        assert!(socket.read().unwrap().is_pong() && question.is_text());
        socket.send(question).unwrap();
        socket.close(None).unwrap();
    });
    let url = format!("ws://{}/chat", server.address());
    let [welcome, echo, closed] = send_all([get(&url), post(&url, "hi"), get(&url)], &direct());
    assert_eq!((text(&welcome), text(&echo), fault(&closed)), ("welcome", "hi", FaultKind::Closed));
}

#[test]
fn a_websocket_handshake_is_checked_and_a_close_is_answered() {
    let answered = |headers: &'static str| {
        let (tell, told) = std::sync::mpsc::channel();
        let server = Server::raw(None, move |stream| {
            let request = read_request(stream).unwrap();
            let key = tungstenite::handshake::derive_accept_key(
                request.header("Sec-WebSocket-Key").unwrap().as_bytes(),
            );
            let head = format!(
                "HTTP/1.1 101 X\r\nConnection: upgrade\r\nSec-WebSocket-Accept: {key}\r\n{headers}\r\n"
            );
            stream.write_all(&[head.as_bytes(), b"\x88\0"].concat()).unwrap();
            let mut first = [0];
            tell.send(stream.read_exact(&mut first).ok().map(|()| first[0])).unwrap();
        });
        (fault(&send(get(&format!("ws://{}/", server.address())), &direct())), told.recv().unwrap())
    };
    assert_eq!(answered("Upgrade: WebSocket\r\n"), (FaultKind::Closed, Some(0x88)));
    for headers in [
        "",
        "Upgrade: websocket\r\nSec-WebSocket-Protocol: unasked\r\n",
        "Upgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n",
    ] {
        assert_eq!(answered(headers), (FaultKind::Malformed, None), "{headers}");
    }
}

#[test]
fn a_refused_websocket_is_an_ordinary_reply() {
    let server = Server::http(|_| Reply::status(401));
    assert_eq!(
        send(get(&format!("ws://{}/", server.address())), &direct()).response.unwrap().status,
        401
    );
}

#[test]
fn events_come_one_a_step_while_the_stream_stays_open() {
    let server = Server::raw(None, |stream| {
        read_request(stream);
        stream
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
            .unwrap();
        for chunk in ["data: one\n\nevent: pri", "ce\ndata: two\n\n"] {
            stream.write_all(format!("{:x}\r\n{chunk}\r\n", chunk.len()).as_bytes()).unwrap();
        }
        read_request(stream);
    });
    let [one, two] = send_all(
        [get(&server.url("/")), get(&server.url("/"))],
        &Delivery { reading: ReadMode::Event, ..direct() },
    );
    assert_eq!((text(&one), text(&two)), ("one", "two"));
    assert_eq!(two.response.unwrap().headers.get("sse-event"), Some("price"));
}
