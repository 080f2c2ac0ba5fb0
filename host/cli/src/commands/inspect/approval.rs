//! Whether wexec.lock approves a module, as `inspect`, `doc` and `--syntax-check` show it.

use wexec_client::Lock;
use wexec_play::Approvable;

#[derive(Clone, Copy, PartialEq)]
pub enum Approval {
    Given,
    Missing,
    NotNeeded,
    /// The module is in Python, which has no signature, and wexec.lock requires one.
    Refused,
}

impl Approval {
    pub fn of(code: &Approvable, lock: &Lock) -> Approval {
        match code {
            Approvable::Python(code) if lock.approves_unsandboxed(code) => Approval::Given,
            Approvable::Python(code) if lock.check_unsigned(code).is_err() => Approval::Refused,
            Approvable::Python(_) => Approval::Missing,
            Approvable::Component(it) if lock.approves(it, &it.manifest().all_grants()) => {
                Approval::Given
            }
            Approvable::Component(it) if it.manifest().may_need_approval() => Approval::Missing,
            Approvable::Component(_) | Approvable::BuiltIn => Approval::NotNeeded,
        }
    }

    /// Returns the state's name in JSON, and the state in a few words.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Approval::Given => ("approved", "approved"),
            Approval::Missing => ("not_approved", "not approved"),
            Approval::NotNeeded => ("not_needed", "needs no approval"),
            Approval::Refused => ("refused", "refused, since wexec.lock requires signatures"),
        }
    }
}

/// Returns the state's name in JSON, and the state in the words that `inspect` has for it.
pub fn describe(code: &Approvable, lock: &Lock) -> (&'static str, String) {
    let approval = Approval::of(code, lock);
    let in_words = match approval {
        Approval::Given => format!("approved in {}", lock.path().display()),
        Approval::NotNeeded => "none is needed: it touches only what you type".to_owned(),
        Approval::Missing | Approval::Refused => approval.names().1.to_owned(),
    };
    (approval.names().0, in_words)
}
