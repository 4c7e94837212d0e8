//! Compares throng's cookie jar with `cookie_store`: CPU time, and behaviour where curl has a rule.

use std::hint::black_box;

use cookie_store::CookieStore;
use cpu_time::ProcessTime;
use throng_message::{CookieJar, Headers};
use url::Url;

const ROUNDS: u32 = 200_000;

/// What a load test asks of a jar.
trait Jar: Default {
    fn receive(&mut self, url: &Url, response: &Headers);
    fn header(&self, url: &Url) -> String;
}

impl Jar for CookieJar {
    fn receive(&mut self, url: &Url, response: &Headers) {
        self.store(url, response);
    }

    fn header(&self, url: &Url) -> String {
        self.header_for(url).unwrap_or_default()
    }
}

impl Jar for CookieStore {
    fn receive(&mut self, url: &Url, response: &Headers) {
        for cookie in response.all("set-cookie") {
            // A refused cookie is no error for a client.
            let _ = self.parse(cookie, url);
        }
    }

    fn header(&self, url: &Url) -> String {
        self.get_request_values(url).fold(String::new(), |header, (name, value)| {
            let separator = if header.is_empty() { "" } else { "; " };
            header + separator + name + "=" + value
        })
    }
}

fn response(cookies: &[&str]) -> Headers {
    let mut headers = Headers::default();
    cookies.iter().for_each(|cookie| headers.push("Set-Cookie", cookie).unwrap());
    headers
}

fn nanoseconds(mut work: impl FnMut()) -> u128 {
    let start = ProcessTime::now();
    (0..ROUNDS).for_each(|_| work());
    (start.elapsed() / ROUNDS).as_nanos()
}

fn measure<J: Jar>(name: &str) {
    let url: Url = "https://shop.example.co.uk/app/cart".parse().unwrap();
    let session = response(&["sid=0123456789abcdef0123456789abcdef; Path=/; HttpOnly; Secure"]);
    let mut jar = J::default();
    jar.receive(&url, &response(&["csrf=fedcba9876543210; Path=/", "lang=en; Max-Age=3600"]));
    let receiving = nanoseconds(|| jar.receive(black_box(&url), black_box(&session)));
    let sending = nanoseconds(|| drop(black_box(jar.header(black_box(&url)))));
    println!("{name}: {receiving} ns to take a cookie, {sending} ns to send three");

    let sent = |cookies: &[&str]| {
        let mut jar = J::default();
        jar.receive(&url, &response(cookies));
        jar.header(&url)
    };
    let is_in_order = |_: &u32| sent(&["a=1; Path=/", "b=2; Path=/app"]) == "b=2; a=1";
    println!("  longest path first: {} of 100 jars", (0..100).filter(is_in_order).count());
    println!("  refuses __Host- without Secure: {}", sent(&["__Host-a=1; Path=/"]).is_empty());
}

fn main() {
    measure::<CookieJar>("throng");
    measure::<CookieStore>("cookie_store");
}
