//! One run divided among shares, and merged again.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;
use testkit::{Outcome, Project, Reply, Server, project};

/// Runs `command` as each of `of` shares, and merges their JSON reports.
fn merged(project: &Project, command: &str, of: usize) -> Outcome {
    let share = |index| {
        let command = command.replace("{I}", &format!("{index}"));
        let line = format!("{command} --share {index}/{of} --json {index}.json --no-store");
        project.run(&line.split(' ').collect::<Vec<_>>());
        format!("{index}.json")
    };
    let files: Vec<_> = (0..of).map(share).collect();
    project
        .report(&["report"].into_iter().chain(files.iter().map(String::as_str)).collect::<Vec<_>>())
}

fn ok() -> Server {
    Server::http(|_| Reply::status(200))
}

fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[name]).collect()
}

fn in_seconds(seconds: f64) -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64() + seconds
}

#[test]
fn each_unique_row_is_used_once_however_the_users_divide() {
    for pace in ["--users 10", "--users 3", "--rate 2000/s"] {
        let server = ok();
        let rows = (0..101).map(|row| format!("{row}\n")).collect::<String>();
        let scenario =
            format!("# throng: data rows.csv unique\nGET {}\nHTTP 200\n", server.url("/{{id}}"));
        let project = project!().file("rows.csv", format!("id\n{rows}")).file("a.hurl", scenario);
        let outcome =
            merged(&project, &format!("load a.hurl {pace} -n 101 --require requests=101"), 4)
                .exits(0);
        let sent: BTreeSet<_> =
            server.requests().into_iter().map(|request| request.target).collect();
        assert_eq!(
            (sent.len(), server.requests().len()),
            (101, 101),
            "{pace}: {}",
            outcome.output()
        );
    }
}

#[test]
fn percentiles_are_those_of_the_pooled_samples_and_judged_only_on_them() {
    // The first share has all the slow requests.
    let server = Server::http(|request| {
        let number: u64 = request.target[1..].parse().unwrap();
        std::thread::sleep(Duration::from_millis(if number.is_multiple_of(4) {
            40 + number
        } else {
            number / 8
        }));
        Reply::status(200)
    });
    let project = project!();
    (0..40).for_each(|n| {
        project.write(&format!("t/{n:02}.hurl"), format!("GET {}\n", server.url(&format!("/{n}"))))
    });
    let outcome = merged(&project, "run t --jobs 5 --har {I}.har --require p50<1us", 4).exits(4);
    let read = |name: String| serde_json::from_str::<Value>(&project.read(&name)).unwrap();
    assert_eq!(read("0.json".into())["verdict"], "passed");
    let archives = [0, 1, 2, 3].map(|share| read(format!("{share}.har")));
    let times = archives.iter().flat_map(|archive| column(&archive["log"]["entries"], "time"));
    let mut pooled: Vec<_> = times.map(|time| time.as_f64().unwrap()).collect();
    pooled.sort_by(f64::total_cmp);
    for (name, rank) in [("p50", 20), ("p90", 36), ("p95", 38), ("max", 40)] {
        let reported = outcome.json["totals"]["latency_ms"][name].as_f64().unwrap();
        assert!(
            (reported / pooled[rank - 1] - 1.0).abs() < 0.01,
            "{name} is {reported} in {pooled:?}"
        );
    }
}

#[test]
fn a_suite_runs_each_test_once_and_reports_them_in_order() {
    let server = ok();
    let project = project!()
        .file("throng.toml", "tests = ['t']\n[test.outside]\ncommand = 'echo ran >> log'\n");
    for name in ["a", "b", "c", "d"] {
        project.write(&format!("t/{name}.hurl"), format!("GET {}\nHTTP 200\n", server.url("/")));
    }
    for of in [2, 7] {
        let outcome = merged(&project, "run", of).exits(0);
        assert_eq!(
            column(&outcome.json["cases"], "id"),
            ["t/a.hurl", "t/b.hurl", "t/c.hurl", "t/d.hurl", "outside"]
        );
    }
    assert_eq!((server.requests().len(), project.read("log").as_str()), (8, "ran\nran\n"));
    project.run(&["run", "--share", "6/7"]).exits(0);
    project.run(&["report", "0.json", "1.json", "2.json"]).exits(3).says("missing: 3/7, 4/7");
}

#[test]
fn shares_of_a_crawl_divide_the_images_and_find_what_one_crawl_finds() {
    let server = Server::http(|request| match request.path() {
        "/" => {
            let images: String = (0..30).map(|n| format!("<img src=/{n}.png>")).collect();
            Reply::ok("text/html", format!("<a href=/gone>gone</a><img src=/moved.png>{images}"))
        }
        "/moved.png" => Reply::status(301).header("Location", "/lost.gif"),
        path if path.ends_with(".png") && path != "/7.png" => Reply::ok("image/png", "x"),
        _ => Reply::status(404),
    });
    let project = project!();
    let divided = merged(&project, &format!("crawl {}", server.url("/")), 3).exits(4);
    assert_eq!(
        server.requests().iter().filter(|request| request.target.ends_with(".png")).count(),
        31
    );
    let whole = project.report(&["crawl", &server.url("/")]);
    let errors = |outcome: &Outcome| {
        outcome.findings("error").iter().map(|(_, url)| url.to_string()).collect::<BTreeSet<_>>()
    };
    assert_eq!((errors(&divided), divided.findings("error").len()), (errors(&whole), 3));
    assert_eq!(divided.json["coverage"]["share"], whole.json["coverage"]["share"]);
}

#[test]
fn visitors_of_all_shares_add_up_and_a_broken_link_is_told_once() {
    let server = Server::http(|request| match request.path() {
        "/" => Reply::ok("text/html", "<img src=/gone.png>"),
        _ => Reply::status(404),
    });
    let outcome =
        merged(&project!(), &format!("browse {} --users 5 --think 0 --hops 0", server.url("/")), 2);
    assert_eq!(outcome.json["totals"]["iterations"], 5);
    assert_eq!(
        outcome.findings("warning").iter().filter(|(rule, _)| *rule == "broken-link").count(),
        1
    );
}

#[test]
fn nothing_is_sent_before_the_start_and_a_late_load_says_so() {
    let start = in_seconds(0.7);
    let server =
        Server::http(move |_| Reply::status(if in_seconds(0.0) < start { 425 } else { 200 }));
    let load = |time: f64| {
        project!().report(&["load", &server.url("/"), "-n", "1", "--start-at", &time.to_string()])
    };
    assert_eq!(load(start).json["totals"]["failed"], 0);
    assert_eq!(load(in_seconds(-5.0)).exits(3).findings("error")[0].0, "late-start");
    load(in_seconds(-3600.0)).exits(3).says("was to start at");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_kubeconfig_that_is_missing_or_broken_is_named_and_not_quoted() {
    let project = project!().file("broken", "users:\n- user: {token: hunter2\n");
    let load = ["load", "http://127.0.0.1:9/", "--on", "kubernetes"];
    project.run(&load).exits(1).says("no kubeconfig");
    let broken =
        project.run(&[&load[..], &["--kubeconfig", "broken"]].concat()).exits(2).says("broken:");
    assert!(!broken.output().contains("hunter2"));
    project.run(&[&load[..], &["--share", "0/2"]].concat()).exits(1);
}

#[test]
fn a_report_replaces_neither_a_share_nor_data() {
    let server = Server::http(|_| Reply::status(200));
    let project = project!().file("users.csv", "user\nann\n");
    for (share, file) in [("0/2", "0.json"), ("1/2", "1.json")] {
        project
            .run(&[
                "load",
                &server.url("/"),
                "--iterations=4",
                "--users=2",
                "--share",
                share,
                "--json",
                file,
            ])
            .exits(0);
    }
    project.run(&["report", "--json", "0.json", "1.json"]).exits(1).says("an input");
    project.run(&["report", "0.json", "1.json", "--csv", "users.csv"]).exits(1).says("other data");
    for _ in 0..2 {
        project
            .run(&["report", "0.json", "1.json", "--csv", "all.csv", "--json", "all.json"])
            .exits(0);
    }
}
