//! Accounts in a static program, whose C library would crash in the target's NSS plugins.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::bindings::system::{Group, Key, User};

const IS_STATIC: bool = cfg!(all(target_env = "gnu", target_feature = "crt-static"));
const MAX_WAIT: Duration = Duration::from_secs(20);
const MAX_ENTRY_BYTES: u64 = 16 << 20;

/// Keeps a static glibc to the services that are built into it. Call it before any lookup.
pub fn restrict_name_services() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: both arguments are C strings, and no lookup has begun.
        ONCE.call_once(|| unsafe {
            for database in [c"passwd", c"group", c"initgroups", c"shadow", c"services"] {
                __nss_configure_lookup(database.as_ptr(), c"files".as_ptr());
            }
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
        });
    }
}

pub trait Entry: Sized {
    const DATABASE: &str;
    /// Makes an entry from the fields of a line, as in the database's file.
    fn parse(fields: &[&[u8]]) -> Option<Self>;
}

/// Returns what the target's own programs would find. `built_in` asks our C library.
pub fn look_up<T: Entry>(
    key: &Key,
    built_in: fn(&Key) -> io::Result<Option<T>>,
) -> io::Result<Option<T>> {
    if !IS_STATIC {
        return built_in(key);
    }
    restrict_name_services();
    let configuration = std::fs::read("/etc/nsswitch.conf").unwrap_or_default();
    let order = order(&String::from_utf8_lossy(&configuration), T::DATABASE);
    if order != Order::OthersFirst {
        let found = built_in(key)?;
        if found.is_some() || order == Order::FilesOnly {
            return Ok(found);
        }
    }
    match getent(key) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => built_in(key),
        other => other,
    }
}

#[derive(Debug, PartialEq)]
enum Order {
    FilesOnly,
    FilesFirst,
    OthersFirst,
}

fn order(configuration: &str, database: &str) -> Order {
    let lines = configuration
        .lines()
        .filter_map(|line| line.split('#').next()?.split_once(':'));
    let services = lines.rev().find(|(name, _)| name.trim() == database);
    let words: Vec<_> = services.map_or(Vec::new(), |(_, list)| list.split_whitespace().collect());
    match words[..] {
        [] | ["files"] => Order::FilesOnly,
        // An action, such as merging the members of groups, can change what the files say.
        ["files", next, ..] if !next.starts_with('[') => Order::FilesFirst,
        ["compat", ..] if !words.iter().any(|word| word.starts_with('[')) => Order::FilesFirst,
        _ => Order::OthersFirst,
    }
}

fn getent<T: Entry>(key: &Key) -> io::Result<Option<T>> {
    let word = match key {
        Key::Id(id) => id.to_string(),
        Key::Name(name) => name.clone(),
    };
    let text = output_of(Command::new("getent").args(["--", T::DATABASE, &word]))?;
    let line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let fields: Vec<_> = line.split(|byte| *byte == b':').collect();
    // getent takes a name that looks like a number for an id.
    let is_mistaken = matches!(key, Key::Name(name)
        if name.trim().parse::<i128>().is_ok() && fields[0] != name.as_bytes());
    Ok(if is_mistaken { None } else { T::parse(&fields) })
}

/// Returns the output of one of the target's own tools, which answers where our C library cannot.
pub fn output_of(command: &mut Command) -> io::Result<Vec<u8>> {
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let stdout = child.stdout.take().expect("it is piped");
    let mut stdout = stdout.take(MAX_ENTRY_BYTES);
    let (sender, answer) = mpsc::channel();
    let reader = std::thread::Builder::new().spawn(move || {
        let mut text = Vec::new();
        let _ = sender.send(stdout.read_to_end(&mut text).map(|_| text));
    });
    let text = reader.and_then(|_| {
        answer.recv_timeout(MAX_WAIT).unwrap_or_else(|_| {
            let why = format!("{command:?} gave no answer in {MAX_WAIT:?}");
            Err(io::Error::new(io::ErrorKind::TimedOut, why))
        })
    });
    let _ = child.kill();
    child.wait()?;
    text
}

fn text(field: &[u8]) -> String {
    wexec_manifest::raw_bytes::decode(field).into_owned()
}

impl Entry for User {
    const DATABASE: &str = "passwd";

    fn parse(fields: &[&[u8]]) -> Option<User> {
        let [name, _, id, group, comment, home, shell] = fields else {
            return None;
        };
        Some(User {
            name: text(name),
            id: text(id).parse().ok()?,
            group: text(group).parse().ok()?,
            comment: text(comment),
            home: home.to_vec(),
            shell: shell.to_vec(),
        })
    }
}

impl Entry for Group {
    const DATABASE: &str = "group";

    fn parse(fields: &[&[u8]]) -> Option<Group> {
        let [name, _, id, members] = fields else {
            return None;
        };
        Some(Group {
            name: text(name),
            id: text(id).parse().ok()?,
            members: text(members)
                .split_terminator(',')
                .map(str::to_owned)
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Order, order};

    #[test]
    fn getent_is_asked_only_where_it_could_know_better() {
        for (configuration, expected) in [
            ("", Order::FilesOnly),
            ("passwd: sss\ngroup:\tfiles # sss\r\n", Order::FilesOnly),
            ("group: files systemd", Order::FilesFirst),
            ("group: compat", Order::FilesFirst),
            ("group: sss files", Order::OthersFirst),
            ("group: files [SUCCESS=merge] sss", Order::OthersFirst),
        ] {
            assert_eq!(order(configuration, "group"), expected, "{configuration}");
        }
    }
}
