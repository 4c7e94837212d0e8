//! The program that `run.sh` builds. `FUZZ_TARGET` names the target, and `FUZZ_SEEDS` a folder for
//! its examples.
#![no_main]

use std::sync::LazyLock;

use fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

fn write_examples() {
    let Ok(folder) = std::env::var("FUZZ_SEEDS") else { return };
    for (number, example) in (TARGET.examples)().iter().enumerate() {
        std::fs::write(format!("{folder}/example-{number}"), example)
            .expect("FUZZ_SEEDS is a folder");
    }
}

libfuzzer_sys::fuzz_target!(init: write_examples(), |input: &[u8]| {
    (TARGET.feed)(input);
});
