use wexec_sdk::Outcome;

/// Report the Unicode version that unicode-xid 0.2.6 knows.
#[wexec_sdk::module]
fn new_library() -> wexec_sdk::Result<Outcome> {
    Ok(Outcome::unchanged().with("unicode", unicode_xid::UNICODE_VERSION.0))
}
