//! What goes on the command line of `ssh -G`, checked so that each word keeps its role.

use crate::{ErrorKind, Login};

const FLAGS_WITH_VALUE: &str = "BDEFIJLOPQRSWbceilmopw";

/// Splits `user@host`, and refuses names that ssh, or the shell of a `Match exec`, could misread.
pub fn checked(login: &Login) -> Result<Login, ErrorKind> {
    let mut login = login.clone();
    if let Some((user, host)) = login.host.rsplit_once('@') {
        login.user.get_or_insert_with(|| user.to_owned());
        login.host = host.to_owned();
    }
    check_name("host", &login.host, " $\\,/")?;
    if let Some(user) = &login.user {
        check_name("user", user, "")?;
    }
    Ok(login)
}

fn check_name(role: &str, name: &str, also_banned: &str) -> Result<(), ErrorKind> {
    let banned = |c: char| c.is_control() || "'`\";&<>|(){}".contains(c) || also_banned.contains(c);
    if name.is_empty() || name.starts_with('-') || name.contains(banned) {
        return Err(ErrorKind::Settings(format!(
            "{name:?} is not a valid {role} name; give one with no leading dash and no shell characters"
        )));
    }
    Ok(())
}

/// Returns each flag with its value, which is empty for a switch.
pub fn flags(args: &[String]) -> Result<Vec<(char, &str)>, ErrorKind> {
    let mut flags = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let misplaced = |why| {
            ErrorKind::Settings(format!(
                "the SSH argument {arg:?} {why}; write options as in `-o Name=value`"
            ))
        };
        let mut letters = match arg.strip_prefix('-') {
            Some(rest) if rest.starts_with(char::is_alphanumeric) => rest.chars(),
            _ => return Err(misplaced("is not an option")),
        };
        while let Some(flag) = letters.next() {
            if !FLAGS_WITH_VALUE.contains(flag) {
                flags.push((flag, ""));
                continue;
            }
            let value = match letters.as_str() {
                "" => args.next().ok_or_else(|| misplaced("lacks its value"))?,
                attached => attached,
            };
            flags.push((flag, value));
            break;
        }
    }
    Ok(flags)
}

/// Returns the file that `-F` names.
pub fn config_file<'a>(flags: &[(char, &'a str)]) -> Option<&'a str> {
    Some(flags.iter().rfind(|(flag, _)| *flag == 'F')?.1)
}

/// Refuses a forward in the arguments, since the tasks would reach another service without it. One
/// in ssh_config is as a rule for a person's own sessions.
pub fn refuse_forwarding(flags: &[(char, &str)]) -> Result<(), ErrorKind> {
    const FORWARDS: [(char, &str); 3] = [
        ('D', "DynamicForward"),
        ('L', "LocalForward"),
        ('R', "RemoteForward"),
    ];
    for &(flag, value) in flags {
        let keyword = value.split([' ', '\t', '=']).next().unwrap_or_default();
        for (letter, name) in FORWARDS {
            if flag == letter || (flag == 'o' && keyword.eq_ignore_ascii_case(name)) {
                return Err(ErrorKind::Settings(format!(
                    "the SSH setting {name} is not supported; turn it off for this host"
                )));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_an_option() {
        for name in ["-oProxyCommand=x", "", "a\nb", "$(id)", "a;b", "`id`"] {
            assert!(checked(&Login::new(name)).is_err(), "host {name:?}");
            assert!(
                checked(&Login::new(format!("{name}@web"))).is_err(),
                "user {name:?}"
            );
        }
        let login = checked(&Login::new("ann@corp@fe80::1%eth0")).unwrap();
        assert_eq!(
            (login.user.as_deref(), &*login.host),
            (Some("ann@corp"), "fe80::1%eth0")
        );
    }

    #[test]
    fn a_stray_word_is_never_the_host() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let args = words("-4oPort=1 -F file -C");
        assert_eq!(
            flags(&args).unwrap(),
            [('4', ""), ('o', "Port=1"), ('F', "file"), ('C', "")]
        );
        for line in ["other", "-C other", "-o", "-- other", "-"] {
            assert!(flags(&words(line)).is_err(), "{line}");
        }
    }
}
