//! The volunteer's page, and the frame and the worker that confine its requests to one origin.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use maud::{DOCTYPE, html};
use serde::Deserialize;
use throng_report::html::parts::{count, name};
use url::Url;

use super::permit::RUNNER;
use crate::web::form::{Kind, field};
use crate::web::page::{document, table_or};
use crate::web::{JAVASCRIPT, POLICY, Query, Routes};
use crate::{Answer, Hub, Problem};

const NO_LOCAL_NETWORK: &str = "local-network-access=(), local-network=(), loopback-network=()";

#[derive(Deserialize)]
struct Site {
    origin: Url,
}

pub fn routes() -> Routes {
    Routes::new()
        .page("/volunteer", page)
        .page("/volunteer/frame", frame)
        .page("/volunteer/runner.js", runner)
        .asset("/assets/volunteer.js", JAVASCRIPT, include_str!("../../assets/volunteer.js"))
        .asset("/assets/courier.js", JAVASCRIPT, include_str!("../../assets/courier.js"))
        .asset("/assets/frame.js", JAVASCRIPT, include_str!("../../assets/frame.js"))
        .asset(
            "/assets/probe",
            "application/octet-stream",
            (0..200_000).map(|_| fastrand::u8(..)).collect::<Vec<_>>(),
        )
}

fn confined(hub: &Hub, policy: String) -> [(&'static str, String); 2] {
    let permissions = if hub.settings.is_private { "camera=()" } else { NO_LOCAL_NETWORK };
    [("content-security-policy", policy), ("permissions-policy", permissions.into())]
}

impl Site {
    /// As it may stand in a policy.
    fn allowed(&self, hub: &Hub) -> Answer<String> {
        let origin = self.origin.origin().ascii_serialization();
        let is_secure = origin.starts_with("https://")
            || (hub.settings.is_private && origin.starts_with("http://"));
        let is_plain =
            origin.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-[]".contains(&byte));
        (is_secure && is_plain && origin != hub.url)
            .then_some(origin)
            .ok_or_else(|| Problem::invalid("volunteers do not test this origin"))
    }
}

async fn frame(State(hub): State<Hub>, Query(site): Query<Site>) -> Answer<impl IntoResponse> {
    let policy = format!(
        "default-src 'none'; script-src 'self'; frame-src {}; frame-ancestors 'self'",
        site.allowed(&hub)?
    );
    Ok((
        confined(&hub, policy),
        html! { (DOCTYPE) title { "throng" } body { script type="module" src="/assets/frame.js" {} } },
    ))
}

async fn runner(State(hub): State<Hub>, Query(site): Query<Site>) -> Answer<impl IntoResponse> {
    let policy = format!("default-src 'none'; connect-src {}", site.allowed(&hub)?);
    Ok((confined(&hub, policy), [(header::CONTENT_TYPE, JAVASCRIPT)], RUNNER))
}

async fn page(State(hub): State<Hub>) -> Answer<impl IntoResponse> {
    let leaders = super::credits::leaders(&hub).await?.into_iter();
    let leaders = leaders
        .map(|leader| html! { (name(&leader.name, None)) (count(leader.credits.unsigned_abs())) });
    let body = html! {
        main.narrow.volunteer {
            p.brand { b { "throng" } }
            h1 { "Lend this tab to test websites" }
            p { "Site owners want to know how their sites behave for real people. After you press Start, this tab loads their pages in the background and reports how long that took." }
            ul {
                li { "It visits only sites whose owners have published a permit for this." }
                li { "It never uses your cookies or logins, and installs nothing." }
                @if hub.settings.is_private {
                    li { b { "This hub is private: its tests may reach addresses on your own network." } }
                } @else {
                    li { "It visits only public HTTPS sites, never devices on your own network." }
                }
                li { "The sites see your address, as on any visit. This hub keeps your country and your kind of browser, and not your address." }
                li { "It uses your data, up to the limit below. Press Stop or close the tab at any time." }
            }
            form.card.form #consent {
                div.fields {
                    (field(Kind::Number, "cap", "Stop after this many MB").value(100).required())
                    (field(Kind::Text, "alias", "Name on the leaderboard").example("optional"))
                }
                div.actions { button.primary #toggle { "Start" } span #state role="status" { "Nothing is running." } }
                dl.about {
                    dt { "Site" } dd #target { "none" }
                    dt { "Requests" } dd #requests { "0" }
                    dt { "Data" } dd #bytes { "0 MB" }
                }
            }
            h2 { "Leaderboard" }
            (table_or("Leaderboard", &["Name", ">Credits"], leaders, html! { p.note { "Each request that holds up earns a credit. Nobody is on it yet." } }))
        }
    };
    Ok((
        confined(&hub, format!("{POLICY}; frame-src 'self'")),
        document("Volunteer", "/assets/volunteer.js", body),
    ))
}
