//! The client against real servers on loopback.

mod conversations;
mod http1;
mod http2;
mod routes;

use std::sync::Arc;

use throng_message::{Exchange, FaultKind, Request};
use throng_model::{Delivery, Proxy, Route};
use throng_wire::runtime::block_on;
use throng_wire::{Client, Transport};

fn get(url: &str) -> Request {
    Request::new("GET", url.parse::<url::Url>().unwrap())
}

fn post(url: &str, body: impl Into<Vec<u8>>) -> Request {
    Request { method: "POST".into(), body: body.into().into(), ..get(url) }
}

fn by(change: impl FnOnce(&mut Route)) -> Delivery {
    let mut route = Route { proxy: Proxy::Direct, ..Route::default() };
    change(&mut route);
    Delivery { route: Arc::new(route), ..Delivery::default() }
}

fn direct() -> Delivery {
    by(|_| ())
}

/// One after another, as one user.
fn send_all<const N: usize>(requests: [Request; N], delivery: &Delivery) -> [Exchange; N] {
    block_on(async {
        let client = Client::default();
        let mut exchanges = Vec::new();
        for request in requests {
            exchanges.push(client.send(Arc::new(request), delivery).await);
        }
        client.end_visit();
        exchanges.try_into().unwrap()
    })
}

fn send(request: Request, delivery: &Delivery) -> Exchange {
    let [exchange] = send_all([request], delivery);
    exchange
}

fn text(exchange: &Exchange) -> &str {
    str::from_utf8(&exchange.response.as_ref().unwrap().body).unwrap()
}

fn fault(exchange: &Exchange) -> FaultKind {
    exchange.response.as_ref().unwrap_err().kind
}
