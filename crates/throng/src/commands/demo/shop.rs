//! A small shop to practise on. It keeps no state, so it bears any number of users.

use std::net::TcpListener;
use std::time::Duration;

use axum::extract::{Form, Json, Path, Query};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{get, post};
use maud::{DOCTYPE, Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const PASSWORD: &str = "open-sesame";

#[derive(Serialize)]
struct Product {
    id: u32,
    name: &'static str,
    price: u32,
}

const PRODUCTS: [Product; 4] = [
    Product { id: 101, name: "Oak stool", price: 45 },
    Product { id: 102, name: "Desk lamp", price: 30 },
    Product { id: 103, name: "Wool blanket", price: 80 },
    Product { id: 104, name: "Floor lamp", price: 95 },
];

pub fn serve(listener: TcpListener) -> std::io::Result<()> {
    let routes = axum::Router::new()
        .route("/", get(home))
        .route("/login", get(login_form).post(log_in))
        .route("/products/{id}", get(product_page))
        .route("/api/products", get(search))
        .route("/api/orders", post(order));
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })
}

/// Stands in for a database: usually near `millis`, and now and then several times that.
async fn work(millis: f64) {
    tokio::time::sleep(Duration::from_secs_f64(millis * (0.6 - 0.4 * (1.0 - fastrand::f64()).ln()) / 1e3)).await;
}

fn page(title: &str, content: &Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head { meta charset="utf-8"; title { (title) } }
            body { nav { a href="/" { "Shop" } " · " a href="/login" { "Sign in" } } h1 { (title) } (content) }
        }
    };
    Html(page.into_string())
}

fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs = headers.get(COOKIE)?.to_str().ok()?.split("; ");
    pairs.filter_map(|pair| pair.split_once('=')).find_map(|(have, value)| (have == name).then_some(value))
}

fn product(id: u32) -> Result<&'static Product, StatusCode> {
    PRODUCTS.iter().find(|product| product.id == id).ok_or(StatusCode::NOT_FOUND)
}

async fn home() -> Html<String> {
    page(
        "Shop",
        &html! { ul { @for product in &PRODUCTS { li { a href={ "/products/" (product.id) } { (product.name) } } } } },
    )
}

async fn product_page(Path(id): Path<u32>) -> Result<Html<String>, StatusCode> {
    work(2.0).await;
    product(id).map(|product| page(product.name, &html! { p { "€" (product.price) } }))
}

async fn login_form() -> impl IntoResponse {
    let token = format!("{:032x}", fastrand::u128(..));
    let form = html! {
        form method="post" action="/login" {
            input type="hidden" name="csrf" value=(token);
            label { "Name " input name="name"; }
            label { "Password " input type="password" name="password"; }
            button { "Sign in" }
        }
    };
    ([(SET_COOKIE, format!("csrf={token}; HttpOnly"))], page("Sign in", &form))
}

#[derive(Deserialize)]
struct Login {
    name: String,
    password: String,
    csrf: String,
}

async fn log_in(headers: HeaderMap, Form(login): Form<Login>) -> Result<impl IntoResponse, StatusCode> {
    work(15.0).await;
    if cookie(&headers, "csrf") != Some(&login.csrf) || login.password != PASSWORD {
        return Err(StatusCode::FORBIDDEN);
    }
    let name: String = login.name.chars().filter(char::is_ascii_alphanumeric).collect();
    Ok(([(SET_COOKIE, format!("session={name}.{}; HttpOnly", login.csrf))], Redirect::to("/")))
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    search: String,
}

async fn search(Query(query): Query<Search>) -> Json<Vec<&'static Product>> {
    work(5.0).await;
    Json(PRODUCTS.iter().filter(|product| product.name.to_lowercase().contains(&query.search.to_lowercase())).collect())
}

#[derive(Deserialize)]
struct Order {
    product: u32,
    quantity: u16,
}

async fn order(headers: HeaderMap, Json(order): Json<Order>) -> Result<impl IntoResponse, StatusCode> {
    let (customer, _) =
        cookie(&headers, "session").and_then(|session| session.split_once('.')).ok_or(StatusCode::UNAUTHORIZED)?;
    work(10.0).await;
    let total = product(order.product)?.price * u32::from(order.quantity);
    Ok((StatusCode::CREATED, Json(json!({ "id": fastrand::u32(..), "customer": customer, "total": total }))))
}
