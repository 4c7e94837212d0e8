//! Steps on raw sockets, WebSockets and event streams.

use testkit::{Authority, Reply, Server, Stream, project, read_request};

fn passes(scenario: &str, server: &Server, requests: u64) {
    let project = project!().file("a.hurl", scenario);
    let socket = format!("--variable=socket={}", server.address());
    project.run(&["run", "a.hurl", "--insecure", &socket]).exits(0);
    let outcome = project
        .report(&["load", "a.hurl", "--users=2", "--iterations=4", "--insecure", &socket])
        .exits(0);
    assert_eq!(outcome.json["totals"]["requests"], 4 * requests);
}

#[test]
fn a_framed_message_travels_in_its_character_set() {
    let server = Server::raw(None, |stream| {
        let mut message = [0; 15];
        while stream.read_exact(&mut message).is_ok() && message == *b"0011<a>\xc4\xe3\xba\xc3</a>"
        {
            stream
                .write_all(b"0048<?xml version=\"1.0\" encoding=\"GBK\"?><r>\xc4\xe3\xba\xc3</r> ")
                .unwrap();
        }
    });
    let scenario = "\
# throng: frame digits 4\n# throng: charset GBK\n\
SEND tcp://{{socket}}\n<a>你好</a>\nHTTP *\n[Captures]\nword: xpath \"string(/r)\"\n\
SEND tcp://{{socket}}\n`<a>{{word}}</a>`\nHTTP *\n[Asserts]\nbody contains \"你好\"";
    passes(scenario, &server, 2);
    assert_eq!(server.connections(), 5);
}

#[test]
fn a_tls_socket_is_read_to_a_delimiter_and_shows_its_certificate() {
    let server = Server::raw(Some(Authority::default().server_config(false)), |stream| {
        let mut line = [0; 6];
        if stream.write_all(b"hello\r\n").is_ok() && stream.read_exact(&mut line).is_ok() {
            stream.write_all(&line).unwrap();
        }
    });
    let scenario = "\
# throng: frame delimiter \"\\r\\n\"\nRECEIVE tls://{{socket}}\nHTTP *\n`hello`\n\
SEND tls://{{socket}}\n`ping`\nHTTP *\n[Asserts]\nbody == \"ping\"\n\
certificate \"Subject-Alt-Name\" contains \"DNS:localhost\"\ncertificate \"Expire-Date\" daysAfterNow > 1";
    passes(scenario, &server, 2);
}

#[test]
fn a_websocket_step_sends_and_awaits_a_message() {
    let server = Server::raw(None, |stream: &mut dyn Stream| {
        let mut socket = tungstenite::accept(stream).ok().unwrap();
        while let Ok(tungstenite::Message::Text(text)) = socket.read() {
            let _ = socket.send("noise".into()).and(socket.send(text.as_str().into()));
        }
    });
    let scenario = "\
SEND ws://{{socket}}/chat\n{\"n\": 1}\n\
RECEIVE ws://{{socket}}/chat\n[Options]\nretry: 3\nretry-interval: 0\nHTTP *\n[Asserts]\njsonpath \"$.n\" == 1\n\
SEND ws://{{socket}}/chat\n`again`\nHTTP *\n`noise`";
    // The message that the second step passes over is no request.
    passes(scenario, &server, 3);
}

#[test]
fn event_steps_read_one_stream() {
    let server = Server::raw(None, |stream| {
        assert_eq!(read_request(stream).unwrap().header("Accept"), Some("text/event-stream"));
        let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";
        write!(stream, "{head}data: {{\"n\": 1}}\n\nevent: done\ndata: bye\n\n").unwrap();
        read_request(stream);
    });
    let event = "# throng: event\nGET http://{{socket}}/feed\nHTTP 200\n";
    passes(
        &format!("{event}[Asserts]\njsonpath \"$.n\" == 1\n{event}SSE-Event: done\n`bye`"),
        &server,
        2,
    );
}

#[test]
fn a_digest_challenge_is_answered() {
    let server = Server::http(|request| match request.header("Authorization") {
        Some(answer) if answer.contains(r#"response="748a132f591fca00541b89026fb9e4b0""#) => {
            Reply::status(200)
        }
        _ => Reply::status(401)
            .header("WWW-Authenticate", r#"Digest realm="r", nonce="n", opaque="o""#),
    });
    passes(
        "GET http://{{socket}}/a?b\n[Options]\ndigest: true\nuser: ann:pw\nHTTP 200",
        &server,
        2,
    );
}
