//! What an import keeps out of the scenario, and how a run gets it back.

use serde_json::{Value, json};
use testkit::{Reply, Server, project};

#[test]
fn typed_personal_data_and_keys_are_replayed_from_a_file_that_git_ignores() {
    let server = Server::http(|_| Reply::ok("application/json", "{}"));
    let body = json!({
        "firstName": "Zoë", "Nachname": "O\"Neil", "street": "12 Baker Street", "dob": "1984-03-17",
        "dsn": "postgres://app:Hunter2aaa@db/x", "env": [{"name": "DB_PASSWORD", "value": "Hunter2ccc"}],
        "plan": "Gold Plus",
    });
    let request = json!({
        "method": "POST", "url": server.url("/people?key=Zq8vLm3Tx9RbA"),
        "headers": [{"name": "Content-Type", "value": "application/json"}],
        "postData": {"mimeType": "application/json", "text": body.to_string()},
    });
    let response = json!({"status": 200, "headers": [], "content": {"text": "{}"}});
    let har = json!({"log": {"entries": [{"request": request, "response": response}]}});
    let project = project!().file("a.har", har.to_string());
    project.run(&["import", "a.har", "-o", "tests/sign up.hurl"]).exits(0).says("git ignores");
    let written = project.read("tests/sign up.hurl");
    for private in ["Zoë", "Neil", "Baker", "1984", "Hunter2", "Zq8v"] {
        assert!(!written.contains(private), "{private} in {written}");
    }
    assert!(written.contains("Gold Plus"), "{written}");
    assert_eq!(project.read("tests/sign up-files/private/.gitignore"), "*\n");
    assert!(!project.read("tests/sign up-files/private/values.json").contains("Hunter2aaa"));

    project.run(&["run", "tests", "--secret", "password=Hunter2aaa"]).exits(0);
    let sent = &server.requests()[0];
    assert_eq!(serde_json::from_str::<Value>(&sent.text()).unwrap(), body);
    assert_eq!(sent.target, "/people?key=Zq8vLm3Tx9RbA");
}
