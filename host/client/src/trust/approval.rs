//! The operator's consent to what a module may do beyond the arguments that they gave.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use wexec_manifest::{Digest, Grant};

use super::{Lock, Unsandboxed};
use crate::module::{Call, Module, ModuleOrigin};
use crate::outcome::{ApprovalError, LockError, ModuleError};
use crate::support::blocking;

/// Something that decides whether a module that is not built in gets the grants that its arguments
/// do not account for.
pub trait Approver: Send + Sync {
    /// Returns whether the module gets these grants. It may block. A client asks one question at a
    /// time, and never the same one twice.
    fn approve(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError>;

    /// Returns whether the grants are approved without anybody being asked. This is called before
    /// each call that has no approval yet, also after a refusal and while a question is open, so it
    /// must be quick.
    fn has_approved(&self, _module: &Module, _grants: &[Grant]) -> Result<bool, LockError> {
        Ok(false)
    }

    /// Works like [`approve`](Self::approve), for Python that runs outside the sandbox. The default
    /// is no.
    fn approve_unsandboxed(&self, _code: &Unsandboxed) -> Result<bool, LockError> {
        Ok(false)
    }

    /// Returns the lock, as it is now, that pins `oci://` names and may require signers. Without
    /// one, each client asks the registry anew, and no signature is required.
    fn lock(&self) -> Result<Option<Lock>, LockError> {
        Ok(None)
    }
}

impl<F: Fn(&Module, &[Grant]) -> bool + Send + Sync> Approver for F {
    fn approve(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError> {
        Ok(self(module, grants))
    }
}

type Question = (Digest, Vec<Grant>);

/// A client's approver, and what it has said.
pub struct Approvals {
    pub approver: Option<Arc<dyn Approver>>,
    answers: Arc<Mutex<HashMap<Question, Result<bool, LockError>>>>,
    /// A lock that is held while a question is open.
    prompt_lock: Arc<tokio::sync::Mutex<()>>,
}

impl Approvals {
    pub fn new(approver: Option<Arc<dyn Approver>>) -> Approvals {
        Approvals {
            approver,
            answers: Arc::default(),
            prompt_lock: Arc::default(),
        }
    }

    pub fn lock(&self) -> Result<Option<Lock>, LockError> {
        (self.approver.as_ref()).map_or(Ok(None), |approver| approver.lock())
    }

    pub async fn require(&self, call: &Call) -> Result<(), ApprovalError> {
        let module = &call.module;
        let ModuleOrigin::External(path) = module.origin() else {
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
        if self.is_approved(&question) {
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
        if self.is_approved(&question) {
            return Ok(true);
        }
        (self.lock()?.iter()).try_for_each(|lock| lock.check_unsigned(code))?;
        let code = code.clone();
        let ask = move |approver: &dyn Approver, _: &[Grant]| approver.approve_unsandboxed(&code);
        Ok(self.ask_once(question, ask).await?)
    }

    fn is_approved(&self, question: &Question) -> bool {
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
        let prompt_lock = self.prompt_lock.clone().lock_owned().await;
        if let Some(answer) = known() {
            return answer;
        }
        // The thread keeps the lock, so the answer is noted even if this call is dropped.
        blocking(move || {
            let _guard = prompt_lock;
            let answer = ask(&*approver, &question.1);
            answers.lock().insert(question, answer.clone());
            answer
        })
        .await
    }
}
