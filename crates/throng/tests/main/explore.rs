use serde_json::Value;
use testkit::phone::{APPS, App, PASSWORD, Phone, adb_server};
use testkit::{Outcome, Project};

const LOGIN: &str =
    "type \"{{user}}\" into #user\ntype \"{{password}}\" into #password\ntap \"enter\"\n";

struct Bench {
    project: Project,
    port: String,
}

impl Bench {
    fn new(phones: &[Phone]) -> Self {
        Self {
            project: Project::new(env!("CARGO_BIN_EXE_throng")),
            port: adb_server(phones).to_string(),
        }
    }

    fn explore(&self, arguments: &[&str]) -> Outcome {
        self.project.report(&[&["explore", "--adb", &self.port, "--seed", "1"], arguments].concat())
    }
}

fn findings(outcome: &Outcome) -> &[Value] {
    outcome.json["findings"].as_array().unwrap()
}

fn about<'a>(outcome: &'a Outcome, subject: &str) -> &'a Value {
    let is_about = |finding: &&Value| finding["subject"].as_str().unwrap().ends_with(subject);
    findings(outcome)
        .iter()
        .find(is_about)
        .unwrap_or_else(|| panic!("nothing on {subject}: {}", outcome.output()))
}

#[track_caller]
fn assert_finds_the_bugs_of(app: &App, outcome: &Outcome) {
    for (rule, subject) in app.bugs() {
        let finding = about(outcome, &subject);
        assert_eq!(
            (&finding["rule"], &finding["evidence"]["confirmed"]),
            (&rule.into(), &true.into()),
            "{finding}"
        );
    }
    assert_eq!(
        findings(outcome).iter().filter(|found| found["rule"] != "device-failed").count(),
        app.bugs().len(),
        "{}",
        outcome.output()
    );
}

#[test]
fn every_seeded_bug_is_found_and_the_phone_is_left_as_it_was() {
    for (app, sdk) in APPS.iter().zip([28, 30, 34]) {
        let phone = Phone::new(sdk);
        let settings = phone.device().settings.clone();
        let outcome = Bench::new(std::slice::from_ref(&phone)).explore(&[app.package]).exits(4);
        assert_finds_the_bugs_of(app, &outcome);
        assert_eq!(phone.device().settings, settings);
        assert_eq!(phone.device().risky_taps, [""; 0]);
    }
}

#[test]
fn an_exploration_and_its_findings_reach_a_hub() {
    let hub = testkit::Hub::start(testkit::project!(), &[]);
    let port = adb_server(&[Phone::new(34)]);
    let here = hub
        .report(&format!("explore {} --adb {port} --seed 1", APPS[0].package))
        .exits(4)
        .says("On the hub");
    let run = &hub.ok("GET /api/projects/default/runs", Value::Null)[0];
    let there = hub.ended(run);
    assert_eq!(
        (&there["verdict"], &there["findings"]),
        (&here.json["verdict"], &here.json["findings"])
    );
    let page = hub.ok(&format!("GET /p/default/runs/{}", run["id"].as_str().unwrap()), Value::Null);
    assert!(page.as_str().unwrap().contains("Before and after"));
}

#[test]
fn a_finding_has_a_short_path_a_command_and_a_history() {
    let phone = Phone::new(34);
    let bench = Bench::new(std::slice::from_ref(&phone));
    let explore =
        || bench.explore(&["sim.notes", "--interrupt", "rotate", "--html", "report.html"]);
    let first = explore().exits(4);
    let body = about(&first, "/body");
    let steps =
        serde_json::json!(["tap button#compose", "type \"Sample\" into field#body", "rotate"]);
    assert_eq!((&body["evidence"]["steps"], &body["evidence"]["status"]), (&steps, &"new".into()));
    assert!(bench.project.read("report.html").matches("data:image/png").count() >= 9 + 7);

    let command =
        body["reproduce"].as_str().unwrap().replacen("throng", env!("CARGO_BIN_EXE_throng"), 1)
            + " --no-store";
    let replayed = std::process::Command::new("sh")
        .args(["-c", &command])
        .env_clear()
        .current_dir(bench.project.path(""))
        .output();
    Outcome::from(replayed.unwrap()).exits(4).says("sim.notes:id/body");

    let id = about(&first, "/paper")["evidence"]["id"].as_str().unwrap();
    bench.project.run(&["explore", "--dismiss", id]).exits(0);
    bench.project.run(&["explore", "--dismiss", "nothing"]).exits(1).says("no finding");
    let second = explore().exits(4);
    assert_eq!(about(&second, "/body")["evidence"]["status"], "known");
    assert_eq!(about(&second, "/paper")["severity"], "info");

    phone.device().are_bugs_fixed = true;
    assert_eq!(about(&explore().exits(0), "/body")["evidence"]["status"], "fixed");
    phone.device().are_bugs_fixed = false;
    assert_eq!(about(&explore().exits(4), "/body")["evidence"]["status"], "returned");
}

#[test]
fn a_sound_app_behind_a_login_passes_and_its_password_is_in_no_report() {
    let bench = Bench::new(&[Phone::new(34)]);
    bench.project.write("login.steps", LOGIN);
    let explore = |secret: &str| {
        bench.explore(&[
            "sim.diary",
            "--login",
            "login.steps",
            "--variable",
            "user=ada",
            "--secret",
            secret,
            "--export",
            "run.json",
        ])
    };
    let outcome = explore(&format!("password={PASSWORD}")).exits(0);
    assert_eq!(findings(&outcome), [""; 0]);
    assert!(outcome.json["app"].to_string().contains("#doodle"));
    assert!(!format!("{}{}", outcome.json, outcome.output()).contains("sesame"));
    explore("password=wrong").exits(3).says("the login failed");
    explore("other=wrong").exits(1).says("--secret password=");
    bench.project.write("login.steps", "tap #user\ntpa #enter");
    explore("password=wrong").exits(2).says("login.steps:2");
}

#[test]
fn devices_share_the_work_and_may_drop_off() {
    let phones = [Phone::new(34), Phone::new(30), Phone::new(28)];
    (phones[1].device().outage, phones[2].device().outage) = (200..203, 150..usize::MAX);
    let bench = Bench::new(&phones);
    bench.explore(&["sim.notes"]).exits(1).says("several devices");
    let outcome = bench
        .explore(&["sim.notes", "--all-devices", "--reconnect", "1s"])
        .exits(4)
        .says("phone-3: it dropped off");
    assert_finds_the_bugs_of(&APPS[0], &outcome);
    assert!(phones[1].device().commands > 220);
}

#[test]
fn what_did_not_happen_does_not_pass() {
    let phone = Phone::new(34);
    let bench = Bench::new(std::slice::from_ref(&phone));
    bench
        .explore(&["sim.bank", "--step", "tap #scan", "--step", "rotate"])
        .exits(3)
        .says("keeps its orientation");
    bench.explore(&["sim.bank", "--step", "tap #nothing"]).exits(3).says("no such widget");
    bench.explore(&["sim.absent"]).exits(3).says("not installed");
    bench.explore(&["absent.apk"]).exits(1).says("no file");
    bench.project.write("text.apk", "no archive");
    bench.explore(&["text.apk"]).exits(2);
    let now = phone.device().commands;
    phone.device().outage = now + 100..usize::MAX;
    bench.explore(&["sim.diary", "--reconnect", "1ms"]).exits(3).says("dropped off");
}

#[test]
fn budgets_and_lists_of_controls_are_obeyed() {
    let phone = Phone::new(34);
    let bench = Bench::new(std::slice::from_ref(&phone));
    let events = |outcome: Outcome| outcome.json["app"]["coverage"]["events"].clone();
    assert_eq!(
        events(bench.explore(&["sim.diary", "--events", "25", "--random-walk"]).exits(0)),
        25
    );
    bench
        .explore(&["sim.notes", "--interrupt", "offline", "--allow-risky", "--avoid", "Compose"])
        .exits(0);
    let damage = &phone.device().risky_taps;
    assert!(
        !damage.is_empty() && damage.iter().all(|control| control == "sim.notes share"),
        "{damage:?}"
    );
}

#[test]
fn what_harmed_other_apps_is_tried_first() {
    let bench = Bench::new(&[Phone::new(34)]);
    let first_interruption = || {
        let outcome = bench.explore(&["sim.diary", "--events", "4", "--no-store"]).exits(0);
        let counts = outcome.json["app"]["coverage"]["interruptions"].as_array().unwrap().clone();
        counts.iter().map(|count| count["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(first_interruption(), ["rotate"]);
    // In the shop, rotation harms no field.
    bench.explore(&["sim.shop", "--interrupt", "rotate", "--replays", "0"]).exits(4);
    assert_eq!(first_interruption(), ["kill"]);
}

#[test]
fn a_run_that_is_interrupted_restores_the_phone() {
    let phone = Phone::new(34);
    let bench = Bench::new(std::slice::from_ref(&phone));
    let settings = phone.device().settings.clone();
    let mut run = bench.project.command(&[
        "explore",
        "sim.diary",
        "--adb",
        &bench.port,
        "--random-walk",
        "-q",
    ]);
    let run = run.stdout(std::process::Stdio::piped()).spawn().unwrap();
    testkit::eventually("the rotation is locked", || phone.device().settings != settings);
    assert!(
        std::process::Command::new("kill")
            .args(["-INT", &run.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    Outcome::from(run.wait_with_output().unwrap()).exits(3).says("interrupted");
    assert_eq!(phone.device().settings, settings);
}
