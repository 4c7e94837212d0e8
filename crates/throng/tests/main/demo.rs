//! `throng demo JOB`

use testkit::{Outcome, project};

/// With settings of the user's that would break it, and with no Chromium, which `.ci/checks/newcomer.sh` adds.
fn show(job: &str) -> Outcome {
    let project = project!().file("temporary/.git/HEAD", "").file("home/.keep", "");
    let mut command = project.command(&["demo", job]);
    command.env("TMPDIR", project.path("temporary")).env("HOME", project.path("home"));
    command.env("THRONG_STORE", project.path("mine.db")).env("THRONG_ENV", "staging");
    command.env("http_proxy", "not a proxy").env("THRONG_CHROMIUM", project.path("no-chromium"));
    let outcome = Outcome::from(command.output().unwrap()).exits(0).says("That went as planned");
    let count = |folder: &str| std::fs::read_dir(project.path(folder)).unwrap().count();
    assert_eq!(
        [count("."), count("temporary"), count("home")],
        [2, 1, 1],
        "it left something behind"
    );
    outcome
}

#[test]
fn site_finds_the_dead_link() {
    show("site")
        .says("$ throng crawl http://127.0.0.1:")
        .says("/washing")
        .says("linked from /products/103");
}

#[test]
fn record_captures_the_token_and_loads_the_journey() {
    show("record")
        .says("csrf: {{csrf}}")
        .says("password: {{password}}")
        .says("$ throng load checkout.hurl");
}

#[test]
fn spec_passes_until_a_field_is_missing() {
    show("spec").says("3 tests: 3 passed").says("lacks price");
}

#[test]
fn logs_name_the_interface_that_got_worse() {
    show("logs")
        .says("POST /api/quotes")
        .says("0 of 2 interfaces got worse")
        .says("1 of 2 interfaces got worse");
}

#[test]
fn ci_catches_the_slowdown() {
    show("ci").says("Wrote .github/workflows/throng.yml").says("FAILED  200 requests");
}

#[test]
fn hub_loads_from_its_node_and_says_that_it_has_no_volunteer() {
    show("hub").says("first  done").says("This step is left out");
}

#[test]
fn a_job_takes_none_of_the_flags_of_the_plain_demo() {
    project!().run(&["demo", "site", "--users", "2"]).exits(1);
    project!().run(&["demo", "--users", "2", "site"]).exits(1);
}
