//! `ProxyJump` and `ProxyCommand`, as settings.

use super::command_line;
use super::settings::SshConfig;
use super::tokens::{self, Tokens};
use crate::{ErrorKind, Login};

/// What stands between here and a host.
pub enum Proxy {
    /// The last jump host. Its own settings lead through the earlier ones.
    Jump(Login),
    /// A line of shell, with its tokens filled in.
    Command(String),
}

impl Proxy {
    /// Returns what `%j` stands for: the name of the last jump host, or nothing.
    pub fn jump_name(answer: &SshConfig, login: &Login) -> Result<String, ErrorKind> {
        let chain = answer.unless_none("proxyjump");
        chain.map_or(Ok(String::new()), |chain| Ok(last_jump(chain, login)?.host))
    }

    pub fn new(
        answer: &SshConfig,
        login: &Login,
        tokens: &Tokens,
    ) -> Result<Option<Self>, ErrorKind> {
        let setting = |keyword: &str| {
            let value = answer.unless_none(&keyword.to_lowercase());
            value
                .map(|value| tokens::in_command(keyword, value, tokens))
                .transpose()
        };
        match setting("ProxyJump")? {
            Some(chain) => Ok(Some(Self::Jump(last_jump(&chain, login)?))),
            None => Ok(setting("ProxyCommand")?.map(Self::Command)),
        }
    }
}

/// Returns the login to a chain's last jump host. As in OpenSSH, `-F` is the only argument that
/// reaches a jump host.
fn last_jump(chain: &str, behind: &Login) -> Result<Login, ErrorKind> {
    let flags = command_line::flags(&behind.ssh_args)?;
    let file = command_line::config_file(&flags);
    // As for ssh, a jump host opens none of its own forwards.
    let mut ssh_args: Vec<String> = file
        .iter()
        .flat_map(|file| ["-F", *file, "-oClearAllForwardings=yes"].map(String::from))
        .collect();
    // A master would hand the whole route to the `ssh` program, which gets no password.
    if behind.password.is_some() {
        ssh_args.push("-oControlPath=none".into());
    }
    let last = chain.rsplit_once(',').map_or(chain, |(earlier, last)| {
        ssh_args.extend(["-J".into(), earlier.into()]);
        last
    });
    let (user, address) = match last.rsplit_once('@') {
        Some((user, address)) => (Some(user.to_owned()), address),
        None => (None, last),
    };
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, Some(port)),
        _ => (address, None),
    };
    let port = port.map(str::parse).transpose().map_err(|_| {
        ErrorKind::Settings(format!(
            "{last:?} in ProxyJump has a bad port; write [user@]host[:port]"
        ))
    })?;
    Ok(Login {
        user,
        port,
        ssh_args,
        connect_timeout: behind.connect_timeout,
        config_version: behind.config_version,
        ..Login::new(host.trim_matches(['[', ']']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_host_gets_the_file_and_the_earlier_jumps_but_no_password() {
        let behind = Login {
            ssh_args: ["-oUser=x", "-Ffile"].map(String::from).into(),
            password: Some(String::from("sesame").into()),
            ..Login::new("web")
        };
        assert!(!format!("{behind:?}").contains("sesame"));
        let expected = Login {
            user: Some("ann@corp".into()),
            port: Some(23),
            ssh_args: "-F file -oClearAllForwardings=yes -oControlPath=none -J a,b:2"
                .split(' ')
                .map(String::from)
                .collect(),
            ..Login::new("::1")
        };
        assert_eq!(
            last_jump("a,b:2,ann@corp@[::1]:23", &behind).unwrap(),
            expected
        );
        assert_eq!(
            last_jump("[::1]", &Login::new("web")).unwrap(),
            Login::new("::1")
        );
    }
}
