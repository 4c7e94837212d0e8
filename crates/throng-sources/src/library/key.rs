//! The key of the masks. The registry holds only a check of it.

use throng_message::personal::Pseudonyms;
use throng_model::{Diagnostic, Exit};

use super::folder::{Folder, PRIVATE};

const VARIABLE: &str = "THRONG_MASK_KEY";
const SHORTEST: usize = 16;

pub fn random() -> String {
    let bytes: [u8; 32] = ring::rand::generate(&ring::rand::SystemRandom::new())
        .expect("the system has randomness")
        .expose();
    hex::encode(bytes)
}

fn given() -> Result<Option<String>, Diagnostic> {
    match std::env::var(VARIABLE).ok().filter(|key| !key.is_empty()) {
        Some(key) if key.len() < SHORTEST => Err(Diagnostic::new(
            Exit::BadOptions,
            format!("{VARIABLE} needs at least {SHORTEST} characters"),
        )),
        key => Ok(key),
    }
}

/// For masks that no library keeps.
pub fn temporary_key() -> Result<Pseudonyms, Diagnostic> {
    Ok(Pseudonyms::new(given()?.unwrap_or_else(random).trim().as_bytes()))
}

pub fn check(key: &Pseudonyms) -> String {
    format!("{:016x}", key.number(b"the check of this key"))
}

/// A new library gets a new key. `expected` is the check in the registry.
pub fn of_library(folder: &Folder, expected: Option<&str>) -> Result<Pseudonyms, Diagnostic> {
    let file = format!("{PRIVATE}/key");
    let mut key = given()?.or(folder.read(&file)?);
    if key.is_none() && expected.is_none() {
        folder.write(&[(file.clone(), key.insert(random()).clone())])?;
    }
    let key = key.map(|key| Pseudonyms::new(key.trim().as_bytes()));
    key.filter(|key| expected.is_none_or(|expected| check(key) == expected)).ok_or_else(|| {
        let problem = format!(
            "{} was masked with another key, so new cases would not match its own",
            folder.path.display()
        );
        Diagnostic::new(Exit::BadOptions, problem)
            .help(format!("set {VARIABLE} to that key, which the first harvest left in {file}"))
    })
}
