//! The operator's consent to what a module may do beyond the arguments that they gave.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use wexec_manifest::{Digest, Grant};

use crate::api::client::blocking;
use crate::{Call, Lock, LockError, Module, ModuleError, Unsandboxed};

/// Decides whether a module that is not built in gets grants that its arguments do not account for.
pub trait Approver: Send + Sync {
    /// May block. A client asks one question at a time, and never the same one twice.
    fn approve(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError>;

    /// Whether it is approved without anybody being asked. This is looked at before each call that
    /// has no yes, also after a no and while a question is open, so it must be quick.
    fn has_approved(&self, _module: &Module, _grants: &[Grant]) -> Result<bool, LockError> {
        Ok(false)
    }

    /// As [`approve`](Self::approve), for Python that runs outside the sandbox. The default is no.
    fn approve_unsandboxed(&self, _code: &Unsandboxed) -> Result<bool, LockError> {
        Ok(false)
    }

    /// The lock, as it is now, that pins `oci://` names and may require signers. Without one, each
    /// client asks the registry anew, and no signature is required.
    fn lock(&self) -> Result<Option<Lock>, LockError> {
        Ok(None)
    }
}

impl<F: Fn(&Module, &[Grant]) -> bool + Send + Sync> Approver for F {
    fn approve(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError> {
        Ok(self(module, grants))
    }
}

/// Why a call was held back. Nothing of it has been sent.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ApprovalError {
    /// The approver said no, or there is none.
    #[error(
        "{path} is not approved to:\n{}To approve it, run: wexec trust {}",
        list(.described), shell_word(.path)
    )]
    Refused {
        /// The module's file, or its `oci://` name.
        path: String,
        /// Of the component.
        digest: Digest,
        /// What needs approval.
        grants: Vec<Grant>,
        /// Each of `grants` in plain words.
        described: Vec<String>,
    },
    /// The lock could not be read.
    #[error(transparent)]
    Lock(#[from] LockError),
}

fn list(lines: &[String]) -> String {
    lines.iter().map(|line| format!("  - {line}\n")).collect()
}

fn shell_word(path: &str) -> String {
    let here = if path.starts_with('-') { "./" } else { "" };
    let path = format!("{here}{path}");
    // Only a NUL cannot be quoted, and no file has one in its name.
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}

type Question = (Digest, Vec<Grant>);

/// A client's approver, and what it has said.
pub(crate) struct Approvals {
    approver: Option<Arc<dyn Approver>>,
    answers: Arc<Mutex<HashMap<Question, Result<bool, LockError>>>>,
    /// Held while a question is open.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Approvals {
    pub fn new(approver: Option<Arc<dyn Approver>>) -> Approvals {
        Approvals {
            approver,
            answers: Arc::default(),
            turn: Arc::default(),
        }
    }

    pub fn lock(&self) -> Result<Option<Lock>, LockError> {
        (self.approver.as_ref()).map_or(Ok(None), |approver| approver.lock())
    }

    pub async fn require(&self, call: &Call) -> Result<(), ApprovalError> {
        let module = &call.module;
        let Some(path) = module.path() else {
            return Ok(());
        };
        let grants = module.manifest().grants_to_approve(&call.checked);
        if grants.is_empty() || self.ask(module, &grants).await? {
            return Ok(());
        }
        let describe = |grant| module.manifest().describe(grant);
        Err(ApprovalError::Refused {
            path: path.to_owned(),
            digest: module.digest(),
            described: grants.iter().map(describe).collect(),
            grants,
        })
    }

    async fn ask(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError> {
        let (question, module) = ((module.digest(), grants.to_vec()), module.clone());
        if self.has_yes(&question) {
            return Ok(true);
        }
        if let Some(approver) = &self.approver
            && approver.has_approved(&module, grants)?
        {
            self.answers.lock().insert(question, Ok(true));
            return Ok(true);
        }
        let ask =
            move |approver: &dyn Approver, grants: &[Grant]| approver.approve(&module, grants);
        self.ask_once(question, ask).await
    }

    pub async fn ask_unsandboxed(&self, code: &Unsandboxed) -> Result<bool, ModuleError> {
        let question = (code.digest, Vec::new());
        if self.has_yes(&question) {
            return Ok(true);
        }
        (self.lock()?.iter()).try_for_each(|lock| lock.check_unsigned(code))?;
        let code = code.clone();
        let ask = move |approver: &dyn Approver, _: &[Grant]| approver.approve_unsandboxed(&code);
        Ok(self.ask_once(question, ask).await?)
    }

    fn has_yes(&self, question: &Question) -> bool {
        matches!(self.answers.lock().get(question), Some(Ok(true)))
    }

    async fn ask_once(
        &self,
        question: Question,
        ask: impl FnOnce(&dyn Approver, &[Grant]) -> Result<bool, LockError> + Send + 'static,
    ) -> Result<bool, LockError> {
        let Some(approver) = self.approver.clone() else {
            return Ok(false);
        };
        let answers = self.answers.clone();
        let known = || answers.lock().get(&question).cloned();
        if let Some(answer) = known() {
            return answer;
        }
        let turn = self.turn.clone().lock_owned().await;
        if let Some(answer) = known() {
            return answer;
        }
        // The thread keeps the turn, so the answer is noted even if this call is dropped.
        blocking(move || {
            let _turn = turn;
            let answer = ask(&*approver, &question.1);
            answers.lock().insert(question, answer.clone());
            answer
        })
        .await
    }
}
