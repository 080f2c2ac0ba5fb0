//! Action plugins, and modules that do not use `module_utils`.

use super::Site;

const REMOTE: &str = "-i web1, -u deploy";

const ACTION: &str = "import os
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
  TRANSFERS_FILES = True
  def run(self, tmp=None, task_vars=None):
    super().run(tmp, task_vars)
    args = self._task.args
    source = self._connection._shell.join_path(self._connection._shell.tmpdir, 'source')
    self._transfer_data(source, self._templar.template(task_vars['greeting']) + args['more'])
    arguments = {'src': source, 'dest': args['dest'], '_original_basename': 'made', 'mode': '0600'}
    result = self._execute_module('ansible.legacy.copy', arguments, task_vars=task_vars)
    result['ansible_facts'] = {'who': self._low_level_execute_command('id -un')['stdout'], 'more': args['more']}
    return result
";

#[test]
fn an_action_runs_modules_and_moves_files_over_the_route() {
    let site = site!(
        "action_plugins/greet.py" => ACTION,
        "said.yml" => "said: {stdout: ''}",
        "group_vars/all.yml" => "greeting: 'hello {{ inventory_hostname }} '",
    );
    site.0.sh("mkdir /srv/private; chmod 700 /srv/private");
    let tasks = "  - {shell: printf '\\173\\173 6 * 7 \\175\\175', register: said}
  - {greet: {dest: /srv/private, more: '{{ said.stdout }}'}, become: true, register: greeted}
  - assert: {that: [who | trim == 'root', more == said.stdout, greeted.changed == expected | bool]}";
    site.play(
        &format!("{REMOTE} -C -e expected=1 --start-at-task greet -e @said.yml"),
        tasks,
    )
    .assert_code(0);
    assert!(!site.0.exists("/srv/private/made"));
    site.play(&format!("{REMOTE} -e expected=1"), tasks)
        .assert_code(0);
    assert_eq!(site.0.read("/srv/private/made"), "hello web1 {{ 6 * 7 }}");
    site.play(&format!("{REMOTE} -e expected=0"), tasks)
        .assert_code(0);
    assert_eq!(site.0.logins(), 3);
    assert_eq!(
        site.0.sh("ls /tmp | grep -c ansible-tmp || true").trim(),
        "0"
    );
}

#[test]
fn an_action_may_build_on_those_of_ansible_core_and_of_collections() {
    let derived = "from ansible.plugins.action.template import ActionModule as Template
class ActionModule(Template): pass";
    let site = site!(
        "action_plugins/render.py" => derived,
        "action_plugins/ping.py" => "from ansible.plugins.action import ActionBase\nclass ActionModule(ActionBase):\n  def run(self, **_): 1 / 0",
        "templates/t.j2" => "{{ inventory_hostname }} {{ lookup('env', 'NOTHING') }}\n",
    );
    let tasks = "  - {render: {src: t.j2, dest: /tmp/t, mode: '0640'}, diff: true}
  - {render: {src: t.j2, dest: /tmp/t, mode: '0640'}, register: again, failed_when: again.changed}
  - {ansible.utils.update_fact: {updates: [{path: d.a, value: 2}]}, vars: {d: {a: 1}}, register: new, failed_when: new.d.a != 2}
  - ansible.builtin.ping:
  - ping:";
    (site.play(REMOTE, tasks).assert_code(2))
        .assert_says("+web1")
        .assert_says("the action 'ping' failed: ZeroDivisionError")
        .assert_says("ok=4");
    assert_eq!(
        site.0.sh("stat -c %a /tmp/t; cat /tmp/t").trim(),
        "640\nweb1"
    );
}

#[test]
fn an_action_makes_folders_as_copy_does_and_is_bound_by_the_timeout() {
    let polls = "from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
  def run(self, **_):
    while self._task.ignore_errors: self._execute_module('ping', {}, task_vars={})";
    let site = site!(
        "action_plugins/put.py" => "from ansible.plugins.action.copy import ActionModule as Copy\nclass ActionModule(Copy): pass",
        "action_plugins/polls.py" => polls,
        "files/tree/sub/a" => "text",
    );
    let tasks = "  - put: {src: tree, dest: /tmp/new/}
  - {polls: , timeout: 1, ignore_errors: true}";
    (site.play(REMOTE, tasks).assert_code(0)).assert_says("has not answered within 1 s");
    assert_eq!(site.0.read("/tmp/new/tree/sub/a"), "text");
}

#[test]
fn modules_of_the_older_styles_and_binaries_run_without_ansible() {
    let lab = wexec_tests::lab!();
    let modules = [
        (
            "old.sh",
            "#!/bin/sh\n. \"$1\"; echo \"{\\\"got\\\": \\\"$text $_ansible_check_mode\\\"}\"",
        ),
        (
            "wants",
            "#!/bin/sh\n# WANT_JSON\necho noise; jq -c '{got: .text, changed: true}' \"$1\"",
        ),
        (
            "inline",
            "#!/bin/sh\njq -c '{got: .text}' <<'E'\n<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>\nE",
        ),
    ];
    for (name, text) in modules {
        lab.write(format!("library/{name}"), text);
    }
    // Given the file of arguments, `cat` prints them as its result.
    lab.sh("cp /bin/cat library/binary");
    let tasks = "[old: &a {text: \"it's $(x)\"}, wants: *a, inline: *a, binary: {got: 7}]";
    lab.write(
        "site.yml",
        format!("- {{hosts: all, gather_facts: false, tasks: {tasks}}}"),
    );
    let play = || lab.wexec(&format!("play site.yml {REMOTE} --json")).run();
    play().assert_code(2).assert_says("old is not approved");
    lab.wexec("trust --playbook site.yml").run().assert_code(0);
    let results = play().assert_code(0).results();
    let got = Vec::from_iter(results.iter().map(|result| result["got"].to_string()));
    assert_eq!(
        got,
        ["\"it's $(x) False\"", "\"it's $(x)\"", "\"it's $(x)\"", "7"]
    );
    results[1].assert_status("changed");
}
