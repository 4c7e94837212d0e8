//! The HTML of the volunteer's page.

use maud::{DOCTYPE, Markup, html};
use throng_report::html::parts::{count, name};

use super::credits::Leader;
use crate::web::form::{InputKind, field};
use crate::web::page::{document, table_or};

pub fn volunteer_page(is_private: bool, leaders: Vec<Leader>) -> Markup {
    let leaders = leaders
        .into_iter()
        .map(|leader| html! { (name(&leader.name, None)) (count(leader.credits.unsigned_abs())) });
    let body = html! {
        main.narrow.volunteer {
            p.brand { b { "throng" } }
            h1 { "Lend this tab to test websites" }
            p { "Site owners want to know how their sites behave for real people. After you press Start, this tab loads their pages in the background and reports how long that took." }
            ul {
                li { "It visits only sites whose owners have published a permit for this." }
                li { "It never uses your cookies or logins, and installs nothing." }
                @if is_private {
                    li { b { "This hub is private: its tests may reach addresses on your own network." } }
                } @else {
                    li { "It visits only public HTTPS sites, never devices on your own network." }
                }
                li { "The sites see your address, as on any visit. This hub keeps your country and your kind of browser, and not your address." }
                li { "It uses your data, up to the limit below. Press Stop or close the tab at any time." }
            }
            form.card.form #consent {
                div.fields {
                    (field(InputKind::Number, "cap", "Stop after this many MB").value(100).required())
                    (field(InputKind::Text, "alias", "Name on the leaderboard").example("optional"))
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
    document("Volunteer", "/assets/volunteer.js", body)
}

/// The frame whose policy confines a volunteer's requests to one origin.
pub fn frame() -> Markup {
    html! { (DOCTYPE) title { "throng" } body { script type="module" src="/assets/frame.js" {} } }
}
