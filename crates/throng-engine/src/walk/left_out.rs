//! The findings that list what a walk did not request, and why.

use std::collections::BTreeMap;

use throng_message::links::guard::Reason;
use throng_model::units::show_count;
use throng_model::{Finding, Omission, Severity};

use super::findings::Findings;

/// How many URLs one such finding names. All are among the report's resources.
const EXAMPLES: usize = 50;

/// One finding for each kind of omission. `refusal` gives the guard's reason against a resource.
pub fn findings(findings: &Findings, refusal: impl Fn(u32) -> Option<Reason>) -> Vec<Finding> {
    let mut by_omission = BTreeMap::<Omission, Vec<u32>>::new();
    for (resource, id) in findings.inventory.resources.iter().zip(0..) {
        if let Some(omission) = resource.fate.omission() {
            by_omission.entry(omission).or_default().push(id);
        }
    }
    by_omission.remove(&Omission::OtherShare);
    let finding = |(omission, ids): (Omission, Vec<u32>)| {
        let count = ids.len() as u64;
        let examples = ids.iter().take(EXAMPLES).copied();
        let urls: Vec<_> = examples.clone().map(|id| findings.url(id)).collect();
        let message = format!("{} left out", show_count(count));
        let mut finding = Finding::new("left-out", Severity::Info, omission.label(), message)
            .with("count", count)
            .with("urls", urls);
        if omission == Omission::Dangerous {
            finding.message += "; --allow PATTERN requests those that you know to be harmless";
            let reasons = examples.map(|id| refusal(id).map_or("", Reason::label));
            finding = finding.with("reasons", Vec::from_iter(reasons));
        }
        finding
    };
    by_omission.into_iter().map(finding).collect()
}
