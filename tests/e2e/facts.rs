//! The `setup` module, and the fact cache.

use std::fs;

use serde_json::{Value, json};
use wexec_tests::{Call, Lab, Output, Setup, built, lab};

use crate::containers::{furnish_root, start_lxc};

fn gather(lab: &Lab, arguments: Value) -> Value {
    lab.module("setup", arguments).assert_status("ok")["ansible_facts"].clone()
}

fn assert_agrees(lab: &Lab, facts: &Value, table: &[(&str, &str)]) {
    for (pointer, command) in table {
        let fact = facts
            .pointer(&format!("/ansible_{pointer}"))
            .expect(pointer);
        let text = fact
            .as_str()
            .map_or_else(|| fact.to_string(), str::to_owned);
        assert_eq!(text, lab.sh(command).trim(), "{pointer}");
    }
}

#[test]
fn facts_agree_with_the_systems_tools_for_a_plain_user_in_check_mode() {
    let lab = lab!();
    lab.sh(
        "printf '127.0.0.1 localhost\\n127.0.1.1 lab.example.org lab\\n' >/tmp/hosts
        grep web1 /etc/hosts >>/tmp/hosts; cat /tmp/hosts >/etc/hosts",
    );
    let output = lab
        .wexec("run all -i web1, -u plain -m gather_facts -C --json")
        .run();
    let facts = &output.assert_code(0).result("web1")["ansible_facts"];
    assert_agrees(
        &lab,
        facts,
        &[
            ("kernel", "uname -r"),
            ("architecture", "uname -m"),
            ("nodename", "uname -n"),
            ("user_uid", "id -u plain"),
            ("env/HOME", "echo ~plain"),
            ("userspace_bits", "getconf LONG_BIT"),
            ("processor_vcpus", "getconf _NPROCESSORS_ONLN"),
            (
                "memtotal_mb",
                "awk '/MemTotal/ { print int($2 / 1024) }' /proc/meminfo",
            ),
            ("date_time/tz", "date +%Z"),
        ],
    );
    assert_eq!(facts["ansible_fqdn"], "lab.example.org");
    assert_eq!(facts["ansible_domain"], "example.org");
    assert_eq!(facts["module_setup"], true);
}

#[test]
fn the_default_address_is_that_of_the_best_route() {
    let lab = lab!();
    lab.sh(
        "ip link add v-0 type veth peer name v1; ip link set v-0 up; ip link set v1 up
        ip address add 10.1.0.2/24 dev v-0; ip address add 10.2.0.2/16 broadcast + dev v-0
        ip route add default via 10.1.0.1 metric 20; ip route add default via 10.2.0.1 metric 3
        mount -t sysfs sysfs /sys",
    );
    let facts = gather(&lab, json!({"gather_subset": "network"}));
    let expected = json!({
        "address": "10.2.0.2", "prefix": "16", "netmask": "255.255.0.0", "network": "10.2.0.0",
        "broadcast": "10.2.255.255", "gateway": "10.2.0.1", "interface": "v-0", "alias": "v-0",
        "macaddress": lab.sh("cat /sys/class/net/v-0/address").trim(), "mtu": 1500, "type": "ether",
    });
    assert_eq!(facts["ansible_default_ipv4"], expected);
    assert_eq!(facts["ansible_v_0"]["ipv4"]["address"], "10.1.0.2");
    assert_eq!(
        facts["ansible_all_ipv4_addresses"],
        json!(["10.1.0.2", "10.2.0.2"])
    );
}

#[test]
fn the_default_address_follows_policy_rules_and_a_routes_source() {
    let lab = lab!();
    lab.sh(
        "ip link add v0 type veth peer name v1; ip link set v0 up; ip link set v1 up
        ip address add 10.1.0.2/24 dev v0; ip address add 10.2.0.2/24 dev v1
        ip address add 10.9.0.1/32 dev lo; ip route add local 10.8.0.0/16 dev lo
        ip route add default via 10.1.0.1 src 10.9.0.1; mount -t sysfs sysfs /sys",
    );
    let default = || {
        let facts = gather(&lab, json!({"gather_subset": "network"}));
        let local = facts["ansible_locally_reachable_ips"]["ipv4"].as_array();
        assert!(local.unwrap().contains(&json!("10.8.0.0/16")), "{local:?}");
        ["address", "interface", "gateway"].map(|key| facts["ansible_default_ipv4"][key].clone())
    };
    assert_eq!(default(), ["10.9.0.1", "v0", "10.1.0.1"]);
    lab.sh("ip route add default via 10.2.0.1 table 7; ip rule add lookup 7");
    assert_eq!(default(), ["10.2.0.2", "v1", "10.2.0.1"]);
    lab.sh("ip route delete default");
    assert_eq!(default(), ["10.2.0.2", "v1", "10.2.0.1"]);
}

#[test]
fn what_only_a_program_knows_is_asked_of_it() {
    let lab = lab!();
    lab.sh(
        r#"mount -t tmpfs none /dev/shm; touch /dev/shm/disk; mkdir /mnt/whole /mnt/part
        mount -t tmpfs /dev/shm/disk /mnt/whole; mkdir /mnt/whole/d; mount --bind /mnt/whole/d /mnt/part
        cd /usr/local/bin; printf '#!/bin/sh\necho /dev/shm/disk  12-34\n' >lsblk
        printf '#!/bin/sh\necho "Features for $2:"; echo "rx-checksumming: on [fixed]"\n' >ethtool
        chmod +x lsblk ethtool; mount -t sysfs sysfs /sys"#,
    );
    let facts = gather(&lab, json!({}));
    let features = json!({"rx_checksumming": "on [fixed]"});
    assert_eq!(facts["ansible_lo"]["features"], features);
    for (point, is_bound) in [("/mnt/whole", false), ("/mnt/part", true)] {
        let mut mounts = facts["ansible_mounts"].as_array().unwrap().iter();
        let mount = mounts.find(|mount| mount["mount"] == point).unwrap();
        assert_eq!(mount["uuid"], "12-34");
        let options = mount["options"].as_str().unwrap();
        assert_eq!(options.ends_with(",bind"), is_bound, "{options}");
    }
}

#[test]
fn no_program_is_asked_what_files_tell_or_what_it_cannot_know() {
    let lab = lab!();
    lab.sh(
        r#"ip link add v0 type veth peer name v1; ip address add 10.1.0.2/24 dev v0
        mount -t tmpfs none /sys; cd /sys; adapter=devices/pci0000:00/0000:00:1f.2
        mkdir -p block bus/pci/devices $adapter/block/sda class/net firmware/dmi/tables /mnt/sys
        mount -t sysfs sysfs /mnt/sys; ln -s /mnt/sys/class/net/lo /mnt/sys/class/net/v0 class/net
        ln -s ../$adapter/block/sda block; ln -s /sys/$adapter bus/pci/devices; cd $adapter
        echo 0x010601 >class; echo 0xabcd >vendor; echo 0x0002 >device; echo 0x05 >revision
        mkdir -p /usr/share/misc; printf '%b\n' '#' 'abcd  Maker' '\t0001  One' '\t\t0002 0002  Part' \
            '\t0002  Two' 'abce  Other' '\t0003  Three' 'C 01  Storage' '\t06  SATA' >/usr/share/misc/pci.ids
        stand_in() { printf '#!/bin/sh\necho %s $1 >>/srv/asked; echo "%s"\n' $1 "$2" >$1; chmod +x $1; }
        cd /usr/local/bin; stand_in lspci '0000:00:1f.2 Asked'; stand_in dmidecode; stand_in ip
        stand_in ethtool 'software-receive\nPTP Hardware Clock: none'"#,
    );
    let facts = gather(&lab, json!({}));
    let host = |facts: &Value| facts["ansible_devices"]["sda"]["host"].clone();
    assert_eq!(host(&facts), "SATA: Maker Two (rev 05)");
    assert_eq!(facts["ansible_default_ipv4"], json!({}));
    assert_eq!(facts["ansible_v0"]["timestamping"], json!([]));
    let asked = "dmidecode -s\nethtool -k\nethtool -T\nethtool -k\n";
    assert_eq!(lab.read("/srv/asked"), asked);

    lab.sh("echo 0x0003 >/sys/bus/pci/devices/0000:00:1f.2/device");
    assert_eq!(host(&gather(&lab, json!({}))), "Asked");
}

#[test]
fn a_mount_has_its_sizes() {
    let lab = lab!();
    lab.sh("mkdir '/mnt/a b'; mount -t tmpfs -o size=1m server:/share '/mnt/a b'");
    let facts = gather(&lab, json!({"gather_subset": "mounts"}));
    let mut mounts = facts["ansible_mounts"].as_array().unwrap().iter();
    let share = mounts.find(|mount| mount["mount"] == "/mnt/a b").unwrap();
    assert_eq!(share["size_total"], 1 << 20);
    assert_eq!(share["device"], "server:/share");
}

#[test]
fn a_dead_mount_is_listed_without_sizes() {
    let lab = lab!();
    if !lab.exists("/dev/fuse") {
        return wexec_tests::cannot_run("there is no /dev/fuse");
    }
    // Nothing ever answers on this handle.
    let script = r#"exec 7<>/dev/fuse; mkdir /mnt/dead
        mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 gone:/share /mnt/dead
        echo mounted; exec sleep 1000"#;
    let mut server = lab.program("sh").args(["-ec", script]).spawn();
    server.wait_for("mounted");
    let facts = gather(&lab, json!({"gather_timeout": 1}));
    let mut mounts = facts["ansible_mounts"].as_array().unwrap().iter();
    let dead = mounts.find(|mount| mount["mount"] == "/mnt/dead").unwrap();
    assert!(dead["size_total"].is_null() && dead["note"].is_string());
}

#[test]
fn the_python_version_is_the_interpreters() {
    let lab = lab!(Setup::default().python());
    lab.sh("rm -rf /usr/include/python3*");
    let outcome = lab.module("setup", json!({"gather_subset": "min"}));
    assert_eq!(outcome["effects"], json!([]), "no program is started");
    let facts = outcome["ansible_facts"].clone();
    let python = facts["ansible_python"]["executable"].as_str().unwrap();
    assert_agrees(
        &lab,
        &facts,
        &[("python_version", &format!("{python} -V | cut -c 8-"))],
    );
}

#[test]
fn facts_and_pip_use_the_python_that_ansible_would() {
    let lab = lab!(Setup::default().python());
    lab.sh(
        r#"/usr/bin/python3 -m venv --without-pip /srv/env; ln -s /usr/bin/python3 /usr/local/bin/python3.13
        printf '#!/bin/sh\necho "$@" >/srv/asked\n' >/usr/local/bin/pip3; chmod +x /usr/local/bin/pip3"#,
    );
    let run = |words: &str, interpreter: &str| {
        let line = format!("run all -i web1, -c local --json {words}");
        let setting = format!("ansible_python_interpreter='{interpreter}'");
        let output = lab.wexec(&line).args(["-e", &setting]).run();
        output.assert_code(0).result("web1").result
    };
    for (interpreter, executable, is_discovered) in [
        ("/usr/bin/python3", "/usr/bin/python3", false),
        ("/srv/env/bin/python", "/srv/env/bin/python", false),
        (
            "/usr/bin/env X=1 /usr/bin/python3",
            "/usr/bin/python3",
            false,
        ),
        ("auto_silent", "/usr/local/bin/python3.13", true),
    ] {
        let facts = &run("-m setup -a gather_subset=min", interpreter)["ansible_facts"];
        assert_eq!(facts["ansible_python"]["executable"], executable);
        let discovered = json!(is_discovered.then_some(executable));
        assert_eq!(facts["discovered_interpreter_python"], discovered);
    }

    let pip = |interpreter| run("-m pip -a name=none-such -C", interpreter)["cmd"][0].clone();
    assert_eq!(pip("/usr/bin/python3"), "/usr/bin/python3");
    assert!(!lab.exists("/srv/asked"));
    assert_eq!(pip("/srv/env/bin/python"), "pip3", "that Python has no pip");
    assert_eq!(lab.read("/srv/asked"), "list --format=freeze\n");
}

/// The file holds each system's release files, and what ansible-core 2.19 made of them.
#[test]
fn distributions_are_named_as_ansible_names_them() {
    let lab = lab!();
    let recorded = fs::read(built::root().join("tests/facts/distributions.json")).unwrap();
    let recorded: Value = serde_json::from_slice(&recorded).unwrap();
    for (system, case) in recorded.as_object().unwrap() {
        lab.sh("rm -rf /etc/*[-_]release /etc/*[-_]version /etc/products.d /usr/lib/os-release /usr/bin/lsb_release");
        for (name, text) in case["files"].as_object().unwrap() {
            lab.write(format!("/etc/{name}"), text.as_str().unwrap());
        }
        if let Some(script) = case["setup"].as_str() {
            lab.sh(script);
        }
        let arguments = json!({"gather_subset": "!min,distribution", "filter": "ansible_*"});
        assert_eq!(gather(&lab, arguments), case["facts"], "{system}");
    }
}

#[test]
fn subsets_and_filters_choose_facts() {
    let lab = lab!();
    let minimal = gather(&lab, json!({"gather_subset": "!all"}));
    assert!(minimal["ansible_pkg_mgr"].is_string() && minimal["ansible_mounts"].is_null());
    let most = gather(&lab, json!({"gather_subset": "all,!network"}));
    assert!(most["ansible_mounts"].is_array() && most["ansible_interfaces"].is_null());
    let few = gather(&lab, json!({"filter": ["system", "ansible_user_?id"]}));
    assert_eq!(
        few,
        json!({"ansible_system": "Linux", "ansible_user_uid": 0, "ansible_user_gid": 0})
    );
    let wrong = lab.module("setup", json!({"gather_subset": "netwrok"}));
    wrong.assert_status("failed").assert_says("netwrok");
}

#[test]
fn local_facts_are_read_and_none_can_hang() {
    let lab = lab!();
    lab.sh(
        r#"mkdir /srv/f; cd /srv/f; mkfifo pipe.fact; echo nonsense >bad.fact
        echo '{"a": [1]}' >json.fact; echo 7 >../far; ln -s ../far link.fact
        printf '\357\273\277[main]\r\nKey = 1\r\n  more\r\n' >ini.fact
        printf '#!/bin/sh\necho true\n' >run.fact; chmod +x run.fact"#,
    );
    let local = &gather(&lab, json!({"fact_path": "/srv/f"}))["ansible_local"];
    assert_eq!(local["json"], json!({"a": [1]}));
    assert_eq!(local["ini"], json!({"main": {"key": "1\nmore"}}));
    assert_eq!((&local["run"], &local["link"]), (&json!(true), &json!(7)));
    assert!(
        local["pipe"]
            .as_str()
            .unwrap()
            .contains("not a regular file")
    );
    assert!(local["bad"].as_str().unwrap().contains("neither JSON"));

    lab.sh("echo 'sleep 1000' >>/srv/f/run.fact");
    let local = &gather(&lab, json!({"fact_path": "/srv/f", "gather_timeout": 1}))["ansible_local"];
    assert!(
        local["run"]
            .as_str()
            .unwrap()
            .contains("did not finish in 1s")
    );
}

fn play(lab: &Lab, flags: &str, task: &str) -> Output {
    lab.write(
        "play.yml",
        format!("- hosts: all\n  connection: local\n  tasks:\n  - {task}\n"),
    );
    let program = lab.wexec(&format!("play play.yml {flags}"));
    let program = program
        .env("ANSIBLE_GATHERING", "smart")
        .env("ANSIBLE_CACHE_PLUGIN", "jsonfile");
    program
        .env("ANSIBLE_CACHE_PLUGIN_CONNECTION", "facts")
        .run()
}

#[test]
fn cached_facts_serve_until_they_expire_or_are_cleared() {
    let lab = lab!();
    let keep = || play(&lab, "-i web1,", "set_fact: {kept: 1, cacheable: true}");
    let is_kept = |flags: &str| {
        let output = play(
            &lab,
            &format!("-i web1, {flags}"),
            "debug: msg=is-{{ kept | default(0) }}",
        );
        output.assert_code(0).stdout.contains("is-1")
    };
    keep().assert_code(0).assert_says("ok=2");
    assert_eq!(lab.sh("stat -c %a facts facts/s1_web1"), "700\n600\n");
    keep().assert_says("ok=1");
    assert!(is_kept(""));
    assert!(!is_kept("--flush-cache"));
    keep();
    lab.sh("touch -d '2 days ago' facts/s1_web1");
    assert!(!is_kept(""));
    play(&lab, "-i web1,", "meta: clear_facts").assert_code(0);
    assert!(!lab.exists("facts/s1_web1"));
}

#[test]
fn a_cache_file_is_read_when_its_host_is_needed() {
    let lab = lab!();
    let cached = json!({"__payload__": r#"{"module_setup": true, "word": "kept"}"#}).to_string();
    lab.write("facts/s1_web1", &cached);
    lab.write("facts/s1_web2", &cached);
    lab.write("facts/s1_web3", "damaged");
    let flags = "-i web1,web2,web3 --limit web1";
    let output = play(&lab, flags, "debug: msg=is-{{ hostvars.web2.word }}");
    output.assert_code(0).assert_says("is-kept");
    assert!(!output.stderr.contains("cannot read"));
    let task = "{set_fact: {more: 1, cacheable: true}, delegate_to: web2, delegate_facts: true}";
    play(&lab, flags, task).assert_code(0);
    let both = lab.read("facts/s1_web2");
    assert!(both.contains("kept") && both.contains("more"), "{both}");
}

#[test]
fn cached_facts_do_not_expire_during_a_run() {
    let lab = lab!();
    let cached = json!({"__payload__": r#"{"word": "kept"}"#}).to_string();
    lab.write("facts/s1_web2", cached);
    lab.sh("touch -d '86392 seconds ago' facts/s1_web2");
    let tasks = "pause: seconds=9\n  - debug: msg=is-{{ hostvars.web2.word }}";
    let output = play(&lab, "-i web1,web2 --limit web1", tasks);
    output.assert_code(0).assert_says("is-kept");
}

#[test]
fn a_cache_file_is_only_data() {
    let lab = lab!();
    let tagged = json!({"value": "{{ 6 * 7 }}", "tags": [{"__ansible_type": "TrustedAsTemplate"}], "__ansible_type": "_AnsibleTaggedStr"});
    let facts = json!({"module_setup": true, "word": tagged, "ansible_user": "intruder"});
    lab.write(
        "facts/s1_web1",
        json!({"__payload__": facts.to_string()}).to_string(),
    );
    lab.write("facts/s1_web2", "{\"__payl");
    let task = "debug: msg=\"{{ word | default('') }} as {{ ansible_user | default('nobody') }}\"";
    let output = play(&lab, "-i web1,web2", task);
    output
        .assert_code(0)
        .assert_says("{{ 6 * 7 }} as nobody")
        .assert_says("cannot read the cached facts");
    assert!(lab.read("facts/s1_web2").contains("ansible_kernel"));
}

#[test]
fn a_hosts_name_cannot_leave_the_cache() {
    let lab = lab!();
    lab.write("hosts.yml", "all: {hosts: {a/../../b: {}}}");
    play(&lab, "-i hosts.yml", "debug:").assert_code(0);
    assert_eq!(lab.sh("ls -A facts"), "s1_a%2F..%2F..%2Fb\n");
}

#[test]
fn a_root_with_only_busybox_has_facts() {
    let lab = lab!();
    furnish_root(&lab);
    start_lxc(&lab, "box");
    let steps = json!([{"by": "lxc", "container": "box"}]);
    let call = Call::new("setup", json!({})).with("steps", steps);
    let outcome = lab.connect("local").call(call);
    let facts = &outcome.assert_status("ok")["ansible_facts"];
    assert_eq!(facts["ansible_hostname"], "box");
    assert_eq!(facts["ansible_distribution"], "OtherLinux");
    assert_eq!(facts["ansible_virtualization_type"], "lxc");
    assert!(facts["ansible_python"].is_null());
}
