//! Files of SSH that a run changes.

use super::*;

/// Runs these tasks on web1. `HERE` makes one a task of the controller's.
fn play(lab: &Lab, variables: &str, tasks: &str) -> Output {
    let tasks = tasks.replace("HERE", "delegate_to: localhost");
    let head = format!("- hosts: all\n  gather_facts: false\n  vars: {{{variables}}}\n  tasks:");
    lab.write("site.yml", head + &tasks);
    lab.wexec("play -i web1, site.yml").run()
}

#[test]
fn the_next_login_has_the_new_known_hosts_key_and_included_settings() {
    let lab = lab!();
    configure(
        &lab,
        "Include conf.d/*\nUser deploy\nIdentityFile /srv/work/key\n",
    );
    lab.write(KNOWN_HOSTS, format!("web1 {}\n", lab.host_key()));
    lab.write(AUTHORIZED, new_key(&lab, "key", ""));
    new_key(&lab, "next", "");
    let tasks = format!(
        "
  - ping:
  - shell: |
      echo 'web2 {}' >>{KNOWN_HOSTS}
      cat next >key; cat next.pub >{AUTHORIZED}
      mkdir /home/root/.ssh/conf.d; printf 'Host web1\\nHostName web2' >/home/root/.ssh/conf.d/a
    HERE
  - {{raw: echo $SSH_CONNECTION, register: before}}
  - meta: reset_connection
  - {{raw: echo $SSH_CONNECTION, register: after}}
  - assert: {{that: [\"' 127.0.1.1 22' in before.stdout\", \"' 127.0.1.2 22' in after.stdout\"]}}",
        lab.host_key()
    );
    play(&lab, "", &tasks).assert_code(0);
}

#[test]
fn without_control_persist_the_next_task_follows_the_settings() {
    let lab = lab!();
    lab.write("config", "User deploy\n");
    let tasks = "
  - ping:
  - {command: id -un, register: before}
  - {shell: echo User plain >config, HERE}
  - {command: id -un, register: after}
  - assert: {that: [before.stdout == 'deploy', after.stdout == 'plain']}";
    play(&lab, "ansible_ssh_args: -F config", tasks).assert_code(0);
    assert_eq!(logins_of(&lab, "deploy"), 1);
}
