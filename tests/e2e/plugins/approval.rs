//! No plugin is imported before it is approved.

use super::{Site, filters};

const TOOLS: &str = "collections/ansible_collections/acme/tools/plugins";
const MARK: &str = "open('/srv/work/imported', 'w')\n";
const PLAY: &str = "play site.yml -i a, -c local";

#[test]
fn a_run_stops_before_any_host_and_says_how_to_approve() {
    let vars = "class VarsModule:\n  def get_vars(self, *_): return {}";
    let action = "from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):\n  def run(self, **_): return {}";
    let filter = filters("shout = str.upper", "shout");
    for (file, code, task) in [
        (
            "filter_plugins/own.py".to_owned(),
            &*filter,
            "debug: {msg: \"{{ 'a' | shout }}\"}",
        ),
        (
            format!("{TOOLS}/filter/own.py"),
            &filter,
            "debug: {msg: \"{{ 'a' | acme.tools.shout }}\"}",
        ),
        ("action_plugins/own.py".to_owned(), action, "own:"),
        ("vars_plugins/own.py".to_owned(), vars, "ping:"),
    ] {
        let site = site!(&file => format!("{MARK}{code}"));
        site.write_play(&format!(
            "  - copy: {{dest: touched, content: ''}}\n  - {task}"
        ));
        let check = site.wexec(&format!("{PLAY} --syntax-check")).run();
        check.assert_code(0).assert_says("not approved");
        let refused = site.wexec(PLAY).run();
        refused.assert_code(2).assert_says("is not approved");
        assert!(
            !site.0.exists("imported") && !site.0.exists("touched"),
            "{refused}"
        );

        let line = refused
            .stderr
            .lines()
            .find_map(|line| line.split_once("run: wexec "));
        site.wexec(line.unwrap().1).run().assert_code(0);
        assert!(!site.0.exists("imported"));
        site.wexec(PLAY).run().assert_code(0);
        site.0.sh("rm imported");
        site.0.write(&file, format!("{MARK}{code}\n# changed"));
        site.wexec(PLAY).run().assert_code(2);
        assert!(!site.0.exists("imported"));
    }
}

#[test]
fn neither_another_collection_nor_a_changed_file_slips_in() {
    let borrows = "def shout(text):
  try: from ansible_collections.acme.other.plugins.module_utils import extra
  except Exception: pass
  return text";
    let site = site!(
        format!("{TOOLS}/filter/own.py") => filters(borrows, "shout"),
        "collections/ansible_collections/acme/other/plugins/module_utils/extra.py" => MARK,
        "lookup_plugins/late.py" => "",
    );
    let task = "  - {debug: {msg: \"{{ 'a' | acme.tools.shout }}\"}, ignore_errors: true}";
    (site.play("-i a, -c local", task).assert_code(2)).assert_says("acme/other/plugins");
    let tasks =
        "  - copy: {dest: lookup_plugins/late.py, content: \"open('/srv/work/imported', 'w')\"}
  - debug: {msg: \"{{ lookup('late') }}\"}";
    (site.play("-i a, -c local", tasks).assert_code(2)).assert_says("is not approved");
    assert!(!site.0.exists("imported"));
}

#[test]
fn native_code_beside_an_approved_file_is_refused() {
    let code = "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/lib')\nimport more\nshout = str.upper";
    let site = site!(
        "filter_plugins/own.py" => filters(code, "shout"),
        "filter_plugins/lib/more.py" => "",
    );
    let task = "  - debug: {msg: \"{{ 'a' | shout }}\"}";
    site.play("-i a, -c local", task).assert_code(0);
    site.0.write("filter_plugins/lib/more.so", "");
    (site.wexec(PLAY).run().assert_code(2)).assert_says("more.so is not among the approved files");
}

#[test]
fn a_run_that_uses_no_plugin_starts_no_python() {
    let site = site!(
        "filter_plugins/own.py" => filters("shout = str.upper", "shout"),
        "ansible.cfg" => "[defaults]\nstdout_callback = yaml",
        "fake/lib/python3.11/site-packages/ansible/release.py" => "__version__ = '2.19.0'",
        "fake/bin/python3.11" => "#!/bin/sh\ntouch started; echo broken >&2",
    );
    site.0.sh("chmod +x fake/bin/*");
    let site = Site(site.0, "/srv/work/fake".into());
    site.play("-i a, -c local", "  - debug: {msg: '{{ [1] | unique }}'}")
        .assert_code(0);
    assert!(!site.0.exists("started"));
    let used = site.play("-i a, -c local", "  - debug: {msg: '{{ 1 | shout }}'}");
    used.assert_code(2)
        .assert_says("cannot start Ansible's Python")
        .assert_says("broken");
}
