//! What a scenario may read, send and show.

use testkit::{Received, Reply, Server, project};

use crate::directives::{json, ok, play};

#[test]
fn files_outside_the_project_are_neither_read_nor_written() {
    let project = project!().file("private.txt", "x").file("app/throng.toml", "");
    let server = ok();
    #[cfg(unix)]
    std::os::unix::fs::symlink(project.path("private.txt"), project.path("app/link.txt")).unwrap();
    let absolute = format!("file,{};", project.path("private.txt").display());
    let uses =
        ["file,../private.txt;", "file,link.txt;", &absolute, "[Multipart]\nf: file,link.txt;"];
    let writes = [
        "[Options]\noutput: ../private.txt",
        "[Options]\noutput: link.txt",
        "[Options]\noutput: a.hurl",
    ];
    for rest in uses.iter().chain(&writes) {
        project.write("app/a.hurl", format!("POST {}\n{rest}", server.url("/")));
        project.run(&["run", "app/a.hurl"]).exits(3);
    }
    assert_eq!(
        (server.requests().len(), project.read("private.txt").as_str()),
        (writes.len(), "x")
    );
}

#[test]
fn a_file_may_be_named_by_a_row() {
    let scenario = "# throng: for each row of rows.csv\nPUT {{base}}\nfile,images/{{image}}.txt;\n# throng: end";
    let project = project!().file("a.hurl", scenario).file("rows.csv", "image\nb\na\n");
    let server = ok();
    play(&project.file("images/a.txt", "A").file("images/b.txt", "B"), &server, "run").exits(0);
    assert_eq!(server.requests().iter().map(Received::text).collect::<Vec<_>>(), ["B", "A"]);
}

#[test]
fn captured_text_stays_text() {
    let server =
        Server::http(|_| json(r#"{"v": "\"<a>&]]>\r\nX: 1\u0001", "n": "1, \"admin\": true"}"#));
    let send = |request: &str| {
        let capture = "GET {{base}}\nHTTP 200\n[Captures]\nv: jsonpath \"$.v\"\nn: jsonpath \"$.n\"\nPUT {{base}}";
        let outcome =
            play(&project!().file("a.hurl", format!("{capture}{request}")), &server, "run");
        (outcome.exit == 0).then(|| server.requests().last().unwrap().text())
    };
    let escaped = r#"{"v": "\"<a>&]]>\r\nX: 1\u0001"}"#;
    assert_eq!(send("\n{\"v\": \"{{v}}\"}").unwrap(), escaped);
    assert_eq!(send("\n```json\n{\"v\": \"{{v}}\"}```").unwrap(), escaped);
    assert_eq!(send("\n[Form]\nv: {{v}}").unwrap(), "v=%22%3Ca%3E%26%5D%5D%3E%0D%0AX%3A%201%01");
    let xml = send("\n```xml\n<v>{{v}}<![CDATA[{{v}}]]></v>```").unwrap();
    assert!(
        xml.starts_with("<v>&quot;&lt;a&gt;&amp;]]&gt;") && xml.contains("[\"<a>&]]]]><![CDATA[>"),
        "{xml}"
    );
    for refused in ["\nA: {{v}}", "/{{v}}", "\n[Cookies]\na: {{v}}", "\n{\"n\": {{n}}}"] {
        assert_eq!(send(refused), None, "{refused}");
    }
}

#[test]
fn secrets_are_in_no_output() {
    let secrets =
        ["declared-1", "redacted-2", "tokenlike-3", "from-row-4", "in-url-5", "cookie-666"];
    let server = Server::http(|request| match request.path() {
        "/" => {
            json(r#"{"a": "redacted-2", "b": "tokenlike-3"}"#).header("Set-Cookie", "c=cookie-666")
        }
        _ => Reply::ok("text/plain", request.text() + " cookie-666"),
    });
    let scenario = format!(
        "# throng: data rows.csv\nGET {{{{base}}}}\nHTTP 200\n[Captures]\na: jsonpath \"$.a\" redact\nmy_token: jsonpath \"$.b\"\n\
         # throng: set both = upper(s)\nPUT http://u:in-url-5@{}/{{{{s}}}}\n`{{{{s}}}} {{{{a}}}} {{{{my_token}}}} {{{{password}}}} {{{{both}}}}`\n\
         HTTP 200\n[Asserts]\nbody == \"{{{{s}}}}\"",
        server.address()
    );
    let project =
        project!().file("a.hurl", scenario).file("rows.csv", "user,password\nann,from-row-4\n");
    for command in ["run --verbose", "load --users 1 --iterations 1"] {
        let outcome = play(&project, &server, &format!("{command} --secret s=declared-1"))
            .exits(4)
            .says("***");
        let shown = (outcome.output() + &outcome.json.to_string()).to_lowercase();
        assert!(!secrets.iter().any(|secret| shown.contains(secret)), "{shown}");
    }
}

#[test]
fn a_token_is_a_secret_under_any_name_that_captures_it() {
    let server = Server::http(|request| match request.path() {
        "/" => json(r#"{"access_token": "onlyletters"}"#),
        _ => Reply::status(404),
    });
    let scenario = "GET {{base}}\nHTTP 200\n[Captures]\nt: jsonpath \"$.access_token\"\nGET {{base}}/{{t}}\nHTTP 200";
    let project = project!().file("a.hurl", scenario);
    let outcome = play(&project, &server, "run --html a.html").exits(4);
    assert!(!(outcome.output() + &project.read("a.html")).contains("onlyletters"));
}

#[test]
fn secrets_do_not_follow_a_redirect_to_another_origin() {
    let other = ok();
    let location = other.url("/");
    let server = Server::http(move |_| Reply::status(307).header("Location", &location));
    let run = |rest: &str| {
        let scenario = format!(
            "POST {{{{base}}}}\nX-Plain: 1\nX-Mine: a{{{{s}}}}\nX-Api-Key: k\n[Cookies]\nc: 1\n[Options]\nuser: a:b\n{rest}"
        );
        play(&project!().file("a.hurl", scenario), &server, "run --secret s=hunter2")
    };
    run("location: true").exits(0);
    run("location: true\n[Form]\np: {{s}}").exits(3).says("would send a secret");
    run("location: true\n[Form]\npassword: undeclared").exits(3).says("would send a secret");
    run("location-trusted: true").exits(0);
    let arrived = |request: &Received| {
        ["X-Plain", "X-Mine", "X-Api-Key", "Cookie", "Authorization"]
            .map(|name| request.header(name).is_some())
    };
    assert_eq!(
        other.requests().iter().map(arrived).collect::<Vec<_>>(),
        [[true, false, false, false, false], [true; 5]]
    );
}
