//! Entering containers with real LXC and podman, and with a script in place of docker.

use serde_json::{Value, json};
use wexec_tests::{Call, Lab, built, lab};

use crate::r#become::{assert_no_agent_stays, shell};

const WHERE: &str = "id -un; echo $HOME; cat /etc/place";

/// Makes `/srv/root`, which holds only busybox. The machine's cgroups are hidden, and so untouched.
fn make_root(lab: &Lab) {
    lab.sh(
        "mount -t tmpfs none /sys/fs/cgroup; echo outside >/etc/place
        mkdir /srv/root; cd /srv/root; mkdir bin proc sys dev etc; mkdir -m 1777 tmp
        cp /bin/busybox bin; chroot . /bin/busybox --install -s /bin; echo inside >etc/place",
    );
}

/// Adds users, and the libraries that an agent needs unless it is static.
pub fn furnish_root(lab: &Lab) {
    make_root(lab);
    lab.sh(&format!(
        "cd /srv/root; mkdir root app; chown 7 app
        printf '%s\\n' root:x:0:0::/root:/bin/sh app:x:7:7::/app:/bin/sh >etc/passwd
        printf '%s\\n' root:x:0: app:x:7: >etc/group
        cp --parents $(ldd {}/caller | grep -o '/[^ ]*') .",
        built::binaries().display()
    ));
}

pub fn start_lxc(lab: &Lab, name: &str) {
    lab.write(
        format!("/var/lib/lxc/{name}/config"),
        format!(
            "lxc.uts.name = {name}
lxc.rootfs.path = dir:/srv/root
lxc.net.0.type = empty
lxc.mount.auto = proc:mixed
lxc.init.cmd = /bin/sleep 3600\n"
        ),
    );
    lab.sh(&format!(
        "lxc-start --name {name} </dev/null >/dev/null 2>&1"
    ));
}

fn behind_sudo(by: &str, container: &str, user: Option<&str>) -> Value {
    json!([{"by": "sudo"}, {"by": by, "container": container, "user": user}])
}

fn enter_and_then_stop(lab: &Lab, by: &str, stop: &str) {
    let mut deploy = lab.connect("deploy@web1");
    for (user, expected) in [
        (None, "root\n/root\ninside"),
        (Some("app"), "app\n/app\ninside"),
    ] {
        let outcome = deploy.call(shell(WHERE, behind_sudo(by, "box", user)));
        assert_eq!(outcome.assert_status("changed")["stdout"], expected);
    }
    lab.sh(stop);
    for name in ["box", "absent", "box; touch /tmp/ran"] {
        let touch = shell("touch /tmp/ran", behind_sudo(by, name, None));
        let mut outcome = deploy.call(touch.clone());
        // The news of the stop may still have been on its way.
        if outcome.msg().contains("outcome unknown") {
            outcome = deploy.call(touch);
        }
        outcome.assert_status("unreachable");
        outcome.assert_says(&format!("container {name} on web1"));
    }
    assert!(!lab.exists("/tmp/ran") && !lab.exists("/srv/root/tmp/ran"));
    assert_eq!(lab.logins(), 1);
    drop(deploy);
    assert_no_agent_stays(lab);
}

#[test]
fn lxc_is_entered_and_a_stopped_container_is_an_error() {
    let lab = lab!();
    furnish_root(&lab);
    start_lxc(&lab, "box");
    enter_and_then_stop(&lab, "lxc", "lxc-stop --kill --name box");
}

#[test]
fn an_lxc_container_needs_only_busybox() {
    if std::env::var_os("WEXEC_AGENTS").is_none() {
        return wexec_tests::cannot_run("it needs a static agent; run `cargo xtask test`");
    }
    let lab = lab!();
    make_root(&lab);
    start_lxc(&lab, "box");
    let copy = Call::new("copy", json!({"content": "hello", "dest": "/etc/motd"}));
    let steps = json!([{"by": "lxc", "container": "box"}]);
    let outcome = lab.connect("local").call(copy.with("steps", steps));
    outcome.assert_status("changed");
    assert_eq!(lab.read("/srv/root/etc/motd"), "hello");
}

#[test]
fn podman_is_entered_and_a_stopped_container_is_an_error() {
    let lab = lab!();
    furnish_root(&lab);
    lab.write(
        "/etc/containers/containers.conf",
        "[containers]\ndefault_ulimits = []
[engine]\ncgroup_manager = 'cgroupfs'\nevents_logger = 'none'\n",
    );
    lab.write(
        "/etc/containers/storage.conf",
        "[storage]\ndriver = 'vfs'\nrunroot = '/run/podman-state'\ngraphroot = '/srv/podman'\n",
    );
    lab.sh(
        "podman run -d --name box --network none --cgroups disabled --rootfs /srv/root sleep 3600",
    );
    enter_and_then_stop(&lab, "podman", "podman stop --time 0 box");
}

#[test]
fn docker_gets_its_options_before_exec() {
    let lab = lab!();
    furnish_root(&lab);
    lab.write(
        "/usr/local/sbin/docker",
        "#!/bin/sh
printf '%s|' \"$@\" >/srv/work/arguments
HOME=/app exec chroot --userspec=7:7 /srv/root /bin/sh -s\n",
    );
    lab.sh("chmod 755 /usr/local/sbin/docker; mount --rbind /dev /srv/root/dev");
    let step =
        json!({"by": "docker", "container": "box", "user": "app", "flags": ["--context", "a b"]});
    let outcome = lab.connect("local").call(shell(WHERE, json!([step])));
    assert_eq!(
        outcome.assert_status("changed")["stdout"],
        "app\n/app\ninside"
    );
    assert_eq!(
        lab.read("arguments"),
        "--context|a b|exec|-i|--user|app|box|/bin/sh|-s|"
    );
}
