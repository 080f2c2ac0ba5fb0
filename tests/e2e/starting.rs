//! Starting the agent on targets of every kind.

mod upkeep;

use serde_json::json;
use wexec_tests::{Lab, Outcome, Output, Program, Setup, built, cannot_run, lab};

const CACHE: &str = "/home/deploy/.wexec";
const SHARED: [&str; 3] = [
    "/var/tmp/.wexec-42001",
    "/tmp/.wexec-42001",
    "/dev/shm/.wexec-42001",
];
const PING: &str = "run all -i web1, -u deploy -m ping -v --json";

/// The command, with the static agent unless the binary under test brings its own.
fn wexec<'a>(lab: &'a Lab, arguments: &str) -> Program<'a> {
    wexec_for(lab, std::env::consts::ARCH, arguments)
}

fn wexec_for<'a>(lab: &'a Lab, architecture: &str, arguments: &str) -> Program<'a> {
    match built::installed() {
        Some(_) => lab.wexec(arguments),
        None => (lab.wexec(arguments)).env("WEXEC_AGENTS", built::agent(architecture)),
    }
}

fn shipments(output: &Output, what: &str) -> usize {
    let events = output.events().into_iter();
    (events.filter(|line| line["event"] == "shipped" && line["what"] == what)).count()
}

/// Returns how many agents and components were sent.
#[track_caller]
fn pong(program: Program) -> [usize; 2] {
    let output = program.run();
    assert_eq!(output.assert_code(0).result("web1")["ping"], "pong");
    ["agent", "component"].map(|what| shipments(&output, what))
}

#[track_caller]
fn assert_works_cold_and_warm(lab: &Lab) {
    assert_ne!(pong(wexec(lab, PING))[0], 0);
    assert_eq!(pong(wexec(lab, PING)), [0, 0]);
}

#[track_caller]
fn unreachable(program: Program) -> Outcome {
    let outcome = program.run().assert_code(4).result("web1");
    outcome.assert_status("unreachable");
    outcome
}

fn holds_agent(lab: &Lab, folder: &str) -> bool {
    lab.exists(folder) && !lab.sh(&format!("find {folder} -name 'agent-*'")).is_empty()
}

fn has(program: &str) -> bool {
    let found = std::path::Path::new(program).exists();
    if !found {
        cannot_run(&format!("{program} is not installed"));
    }
    found
}

fn set_login_shell(lab: &Lab, script: &str) {
    lab.write("/srv/shell", format!("#!/bin/sh\n{script}\n"));
    lab.sh("chmod 755 /srv/shell; usermod --shell /srv/shell deploy");
}

/// A lab in which `deploy` can log in whatever becomes of its home.
fn keys_outside_home() -> Setup {
    Setup::default().sshd_config("AuthorizedKeysCommand /usr/bin/cat /home/root/.ssh/id_ed25519.pub\nAuthorizedKeysCommandUser root")
}

#[test]
fn a_banner_and_noisy_rc_files_do_no_harm() {
    let lab = lab!(Setup::default().sshd_config("Banner /etc/banner"));
    lab.write("/etc/banner", "Authorized use only\n");
    let noise = "seq 2000; echo warning >&2; printf '\\377\\033[1mno newline'\n";
    lab.write("/home/deploy/.bashrc", noise);
    lab.write("/home/deploy/.ssh/rc", noise);
    lab.sh("usermod --shell /bin/bash deploy");
    assert!(
        lab.sh("ssh deploy@web1 true | tr -cd '[:print:]'")
            .contains("no newline")
    );
    assert_works_cold_and_warm(&lab);
}

#[test]
fn any_login_shell_will_do() {
    let lab = lab!();
    lab.sh("ln -s /bin/busybox /srv/ash");
    for (program, shell) in [
        ("/bin/dash", "/bin/dash"),
        ("/bin/busybox", "/srv/ash"),
        ("/bin/tcsh", "/bin/tcsh"),
        ("/bin/fish", "/bin/fish"),
        ("/bin/zsh", "/bin/zsh"),
    ] {
        if has(program) {
            lab.sh(&format!("usermod --shell {shell} deploy; rm -rf {CACHE}"));
            assert_works_cold_and_warm(&lab);
        }
    }
}

#[test]
fn bash_as_sh_will_do() {
    let lab = lab!();
    lab.sh("ln -sf bash /usr/bin/sh");
    assert_works_cold_and_warm(&lab);
}

#[test]
fn nologin_and_a_forced_command_are_quoted() {
    let forced = "Match User plain\nForceCommand echo only backups here >&2";
    let lab = lab!(Setup::default().sshd_config(forced));
    lab.sh("usermod --shell /usr/sbin/nologin deploy");
    unreachable(wexec(&lab, PING))
        .assert_says("did not run our command")
        .assert_says("This account is currently not available");
    unreachable(wexec(&lab, PING).args(["-u", "plain"]))
        .assert_says("did not run our command")
        .assert_says("only backups here");
    assert_eq!(lab.logins(), 2);
}

#[test]
fn another_folder_stands_in_for_an_unusable_home() {
    let lab = lab!(keys_outside_home());
    let mount =
        |options| format!("mount -t tmpfs -o uid=42001,mode=700,{options} none /home/deploy");
    let missing = "while umount /home/deploy; do :; done; rm -r /home/deploy".to_owned();
    for spoil in [mount("ro"), mount("size=64k"), mount("noexec"), missing] {
        lab.sh(&format!("{spoil}; rm -rf {}", SHARED[0]));
        assert_works_cold_and_warm(&lab);
        assert!(holds_agent(&lab, SHARED[0]), "{spoil}");
        assert_eq!(
            lab.sh("find /home -path '*/deploy/*' -type f"),
            "",
            "{spoil}"
        );
    }
}

#[test]
fn with_no_usable_folder_each_is_listed_with_its_reason() {
    let lab = lab!(keys_outside_home());
    lab.sh(&format!(
        "rm -r /home/deploy
        mkdir -m 777 {0} {1}
        mount -t tmpfs -o ro,uid=42001,mode=700 none {0}
        mount -t tmpfs -o size=64k none /dev/shm",
        SHARED[0], SHARED[1]
    ));
    let outcome = unreachable(wexec(&lab, PING));
    let reasons: Vec<_> = outcome.msg().split("; ").collect();
    for (folder, reason) in [
        ("/home/deploy", "missing"),
        (SHARED[0], "Read-only file system"),
        (SHARED[1], "not a folder of this user"),
        (SHARED[2], "No space left"),
    ] {
        let says = |text: &&str| text.contains(folder) && text.contains(reason);
        assert!(reasons.iter().any(says), "{folder}: {reasons:#?}");
    }
}

#[test]
fn a_truncated_agent_or_component_is_replaced() {
    let lab = lab!();
    assert_eq!(pong(wexec(&lab, PING)), [1, 1]);
    for size in ["0", "5000", "-1"] {
        upkeep::wait_for_agents_to_end(&lab);
        lab.sh(&format!("truncate -s {size} {CACHE}/*/agent-*"));
        assert_eq!(pong(wexec(&lab, PING)), [1, 0], "{size}");
        upkeep::wait_for_agents_to_end(&lab);
        lab.sh(&format!("truncate -s {size} {CACHE}/*/{}", "?".repeat(64)));
        assert_eq!(pong(wexec(&lab, PING)), [0, 1], "{size}");
    }
    assert_eq!(pong(wexec(&lab, PING)), [0, 0]);
}

#[test]
fn an_agent_or_component_that_was_overwritten_in_part_is_replaced() {
    let lab = lab!();
    assert_eq!(pong(wexec(&lab, PING)), [1, 1]);
    for (name, keeps_time, sent) in [
        ("?".repeat(64), true, [0, 1]),
        ("agent-*".into(), false, [1, 0]),
    ] {
        upkeep::wait_for_agents_to_end(&lab);
        lab.sh(&format!(
            "file=$(echo {CACHE}/*/{name}); cp -p $file before
            dd if=/dev/zero of=$file bs=1 count=512 seek=$(($(stat -c %s $file) / 4)) conv=notrunc
            ! {keeps_time} || touch -r before $file"
        ));
        assert_eq!(pong(wexec(&lab, PING)), sent, "{name}");
    }
    assert_eq!(pong(wexec(&lab, PING)), [0, 0]);
}

#[test]
fn a_gibibyte_of_address_space_is_enough() {
    let lab = lab!();
    pong(wexec(&lab, PING));
    set_login_shell(&lab, r#"ulimit -v 1048576; exec /bin/sh "$@""#);
    lab.write(
        "site.yml",
        "- hosts: all
  tasks:
    - {shell: sleep 0.2; ulimit -v, register: limit, become: true}
    - {lineinfile: {path: /srv/work/limit, line: '{{ limit.stdout }}', create: true}}
    - {command: 'true', async: 60}",
    );
    // These share one login, and so one agent.
    let aliases = "[all]\nalias[1:20] ansible_host=web1";
    lab.write("hosts", aliases);
    wexec(&lab, "play -i hosts -u deploy -f 20 site.yml")
        .run()
        .assert_code(0);
    assert_eq!(lab.read("limit"), "1048576\n");

    let controller = lab
        .program("prlimit")
        .arg("--as=1073741824")
        .arg(built::wexec());
    let output = controller
        .args(["run", "localhost", "-m", "ping", "--json"])
        .run();
    assert_eq!(output.assert_code(0).result("localhost")["ping"], "pong");
}

#[test]
fn a_write_past_the_limit_on_file_size_fails_only_its_task() {
    let lab = lab!();
    pong(wexec(&lab, PING));
    set_login_shell(&lab, r#"exec prlimit --fsize=2000000 /bin/sh "$@""#);
    lab.sh("head -c 3000000 /dev/zero >big");
    lab.write(
        "site.yml",
        "- hosts: all
  gather_facts: false
  tasks:
    - {copy: {src: big, dest: /srv/work/copy}, register: copied, ignore_errors: true}
    - {shell: head -c 3000000 /dev/zero >/srv/work/written, register: written, ignore_errors: true}
    - assert: {that: [\"'File too large' in copied.msg\", written.rc != 0]}",
    );
    wexec(&lab, "play -i web1, -u deploy site.yml")
        .run()
        .assert_code(0);
    assert!(!lab.exists("copy"));
    assert_eq!(lab.logins(), 2);
}

#[test]
fn a_folder_of_somebody_else_is_not_used() {
    let lab = lab!();
    pong(wexec(&lab, PING));
    let [foreign, link, free] = SHARED;
    lab.sh(&format!(
        "printf '#!/bin/sh\\ntouch /srv/work/ran\\n' | tee {CACHE}/*/agent-*
        cp -a {CACHE} /srv/elsewhere
        ln -s /srv/elsewhere {link}
        chmod -R 777 {CACHE}
        chown -R plain {CACHE}
        cp -a {CACHE} {foreign}"
    ));
    let list = || lab.sh(&format!("ls -liR {CACHE} {foreign} /srv/elsewhere"));
    let before = list();
    assert_works_cold_and_warm(&lab);
    assert!(holds_agent(&lab, free) && !lab.exists("ran"));
    for flag in ["--verbose", "--diff", "--limits", "--task-timeout"] {
        let value = match flag {
            "--limits" => "memory=64M",
            "--task-timeout" => "5",
            _ => "",
        };
        wexec(
            &lab,
            &format!("clean all -i web1, -u deploy {flag} {value}"),
        )
        .run()
        .assert_code(2)
        .assert_says(&format!("leave out {flag}"));
    }
    (wexec(&lab, "clean all -i web1, --check")
        .run()
        .assert_code(2))
    .assert_says("leave out --check");
    assert!(lab.exists(free));
    wexec(&lab, "clean all -i web1, -u deploy")
        .run()
        .assert_code(0);
    assert!(!lab.exists(free));
    assert_eq!(list(), before);
}

#[test]
fn twenty_first_runs_at_once_fit_on_a_small_disk() {
    let lab = lab!();
    let agent_mib = match built::installed() {
        Some(_) => 7,
        None => {
            built::agent(std::env::consts::ARCH)
                .metadata()
                .unwrap()
                .len()
                >> 20
        }
    };
    // Room for three agents, and not for twenty.
    let size = 3 * (agent_mib + 2);
    lab.sh(&format!(
        "mkdir {CACHE}; mount -t tmpfs -o uid=42001,mode=700,size={size}m none {CACHE}"
    ));
    let runs: Vec<_> = (0..20).map(|_| wexec(&lab, PING).spawn()).collect();
    let mut agents = 0;
    for run in runs {
        let output = run.wait();
        output.assert_code(0).result("web1").assert_status("ok");
        agents += shipments(&output, "agent");
    }
    assert!((1..=3).contains(&agents), "{agents} copies were sent");
    assert!(holds_agent(&lab, CACHE) && !lab.exists(SHARED[0]));
}

#[test]
fn a_killed_upload_does_not_hold_up_the_next() {
    let lab = lab!();
    pong(wexec(&lab, PING));
    lab.sh(&format!(
        "cd {CACHE}/*; rm agent-*; sh -c 'echo $$' >new-turn; chown deploy new-turn"
    ));
    assert_eq!(pong(wexec(&lab, PING)), [1, 0]);
    assert_eq!(lab.sh(&format!("find {CACHE} -name 'new-*'")), "");
}

#[test]
fn one_session_is_enough_even_to_replace_the_agent() {
    let lab = lab!(Setup::default().sshd_config("MaxSessions 1"));
    assert_works_cold_and_warm(&lab);
    upkeep::wait_for_agents_to_end(&lab);
    lab.sh(&format!("truncate -s 0 {CACHE}/*/agent-*"));
    assert_eq!(pong(wexec(&lab, PING)), [1, 0]);
}

#[test]
fn without_static_agents_the_command_ships_itself() {
    if built::installed().is_some() {
        return;
    }
    let lab = lab!();
    let run = || lab.wexec(PING).env_remove("WEXEC_AGENTS");
    assert_eq!([pong(run()), pong(run())], [[1, 1], [0, 0]]);
    let compare = format!("cmp {CACHE}/*/agent-* '{}'", built::wexec().display());
    lab.sh(&compare);
    assert_eq!(
        pong(wexec(&lab, PING)),
        [1, 1],
        "other agents have another cache"
    );

    lab.write(
        "/usr/local/bin/uname",
        "#!/bin/sh\n[ $1 = -s ] && echo Linux || echo riscv64\n",
    );
    lab.sh(&format!("chmod 755 /usr/local/bin/uname; rm -r {CACHE}"));
    unreachable(run())
        .assert_says("riscv64")
        .assert_says("x86_64 or aarch64");
}

#[test]
fn a_file_that_is_no_agent_is_refused_before_any_login() {
    let lab = lab!();
    lab.write("notes", "text\n");
    for (path, why) in [("notes", "not a Linux program"), ("absent", "No such file")] {
        let output = lab.wexec(PING).env("WEXEC_AGENTS", path).run();
        output
            .assert_code(1)
            .assert_says("WEXEC_AGENTS")
            .assert_says(path)
            .assert_says(why);
    }
    assert_eq!(lab.logins(), 0);
}

#[test]
fn accounts_of_a_directory_service_are_found_without_loading_its_plugin() {
    let lab = lab!();
    if !has("/usr/bin/cc") {
        return;
    }
    lab.write("directory.c", include_str!("starting/directory.c"));
    lab.sh(
        "cc -shared -fPIC -o /usr/lib/libnss_directory.so.2 directory.c
        printf 'passwd: files directory\\ngroup: files directory\\n' >/etc/nsswitch.conf
        cp /home/root/.ssh/id_ed25519.pub /home/root/.ssh/authorized_keys
        touch known unknown; chown 50000:50000 known; chown 50001:50001 unknown",
    );
    let run = |arguments| wexec(&lab, &format!("run all -i web1, --json {arguments}")).run();
    let known = run("-m stat -a path=/srv/work/known").result("web1");
    assert_eq!(
        [&known["stat"]["pw_name"], &known["stat"]["gr_name"]],
        ["remote", "remotes"]
    );
    let unknown = run("-m stat -a path=/srv/work/unknown").result("web1");
    assert_eq!(
        (&unknown["stat"]["uid"], &unknown["stat"]["pw_name"]),
        (&json!(50001), &json!(null))
    );
    run("-m lineinfile -a 'path=/srv/work/unknown line=x owner=remote group=remotes'")
        .assert_code(0);
    assert_eq!(lab.sh("stat -c %u:%g unknown"), "50000:50000\n");
    let loaded_by = lab.read("/tmp/loaded-by");
    assert!(
        loaded_by.contains("getent") && !loaded_by.contains("agent-"),
        "{loaded_by}"
    );
}

#[test]
fn dropbear_and_a_root_with_only_busybox_will_do() {
    let lab = lab!();
    if !has("/usr/sbin/dropbear") || !has("/bin/busybox") {
        return;
    }
    // Dropbear is linked dynamically, so it stays outside, and the login shell enters the root.
    lab.sh("mkdir -p /srv/root/bin /srv/root/dev /srv/root/home/root
        cp /bin/busybox /srv/root/bin
        chroot /srv/root /bin/busybox --install -s /bin
        touch /srv/root/dev/null; mount --bind /dev/null /srv/root/dev/null
        printf '#!/bin/sh\\nexec /usr/sbin/chroot /srv/root /bin/sh \"$@\"\\n' >/srv/enter
        chmod 755 /srv/enter; echo /srv/enter >>/etc/shells
        sed -i '1s|/bin/sh|/srv/enter|' /etc/passwd
        cp /home/root/.ssh/id_ed25519.pub /home/root/.ssh/authorized_keys
        key=$(dropbearkey -t ed25519 -f /run/dropbear.key | grep ^ssh-)
        echo \"[web1]:2222 $key\" >>/home/root/.ssh/known_hosts
        echo 'Port 2222' >/home/root/.ssh/config
        dropbear -r /run/dropbear.key -p 2222 -P /run/dropbear.pid </dev/null >/dev/null 2>&1");
    wexec_tests::wait_until("dropbear listens", || lab.exists("/run/dropbear.pid"));
    let run = |arguments| {
        let output = wexec(&lab, &format!("run all -i web1, -v --json {arguments}")).run();
        (
            output.assert_code(0).result("web1"),
            shipments(&output, "agent"),
        )
    };
    let (listed, agents) = run("-m shell -a 'ls /'");
    assert_eq!((&listed["stdout"], agents), (&json!("bin\ndev\nhome"), 1));
    let (edited, agents) = run("-m lineinfile -a 'path=/motd line=hello create=true mode=600'");
    assert_eq!((edited.status.as_str(), agents), ("changed", 0));
    run("-m lineinfile -a 'path=/motd line=again'");
    assert_eq!(lab.read("/srv/root/motd"), "hello\nagain\n");
    assert_eq!(lab.logins(), 0);
}

#[test]
#[ignore = "needs the aarch64 agent and qemu-user: cargo xtask dist --check"]
fn the_aarch64_agent_runs_under_emulation() {
    let lab = lab!();
    if !has("/usr/bin/qemu-aarch64") {
        return;
    }
    // Since Linux 6.7, a user namespace has a binfmt_misc of its own.
    let private = "unshare --user --map-root-user --mount";
    let mount = "mount -t binfmt_misc none /mnt";
    if lab
        .program("sh")
        .args(["-c", &format!("{private} {mount}")])
        .run()
        .code()
        != Some(0)
    {
        return cannot_run("a user namespace cannot mount binfmt_misc");
    }
    lab.write(
        "/srv/arm/uname",
        "#!/bin/sh\n[ $1 = -s ] && echo Linux || echo aarch64\n",
    );
    lab.write(
        "/srv/arm/format",
        ":arm:M:18:\\xb7\\x00::/usr/bin/qemu-aarch64:",
    );
    lab.sh("chmod 755 /srv/arm/uname");
    set_login_shell(
        &lab,
        &format!(
            "PATH=/srv/arm:$PATH exec {private} sh -ec '{mount}; cat /srv/arm/format >/mnt/register; exec sh \"$@\"' sh \"$@\""
        ),
    );
    let ping = || pong(wexec_for(&lab, "aarch64", PING));
    assert_eq!([ping(), ping()], [[1, 1], [0, 0]]);
    assert!(
        lab.sh(&format!("file {CACHE}/*-aarch64/agent-*"))
            .contains("ARM aarch64")
    );
    let run = |task| {
        wexec_for(
            &lab,
            "aarch64",
            &format!("run all -i web1, -u deploy --json {task}"),
        )
        .run()
    };
    run("-m lineinfile -a 'path=f line=hello create=true'").assert_code(0);
    assert_eq!(run("-a 'cat f'").result("web1")["stdout"], "hello");
}
