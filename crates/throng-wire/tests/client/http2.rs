use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use throng_message::Version;
use throng_model::HttpVersion;

use super::*;

/// Echoes bodies without TLS, and retires each connection after `requests_each`. Also counts connections.
fn echo_server(requests_each: usize) -> (String, Arc<AtomicUsize>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let counter = connections.clone();
    listener.set_nonblocking(true).unwrap();
    let serve = async move {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((socket, _)) = listener.accept().await {
            counter.fetch_add(1, Ordering::SeqCst);
            tokio::spawn(async move {
                let mut connection = h2::server::handshake(socket).await.unwrap();
                let mut served = 0;
                while let Some(Ok((request, respond))) = connection.accept().await {
                    tokio::spawn(echo(request.into_body(), respond));
                    served += 1;
                    if served == requests_each {
                        connection.graceful_shutdown();
                    }
                }
            });
        }
    };
    std::thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve)
    });
    (url, connections)
}

async fn echo(mut upload: h2::RecvStream, mut respond: h2::server::SendResponse<Bytes>) {
    let mut body = Vec::new();
    while let Some(Ok(bytes)) = upload.data().await {
        upload.flow_control().release_capacity(bytes.len()).unwrap();
        body.extend(bytes);
    }
    if body == b"reset" {
        return respond.send_reset(h2::Reason::INTERNAL_ERROR);
    }
    let head = http::Response::builder().header("x-kind", "echo").body(()).unwrap();
    respond.send_response(head, false).unwrap().send_data(body.into(), true).unwrap();
}

fn http2() -> Delivery {
    by(|route| route.protocol = HttpVersion::Http2)
}

#[test]
fn streams_share_a_connection_and_outgrow_its_windows() {
    let (url, connections) = echo_server(100);
    let large = "x".repeat(7 << 20);
    let [small, reset, big] =
        send_all([post(&url, "hi"), post(&url, "reset"), post(&url, large.clone())], &http2());
    let response = small.response.as_ref().unwrap();
    assert_eq!(
        (response.version, response.headers.get("X-Kind"), text(&small)),
        (Version::Http2, Some("echo"), "hi")
    );
    assert_eq!((fault(&reset), connections.load(Ordering::SeqCst)), (FaultKind::Reset, 1));
    assert!(text(&big) == large);
}

#[test]
fn a_retired_connection_costs_no_request() {
    let (url, connections) = echo_server(2);
    let exchanges = send_all(std::array::from_fn::<_, 12, _>(|_| post(&url, "hi")), &http2());
    assert!(exchanges.iter().all(|exchange| text(exchange) == "hi"));
    assert!(connections.load(Ordering::SeqCst) >= 4);
}

#[test]
fn a_server_without_http2_is_a_fault_unless_the_protocol_is_negotiated() {
    let server = testkit::Server::https(testkit::Authority::default().server_config(false), |_| {
        testkit::Reply::status(200)
    });
    let over = |protocol| {
        send(
            get(&server.url("/")),
            &by(|route| (route.protocol, route.tls.insecure) = (protocol, true)),
        )
    };
    assert_eq!(fault(&over(HttpVersion::Http2)), FaultKind::NotSent);
    assert_eq!(over(HttpVersion::Negotiated).response.unwrap().version, Version::Http11);
}

#[test]
fn a_server_that_requires_http_1_1_is_asked_again_only_if_the_version_was_negotiated() {
    let connections = AtomicUsize::new(0);
    let mut tls = testkit::Authority::default().server_config(false);
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let server = testkit::Server::raw(Some(tls), move |stream| {
        if connections.fetch_add(1, Ordering::SeqCst) == 2 {
            testkit::read_request(stream);
            return stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        }
        stream.read_exact(&mut [0; 24]).unwrap();
        // Empty settings, and then a reset of stream 1 with the code HTTP_1_1_REQUIRED.
        stream.write_all(b"\0\0\0\x04\0\0\0\0\0\0\0\x04\x03\0\0\0\0\x01\0\0\0\x0d").unwrap();
        drop(std::io::copy(stream, &mut std::io::sink()));
    });
    let over = |version| {
        let delivery = by(|route| {
            route.protocol = version;
            route.tls.insecure = true;
        });
        send(get(&server.url("/")), &delivery)
    };
    assert_eq!(fault(&over(HttpVersion::Http2)), FaultKind::Reset);
    assert_eq!(over(HttpVersion::Negotiated).response.unwrap().status, 204);
}
