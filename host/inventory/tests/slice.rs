//! Which slice has a host.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use wexec_inventory::Slice;

/// The values are from another implementation of the rule in docs/scaling.md.
#[test]
fn a_name_keeps_its_slice_in_every_release() {
    for (name, slices) in [
        ("web1", ["3/4", "247/1000"]),
        ("web2", ["2/4", "338/1000"]),
        ("db.example.com", ["4/4", "536/1000"]),
        ("10.0.0.1", ["3/4", "959/1000"]),
        ("hôte", ["4/4", "392/1000"]),
        ("localhost", ["1/4", "1/1000"]),
        ("127.0.0.1", ["1/4", "1/1000"]),
    ] {
        let found = ["1/4", "7/1000"].map(|any| any.parse::<Slice>().unwrap().of(name));
        assert_eq!(found.map(|slice| slice.to_string()), slices, "{name}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn of_the_slices_that_parse_exactly_one_holds_a_name(name in ".{0,12}", count in 1..20usize) {
        let slices = (0..30).flat_map(|number| format!("{number}/{count}").parse());
        let slices: Vec<Slice> = slices.collect();
        prop_assert_eq!(slices.len(), count);
        prop_assert_eq!(slices.iter().filter(|slice| slice.holds(&name)).count(), 1);
    }

    #[test]
    fn any_text_is_a_usable_slice_or_an_error(text in "[-0-9 x]{0,11}/?[0-9/]{0,11}") {
        if let Ok(slice) = text.parse::<Slice>() {
            prop_assert!(slice.of("web1").holds("web1"));
            prop_assert_eq!(slice.to_string().parse::<Slice>().ok(), Some(slice));
        }
    }
}
