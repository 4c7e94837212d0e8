use std::sync::Mutex;

use testkit::{Authority, Reply, Server, read_request};

use super::*;

fn hello(_: &testkit::Received) -> Reply {
    Reply::ok("text/plain", "hello")
}

#[test]
fn a_certificate_is_trusted_only_through_its_authority() {
    let authority = Authority::default();
    let stranger = Authority::default();
    let server = Server::https(authority.server_config(false), hello);
    let trusting = |authority: &Authority| by(|route| route.tls.ca = Some(authority.pem().into()));
    let trusted = send(get(&server.url("/")), &trusting(&authority));
    assert!(text(&trusted) == "hello" && trusted.timings.tls.is_some());
    assert!(trusted.response.unwrap().certificate.is_some());
    assert_eq!(fault(&send(get(&server.url("/")), &trusting(&stranger))), FaultKind::Tls);
    let pinned = by(|route| (route.tls.insecure, route.tls.pinned_keys) = (true, vec![[0; 32]]));
    assert_eq!(fault(&send(get(&server.url("/")), &pinned)), FaultKind::Tls);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_client_certificate_opens_a_server_that_asks_for_one() {
    let authority = Authority::default();
    let server = Server::https(authority.server_config(true), hello);
    let with = |identity: Option<String>| {
        by(|route| (route.tls.insecure, route.tls.identity) = (true, identity.map(Into::into)))
    };
    assert_eq!(text(&send(get(&server.url("/")), &with(Some(authority.client_pem())))), "hello");
    assert!(send(get(&server.url("/")), &with(None)).response.is_err());
}

#[test]
fn the_next_address_is_tried_when_one_refuses() {
    let server = Server::http(hello);
    let port = server.address().port();
    let delivery = by(|route| {
        route.resolve = vec![format!("shop.test:{port}:127.0.0.2,127.0.0.1").parse().unwrap()]
    });
    assert_eq!(text(&send(get(&format!("http://shop.test:{port}/")), &delivery)), "hello");
    assert_eq!(server.requests()[0].header("host"), Some(&*format!("shop.test:{port}")));
    assert_eq!(
        fault(&send(get(&format!("http://127.0.0.2:{port}/")), &direct())),
        FaultKind::Refused
    );
}

#[test]
fn ipv6_addresses_work() {
    let server = Server::answering("[::1]:0", None, hello);
    assert_eq!(text(&send(get(&server.url("/")), &direct())), "hello");
}

#[test]
fn a_public_only_route_does_not_connect_to_loopback() {
    let server = Server::http(hello);
    for url in [server.url("/"), server.url("/").replace("127.0.0.1", "localhost")] {
        assert_eq!(
            fault(&send(get(&url), &by(|route| route.public_only = true))),
            FaultKind::NotSent
        );
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_proxy_gets_the_whole_url_and_its_own_credentials() {
    let proxy = Server::http(hello);
    let address = proxy.url("").replace("//", "//me:p%40ss@");
    send(get("http://shop.test/a?b"), &by(|route| route.proxy = address.parse().unwrap()));
    let request = &proxy.requests()[0];
    assert_eq!(
        (&*request.target, request.header("proxy-authorization")),
        ("http://shop.test/a?b", Some("Basic bWU6cEBzcw=="))
    );
}

#[test]
fn tls_goes_through_a_tunnel_and_a_refusal_is_the_proxys_fault() {
    static ASKED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let tls = Arc::new(Authority::default().server_config(false));
    let proxy = Server::raw(None, move |mut stream| {
        let target = read_request(stream).unwrap().target;
        ASKED.lock().unwrap().push(target.clone());
        if target != "shop.test:443" {
            return stream.write_all(b"HTTP/1.1 403 No\r\n\r\n").unwrap();
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let mut connection = rustls::ServerConnection::new(tls.clone()).unwrap();
        let mut inner = rustls::Stream::new(&mut connection, &mut stream);
        let request = read_request(&mut inner).unwrap();
        std::io::Write::write_all(
            &mut inner,
            format!("HTTP/1.1 200 OK\r\n\r\n{}", request.target).as_bytes(),
        )
        .unwrap();
    });
    let delivery =
        by(|route| (route.proxy, route.tls.insecure) = (proxy.url("").parse().unwrap(), true));
    let [through, refused] =
        send_all([get("https://shop.test/a"), get("https://other.test/")], &delivery);
    assert_eq!((text(&through), fault(&refused)), ("/a", FaultKind::Proxy));
    assert_eq!(*ASKED.lock().unwrap(), ["shop.test:443", "other.test:443"]);
}
