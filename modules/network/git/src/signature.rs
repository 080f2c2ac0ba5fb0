//! The `verify_commit` parameter.

use wexec_sdk::{Result, bail};

use crate::program::Git;

/// An annotated tag has a signature of its own. Anything else stands for its commit.
pub fn verify(git: &Git, revision: &str, allowed: &[String]) -> Result<()> {
    let tag = git.find(&[
        "rev-parse",
        "--quiet",
        "--verify",
        &format!("{revision}^{{tag}}"),
    ]);
    let verb = match tag? {
        Some(_) => "verify-tag",
        None => "verify-commit",
    };
    let output = git.output(&[verb, "--raw", revision])?;
    let said = output.stderr_text();
    if !output.success() {
        let why = Some(said.trim()).filter(|why| !why.is_empty());
        bail!(
            "cannot verify the signature of {revision}: {}",
            why.unwrap_or("it is not signed")
        );
    }
    // The last word is the primary key, also where a subkey signed.
    let signer = said
        .lines()
        .find_map(|line| line.strip_prefix("[GNUPG:] VALIDSIG ")?.rsplit(' ').next());
    let is_signer =
        |key: &String| signer.is_some_and(|it| it.eq_ignore_ascii_case(&key.replace(' ', "")));
    if !allowed.is_empty() && !allowed.iter().any(is_signer) {
        bail!(
            "{revision} is signed by {}, which is not in gpg_allowlist",
            signer.unwrap_or("a key of another kind")
        );
    }
    Ok(())
}
