//! ssh_config, arguments and other servers.

use super::*;

#[test]
fn each_host_gets_its_own_settings() {
    let lab = lab!();
    lab.write(
        "/home/root/.ssh/users.conf",
        "Host web2 web4\n User plain\n",
    );
    let common = "Host 5 6\n HostName web%h\nHost web*\n Include *.conf\nHost alias\n HostName 127.0.2.1\n HostKeyAlias web1\nHost *\n User deploy\n";
    for (first, on_web3) in [("", "deploy"), ("Match host web3\n User asker\n", "asker")] {
        configure(&lab, &format!("{first}{common}"));
        let output = lab
            .wexec("run all -i web1,web2,web3,web4,5,6,alias -m shell --json")
            .args(["-a", "set -- $SSH_CONNECTION; echo $(id -un) $3"])
            .run();
        for (host, user, address) in [
            ("web1", "deploy", "1.1"),
            ("web2", "plain", "1.2"),
            ("web3", on_web3, "1.3"),
            ("web4", "plain", "1.4"),
            ("5", "deploy", "1.5"),
            ("6", "deploy", "1.6"),
            ("alias", "deploy", "2.1"),
        ] {
            assert_eq!(
                output.result(host)["stdout"],
                format!("{user} 127.0.{address}"),
                "{output}"
            );
        }
    }
}

#[test]
fn no_ssh_program_is_needed_without_a_configuration() {
    let lab = lab!();
    lab.sh("rm /usr/bin/ssh");
    configure(&lab, "");
    ping(&lab, "web1").run().assert_code(0);
    configure(&lab, "Port 2200\n");
    assert_unreachable(
        &ping(&lab, "web1").run(),
        "web1",
        "install the OpenSSH client",
    );
}

#[test]
fn the_agent_is_forwarded_only_where_that_is_configured() {
    let lab = lab!(Setup::default().ssh_config("Host web1\n ForwardAgent yes"));
    let key = new_key(&lab, "held", "");
    start_agent(&lab, "held");
    let output = shell(&lab, "web[1:2]", "ssh-add -L")
        .env("SSH_AUTH_SOCK", AGENT)
        .run();
    assert!(
        output.result("web1")["stdout"]
            .as_str()
            .unwrap()
            .starts_with(&key),
        "{output}"
    );
    assert_eq!(output.result("web2")["rc"], 2, "{output}");
}

#[test]
fn variables_and_the_source_address_are_passed_on() {
    let lab = lab!(
        Setup::default()
            .sshd_config("AcceptEnv LAB_*")
            .ssh_config("SendEnv LAB_S*\nSetEnv LAB_FIXED=\"a b\"\nBindAddress 127.0.3.3")
    );
    let run = shell(
        &lab,
        "web1",
        "echo $LAB_SENT,$LAB_KEPT,$LAB_FIXED,${SSH_CLIENT%% *}",
    );
    let output = run.env("LAB_SENT", "1").env("LAB_KEPT", "2").run();
    assert_eq!(output.result("web1")["stdout"], "1,,a b,127.0.3.3");
}

#[test]
fn the_usual_arguments_work_and_an_unsupported_one_is_named() {
    let lab = lab!();
    lab.write(
        KNOWN_HOSTS,
        format!("web1 {}\n", new_key(&lab, "wrong", "")),
    );
    let inventory = "web1 ansible_ssh_common_args='-C -o ControlMaster=auto -o ControlPersist=60s \
        -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null'\n\
        web2 ansible_ssh_common_args='-o RemoteCommand=true'\n";
    let output = shell(&lab, inventory, "true").run();
    output.result("web1").assert_status("changed");
    assert_unreachable(&output, "web2", "RemoteCommand");
}

#[test]
fn dropbear_serves_keys_and_passwords() {
    let lab = lab!(Setup::default().ssh_config("Port 2200\nStrictHostKeyChecking accept-new"));
    if !lab.exists("/usr/sbin/dropbear") {
        return wexec_tests::cannot_run("dropbear is not installed; run `cargo xtask test`");
    }
    lab.sh("dropbearkey -t ed25519 -f key; dropbear -r $PWD/key -p 2200 -P $PWD/pid </dev/null >/dev/null 2>&1
        rm /home/asker/.ssh/authorized_keys");
    wait_until("dropbear listens", || lab.exists("pid"));
    let inventory = format!("web1\nweb2 ansible_user=asker ansible_password='{SUDO_PASSWORD}'\n");
    let output = shell(&lab, &inventory, "id -un").run();
    assert_eq!(output.result("web1")["stdout"], "deploy", "{output}");
    assert_eq!(output.result("web2")["stdout"], "asker", "{output}");
    assert_eq!(lab.logins(), 0);
}

#[test]
fn a_server_with_only_cbc_and_a_forward_in_the_arguments_are_refused_with_the_reason() {
    let lab = lab!(Setup::default().ssh_config("Host web1\n Port 2200"));
    start_sshd(&lab, "-oCiphers=aes128-cbc,3des-cbc");
    assert_unreachable(
        &ping(&lab, "web1").run(),
        "web1",
        "since CBC and RC4 are open to known attacks",
    );
    let allowed = ping(&lab, "web1").arg("--ssh-extra-args=-oCiphers=+aes128-cbc");
    allowed.run().assert_code(0);
    let forward = ping(&lab, "web2").arg("--ssh-extra-args=-R 3128:localhost:3128");
    assert_unreachable(&forward.run(), "web2", "RemoteForward is not supported");
}

#[test]
fn a_remote_forward_is_refused_only_in_a_file_that_the_run_names() {
    let forward = "RemoteForward 3128 localhost:3128";
    let lab = lab!(Setup::default().ssh_config(forward));
    lab.write(
        "own",
        format!("User deploy\nLocalForward 8080 localhost:80\nHost web1\n {forward}\nHost web2\n ProxyJump web1\n"),
    );
    let with = |hosts, arguments: &str| {
        let flag = format!("--ssh-common-args={arguments}");
        ping(&lab, hosts).arg(flag).run()
    };
    let output = with("web1,web2", "-F own");
    assert_unreachable(&output, "web1", "the RemoteForward in own is not supported");
    output.result("web2").assert_status("ok");
    for arguments in [
        "-C",
        "-F /home/root/.ssh/config",
        "-F own -o ClearAllForwardings=yes",
    ] {
        with("web1", arguments).assert_code(0);
    }
}

#[test]
fn a_key_s_path_may_start_at_another_user_s_home() {
    let lab = lab!();
    lab.write(AUTHORIZED, new_key(&lab, "key", ""));
    configure(&lab, "User deploy\nIdentityFile ~plain/key\n");
    ping(&lab, "web1")
        .run()
        .result("web1")
        .assert_status("unreachable");
    lab.sh("mv key ~plain/");
    ping(&lab, "web1").run().assert_code(0);
}
