//! A smoke test's statistics.

use maud::{Markup, html};
use throng_model::Run;

use super::parts::{badge, figure, name, table};
use crate::smoke::{Statistic, statistics};

pub fn section(run: &Run) -> Option<Markup> {
    let statistics = statistics(run.smoke()?);
    Some(html! {
        @for statistic in statistics.iter().filter(|statistic| !statistic.rows.is_empty()) {
            h3 { (statistic.title) }
            (table(statistic.title, statistic.headings, statistic.rows.iter().map(|(_, cells)| row(statistic, cells)).collect(), None))
        }
    })
}

fn row(statistic: &Statistic, cells: &[String]) -> Markup {
    let number = |cell: &str| {
        let unit = if cell.ends_with("µs") {
            1e-6
        } else if cell.ends_with("ms") {
            1e-3
        } else {
            1.0
        };
        cell.replace(|c: char| !c.is_ascii_digit() && c != '.', "").parse().unwrap_or(0.0) * unit
    };
    html! {
        (name(&cells[0], None))
        @for (cell, heading) in cells.iter().zip(statistic.headings).skip(1) {
            @if heading.starts_with('>') { (figure(number(cell), cell)) }
            @else if cell == "worse" { td { (badge("bad", cell)) } }
            @else { td { (cell) } }
        }
    }
}
