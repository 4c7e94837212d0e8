use std::time::Duration;

use throng_message::{Digester, FaultKind};
use throng_model::{Evidence, Interface, InterfaceCases, Replay, Severity};

use super::{Judging, Memory, judge};

const CASES: usize = 200;

fn answer(case: usize, code: &str, more: &str) -> Replay {
    let body = format!(r#"{{"code":"{code}","fee":{case},"noise":{}{more}}}"#, fastrand::u32(..));
    let digest = Digester::default().digest(&body, |_| false);
    Replay {
        case: case.to_string(),
        status: Some(200),
        latency: Duration::from_millis(20),
        digest,
        ..Replay::default()
    }
}

fn good(case: usize) -> Replay {
    answer(case, if case < 4 { "2004" } else { "0" }, r#","unit":"CNY""#)
}

struct Bench([InterfaceCases; 1], [Memory; 1]);

impl Bench {
    fn new() -> Self {
        fastrand::seed(1);
        let interface = Interface {
            name: "pay".into(),
            success_field: Some("code".into()),
            success: vec!["0".into()],
            ..Interface::default()
        };
        let logged = |case: usize| Evidence {
            case: case.to_string(),
            seen: 1,
            response: Some(answer(case, "0", r#","unit":"CNY""#).digest),
            ..Evidence::default()
        };
        Self(
            [InterfaceCases { interface, cases: (0..CASES).map(logged).collect() }],
            [Memory::default()],
        )
    }

    /// The rules of the errors.
    fn run(&mut self, accept: bool, replay: impl Fn(usize) -> Replay) -> Vec<String> {
        let judging = Judging { accept, is_whole: true, reproduce: &str::to_owned };
        let (_, findings) =
            judge(&self.0, &(0..CASES).map(replay).collect::<Vec<_>>(), &mut self.1, &judging);
        findings
            .into_iter()
            .filter(|finding| finding.severity == Severity::Error)
            .map(|finding| finding.rule.to_string())
            .collect()
    }

    fn retired(&self) -> usize {
        self.1[0].cases.values().filter(|case| case.is_retired).count()
    }
}

#[test]
fn each_change_has_its_cause_and_no_bad_run_becomes_the_baseline() {
    let mut bench = Bench::new();
    assert!(bench.run(false, good).is_empty());
    for _ in 0..2 {
        assert_eq!(bench.run(false, |case| answer(case, "5001", "")), ["business-code"]);
        assert_eq!(
            bench.run(false, |case| if case < 4 { good(case) } else { answer(case, "0", "") }),
            ["changed-field"]
        );
        assert_eq!(
            bench.run(false, |case| Replay {
                status: Some(if case % 5 == 0 { 500 } else { 200 }),
                ..good(case)
            }),
            ["protocol"]
        );
        assert_eq!(
            bench.run(false, |case| Replay { fault: Some(FaultKind::Closed), ..good(case) }),
            ["network"]
        );
        assert_eq!(
            bench.run(false, |case| Replay { latency: Duration::from_millis(60), ..good(case) }),
            ["slower"]
        );
    }
    let newer = |case| answer(case, "0", r#","unit":"EUR","added":1"#);
    assert_eq!(bench.run(false, newer), ["changed-field"]);
    assert!(bench.run(true, newer).is_empty());
    assert!(bench.run(false, newer).is_empty());
}

#[test]
fn only_cases_that_always_fail_are_retired_and_never_by_an_outage() {
    let mut bench = Bench::new();
    for _ in 0..6 {
        assert_eq!(
            bench.run(false, |case| Replay { status: Some(503), ..good(case) }),
            ["environment"]
        );
    }
    for _ in 0..4 {
        assert_eq!(bench.retired(), 0);
        assert!(
            bench
                .run(false, |case| if fastrand::f64() < 0.002 {
                    answer(case, "9999", "")
                } else {
                    good(case)
                })
                .is_empty()
        );
    }
    assert_eq!(bench.retired(), 4);
}

#[test]
fn a_given_rule_stands_in_place_of_the_learned_ones() {
    let mut bench = Bench::new();
    bench.0[0].interface.rules.insert("unit".into(), Vec::new());
    assert!(bench.run(false, |case| answer(case, "0", r#","unit":7"#)).is_empty());
}
