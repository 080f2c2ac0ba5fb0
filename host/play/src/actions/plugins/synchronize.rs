//! `synchronize`: the real rsync, whose far end is reached over the task's own route.

use std::os::fd::OwnedFd;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use wexec_client::manifest::expand_home;

use super::*;

/// What rsync prints before each change.
const CHANGED: &str = "<<CHANGED>>";
/// Runs rsync with the socket that came as its stdin on descriptor 3.
const START: &str = r#"exec 3<&0 </dev/null; exec "$@""#;
/// rsync's remote shell: it sends the far end's command down that socket, and then relays.
/// rsync waits for its remote shell to end, so the shell ends when the far end closes the socket.
const REMOTE_SHELL: &str =
    r#"--rsh=/bin/sh -c 'shift; printf "%s\0" "$*" >&3; exec 4<&0; cat <&4 >&3 & exec cat <&3' sh"#;

#[rustfmt::skip]
const PARAMETERS: &[&str] = &[
    "src", "dest", "mode", "archive", "checksum", "compress", "copy_links", "delay_updates", "delete",
    "dirs", "existing_only", "group", "link_dest", "links", "owner", "partial", "perms", "quiet",
    "recursive", "rsync_opts", "rsync_path", "rsync_timeout", "times",
    // These are about rsync's own login, which only a delegate makes.
    "dest_port", "private_key", "set_remote_user", "ssh_connection_multiplexing", "use_ssh_args",
    "verify_host",
];

/// The parameters that are one flag each, with their defaults.
const FLAGS: [(&str, &str, bool); 9] = [
    ("delay_updates", "--delay-updates", true),
    ("compress", "--compress", true),
    ("delete", "--delete-after", false),
    ("existing_only", "--existing", false),
    ("checksum", "--checksum", false),
    ("copy_links", "--copy-links", false),
    ("dirs", "--dirs", false),
    ("partial", "--partial", false),
    ("quiet", "--quiet", false),
];

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            collection: Some("ansible.posix"),
            needs_route: true,
            ..ActionSpec::action("synchronize", PARAMETERS)
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        Prepared::steps(synchronize(cx, args))
    }
}

/// How an rsync has ended.
struct Ended {
    status: Value,
    stdout: String,
    stderr: String,
}

async fn synchronize(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let mut path = |name| args.take_text(name).filter(|it| !it.is_empty());
    let (Some(src), Some(dest)) = (path("src"), path("dest")) else {
        fail!("synchronize: give `src` and `dest`");
    };
    // The near path is on the machine that runs rsync, and the far one on the task's host.
    let mut paths = [src, dest];
    let (near, far) = match args.take_text("mode").as_deref() {
        None | Some("push") => (0, 1),
        Some("pull") => (1, 0),
        Some(other) => fail!("synchronize: `mode` must be push or pull, not '{other}'"),
    };
    let has_link_dest = args.get("link_dest").is_some_and(|it| *it != Value::Null);
    let (own, worker) = (cx.for_own_host().target()?, cx.target()?);
    let login = cx.for_own_host().play_context()?;
    let of_login = |name| login.get(name).and_then(Value::as_str);
    let worker_name = cx.target_variables().name.as_deref();
    let is_delegated =
        worker_name != cx.variables().name.as_deref() && worker_name != of_login("remote_addr");
    let is_from_here = !worker.is_remote() || !cx.is_delegated();
    let mut words = options(cx, &mut args, &paths[1], is_from_here)?;
    // As in Ansible, `rsync_path` takes the place of `become` at the far end.
    let rsync_path = args.take_text("rsync_path").filter(|it| !it.is_empty());
    words.extend(rsync_path.iter().map(|path| format!("--rsync-path={path}")));
    let becomes = login.get("become") == Some(&true.into()) && rsync_path.is_none();
    if is_from_here && !names_host(&paths[near]) {
        paths[near] = on_controller(cx, &paths[near]);
    }
    let is_direct =
        paths.iter().any(|path| path.starts_with("rsync://")) || names_host(&paths[far]);
    let is_one_machine = if is_from_here {
        !own.is_remote()
    } else {
        !is_delegated
    };
    let is_relayed = is_from_here && !is_one_machine && !is_direct;
    if is_relayed {
        words.extend(["--blocking-io", REMOTE_SHELL].map(String::from));
        if becomes && let Some(rest) = below_home(&paths[far]) {
            paths[far] = home_of_login(cx).await? + rest;
        }
        paths[far].insert_str(0, "host:");
    } else if !is_one_machine || is_direct {
        if becomes && of_login("become_method").is_none_or(|it| it.ends_with("sudo")) {
            let user = of_login("become_user").unwrap_or("root");
            let user = shlex::try_quote(user).map_err(TaskError::caused_by)?;
            words.push(format!("--rsync-path=sudo -u {user} rsync"));
        }
        let (shell, address) = own_login(cx, &mut args)?;
        words.push(shell);
        if !is_direct {
            paths[far].insert_str(0, &address);
        }
    }
    words.push("--".to_owned());
    words.extend(paths);

    let run = async |cx: &TaskContext<'_>| {
        if is_relayed {
            relayed(cx, &words).await
        } else if is_from_here && worker.is_remote() {
            let ended = start(cx, &words, Stdio::null())?.wait_with_output().await;
            Ok(ended.map_err(TaskError::caused_by)?.into())
        } else {
            on_worker(cx, &words).await
        }
    };
    let ended = if is_relayed && becomes || is_one_machine && !is_direct {
        run(cx).await?
    } else {
        cx.without_become(run).await?
    };
    result_of(cx, &words, ended, has_link_dest)
}

fn options(cx: &TaskContext, args: &mut Map, dest: &str, is_here: bool) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for (name, flag, default) in FLAGS {
        words.extend(args.take_bool(name, default)?.then(|| flag.to_owned()));
    }
    // Ansible reads the files `.rsync-filter` only if it delays updates.
    if words.iter().any(|word| word == "--delay-updates") {
        words.push("-F".to_owned());
    }
    words.extend(cx.is_check()?.then(|| "--dry-run".to_owned()));
    let is_archive = args.take_bool("archive", true)?;
    words.extend(is_archive.then(|| "--archive".to_owned()));
    for name in ["recursive", "links", "perms", "times", "owner", "group"] {
        match (is_archive, args.take_bool(name, is_archive)?) {
            (true, false) => words.push(format!("--no-{name}")),
            (false, true) => words.push(format!("--{name}")),
            _ => {}
        }
    }
    let timeout = args
        .take_number("rsync_timeout")?
        .filter(|seconds| *seconds > 0.0);
    words.extend(timeout.map(|seconds| format!("--timeout={seconds}")));
    // As in Ansible, the options are one line of shell words, so quotes in them are taken out.
    let more = args.take_texts("rsync_opts").join(" ");
    match split_words(&more) {
        Some(more) => words.extend(more),
        None => fail!("synchronize: `rsync_opts` has a quotation mark that is not closed"),
    }
    let link_dests = args.take_texts("link_dest");
    if !link_dests.is_empty() {
        // With `-vv` rsync also lists what it has left as it was, which tells whether anything changed.
        words.extend(["-H", "-vv"].map(String::from));
    }
    for folder in link_dests {
        let folder = if is_here {
            let full = cx.variables().playbook_dir().join(expand_home(&folder));
            full.to_string_lossy().into_owned()
        } else {
            folder
        };
        if std::path::Path::new(dest).starts_with(&folder) {
            fail!("synchronize: `dest` must not be within the `link_dest` {folder}");
        }
        words.push(format!("--link-dest={folder}"));
    }
    words.push(format!("--out-format={CHANGED}%i %n%L"));
    Ok(words)
}

/// Splits as a shell does, except that `#` starts no comment.
fn split_words(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(&line.replace('#', "\0"))?;
    Some(words.iter().map(|it| it.replace('\0', "#")).collect())
}

fn below_home(path: &str) -> Option<&str> {
    let rest = path.strip_prefix('~');
    rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// In Ansible the login's shell expands `~`, before sudo starts rsync.
async fn home_of_login(cx: &TaskContext<'_>) -> Result<String> {
    let ask = async |cx: &TaskContext<'_>| {
        let call = cx.built_in_call("shell", &map_of([("cmd", "echo ~".into())]))?;
        cx.send(&call.check(false)).await
    };
    let mut answer = cx.for_own_host().without_become(ask).await?.data;
    match answer.take_text("stdout") {
        Some(home) if home.starts_with('/') => Ok(home),
        _ => fail!("synchronize: the login has no home folder for `~`; write the path in full"),
    }
}

fn names_host(path: &str) -> bool {
    path.split('/')
        .next()
        .is_some_and(|first| first.contains(':'))
}

/// Returns a path of the controller's in full. A final slash means much to rsync, so it stays.
fn on_controller(cx: &TaskContext, path: &str) -> String {
    if path.starts_with('/') {
        return path.to_owned();
    }
    let beside = || cx.variables().playbook_dir().join(expand_home(path));
    let full = cx.find_file("files", path).unwrap_or_else(|_| beside());
    let full = wexec_template::normal_path(&full.to_string_lossy());
    let slash = if path.ends_with('/') { "/" } else { "" };
    format!("{}{slash}", full.trim_end_matches('/'))
}

/// Returns the remote shell and the `USER@HOST:` by which rsync logs in to the task's host itself.
fn own_login(cx: &TaskContext, args: &mut Map) -> Result<(String, String)> {
    let variables = cx.variables();
    let setting = |name| Ok::<_, TaskError>(variables.setting(name)?.map(|it| it.to_string()));
    let mut ssh = vec!["ssh".to_owned()];
    if !args.take_bool("ssh_connection_multiplexing", false)? {
        ssh.extend(["-S", "none"].map(String::from));
    }
    let key = args
        .take_text("private_key")
        .or(setting("ansible_ssh_private_key_file")?);
    ssh.extend(key.into_iter().flat_map(|key| ["-i".to_owned(), key]));
    ssh.extend(
        (args.take_text("dest_port").or(setting("ansible_port")?)).map(|it| format!("-oPort={it}")),
    );
    if !args.take_bool("verify_host", false)? {
        ssh.extend(
            [
                "-oStrictHostKeyChecking=no",
                "-oUserKnownHostsFile=/dev/null",
            ]
            .map(String::from),
        );
    }
    let mut line = shlex::try_join(ssh.iter().map(String::as_str)).map_err(TaskError::caused_by)?;
    if args.take_bool("use_ssh_args", false)? {
        let names = [
            "ansible_ssh_args",
            "ansible_ssh_common_args",
            "ansible_ssh_extra_args",
        ];
        for (name, default) in names.into_iter().zip(&cx.settings().connection.ssh_args) {
            line.extend(
                setting(name)?
                    .or(default.clone())
                    .map(|more| format!(" {more}")),
            );
        }
    }
    let user = (setting("ansible_user")?.or(variables.text(Keyword::RemoteUser)?)).or(cx
        .settings()
        .connection
        .user
        .clone());
    let has_user = args.take_bool("set_remote_user", true)?;
    let user = user
        .filter(|_| has_user)
        .map(|user| user + "@")
        .unwrap_or_default();
    let host = setting("ansible_host")?
        .unwrap_or_else(|| variables.name.as_deref().unwrap_or_default().to_owned());
    let address = if host.contains(':') {
        format!("[{user}{host}]:")
    } else {
        format!("{user}{host}:")
    };
    Ok((format!("--rsh={line}"), address))
}

/// Returns the rsync that is started first.
fn program(cx: &TaskContext) -> Result<String> {
    let chosen = cx.variables().setting("ansible_rsync_path")?;
    Ok(chosen.map_or("rsync".to_owned(), |it| it.to_string()))
}

fn start(cx: &TaskContext, words: &[String], socket: Stdio) -> Result<tokio::process::Child> {
    let mut rsync = tokio::process::Command::new("/bin/sh");
    rsync
        .args(["-c", START, "sh", &program(cx)?])
        .args(words)
        .envs(cx.environment()?)
        .current_dir(cx.variables().playbook_dir())
        .kill_on_drop(true);
    let child = rsync
        .stdin(socket)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    child.map_err(TaskError::caused_by)
}

/// Runs rsync on the controller, and its far end through the host's agent.
async fn relayed(cx: &TaskContext<'_>, words: &[String]) -> Result<Ended> {
    let host = cx.for_own_host().connected().await?;
    let _slot = cx.slot(true).await?;
    let (ours, theirs) = tokio::net::UnixStream::pair().map_err(TaskError::caused_by)?;
    let theirs = theirs
        .into_std()
        .and_then(|socket| socket.set_nonblocking(false).map(|()| socket));
    let rsync = start(
        cx,
        words,
        OwnedFd::from(theirs.map_err(TaskError::caused_by)?).into(),
    )?;
    let far_end = async {
        let (mut socket, mut line) = (BufReader::new(ours), Vec::new());
        // Nothing comes if rsync refuses its arguments.
        let _ = socket.read_until(0, &mut line).await;
        match line.pop() {
            None => Ok(String::new()),
            Some(_) => host.relay(&String::from_utf8_lossy(&line), socket).await,
        }
    };
    let both = futures::future::join(rsync.wait_with_output(), far_end);
    let (output, said) = match cx.limits()?.timeout {
        None => both.await,
        Some(limit) => (tokio::time::timeout(limit, both).await)
            .map_err(|_| TaskError::new(format!("synchronize has not ended within {limit:?}")))?,
    };
    let mut ended = Ended::from(output.map_err(TaskError::caused_by)?);
    ended.stderr.insert_str(0, &said?);
    Ok(ended)
}

/// Runs rsync where the task works: on a delegate, or on a host that is this machine.
async fn on_worker(cx: &TaskContext<'_>, words: &[String]) -> Result<Ended> {
    let argv = [program(cx)?].into_iter().chain(words.iter().cloned());
    let arguments = map_of([
        ("argv", argv.collect()),
        ("expand_argument_vars", false.into()),
    ]);
    // rsync has its own check mode.
    let mut ran = cx
        .send(&cx.built_in_call("command", &arguments)?.check(false))
        .await?
        .data;
    Ok(Ended {
        status: ran.take("rc").unwrap_or(Value::Int(1)),
        stdout: ran.take_text("stdout").unwrap_or_default(),
        stderr: (ran.take_text("stderr").filter(|it| !it.is_empty()))
            .or(ran.take_text("msg"))
            .unwrap_or_default(),
    })
}

impl From<std::process::Output> for Ended {
    fn from(output: std::process::Output) -> Ended {
        Ended {
            status: Value::Int(output.status.code().unwrap_or(-1).into()),
            stdout: Value::decoded(&output.stdout).to_string(),
            stderr: Value::decoded(&output.stderr).to_string(),
        }
    }
}

fn result_of(
    cx: &TaskContext,
    words: &[String],
    ended: Ended,
    has_link_dest: bool,
) -> ActionResult {
    let line = Vec::from_iter(
        words
            .iter()
            .map(|word| shlex::try_quote(word).unwrap_or_default()),
    );
    let result = match ended.status {
        Value::Int(0) => {
            let is_changed = if has_link_dest {
                !ended.stdout.contains(&format!("{CHANGED}."))
            } else {
                ended.stdout.contains(CHANGED)
            };
            let listing = ended.stdout.replace(CHANGED, "");
            let mut result = TaskResult::default().with("changed", is_changed).with(
                "stdout_lines",
                Value::from_iter(listing.lines().filter(|it| !it.is_empty())),
            );
            if cx.is_diff()? && !cx.no_log() {
                let diff = Value::from(map_of([("prepared", listing.as_str().into())]));
                result.set("diff", vec![diff.clone()]);
                result.registered_diff = Some(diff);
            }
            result.with("msg", listing)
        }
        _ => TaskResult::failed(ended.stderr),
    };
    Ok(result
        .with("rc", ended.status)
        .with("cmd", format!("rsync {}", line.join(" "))))
}
