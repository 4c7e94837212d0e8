//! The page of `throng compare`.

use maud::{Markup, html};
use throng_model::Run;

use super::overview::{self, verdict_tone};
use super::parts::{self, badge};
use super::{document, history};
use crate::text::{self, line};
use crate::two_runs::{Side, SiteFigure, TwoRuns};

pub fn page(runs: &TwoRuns, earlier: &[Run]) -> Markup {
    let after = runs.after;
    let figures: Vec<_> = runs.site_figures().iter().map(site_figure).collect();
    let site = (!figures.is_empty())
        .then(|| parts::table("Site", &["Figure", "Before", "After"], figures, None));
    let headings = ["Run", "Verdict", "Result", "Started", "Commit", "Test"];
    let sides = runs.sides().iter().map(side).collect();
    let sections = [
        ("runs", "Runs", Some(parts::table("Runs", &headings, sides, None))),
        ("site", "Site", site),
        ("baseline", "Steps", history::baseline(after)),
        ("findings", "Changes", overview::findings(after, None)),
        ("trend", "Trend", history::trend_until(after, runs.after_verdict, earlier)),
    ];
    let content = html! {
        header {
            p.brand { b { "throng" } " compare" }
            h1 { (line(&after.outline.test)) }
        }
        (overview::card(after, runs.tone(), runs.outcome.title(), &runs.explanation()))
        @for (id, title, body) in sections {
            @if let Some(body) = body { section id=(id) { h2 { (title) } (body) } }
        }
    };
    document(runs.outcome.title(), after, &content)
}

fn side(side: &Side) -> Markup {
    let outline = &side.run.outline;
    html! {
        (parts::name(side.role, Some(outline.short_id())))
        td { (badge(verdict_tone(side.verdict), side.verdict.as_str())) }
        td.words { (text::headline(side.run)) }
        td { (text::date(outline.started_at)) }
        td { code { (line(text::commit(outline))) } }
        td.words { (outline.command.as_str()) " " (line(&outline.test)) small { (line(&text::setting(outline))) } }
    }
}

fn site_figure(figure: &SiteFigure) -> Markup {
    html! { (parts::name(&figure.name, None)) td { (figure.before) } td { (figure.after) } }
}
