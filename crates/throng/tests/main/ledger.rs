//! A run changes and deletes only the records that it created, and says what it wrote.

use std::sync::atomic::{AtomicU64, Ordering};

use testkit::{Received, Reply, Server, project};

use crate::directives::play;

const CREATE: &str = r#"# throng: creates order id
POST {{base}}/orders
HTTP *
[Captures]
id: jsonpath "$.id"
"#;
const DELETE: &str = "# throng: deletes order id\nDELETE {{base}}/orders/{{id}}\n";

/// Gives new orders the ids 7, 8 and so on, and answers a DELETE with this status.
fn shop(delete_status: u16) -> Server {
    let next = AtomicU64::new(7);
    Server::http(move |request: &Received| match request.method.as_str() {
        "POST" => {
            let id = next.fetch_add(1, Ordering::Relaxed);
            Reply::ok("application/json", format!(r#"{{"id": {id}}}"#))
        }
        "DELETE" => Reply::status(delete_status),
        _ => Reply::ok("application/json", r#"{"id": 3}"#),
    })
}

fn calls(server: &Server) -> Vec<String> {
    let call = |request: &Received| format!("{} {}", request.method, request.path());
    server.requests().iter().map(call).collect()
}

fn in_teardown(steps: &str) -> String {
    format!("# throng: teardown\n{steps}# throng: end\n")
}

#[test]
fn a_step_is_not_sent_for_a_record_that_the_run_did_not_create() {
    let list = "GET {{base}}/orders\nHTTP 200\n[Captures]\nid: jsonpath \"$.id\"\n";
    let server = shop(204);
    let project = project!().file("a.hurl", format!("{CREATE}{list}{DELETE}"));
    play(&project, &server, "run").exits(3).says("did not create that order");
    assert_eq!(calls(&server), ["POST /orders", "GET /orders"]);
}

#[test]
fn an_older_value_does_not_pass_for_the_id_that_a_create_failed_to_give() {
    let server = Server::http(|_| Reply::ok("application/json", "{}"));
    let scenario = format!("# throng: set id = 3\n# throng: optional\n{CREATE}{DELETE}");
    play(&project!().file("a.hurl", scenario), &server, "run").exits(3);
    assert_eq!(calls(&server), ["POST /orders"]);
}

#[test]
fn a_teardown_passes_over_what_is_deleted_already_or_went_with_its_parent() {
    let line = CREATE.replace("order id", "line line in order id").replace("id: ", "line: ");
    let clean_up = format!("# throng: deletes line line\nDELETE {{{{base}}}}/lines\n{DELETE}");
    let scenario = format!("{CREATE}{line}{DELETE}{}", in_teardown(&clean_up));
    let server = shop(204);
    play(&project!().file("a.hurl", scenario), &server, "run").exits(0);
    assert_eq!(calls(&server), ["POST /orders", "POST /orders", "DELETE /orders/7"]);
}

#[test]
fn a_teardown_that_fails_is_tried_again_and_then_reported() {
    let scenario = format!("{CREATE}{}", in_teardown(&format!("# throng: optional\n{DELETE}")));
    let server = shop(503);
    let outcome = play(&project!().file("a.hurl", scenario), &server, "run").exits(0);
    assert_eq!(outcome.findings("warning"), [("not-cleaned-up", "order")]);
    assert_eq!(calls(&server)[1..], ["DELETE /orders/7"; 3]);
}

#[test]
fn what_a_setup_created_can_be_changed_by_every_iteration_and_deleted_at_the_end() {
    for scope in ["run", "user"] {
        let scenario = format!(
            "# throng: setup per {scope}\n{CREATE}# throng: end\n\
             # throng: changes order id\nPUT {{{{base}}}}/orders/{{{{id}}}}\n\
             # throng: teardown per {scope}\n{DELETE}# throng: end\n"
        );
        let server = shop(204);
        play(&project!().file("a.hurl", scenario), &server, "load --users 1 -n 2").exits(0);
        let put = "PUT /orders/7";
        assert_eq!(calls(&server), ["POST /orders", put, put, "DELETE /orders/7"]);
    }
}
