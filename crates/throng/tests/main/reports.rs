//! Report files: their shape, their safety, and where they may go.

use serde_json::Value;
use testkit::{Project, Reply, Server, project};

const FORMATS: [&str; 6] = ["json", "html", "markdown", "csv", "junit", "export"];

/// Runs with every report, and gives all that was written and shown.
fn outputs(project: &Project, arguments: &[&str]) -> Vec<(&'static str, String)> {
    let flags = FORMATS.map(|format| format!("--{format}=out/{format}"));
    let mut command = project.command(&[arguments, &flags.each_ref().map(String::as_str)].concat());
    let shown = testkit::Outcome::from(command.env("CLICOLOR_FORCE", "1").output().unwrap())
        .exits(4)
        .output();
    let files = FORMATS.map(|format| (format, project.read(&format!("out/{format}"))));
    files
        .into_iter()
        .chain([("terminal", shown), ("stored", project.run(&["runs", "export"]).stdout)])
        .collect()
}

#[track_caller]
fn assert_fits_schema(report: &Value) {
    let mut schemas = boon::Schemas::new();
    let mut compiler = boon::Compiler::new();
    compiler
        .add_resource(
            "urn:report",
            serde_json::from_str(include_str!("../../../../docs/report.schema.json")).unwrap(),
        )
        .unwrap();
    let schema = compiler.compile("urn:report", &mut schemas).unwrap();
    schemas.validate(report, schema).unwrap_or_else(|error| panic!("{error:#}"));
}

#[test]
fn the_json_report_fits_its_schema() {
    let server = Server::http(|_| Reply::status(500).body("broken"));
    let project = project!().file("a.hurl", format!("GET {}\nHTTP 200\n", server.url("/")));
    let load = ["load", "a.hurl", "--iterations", "25", "--require", "p95<1m"];
    for arguments in [
        &load[..],
        &load,
        &["compare", "latest~1", "latest"],
        &["run", "a.hurl"],
        &["crawl", &server.url("/")],
    ] {
        assert_fits_schema(&project.report(arguments).json);
    }
}

#[test]
fn markup_and_escapes_from_the_target_stay_text() {
    let markup = "<img src=x onerror=alert(1)>[a](http://b)\u{1b}]0;title\u{7}";
    let server =
        Server::http(move |_| Reply::status(500).header("X-Note", "<img src=x>").body(markup));
    let scenario = format!(
        "# throng: name =<img src=x>|[a](b)\nGET {}\nHTTP *\n[Asserts]\nbody == \"fine\"\n",
        server.url("/")
    );
    let project = project!().file("<img src=x>.hurl", scenario);
    for command in [&["load", "--iterations", "2"][..], &["run"]] {
        for (format, text) in
            outputs(&project, &[command, &["<img src=x>.hurl", "--label", markup]].concat())
        {
            assert!(!text.contains("\u{1b}]") && !text.contains('\u{7}'), "{format}: {text}");
            match format {
                "html" => assert!(
                    !text.contains("<img") && text.contains("&lt;img src=x onerror"),
                    "{text}"
                ),
                "markdown" => assert!(!text.contains("<img") && !text.contains("[a]("), "{text}"),
                "csv" => assert!(!text.contains("\n=") && !text.contains(",="), "{text}"),
                _ => {}
            }
        }
    }
}

#[test]
fn no_report_and_no_store_holds_a_secret() {
    let server = Server::http(|request| {
        Reply::status(500).body(format!("{:?} {}", request.headers, request.text()))
    });
    let url = server.url("/?access_token=hunter2-a").replace("://", "://ann:hunter2-b@");
    let secrets = [
        "-H",
        "X-Api-Key: hunter2-c",
        "-d",
        "password=hunter2-d",
        "--secret",
        "pin=hunter2-e",
        "--variable",
        "token=hunter2-f",
    ];
    for (format, text) in
        outputs(&project!(), &[&["load", &url, "--iterations", "1"][..], &secrets].concat())
    {
        assert!(!text.contains("hunter2"), "{format}: {text}");
    }
}

#[test]
fn a_report_is_refused_before_the_run_where_it_would_do_harm_or_be_lost() {
    let server = Server::http(|_| Reply::status(200));
    let scenario = format!("POST {}\nfile,body.json;\n", server.url("/"));
    let project =
        project!().file("a.hurl", &scenario).file("body.json", "[1]").file("values.env", "a=b");
    let refusals = [
        ("new.HURL", ".hurl file"),
        ("./body.json", "an input"),
        ("./values.env", "an input"),
        ("body.json/report", "cannot write"),
        (".", "a folder"),
        ("steps.csv", "another report"),
    ];
    for (path, reason) in refusals {
        project
            .run(&[
                "load",
                "a.hurl",
                "--variables-file=values.env",
                "--html",
                path,
                "--csv",
                "steps.csv",
            ])
            .exits(1)
            .says(reason);
    }
    assert_eq!((project.read("body.json").as_str(), server.requests().len()), ("[1]", 0));
    assert!(!project.path("steps.csv").exists());
}

#[test]
fn a_report_on_standard_output_has_it_to_itself() {
    let server = Server::http(|_| Reply::status(200));
    let run = project!()
        .run(&["load", &server.url("/"), "--iterations", "3", "--json", "-"])
        .exits(0)
        .says("PASSED");
    assert_eq!(serde_json::from_str::<Value>(&run.stdout).unwrap()["totals"]["requests"], 3);
}
