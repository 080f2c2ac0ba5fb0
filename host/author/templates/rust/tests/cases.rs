/// Runs the cases of tests.yml.
#[test]
fn cases() {
    wexec_sdk::testing::run();
}
