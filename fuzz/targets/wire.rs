//! Whatever either side sends, decoding does not panic, and what decodes survives a round trip.

#![no_main]

use wexec_manifest::Map;
use wexec_wire::{ToAgent, ToController, decode, encode, parse_result, read_frame};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut stream = bytes;
    while read_frame::<ToAgent>(&mut stream).is_ok() {}

    if let Ok(message) = decode::<ToAgent>(bytes) {
        assert_eq!(read_frame(&mut &encode(&message)[..]).ok(), Some(message));
    }
    if let Ok(message) = decode::<ToController>(bytes) {
        if let ToController::Done { done, .. } = &message {
            done.secrets.mask(&done.result);
            if let Ok(result) = parse_result::<Map>(&done.result) {
                done.secrets.mask_map(&result);
            }
        }
        assert_eq!(read_frame(&mut &encode(&message)[..]).ok(), Some(message));
    }
});
