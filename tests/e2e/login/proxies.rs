//! ProxyJump and ProxyCommand.

use super::*;

const BASTION: &str = "Host bastion\n HostName web100\n User plain\n";

#[test]
fn one_login_to_a_bastion_serves_eight_hosts() {
    let lab = lab!(Setup::default().ssh_config(&format!("{BASTION}Host web?\n ProxyJump bastion")));
    shell(&lab, "web[1:8]\n", "true").run().assert_code(0);
    assert_eq!(
        (logins_of(&lab, "plain"), logins_of(&lab, "deploy")),
        (1, 8)
    );
}

#[test]
fn each_jump_host_has_its_own_user_port_key_and_jump() {
    let lab = lab!(
        Setup::default().sshd_config("Port 2200\nMatch User asker LocalPort 22\n DenyUsers asker")
    );
    lab.write(
        "/home/asker/.ssh/authorized_keys",
        new_key(&lab, "inner", ""),
    );
    let inner =
        "Host inner\n HostName web101\n User asker\n Port 2200\n IdentityFile /srv/work/inner\n";
    for (before, jump) in [
        ("Host inner\n ProxyJump bastion\n", "inner"),
        ("", "plain@web100:22,inner"),
    ] {
        configure(
            &lab,
            &format!("{before}{BASTION}{inner}Host web1\n ProxyJump {jump}\n"),
        );
        let earlier = lab.logins();
        ping(&lab, "web1").run().assert_code(0);
        let log = lab.sshd_log();
        let accepted = log.lines().filter_map(|line| {
            line.strip_prefix("Accepted publickey for ")?
                .split(' ')
                .next()
        });
        assert_eq!(
            accepted.skip(earlier).collect::<Vec<_>>(),
            ["plain", "asker", "deploy"]
        );
    }
}

#[test]
fn a_jump_that_fails_says_why_and_is_never_bypassed() {
    let lab = lab!(Setup::default().sshd_config("Match User asker\n AllowTcpForwarding no"));
    let jumps = "Host web1\n ProxyJump asker@web100\nHost web2\n ProxyJump web100:2200\n\
        Host web3\n ProxyJump bastion\n Port 2200\nHost web4\n ProxyJump web5\nHost web5\n ProxyJump web4\n";
    configure(&lab, &format!("{BASTION}{jumps}"));
    let output = ping(&lab, "web1,web2,web3,web4,web5").run();
    assert_unreachable(&output, "web1", "AllowTcpForwarding");
    assert_unreachable(&output, "web2", "jump host failed: ssh to web100 port 2200");
    assert_unreachable(&output, "web3", "web100 port 22 cannot reach it");
    assert_unreachable(&output, "web4", "loop");
    assert_unreachable(&output, "web5", "loop");
    assert_eq!(logins_of(&lab, "deploy"), 0);
}

#[test]
fn a_bastion_that_is_lost_between_calls_is_logged_in_to_again() {
    let lab = lab!(Setup::default().ssh_config(&format!("{BASTION}Host web1\n ProxyJump bastion")));
    let mut host = lab.connect("deploy@web1");
    host.call(Call::new("ping", json!({}))).assert_status("ok");
    cut_off(&lab, "plain");
    wait_for_hang_up(&lab);
    host.call(Call::new("ping", json!({}))).assert_status("ok");
    assert_eq!(
        (logins_of(&lab, "plain"), logins_of(&lab, "deploy")),
        (2, 2)
    );
}

#[test]
fn a_proxy_command_carries_the_login_and_ends_with_it() {
    let lab = lab!(Setup::default().ssh_config(BASTION));
    // The script would outlive its input, were it not hung up on.
    lab.write(
        "proxy",
        "echo \"$@\" >tokens; echo $$ >pid; ssh -W $1:$2 -q bastion; exec sleep 999",
    );
    let inventory = "web1 ansible_ssh_common_args='-o ProxyCommand=\"ssh -W %h:%p -q bastion\"'\n\
        web2 ansible_ssh_extra_args='-o \"ProxyCommand=sh proxy %h %p %r %n %%\"'\n";
    shell(&lab, inventory, "true").run().assert_code(0);
    assert_eq!(lab.read("tokens"), "web2 22 deploy web2 %\n");
    assert_eq!(logins_of(&lab, "plain"), 2);
    wait_for_the_proxy_to_end(&lab);
}

fn wait_for_the_proxy_to_end(lab: &Lab) {
    wait_until("the proxy has ended", || {
        lab.sh("ps -o stat= -p $(cat pid) | grep -v Z || true")
            .is_empty()
    });
}

#[test]
fn a_jump_hosts_proxy_command_ends_with_every_run() {
    let config = format!("{BASTION} ProxyCommand sh proxy %h %p\nHost web?\n ProxyJump bastion");
    let lab = lab!(Setup::default().ssh_config(&config));
    lab.write("proxy", "echo $$ >pid; busybox nc $1 $2; exec sleep 999");
    // The end of a run races with that of its threads.
    for _ in 0..10 {
        shell(&lab, "web[1:2]\n", "true").run().assert_code(0);
        wait_for_the_proxy_to_end(&lab);
    }
}

#[test]
fn a_failed_proxy_command_is_quoted_and_a_name_stays_text_in_it() {
    let lab = lab!(Setup::default().ssh_config(
        "Host web1\n ProxyCommand sh -c 'echo no route >&2; exit 3'\n\
         Host web2\n ProxyCommand sh -c 'echo waiting >&2; exec sleep 999'\n ConnectTimeout 2\n\
         Host web3\n HostName \"a;touch made\"\n ProxyCommand echo %h"
    ));
    let output = ping(&lab, "web1,web2,web3").run();
    assert_unreachable(&output, "web1", "exit status: 3, saying \"no route\"");
    assert_unreachable(&output, "web2", "within 2s, saying \"waiting\"");
    assert_unreachable(&output, "web3", "a shell could misread");
    assert!(!lab.exists("made"));
    assert_eq!(lab.logins(), 0);
}

#[test]
fn a_failed_connection_is_tried_again_as_often_as_asked() {
    let lab = lab!(Setup::default().ssh_config("Host web1\n ProxyCommand sh proxy %h %p"));
    let script = "echo >>tries; [ $(wc -l <tries) -gt 2 ] || { echo no route >&2; exit 3; }";
    lab.write("proxy", format!("{script}; exec busybox nc $1 $2"));
    for (retries, code, tries) in [(0, 4, 1), (1, 4, 2), (9, 0, 3)] {
        lab.write("tries", "");
        let inventory = format!("web1 ansible_ssh_retries={retries}\n");
        shell(&lab, &inventory, "true").run().assert_code(code);
        assert_eq!(lab.read("tries").len(), tries);
    }
}
