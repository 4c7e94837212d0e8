//! Sends the same GET requests over HTTP/2 without TLS, with throng's client or with hyper's.
//!
//! Usage: `http2 throng|hyper URL`. Each user has a connection, and one request in flight.

use std::sync::Arc;

use futures_util::future::join_all;
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper_util::rt::{TokioExecutor, TokioIo};
use throng_message::Request;
use throng_model::{Delivery, HttpVersion, Route};
use throng_wire::{Client, Transport, runtime};
use url::Url;

const USERS: usize = 64;
const REQUESTS_PER_USER: usize = 4000;

async fn throng_user(url: Url) {
    let route = Route { protocol: HttpVersion::Http2, ..Route::default() };
    let delivery = Delivery { route: route.into(), ..Delivery::default() };
    let client = Client::default();
    let url = Arc::new(url);
    for _ in 0..REQUESTS_PER_USER {
        let request = Arc::new(Request::new("GET", Arc::clone(&url)));
        let response = client.send(request, &delivery).await.response.unwrap();
        assert_eq!(response.body.len(), 2);
    }
}

async fn hyper_user(url: Url) {
    let stream = tokio::net::TcpStream::connect(url.authority()).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let handshake =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    let uri: hyper::Uri = url.as_str().parse().unwrap();
    for _ in 0..REQUESTS_PER_USER {
        let request = hyper::Request::get(uri.clone()).body(Empty::<Bytes>::new()).unwrap();
        let response = sender.send_request(request).await.unwrap();
        assert_eq!(response.collect().await.unwrap().to_bytes().len(), 2);
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let url: Url = arguments[2].parse().unwrap();
    let urls = std::iter::repeat_n(url, USERS);
    if arguments[1] == "throng" {
        runtime::block_on(async { join_all(urls.map(throng_user).map(runtime::spawn)).await });
    } else {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let users =
            runtime.block_on(async { join_all(urls.map(hyper_user).map(tokio::spawn)).await });
        users.into_iter().for_each(Result::unwrap);
    }
}
