//! An explored app: its findings with their pictures, its coverage, and what was done.

mod map;

use maud::{Markup, html};
use throng_model::units::{show_count, show_duration};
use throng_model::{App, Finding, FindingImages, Run, Sequence, Severity};

pub use self::map::map;
use super::overview::severity;
use super::parts::{self, badge};
use crate::app::{self, INTERRUPTION_COLUMNS, fact};
use crate::text::{self, line};

const MOST_SEQUENCES: usize = 200;

pub fn tiles(run: &Run) -> [(&'static str, String, bool); 6] {
    let nothing = App::default();
    let app = run.app().unwrap_or(&nothing);
    let count =
        |wanted| run.found.iter().filter(|finding| finding.severity == wanted).count() as u64;
    let errors = ("Bugs", show_count(count(Severity::Error)), count(Severity::Error) > 0);
    let time = ("Time", show_duration(app.elapsed), false);
    match app.similarity {
        Some(similarity) => [
            errors,
            ("Similarity", format!("{}%", similarity.judged), false),
            ("Threshold", format!("{}%", similarity.threshold), false),
            ("Same pixels", format!("{}%", similarity.pixels), false),
            ("Tolerated", show_count(count(Severity::Warning)), false),
            time,
        ],
        None => [
            errors,
            ("States", show_count(app.coverage.states), false),
            (
                "Actions tried",
                app::share(app.coverage.actions_tried, app.coverage.actions_known),
                false,
            ),
            ("Interruptions", show_count(app.coverage.applied()), false),
            ("Events", show_count(app.coverage.events), false),
            time,
        ],
    }
}

fn source(png: &str) -> String {
    format!("data:image/png;base64,{png}")
}

fn pictures(exhibit: &FindingImages) -> Markup {
    let all = [
        ("Before", &exhibit.before),
        ("After", &exhibit.after),
        ("Difference", &exhibit.difference),
    ];
    html! {
        @for (title, png) in all.into_iter().filter(|(_, png)| !png.is_empty()) {
            figure { h3 { (title) } img src=(source(png)) alt=(title); }
        }
    }
}

pub fn findings(run: &Run) -> Option<Markup> {
    let app = run.app()?;
    if app.similarity.is_some() {
        let outlined = html! { ul { @for finding in &run.found { li { b { (line(&finding.subject)) } " " (line(&finding.message)) } } } };
        return app
            .exhibits
            .first()
            .map(|exhibit| html! { div.card.exhibit.alone { (pictures(exhibit)) (outlined) } });
    }
    let mut findings = run.findings();
    findings.retain(|finding| !fact(finding, "id").is_empty());
    (!findings.is_empty()).then(|| html! { @for finding in findings { (card(app, finding)) } })
}

fn card(app: &App, finding: &Finding) -> Markup {
    let id = fact(finding, "id");
    let log = fact(finding, "log");
    html! {
        details.card open[finding.severity == Severity::Error] {
            summary {
                (badge(severity(finding.severity).0, &line(finding.rule.as_str()))) b { (line(&finding.subject)) }
                span.tag { (line(fact(finding, "status"))) } span.aside { (line(id)) }
            }
            div.exhibit {
                @if let Some(exhibit) = app.exhibits.iter().find(|exhibit| exhibit.finding == id) { (pictures(exhibit)) }
                div.account {
                    p { (line(&finding.message)) }
                    p.note {
                        "On " (line(fact(finding, "place")))
                        @if let Some(similarity) = finding.evidence.get("similarity") { ", " (similarity.to_string()) "% similar" }
                    }
                    div { h3 { "Steps" } ol { li { "start the app" } @for step in app::steps(finding) { li { code { (line(step)) } } } } }
                    div { h3 { "Replay it" } pre tabindex="0" { (line(&finding.reproduce)) } }
                    @if finding.severity != Severity::Info {
                        div { h3 { "If it is a false alarm" } pre tabindex="0" { "throng explore --dismiss " (line(id)) } }
                    }
                }
            }
            @if !log.is_empty() { h3 { "Log" } pre.cause tabindex="0" { (text::block(log)) } }
        }
    }
}

pub fn coverage(run: &Run) -> Option<Markup> {
    let coverage = run.app().map(|app| &app.coverage).filter(|coverage| coverage.events > 0)?;
    let rows = coverage.interruptions.iter().map(|count| {
        html! {
            (parts::name(&count.name, None))
            @for figure in app::figures(count) { (parts::count(figure)) }
            td.words { (line(&count.obstacle)) }
        }
    });
    let [name, figures @ ..] = INTERRUPTION_COLUMNS;
    let figures = figures.map(|heading| format!(">{heading}"));
    let headings: Vec<_> =
        [name].into_iter().chain(figures.iter().map(String::as_str)).chain(["Because"]).collect();
    Some(html! {
        (parts::table("Interruptions", &headings, rows.collect(), None))
        dl.about.card {
            dt { "Activities or pages" } dd { (app::places(coverage)) }
            @if !coverage.avoided.is_empty() { dt { "Controls avoided" } dd { (line(&coverage.avoided.join(", "))) } }
            dt { "Ended" } dd { (line(&coverage.ending)) }
        }
    })
}

pub fn sequences(run: &Run) -> Option<Markup> {
    let all = run.app().map(|app| &app.sequences).filter(|all| !all.is_empty())?;
    let one = |number: usize, sequence: &Sequence| {
        html! {
            details.card {
                summary {
                    b { "Sequence " (number) } span.note { (text::counted(sequence.steps.len() as u64, "step")) }
                    span.aside { (line(&sequence.device)) }
                }
                pre tabindex="0" {
                    @for step in &sequence.steps {
                        (line(&step.step))
                        @if let Some(similarity) = step.similarity { "  # " (similarity) "% similar" }
                        "\n"
                    }
                }
            }
        }
    };
    Some(html! {
        p.note { "Each starts the app afresh. To run one again, give " code { "throng explore" } " the flag " code { "--replay " (run.outline.short_id()) "/NUMBER" } "." }
        @for (index, sequence) in all.iter().take(MOST_SEQUENCES).enumerate() { (one(index + 1, sequence)) }
        (parts::left_out(all.len(), MOST_SEQUENCES, "sequence"))
    })
}
