//! Callback plugins.

use super::Site;

const TASKS: &str = "  - {name: shown, debug: {msg: '{{ db_password }}'}}
  - {name: hidden, command: echo private, no_log: true}
  - {name: each, debug: {msg: '{{ item }}'}, loop: [1, 2]}
  - {name: broken, fail: {msg: as planned}}";

#[test]
fn junit_reports_each_task_and_no_secret() {
    let site = site!(
        "ansible.cfg" => "[defaults]\ncallbacks_enabled = junit, ansible.posix.profile_tasks\nvault_password_file = password",
        "password" => "sesame",
        "host_vars/a.yml" => "db_password: hunter2-x9",
    );
    site.wexec("vault encrypt host_vars/a.yml")
        .run()
        .assert_code(0);
    site.write_play(TASKS);
    site.wexec("trust --playbook site.yml").run().assert_code(0);
    let output = site
        .wexec("play site.yml -i a, -c local")
        .env("JUNIT_OUTPUT_DIR", "reports")
        .run();
    output
        .assert_code(2)
        .assert_says("TASKS RECAP")
        .assert_says("PLAY RECAP");
    assert_eq!(output.stderr, "");
    let report = site.0.sh("cat reports/site-*.xml");
    assert!(
        report.contains(r#"failures="1""#) && report.contains(r#"tests="4""#),
        "{report}"
    );
    assert!(
        report.contains("site.yml:7") && report.contains("as planned"),
        "{report}"
    );
    assert!(
        !report.contains("hunter2") && !report.contains("private"),
        "{report}"
    );
}

#[test]
fn the_flags_hold_no_secret_of_a_vault() {
    let own = "from ansible import context
from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
  def v2_playbook_on_stats(self, _): open('flags', 'w').write(str(context.CLIARGS['extra_vars']))";
    let site = site!(
        "ansible.cfg" => "[defaults]\nvault_password_file = password",
        "password" => "sesame",
        "secrets.yml" => "db_password: hunter2-x9",
        "callback_plugins/own.py" => own,
    );
    site.wexec("vault encrypt secrets.yml").run().assert_code(0);
    site.play("-i a, -c local -e @secrets.yml", "  - debug:")
        .assert_code(0);
    let flags = site.0.read("flags");
    assert!(
        flags.contains("db_password") && !flags.contains("hunter2"),
        "{flags}"
    );
}

#[test]
fn one_for_stdout_shows_the_run_and_one_that_cannot_run_is_skipped() {
    let own = "from ansible.plugins.callback.default import CallbackModule as Default
DOCUMENTATION = '''
name: own
short_description: own
description: own
extends_documentation_fragment: [default_callback, result_format_callback]
'''
class CallbackModule(Default):
  CALLBACK_TYPE = 'stdout'
  def v2_runner_on_failed(self, result, **_): print('own', result.result['msg'], '\\x1b[2J')
";
    let site = site!(
        "ansible.cfg" => "[defaults]\nstdout_callback = own\ncallbacks_enabled = nowhere",
        "callback_plugins/own.py" => own,
    );
    let flags = "-i a, -c local -e db_password=x";
    site.write_play(TASKS);
    (site
        .wexec(&format!("play site.yml {flags}"))
        .run()
        .assert_code(2))
    .assert_says("a callback is skipped: the callback plugin 'own' is not approved")
    .assert_says("fatal: [a]");
    let output = site.play(flags, TASKS);
    output
        .assert_code(2)
        .assert_says("own as planned")
        .assert_says("(item=2)");
    output.assert_says("there is no callback plugin 'nowhere'");
    assert_eq!(output.stderr.lines().count(), 1, "{output}");
    for once in ["PLAY RECAP", "TASK [shown]", "failed=1"] {
        assert_eq!(output.stdout.matches(once).count(), 1, "{output}");
    }
    assert!(
        !output.stdout.contains("fatal") && !output.stdout.contains('\x1b'),
        "{output}"
    );
}
