//! YAML, vaults and `ansible.cfg`. The files in `recorded` were written by ansible-core 2.19.

mod config;
mod masking;
mod vault;
mod yaml;

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};

fn recorded(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/recorded")
        .join(name)
}

fn recorded_text(name: &str) -> String {
    std::fs::read_to_string(recorded(name)).unwrap()
}

fn seeded(cases: u32) -> Config {
    let mut config = Config::with_cases(cases);
    (config.rng_seed, config.failure_persistence) = (RngSeed::Fixed(4), None);
    config
}

#[track_caller]
fn assert_says(message: impl ToString, part: &str) {
    let message = message.to_string();
    assert!(message.contains(part), "no {part:?} in {message:?}");
}
