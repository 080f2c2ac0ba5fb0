//! What lies between a hop's start and the bootstrap's first line: at most one password.

use wexec_wire::{Ending, MARKER};

use crate::launch::Mode;

const KEPT_OUTPUT: usize = 1024;
/// How PAM's prompt says "password" in the common languages.
const PASSWORD_WORDS: &str = "password|passwort|mot de passe|contraseña|senha|palavra-passe|wachtwoord|\
    lösenord|passord|adgangskode|salasana|hasło|heslo|jelszó|parola|пароль|パスワード|암호|密码|密碼";

/// The dialogue with a hop's program, until the bootstrap begins.
pub struct Gate {
    password: Option<String>,
    stage: Stage,
    /// The end of what stdout has carried.
    output: Vec<u8>,
    /// The start of the terminal's current line.
    line: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unasked,
    /// The password was typed. The rest of the first prompt may still be on its way.
    Typed,
    LineEnded,
    /// A new line has begun, as a second prompt would begin one.
    LineBegun,
}

impl Gate {
    pub fn new(password: Option<String>) -> Gate {
        Gate {
            password,
            stage: Stage::Unasked,
            output: Vec::new(),
            line: Vec::new(),
        }
    }

    /// Takes bytes from stdout, and says whether the bootstrap has begun.
    pub fn is_passed_by(&mut self, bytes: &[u8]) -> bool {
        self.output.extend(bytes);
        let mut windows = self.output.windows(MARKER.len());
        let is_passed = windows.any(|window| window == MARKER.as_bytes());
        let excess = self.output.len().saturating_sub(KEPT_OUTPUT);
        self.output.drain(..excess);
        is_passed
    }

    /// Takes bytes from the terminal.
    pub fn see(&mut self, bytes: &[u8]) {
        for byte in bytes {
            if *byte == b'\n' {
                self.line.clear();
            } else if self.line.len() < KEPT_OUTPUT {
                self.line.push(*byte);
            }
            self.stage = match (self.stage, byte) {
                (Stage::Unasked, _) => Stage::Unasked,
                (_, b'\n') => Stage::LineEnded,
                (Stage::Typed, _) | (_, b'\r') => self.stage,
                _ => Stage::LineBegun,
            };
        }
    }

    /// Whether a terminal in this mode may be waiting for a password.
    pub fn is_asked(&self, mode: Mode) -> bool {
        match mode {
            Mode::Echoing => false,
            Mode::Hidden => true,
            Mode::Raw => is_password_prompt(&String::from_utf8_lossy(&self.line)),
        }
    }

    /// Returns the line to type on a terminal that asks, if it is time for that.
    pub fn answer(&mut self) -> Result<Option<String>, Ending> {
        match self.stage {
            Stage::Unasked => {
                let password = self.password.take().ok_or(Ending::PasswordMissing)?;
                self.stage = Stage::Typed;
                Ok(Some(password + "\n"))
            }
            Stage::Typed | Stage::LineEnded => Ok(None),
            Stage::LineBegun => Err(Ending::PasswordWrong),
        }
    }

    /// Returns the ending of a program that has exited before the bootstrap.
    pub fn refusal(&self) -> Ending {
        Ending::Refused {
            after_password: self.stage != Stage::Unasked,
        }
    }

    pub fn output(&self) -> &[u8] {
        &self.output
    }
}

/// Whether a line asks for a password. Only its words can tell, since the other terminal's echo is
/// out of sight.
fn is_password_prompt(line: &str) -> bool {
    let line = line.trim_end().to_lowercase();
    let mut words = PASSWORD_WORDS.split('|');
    line.ends_with([':', '：']) && words.any(|word| line.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behind_a_raw_terminal_only_a_question_for_a_password_is_one() {
        for (shown, is_asked) in [
            ("Hello\r\nPassword: ", true),
            ("Mot de passe : ", true),
            ("密码：", true),
            ("Ticket: ", false),
            ("Your password:\r\n", false),
        ] {
            let mut gate = Gate::new(None);
            gate.see(shown.as_bytes());
            assert_eq!(gate.is_asked(Mode::Raw), is_asked, "{shown}");
        }
    }

    #[test]
    fn only_a_new_line_after_the_password_is_a_second_prompt() {
        let mut gate = Gate::new(Some("secret".to_owned()));
        gate.see(b"A lecture.\r\n\r\nPass");
        assert_eq!(gate.answer(), Ok(Some("secret\n".to_owned())));
        for harmless in ["wort: ", "******", "\r\n", "Leider falsch.\r\n"] {
            gate.see(harmless.as_bytes());
            assert_eq!(gate.answer(), Ok(None));
        }
        gate.see(b"Passwort: ");
        assert_eq!(gate.answer(), Err(Ending::PasswordWrong));
    }

    #[test]
    fn the_marker_is_found_wherever_it_is_cut() {
        let output = format!("{}{MARKER}", "noise ".repeat(500));
        for cut in 0..output.len() {
            let mut gate = Gate::new(None);
            assert!(!gate.is_passed_by(&output.as_bytes()[..cut]));
            assert!(gate.is_passed_by(&output.as_bytes()[cut..]));
        }
    }
}
