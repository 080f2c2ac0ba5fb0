//! The command line of each hop. Every one ends in a shell that reads the bootstrap from stdin,
//! so no script has to survive the quoting of `sudo -i` or a login shell.

use wexec_wire::{Launch, Terminal};

use super::{Become, BecomeMethod, Step};

/// What a terminal takes in one line, with room to spare. PAM takes less.
const MAX_PASSWORD_BYTES: usize = 1024;
const SHELL: [&str; 2] = ["/bin/sh", "-s"];

/// Why a hop's command line cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("{1:?} cannot be the name of a {0}")]
    BadName(&'static str, String),
    #[error(
        "the password holds a line break or another control character, which cannot be typed at a prompt"
    )]
    UntypablePassword,
    #[error("the password is longer than {MAX_PASSWORD_BYTES} bytes")]
    LongPassword,
    #[error("su's flag {0} is not supported; leave it out")]
    SuFlag(String),
}

/// Returns the program and arguments that take a hop.
pub fn launch(hop: &Step) -> Result<Launch, LaunchError> {
    match hop {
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

/// Returns what the shell runs before the bootstrap.
pub fn prelude(hop: &Step) -> &'static str {
    match hop {
        Step::Lxc { .. } => {
            r#"export HOME="${HOME:-/root}" USER="${USER:-root}" LOGNAME="${LOGNAME:-root}"; cd "$HOME" 2>/dev/null || cd /;"#
        }
        _ => r#"{ [ -r "$PWD" ] && cd "$PWD" || cd "${HOME:-/}" || cd /; } 2>/dev/null;"#,
    }
}

/// Returns whether the hop may go through its user's own shell, and so through that user's rc
/// files.
pub fn may_read_profile(hop: &Step) -> bool {
    match hop {
        Step::Become(change) => {
            change.method == BecomeMethod::Su || change.flags.is_some() || change.program.is_some()
        }
        Step::Lxc { user, .. } => user.is_some(),
        Step::Container { .. } => false,
    }
}

fn change_user(change: &Become) -> Result<Launch, LaunchError> {
    let user = name("user", change.user())?;
    // A password from a file or a YAML block ends in a line break, where a prompt stops reading.
    let password = change.password.as_ref();
    let password = password.map(|password| password.expose().trim_end_matches(['\r', '\n']));
    let password = password.filter(|password| !password.is_empty());
    if password.is_some_and(|text| text.contains(|c: char| c.is_ascii_control() && c != '\t')) {
        return Err(LaunchError::UntypablePassword);
    }
    if password.is_some_and(|text| text.len() > MAX_PASSWORD_BYTES) {
        return Err(LaunchError::LongPassword);
    }
    let flags = match (change.method, &change.flags) {
        (BecomeMethod::Sudo, None) => vec!["-H".to_owned()],
        (BecomeMethod::Su, flags) => flags.clone().unwrap_or_default(),
        (_, flags) => (flags.iter().flatten())
            .filter_map(|flag| without_prompting(flag))
            .collect(),
    };
    let mut args: Vec<_> = flags.iter().map(String::as_str).collect();
    let terminal = if change.method == BecomeMethod::Su {
        if let Some(flag) = args.iter().find(|flag| matches!(**flag, "-P" | "--pty")) {
            return Err(LaunchError::SuFlag(flag.to_string()));
        }
        // The user's shell may be csh, which has no `<&1`.
        args.extend([user, "-c", "exec /bin/sh -c 'exec /bin/sh -s <&1'"]);
        Terminal::OnStdin
    } else {
        if password.is_none() {
            args.push("-n");
        }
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

/// Removes `-S` and `-n` from a flag that was written for Ansible. With `-S` the bootstrap would be
/// taken for the password.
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
fn name<'a>(kind: &'static str, text: &'a str) -> Result<&'a str, LaunchError> {
    if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
        return Err(LaunchError::BadName(kind, text.to_owned()));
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
