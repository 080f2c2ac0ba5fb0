//! Framing and limits, through the public API.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use wexec_wire::{Flow, FrameError, Limits, ToController, encode, read_frame};

#[test]
fn a_huge_length_is_refused_before_its_body() {
    let refused = read_frame::<ToController>(&mut &[0xff; 4][..]);
    assert!(matches!(refused, Err(FrameError::Oversized { .. })));
}

#[test]
fn limits_take_units_and_refuse_nonsense() {
    let mut limits = Limits::default();
    limits.set("memory", "1.5G").unwrap();
    limits.set("compute", "500ms").unwrap();
    assert_eq!(
        (limits.memory, limits.compute),
        (3 << 29, Duration::from_millis(500))
    );
    for (name, value) in [
        ("memory", "-1"),
        ("memory", "5G"),
        ("compute", "0"),
        ("compute", "soon"),
        ("memroy", "1"),
    ] {
        assert!(
            limits
                .set(name, value)
                .unwrap_err()
                .to_string()
                .contains(name)
        );
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_frame_arrives_whole_or_not_at_all(stream: u64, bytes: Vec<u8>, cut: prop::sample::Index) {
        let message = ToController::Flow(stream, Flow::Data(bytes.into()));
        let frame = encode(&message);
        prop_assert!(read_frame::<ToController>(&mut &frame[..cut.index(frame.len())]).is_err());
        prop_assert_eq!(read_frame::<ToController>(&mut &frame[..]).unwrap(), message);
    }
}
