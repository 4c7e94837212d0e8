//! `throng init` and `throng lint`.

use testkit::project;

use crate::run::server;

#[test]
fn the_starter_project_passes_as_it_is_and_is_never_overwritten() {
    let project = project!();
    project.run(&["init"]).exits(0);
    project.run(&["lint"]).exits(0).says("no problems");
    project.run(&["run"]).exits(0).says("2 tests: 2 passed");
    project
        .run(&["load", "tests", "--users", "2", "--iterations", "4"])
        .exits(0)
        .says("service app is ready");
    project.run(&["init"]).exits(1).says("already");
}

#[test]
fn a_job_goes_to_the_top_of_the_repository_and_leaves_other_jobs_alone() {
    let project = project!().file(".git/HEAD", "").file(".gitlab-ci.yml", "ours");
    project.run(&["init", "api", "--base", "localhost:8080", "--ci", "github"]).exits(0);
    project.run(&["init", "api", "--ci", "gitlab"]).exits(0).says("- local: .gitlab/throng.yml");
    assert!(project.read("api/throng.toml").contains(r#"base = "http://localhost:8080""#));
    assert!(project.read(".github/workflows/throng.yml").contains("working-directory: 'api'"));
    assert!(project.read(".gitlab/throng.yml").contains("junit: 'api/reports/throng.xml'"));
    assert_eq!(project.read(".gitlab-ci.yml"), "ours");
}

#[test]
fn lint_reports_every_file_and_sends_nothing() {
    let server = server();
    let get = format!("GET {}\n", server.url("/"));
    let project = project!()
        .file("throng.toml", "[test.t]\ncommand = 'touch ran {{nowhere}}'")
        .file("a.hurl", format!("{get}HTTP 200\n[Assert]\n"))
        .file("b.hurl", format!("# throng: thimk 1s\n{get}"))
        .file("c.hurl", format!("# throng: needs service db\n{get}"))
        .file("d.hurl", format!("{get}X: {{{{unset}}}}\n"));
    let outcome =
        project.run(&["lint"]).exits(2).says("a.hurl:3").says("b.hurl:1").says("[service.db]");
    outcome.says("d.hurl:2").says("throng.toml:2").says("3 errors, 2 warnings");
    project.run(&["lint", "d.hurl"]).exits(0);
    project.run(&["lint", "d.hurl", "--strict"]).exits(2);
    assert!(server.connections() == 0 && !project.path("ran").exists());
}
