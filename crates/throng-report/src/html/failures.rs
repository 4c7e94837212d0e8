//! Failing exchanges.

use maud::{Markup, html};
use throng_model::units::show_count;
use throng_model::{Failure, Run, Trace};

use super::parts::{self, badge};
use crate::text::{self, line};

const MOST_FAILURES: usize = 100;
const MOST_BODY: usize = 4000;

pub fn section(run: &Run) -> Option<Markup> {
    let count =
        |failure: &Failure| run.tally.steps.get(&failure.step)?.errors.get(&failure.kind).copied();
    (!run.failures.is_empty() && !run.results.is_tests()).then(|| {
        html! {
            p.note { @if run.smoke().is_none() { "The first of each kind in each step. " } "Secrets and personal data are masked." }
            @for (index, failure) in run.failures.iter().take(MOST_FAILURES).enumerate() {
                details.card open[index == 0] {
                    summary {
                        (badge("bad", &line(&failure.kind))) b { (line(&failure.step)) }
                        @if let Some(count) = count(failure) { span.aside { "×" (show_count(count)) } }
                    }
                    (cause(failure))
                    @if let Some(trace) = &failure.trace { (exchange(trace)) }
                }
            }
            (parts::left_out(run.failures.len(), MOST_FAILURES, "failure"))
        }
    })
}

pub fn cause(failure: &Failure) -> Markup {
    html! { pre.cause tabindex="0" { (text::block(&text::shorten(&failure.diagnostic.render(false), MOST_BODY))) } }
}

pub fn exchange(trace: &Trace) -> Markup {
    let wire = text::trace(trace, MOST_BODY);
    let side = |marks: &[char]| {
        let lines = wire.lines().filter_map(|line| line.strip_prefix(marks));
        lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
    };
    html! {
        div.exchange {
            div { h3 { "Request" } pre tabindex="0" { (side(&['>'])) } }
            div { h3 { "Response" } pre tabindex="0" { (side(&['<', '!'])) } }
            @if (1..MOST_BODY * 2).contains(&trace.curl.len()) { div.across { h3 { "Send it again" } pre tabindex="0" { (line(&trace.curl)) } } }
        }
    }
}
