//! The command line of each step. Every one ends in a shell that reads the bootstrap from stdin,
//! so no script has to survive the quoting of `sudo -i` or a login shell.

use wexec_wire::{Launch, Terminal};

use crate::{Become, BecomeMethod, Step};

/// What a terminal takes in one line, with room to spare. PAM takes less.
const MAX_PASSWORD_BYTES: usize = 1024;
const SHELL: [&str; 2] = ["/bin/sh", "-s"];

impl Become {
    /// The user to become, with the default filled in.
    pub fn user(&self) -> &str {
        if self.user.is_empty() {
            "root"
        } else {
            &self.user
        }
    }
}

/// The error says what is wrong with the step.
pub fn launch(step: &Step) -> Result<Launch, String> {
    match step {
        Step::Become(change) => change_user(change),
        Step::Lxc { container, user } => {
            let container = name("container", container)?;
            let mut args = vec!["--clear-env", "--name", container, "--"];
            match user.as_deref() {
                // Root needs no `su`, which a small container may lack.
                None | Some("root") => args.extend(SHELL),
                Some(user) => {
                    args.extend(["su", "-", name("user", user)?, "-c", "exec /bin/sh -s"])
                }
            }
            Ok(on_pipes("lxc-attach", &args))
        }
        Step::Container {
            runtime,
            name: container,
            user,
            extra_args,
        } => {
            let mut args: Vec<_> = extra_args.iter().map(String::as_str).collect();
            args.extend(["exec", "-i"]);
            if let Some(user) = user {
                args.extend(["--user", name("user", user)?]);
            }
            args.push(name("container", container)?);
            args.extend(SHELL);
            Ok(on_pipes(&runtime.to_string(), &args))
        }
    }
}

/// What the shell runs before the bootstrap.
pub fn prelude(step: &Step) -> &'static str {
    match step {
        Step::Lxc { .. } => {
            r#"export HOME="${HOME:-/root}" USER="${USER:-root}" LOGNAME="${LOGNAME:-root}"; cd "$HOME" 2>/dev/null || cd /;"#
        }
        _ => r#"{ [ -r "$PWD" ] && cd "$PWD" || cd "${HOME:-/}" || cd /; } 2>/dev/null;"#,
    }
}

/// Whether the step may go through its user's own shell, and so through that user's rc files.
pub fn may_read_profile(step: &Step) -> bool {
    match step {
        Step::Become(change) => {
            change.method == BecomeMethod::Su || change.flags.is_some() || change.program.is_some()
        }
        Step::Lxc { user, .. } => user.is_some(),
        Step::Container { .. } => false,
    }
}

fn change_user(change: &Become) -> Result<Launch, String> {
    let user = name("user", change.user())?;
    // A password from a file or a YAML block ends in a line break, where a prompt stops reading.
    let password = change.password.as_ref();
    let password = password.map(|password| password.expose().trim_end_matches(['\r', '\n']));
    let password = password.filter(|password| !password.is_empty());
    if password.is_some_and(|text| text.contains(|c: char| c.is_ascii_control() && c != '\t')) {
        return Err("the password holds a line break or another control character, which cannot be typed at a prompt".to_owned());
    }
    if password.is_some_and(|text| text.len() > MAX_PASSWORD_BYTES) {
        return Err(format!(
            "the password is longer than {MAX_PASSWORD_BYTES} bytes"
        ));
    }
    let flags = match (change.method, &change.flags) {
        (BecomeMethod::Sudo, None) => vec!["-H".to_owned()],
        (BecomeMethod::Su, flags) => flags.clone().unwrap_or_default(),
        (_, flags) => flags
            .iter()
            .flatten()
            .filter_map(|flag| without_prompting(flag))
            .collect(),
    };
    let mut args: Vec<_> = flags.iter().map(String::as_str).collect();
    let terminal = if change.method == BecomeMethod::Su {
        if let Some(flag) = args.iter().find(|flag| matches!(**flag, "-P" | "--pty")) {
            return Err(format!("su's flag {flag} is not supported; leave it out"));
        }
        // The user's shell may be csh, which has no `<&1`.
        args.extend([user, "-c", "exec /bin/sh -c 'exec /bin/sh -s <&1'"]);
        Terminal::OnStdin
    } else {
        args.extend(password.is_none().then_some("-n"));
        args.extend(["-u", user, "--"]);
        args.extend(SHELL);
        Terminal::Controlling
    };
    let program = change.program.clone();
    Ok(Launch {
        terminal,
        password: password.map(str::to_owned),
        unless_user: Some(user.to_owned()),
        ..on_pipes(&program.unwrap_or(change.method.to_string()), &args)
    })
}

/// Flags written for Ansible hold `-S` and `-n`. Where and whether to prompt is ours to say: with
/// `-S` the bootstrap would be taken for the password.
fn without_prompting(flag: &str) -> Option<String> {
    // After any other letter, the rest of the word may be that option's value.
    let is_switch = |letter| "BbEHiknPSs".contains(letter);
    match flag.strip_prefix('-') {
        Some("-stdin" | "-non-interactive") => None,
        Some(letters) if letters.starts_with(is_switch) => {
            let end = letters.find(|letter| !is_switch(letter));
            let (switches, rest) = letters.split_at(end.unwrap_or(letters.len()));
            let flag = format!("-{}{rest}", switches.replace(['S', 'n'], ""));
            (flag != "-").then_some(flag)
        }
        _ => Some(flag.to_owned()),
    }
}

/// Refuses what a program would take for an option.
fn name<'a>(kind: &str, text: &'a str) -> Result<&'a str, String> {
    if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
        return Err(format!("{text:?} cannot be the name of a {kind}"));
    }
    Ok(text)
}

fn on_pipes(program: &str, args: &[&str]) -> Launch {
    Launch {
        program: program.to_owned(),
        args: args.iter().map(|arg| (*arg).to_owned()).collect(),
        terminal: Terminal::None,
        password: None,
        unless_user: None,
    }
}

#[cfg(test)]
mod tests {
    use super::without_prompting;

    #[test]
    fn only_the_prompting_flags_are_dropped() {
        let flags = "-H -S -n -HSn --stdin --non-interactive -Sgnogroup -gSn --login Sn";
        let kept: Vec<_> = flags.split(' ').filter_map(without_prompting).collect();
        assert_eq!(kept.join(" "), "-H -H -gnogroup -gSn --login Sn");
    }
}
