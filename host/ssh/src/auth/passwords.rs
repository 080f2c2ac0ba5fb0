//! The `password` and `keyboard-interactive` methods.

use russh::MethodKind;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Reply, Prompt};

use super::{Authenticator, Keyring, MAX_STEPS};
use crate::Password;
use crate::error::printable;

/// The words that mark a question for a second factor, which must not get the password.
const SECOND_FACTORS: [&str; 5] = ["code", "token", "otp", "one-time", "yubikey"];

/// One attempt with one method.
struct Attempt {
    /// The given or remembered password, which is taken out when it is sent.
    known: Option<Password>,
    typed: Option<Password>,
    has_answered: bool,
}

/// Why an attempt got no verdict.
enum Stopped {
    Unanswered(String),
    HungUp,
}

impl From<russh::Error> for Stopped {
    fn from(_: russh::Error) -> Self {
        Self::HungUp
    }
}

impl Authenticator<'_> {
    pub(super) async fn try_password(&mut self, method: MethodKind, keyring: &Keyring) -> bool {
        let settings = self.settings;
        let (user, host) = (settings.user.clone(), settings.hostname.clone());
        let account = (user, host, settings.port);
        let remembered = keyring.passwords.lock().get(&account).cloned();
        let mut attempt = Attempt {
            known: settings.password.clone().or(remembered),
            typed: None,
            has_answered: false,
        };
        let (label, outcome) = match method {
            MethodKind::Password => ("the password", self.send_password(&mut attempt).await),
            _ => (
                "the password or code",
                self.keyboard_interactive(&mut attempt).await,
            ),
        };
        if attempt.has_answered {
            // Both methods lead to the same check, and failures can lock the account.
            self.spent
                .extend([MethodKind::Password, MethodKind::KeyboardInteractive]);
        }
        let verdict = match outcome {
            Ok(verdict) => verdict,
            Err(Stopped::Unanswered(question)) => {
                if method == MethodKind::KeyboardInteractive {
                    // russh now waits for that answer, and would ignore any other request.
                    self.spent.extend(&settings.methods);
                }
                return self.failed("no answer was given to", &format!("{question:?}"));
            }
            Err(Stopped::HungUp) => {
                self.wanted = Some(Vec::new());
                return false;
            }
        };
        if let AuthResult::Failure {
            partial_success: false,
            remaining_methods,
        } = &verdict
        {
            if !attempt.has_answered {
                self.wanted = Some(remaining_methods.to_vec());
                return false;
            }
            keyring.passwords.lock().remove(&account);
        } else {
            // Keys that came too early may be the next factor.
            self.offered.clear();
            if let Some(typed) = attempt.typed {
                keyring.passwords.lock().insert(account, typed);
            }
        }
        self.record_result(label, verdict)
    }

    async fn send_password(&mut self, attempt: &mut Attempt) -> Result<AuthResult, Stopped> {
        let question = Prompt {
            prompt: "Password: ".into(),
            echo: false,
        };
        let password = self.answer("", &question, attempt).await?;
        attempt.has_answered = true;
        let user = &self.settings.user;
        Ok(self.handle.authenticate_password(user, password).await?)
    }

    async fn keyboard_interactive(&mut self, attempt: &mut Attempt) -> Result<AuthResult, Stopped> {
        let user = &self.settings.user;
        let start = (self.handle).authenticate_keyboard_interactive_start(user, None);
        let mut reply = start.await?;
        let mut preamble = String::new();
        for _ in 0..MAX_STEPS {
            let questions = match reply {
                Reply::Success => return Ok(AuthResult::Success),
                Reply::Failure {
                    remaining_methods,
                    partial_success,
                } => {
                    return Ok(AuthResult::Failure {
                        remaining_methods,
                        partial_success,
                    });
                }
                Reply::InfoRequest {
                    name,
                    instructions,
                    prompts,
                } => {
                    let lines = name.lines().chain(instructions.lines());
                    preamble.extend(lines.flat_map(|line| [line, " "]));
                    prompts
                }
            };
            let mut answers = Vec::new();
            for question in &questions {
                let preamble = std::mem::take(&mut preamble);
                answers.push(self.answer(&preamble, question, attempt).await?);
            }
            attempt.has_answered |= !answers.is_empty();
            let respond = (self.handle).authenticate_keyboard_interactive_respond(answers);
            reply = respond.await?;
        }
        Err(Stopped::Unanswered("questions without end".into()))
    }

    async fn answer(
        &mut self,
        preamble: &str,
        question: &Prompt,
        attempt: &mut Attempt,
    ) -> Result<String, Stopped> {
        let lower = question.prompt.to_lowercase();
        let wants_password = !question.echo
            && (lower.starts_with("password for ")
                || !SECOND_FACTORS.iter().any(|word| lower.contains(word)));
        if wants_password && let Some(password) = attempt.known.take() {
            return Ok(password.expose().to_owned());
        }
        let unanswered = || Stopped::Unanswered(question.prompt.trim().to_owned());
        if !self.settings.may_prompt {
            return Err(unanswered());
        }
        // The server's words come after ours, so that it cannot pose as another host or a key.
        let (user, host) = (&self.settings.user, &self.settings.hostname);
        let text = format!("({user}@{host}) {preamble}{}", question.prompt);
        let text = printable(&text.replace(['\r', '\n'], " "));
        let ask = self.prompts.ask(move |prompter| prompter.secret(&text));
        let typed = self.deadline.paused(ask).await.ok_or_else(unanswered)?;
        if wants_password && lower.contains("password") {
            attempt.typed = Some(typed.clone().into());
        }
        Ok(typed)
    }
}
