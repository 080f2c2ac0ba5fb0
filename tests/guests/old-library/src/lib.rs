use wexec_sdk::Outcome;

/// Report the Unicode version that unicode-xid 0.1.0 knows.
#[wexec_sdk::module]
fn old_library() -> wexec_sdk::Result<Outcome> {
    Ok(Outcome::unchanged().with("unicode", unicode_xid::UNICODE_VERSION.0))
}
