//! Who may do what on a hub.

use serde_json::{Value, json};
use testkit::{Hub, Outcome, project};

const PASSWORD: &str = "a long enough password";

/// The Cookie line of a session that the call opened.
fn session(hub: &Hub, call: &str, body: Value) -> String {
    let (status, head, _) = hub.exchange(call, "", body.to_string().as_bytes());
    assert!(status == 200 && head.contains("HttpOnly; SameSite=Lax"), "{head}");
    format!("Cookie: {}\r\n", head.split_once("set-cookie: ").unwrap().1.split(';').next().unwrap())
}

/// The API token of a new person.
fn member(hub: &Hub, name: &str, project: &str, role: &str) -> String {
    let link = hub.ok("POST /api/users", json!({"name": name}))["link"].clone();
    hub.ok(&format!("POST /api/projects/{project}/members"), json!({"name": name, "role": role}));
    let invitation = link.as_str().unwrap().split_once('#').unwrap().1;
    let cookie =
        session(hub, "POST /api/welcome", json!({"invitation": invitation, "password": PASSWORD}));
    let (.., body) = hub.exchange(
        "POST /api/tokens",
        &format!("{cookie}X-Requested-With: throng\r\n"),
        br#"{"name": "test"}"#,
    );
    serde_json::from_str::<Value>(&body).unwrap()["token"].as_str().unwrap().to_owned()
}

#[test]
fn no_call_works_without_a_login_or_across_projects() {
    let hub = Hub::start(project!(), &[]);
    hub.ok("POST /api/projects", json!({"name": "other"}));
    let stranger = member(&hub, "stranger", "other", "administrator");
    let viewer = member(&hub, "viewer", "default", "viewer");
    let run = hub.ok(
        "POST /api/projects/default/runs",
        json!({"command": "run", "url": format!("{}/healthz", hub.url)}),
    );
    assert_eq!(hub.ended(&run)["verdict"], "passed");
    let description = hub.ok("GET /openapi.json", Value::Null);
    let mut tried = 0;
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, _) in methods
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, operation)| operation["security"].is_null())
        {
            let call = format!("{} {path}", method.to_uppercase())
                .replace("{run}", run["id"].as_str().unwrap());
            let within = |project| {
                call.replace("{project}", project)
                    .replace("{format}", "json")
                    .replace(['{', '}'], "")
            };
            let status =
                |token, project| hub.call(token, &within(project), json!({"pinned": true})).0;
            assert_eq!(hub.exchange(&within("default"), "", b"{}").0, 401, "{call}");
            assert!(!path.contains("{project}") || status(&stranger, "default") == 404, "{call}");
            assert!(!path.contains("{run}") || status(&stranger, "other") == 404, "{call}");
            assert!(
                !path.contains("{project}") || method == "get" || status(&viewer, "default") == 403,
                "{call}"
            );
            tried += 1;
        }
    }
    assert!(tried > 30);
    assert_eq!(hub.call(&stranger, "PATCH /api/projects/other", json!({"allow": ["*"]})).0, 403);
    assert_eq!(hub.call(&stranger, "GET /api/users", Value::Null).0, 403);
}

#[test]
fn an_invitation_works_once_and_a_cookie_alone_changes_nothing() {
    let hub = Hub::start(project!(), &[]);
    assert_eq!(hub.call("", "POST /api/session", json!({"name": "admin", "password": ""})).0, 403);
    assert_eq!(hub.call(&hub.invitation, "GET /api/me", Value::Null).0, 403);
    let acceptance = json!({"invitation": hub.invitation, "password": PASSWORD});
    let cookie = session(&hub, "POST /api/welcome", acceptance.clone());
    assert_eq!(hub.call("", "POST /api/welcome", acceptance).0, 403);
    assert_eq!(hub.exchange("GET /api/me", &cookie, b"").0, 200);
    assert_eq!(hub.exchange("DELETE /api/projects/default", &cookie, b"").0, 403);
    assert_eq!(hub.ok("GET /api/audit", Value::Null)[0]["action"], "invitation accepted");
}

#[test]
fn guessing_a_password_is_cut_off() {
    let hub = Hub::start(project!(), &[]);
    session(&hub, "POST /api/welcome", json!({"invitation": hub.invitation, "password": PASSWORD}));
    let attempt = |password: &str| {
        hub.call("", "POST /api/session", json!({"name": "Admin", "password": password})).0
    };
    assert_eq!(attempt(PASSWORD), 200);
    assert_eq!([(); 10].map(|()| attempt("wrong")), [403; 10]);
    assert_eq!(attempt(PASSWORD), 429);
}

#[test]
fn a_node_token_only_admits_nodes_and_until_it_is_revoked() {
    let hub = Hub::start(project!(), &[]);
    let issued = hub.ok("POST /api/tokens", json!({"name": "nodes", "kind": "node"}));
    let token = issued["token"].as_str().unwrap();
    assert_eq!(hub.call(token, "GET /api/projects", Value::Null).0, 403);
    let node = hub
        .command("node HUB")
        .env("THRONG_TOKEN", token)
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    testkit::eventually("the node has joined", || {
        hub.ok("GET /api/nodes", Value::Null)[0]["state"] == "free"
    });
    hub.ok(&format!("DELETE /api/tokens/{}", issued["id"].as_str().unwrap()), Value::Null);
    Outcome::from(node.wait_with_output().unwrap()).exits(1).says("revoked");
}
