//! Runs simulated phones until standard input closes. Usage: phone [COUNT]
//!
//! It prints a line of JSON: each phone's port for `adb connect`, the port of a stand-in for the
//! adb server that has them all, and the bugs seeded in each app.

use testkit::phone::{APPS, Phone, adb_server, adbd};

fn main() {
    let count =
        std::env::args().nth(1).map_or(1, |count| count.parse().expect("a number of phones"));
    let phones: Vec<_> = [34, 30, 28].into_iter().cycle().take(count).map(Phone::new).collect();
    let bugs: serde_json::Map<_, _> =
        APPS.iter().map(|app| (app.package.into(), serde_json::json!(app.bugs()))).collect();
    println!(
        "{}",
        serde_json::json!({"phones": Vec::from_iter(phones.iter().map(adbd)), "server": adb_server(&phones), "bugs": bugs})
    );
    let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
}
