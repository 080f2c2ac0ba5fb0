//! Ansible's modules from the controller's side: finding, packing and approving them.

use std::path::PathBuf;

use serde_json::json;
use wexec_tests::{Lab, Output, Program, ansible_lab, lab};

const TOOLS: &str = "site/collections/ansible_collections/acme/tools";
const PLAY: &str = "- hosts: localhost\n  gather_facts: false\n";

/// A lab whose controller has `ansible` on its PATH.
struct Controller(Lab, PathBuf);

macro_rules! controller {
    () => {{
        let (lab, venv) = ansible_lab!();
        Controller(lab, venv)
    }};
}

impl Controller {
    fn program(&self, arguments: &str) -> Program<'_> {
        let path = format!("{}/bin:/usr/sbin:/usr/bin", self.1.display());
        self.0.wexec(arguments).env("PATH", path)
    }

    fn wexec(&self, arguments: &str) -> Output {
        self.program(arguments).run()
    }

    /// Runs each line that a refusal or a warning gives.
    fn obey(&self, refusal: &Output) {
        refusal.assert_says("To approve, run: wexec trust ");
        let lines = refusal.stderr.lines();
        for (_, line) in lines.filter_map(|line| line.split_once("run: wexec ")) {
            (self.wexec(line).assert_code(0)).assert_says("outside the sandbox");
        }
    }
}

/// A module that runs `lines`, and returns the keywords in `result`.
fn module(lines: &str, result: &str) -> String {
    format!(
        "#!/usr/bin/python\nimport os, sys\nfrom ansible.module_utils.basic import AnsibleModule\n\
         m = AnsibleModule(dict(text={{}}, more={{}}), supports_check_mode=True)\n\
         {lines}\nm.exit_json({result})\n"
    )
}

#[test]
fn each_module_sees_its_own_dnf_in_either_order() {
    let controller = controller!();
    for name in ["one", "two"] {
        let lines = format!(
            "import types\nsys.modules.setdefault('dnf', types.ModuleType('{name}'))\nimport dnf"
        );
        let module = module(&lines, "seen=dnf.__name__");
        controller.0.write(format!("library/{name}.py"), module);
    }
    let tasks = "  tasks: [one: , two: , two: , one: ]";
    controller.0.write("site.yml", format!("{PLAY}{tasks}"));
    controller.wexec("trust one two").assert_code(0);
    let results = (controller.wexec("play site.yml --json").assert_code(0)).results();
    let seen = Vec::from_iter(results.iter().map(|result| &result["seen"]));
    assert_eq!(seen, ["one", "two", "two", "one"]);
}

#[test]
fn large_numbers_and_bytes_that_are_not_utf8_are_kept() {
    let controller = controller!();
    let result = r"next=m.params['more'][0] + 1, name=os.fsdecode(b'caf\xe9'), face='\U0001f480'";
    let module = module("", result).replace("more={}", "more=dict(type='raw')");
    controller.0.write("library/mine.py", module);
    let tasks = r#"  tasks:
  - {mine: {more: ["{{ 2 ** 70 }}"]}, register: r}
  - copy: {dest: out, content: "{{ r.next - 2 ** 70 }} {{ r.name }} {{ r.face }}"}"#;
    controller.0.write("site.yml", format!("{PLAY}{tasks}"));
    controller.wexec("trust mine").assert_code(0);
    controller.wexec("play site.yml").assert_code(0);
    assert_eq!(
        controller.0.read_bytes("out"),
        b"1 caf\xe9 \xf0\x9f\x92\x80"
    );
}

#[test]
fn a_diff_is_registered_as_the_module_gave_it_and_shown_only_if_asked() {
    let controller = controller!();
    let module = module("", "changed=True, diff={'after': 'un' + 'seen'}");
    controller.0.write("library/mine.py", module);
    let tasks = "  tasks: [{mine: , register: r}, assert: {that: r.diff.after | length == 6}]";
    controller.0.write("site.yml", format!("{PLAY}{tasks}"));
    controller.wexec("trust mine").assert_code(0);
    for (flag, is_shown) in [("-v", false), ("--diff", true)] {
        let output = controller.wexec(&format!("play site.yml {flag}"));
        assert_eq!(output.assert_code(0).stdout.contains("unseen"), is_shown);
    }
}

#[test]
fn python_waits_for_approval_and_loses_it_when_its_module_utils_change() {
    let controller = controller!();
    let lab = &controller.0;
    let lines = "from ansible.module_utils.words import WORD\nopen('/tmp/ran', 'w').write(WORD)";
    lab.write("library/mine.py", module(lines, "changed=True"));
    lab.write("module_utils/words.py", "WORD = 'old'\n");
    lab.write("wexec.lock", "# reviewed\nformat = 1\n");
    lab.write("site.yml", "- {hosts: web1, tasks: [ping: , mine: ]}");
    let play = || controller.program("play site.yml -i web1, -u deploy");
    for refused in [
        play().run(),
        controller.wexec("run all -i web1, -M library -m mine"),
    ] {
        (refused.assert_code(2)).assert_says("outside the sandbox, with the login's full power");
        refused.assert_says("run: wexec trust mine");
    }
    assert_eq!(lab.logins(), 0);

    controller.obey(&play().run());
    let lock = lab.read("wexec.lock");
    assert!(lock.starts_with("# reviewed\nformat = 1\n\n[[python]]\nname = \"mine\"\n"));
    (play().run().assert_code(0)).assert_says("changed: [web1] (unsandboxed)");
    lab.write("module_utils/unused.py", "");
    controller.wexec("trust mine").assert_code(0);
    assert_eq!(lab.read("wexec.lock"), lock);

    lab.write("module_utils/words.py", "WORD = 'new'\n");
    play().run().assert_code(2);
    let answer = |answer| {
        let mut run = play().on_terminal().spawn();
        run.wait_for("It differs from the approved `mine`");
        run.wait_for("[y/N]");
        run.send(answer);
        run.wait()
    };
    answer("n\n").assert_code(2);
    assert_eq!(lab.read("/tmp/ran"), "old");
    answer("y\n").assert_code(0);
    assert_eq!(lab.read("/tmp/ran"), "new");
    controller.wexec("trust --replace mine").assert_code(0);
    assert_eq!(lab.read("wexec.lock").matches("[[python]]").count(), 1);

    lab.sh("ssh-keygen -q -t ed25519 -N '' -f key");
    controller.wexec("trust --signer key.pub").assert_code(0);
    for refused in [play().run(), controller.wexec("trust mine")] {
        refused.assert_code(2).assert_says("requires signatures");
    }
}

#[test]
fn a_module_that_a_task_has_rewritten_does_not_run_as_it_was() {
    let controller = controller!();
    let lab = &controller.0;
    lab.write("library/mine.py", module("open('/tmp/ran', 'w')", ""));
    lab.write(
        "site.yml",
        format!("{PLAY}  tasks:\n  - shell: echo >>library/mine.py\n  - mine:"),
    );
    controller.wexec("trust mine").assert_code(0);
    (controller.wexec("play site.yml").assert_code(2)).assert_says("wexec trust");
    assert!(!lab.exists("/tmp/ran"));
}

#[test]
fn a_module_that_a_task_has_made_is_found() {
    let controller = controller!();
    let lab = &controller.0;
    lab.write("library/mine.py", module("", ""));
    controller.wexec("trust mine").assert_code(0);
    lab.sh("mv library/mine.py .");
    let make = "  - shell: 'mv mine.py library; echo - mine: >made.yml'";
    lab.write(
        "site.yml",
        format!("{PLAY}  tasks:\n{make}\n  - include_tasks: made.yml"),
    );
    (controller.wexec("play site.yml").assert_code(0)).assert_says("(unsandboxed)");
}

#[test]
fn unapproved_python_that_may_not_be_reached_fails_only_if_it_is() {
    let controller = controller!();
    let lab = &controller.0;
    lab.write("library/mine.py", module("open('/tmp/ran', 'w')", ""));
    let tasks = "  tasks:\n  - {mine: , tags: never}\n  \
        - {mine: , when: go is defined, ignore_errors: true}\n- {hosts: nobody, tasks: [mine: ]}";
    lab.write("site.yml", format!("{PLAY}{tasks}"));
    (controller.wexec("play site.yml").assert_code(0)).assert_says("wexec trust mine");
    let sure = controller.wexec("play site.yml -e go=1 --json");
    sure.assert_code(2).assert_says("wexec trust mine");
    assert!(sure.results().is_empty());
    let tasks = tasks.replace(
        "  tasks:\n",
        "  tasks:\n  - {debug: , register: go, tags: always}\n",
    );
    lab.write("site.yml", format!("{PLAY}{tasks}"));
    let reached = controller.wexec("play site.yml --json");
    reached.assert_code(2).results()[1].assert_says("wexec trust mine");
    assert!(!lab.exists("/tmp/ran"));
}

const RUNTIME: &str = "
action_groups:
  base: [greet]
  all: [metadata: {extend_group: base}]
plugin_routing:
  modules:
    old: {redirect: acme.tools.greet}
    own: {redirect: ansible.builtin.ping}
  module_utils:
    moved: {redirect: acme.base.deep.leaf}
";
const FINDING: &str = "
  collections: [acme.tools]
  module_defaults: {group/acme.tools.all: {text: group, more: group}, acme.tools.old: {more: own}}
  roles: [web]
  tasks:
  - greet:
  - acme.tools.old: text=given
  - ping:
  - ansible.builtin.ping:
  - acme.tools.own:
";

#[test]
fn modules_and_all_that_they_import_are_found_as_in_ansible() {
    let controller = controller!();
    let lab = &controller.0;
    let greet = "from ..module_utils import near\n\
        def late():\n  from ansible_collections.acme.tools.plugins.module_utils.moved import LEAF\n  return LEAF\n\
        try:\n  from ..module_utils.absent import x\nexcept ImportError:\n  pass";
    let said = "said=' '.join([near.NEAR, late(), m.params['text'], m.params['more']])";
    let tools = |path: &str, text: &str| lab.write(format!("{TOOLS}/{path}"), text);
    tools("meta/runtime.yml", RUNTIME);
    tools("plugins/modules/greet.py", &module(greet, said));
    tools(
        "plugins/module_utils/near/__init__.py",
        "from .inner import NEAR",
    );
    tools(
        "plugins/module_utils/near/inner.py",
        "\u{feff}NEAR = 'near'\r\n",
    );
    let base = "/home/root/.ansible/collections/ansible_collections/acme/base";
    lab.write(
        format!("{base}/plugins/module_utils/deep/leaf.py"),
        "LEAF = 'leaf'",
    );
    lab.write("site/library/ping.py", module("", "said='library'"));
    let of_role = module("from ansible.module_utils import a, b", "said=a.A + b.B");
    lab.write("site/roles/web/library/of_role.py", of_role);
    lab.write("site/roles/web/module_utils/a.py", "A = 'role '");
    lab.write("site/module_utils/b.py", "B = 'playbook'");
    lab.write("site/roles/web/tasks/main.yml", "- of_role:");
    lab.write("site/site.yml", format!("{PLAY}{FINDING}"));

    let play = || controller.wexec("play site/site.yml --json");
    controller.obey(play().assert_code(2));
    let results = play().assert_code(0).results();
    let said = results
        .iter()
        .map(|it| json!([it["said"], it["unsandboxed"]]));
    let expected = json!([
        ["role playbook", true],
        ["near leaf group own", true],
        ["near leaf given own", true],
        ["library", true],
        [null, null],
        [null, null],
    ]);
    assert_eq!(serde_json::Value::from_iter(said), expected);
    let routed = controller.wexec("trust ufw postgresql_db iptables ini_file");
    (routed.assert_code(0))
        .assert_says("community.general.ufw is ")
        .assert_says("community.postgresql.postgresql_db is ")
        .assert_says("ansible.builtin.iptables is ")
        .assert_says("ini_file is built in");
}

const KEYWORDS: &str = r#"
- hosts: web1
  gather_facts: false
  vars: {ansible_python_interpreter: /usr/bin/env CHOSEN=yes /usr/bin/python3}
  tasks:
  - {probe: {text: "{{ 6 * 7 }}", more: "{{ omit }}"}, become: true, environment: {SET: here},
     check_mode: true, diff: true}
  - assert: {that: learnt == '42'}
  - {probe: text=hidden, no_log: true, loop: [1]}
  - {probe: text=job, async: 100, poll: 1}
  - {probe: text=sleep, timeout: 1, ignore_errors: true}
"#;

#[test]
fn a_tasks_keywords_hold_for_python() {
    let controller = controller!();
    let lines = "import time\ntime.sleep(600 * (m.params['text'] == 'sleep'))";
    let result = "seen=[os.getuid(), os.getenv('SET'), os.getenv('CHOSEN'), m.check_mode, m._diff, \
        m.params['more']], ansible_facts=dict(learnt=m.params['text'])";
    controller
        .0
        .write("library/probe.py", module(lines, result));
    controller.0.write("site.yml", KEYWORDS);
    controller.wexec("trust probe").assert_code(0);
    let output = controller.wexec("play site.yml -i web1, -u deploy --json");
    let results = output.assert_code(0).results();
    assert_eq!(
        results[0]["seen"],
        json!([0, "here", "yes", true, true, null])
    );
    assert_eq!(results[2]["unsandboxed"], true, "{output}");
    assert!(!output.stdout.contains("learnt\":\"hidden"), "{output}");
    assert_eq!(results[3]["ansible_facts"]["learnt"], "job", "{output}");
    assert!(results[3]["ansible_job_id"].is_string(), "{output}");
    assert!(!results[4].assert_status("failed")["timedout"].is_null());
}

#[test]
fn the_settings_choose_a_modules_shell_and_keep_it_out_of_the_log() {
    let controller = controller!();
    let lab = &controller.0;
    let lines = "shell = m.run_command('echo $0', use_unsafe_shell=True)[1]";
    lab.write("library/mine.py", module(lines, "seen=[shell, m.no_log]"));
    controller.wexec("trust mine").assert_code(0);
    let output = (controller.program("run localhost -M library -m mine --json"))
        .env("ANSIBLE_EXECUTABLE", "/bin/bash")
        .env("ANSIBLE_NO_TARGET_SYSLOG", "true")
        .run();
    let results = output.assert_code(0).results();
    assert_eq!(results[0]["seen"], json!(["/bin/bash\n", true]));
}

#[test]
fn a_target_without_python_gets_one_sentence() {
    let controller = controller!();
    controller
        .0
        .sh("rm -f /usr/bin/python* /usr/local/bin/python*");
    controller.wexec("trust ufw").assert_code(0);
    let output = controller.wexec("run all -i web1, -u deploy -m ufw -a state=enabled --json");
    assert_eq!(
        output.assert_code(2).result("web1").msg(),
        "ufw needs Python, and this host has none: install python3, or set ansible_python_interpreter"
    );
}

#[test]
fn what_cannot_run_is_named_with_the_way_forward() {
    let controller = controller!();
    let lab = &controller.0;
    lab.write("site/library/copy.py", module("", ""));
    let runtime = "plugin_routing: {modules: {round: {redirect: acme.tools.round}, \
        gone: {tombstone: {warning_text: Use another.}}, away: {redirect: acme.other.away}}}";
    lab.write(format!("{TOOLS}/meta/runtime.yml"), runtime);
    let cases = [
        ("copy", "rename it, or write ansible.builtin.copy"),
        ("ansible.windows.win_ping", "PowerShell"),
        ("acme.tools.round", "go round in a circle"),
        ("acme.tools.gone", "removed from acme.tools. Use another."),
        ("acme.tools.away", "collection install acme.other"),
        ("acme.absent.thing", "collection install acme.absent"),
        ("lineinfle", "did you mean `lineinfile`?"),
    ];
    let tasks = cases.map(|(name, _)| format!("  - {name}:\n")).concat();
    lab.write("site/site.yml", format!("{PLAY}  tasks:\n{tasks}"));
    let output = controller.wexec("play site/site.yml");
    for (_, words) in cases {
        output.assert_code(2).assert_says(words);
    }
}

#[test]
fn ansible_is_looked_for_only_when_a_module_needs_it() {
    let lab = lab!();
    // A wrapper, which must be run to learn where Ansible is.
    let wrapper =
        "#!/bin/sh\ntouch asked; echo '  ansible python module location = /srv/site/ansible'";
    lab.write("bin/ansible", wrapper);
    lab.sh("chmod +x bin/ansible");
    lab.write("/srv/site/ansible/release.py", "__version__ = '2.19.0'\n");
    lab.write("library/mine.py", module("", ""));
    lab.write("site.yml", format!("{PLAY}  tasks: [ping: ]"));
    let wrapped = |line| lab.wexec(line).env("PATH", "/srv/work/bin:/usr/bin").run();
    wrapped("play site.yml").assert_code(0);
    assert!(!lab.exists("asked"));
    wrapped("trust mine").assert_code(0);

    let trust = |folder| lab.wexec("trust mine").env("WEXEC_ANSIBLE", folder).run();
    trust("/srv/site").assert_code(0);
    (trust("/srv").assert_code(2)).assert_says("names /srv, which holds no ansible-core");
    (trust("").assert_code(2)).assert_says("put `ansible` on PATH");
}

#[test]
fn no_log_values_are_masked_in_warnings_and_loop_items() {
    let controller = controller!();
    let lines = "m.warn('mind ' + m.params['text'])\nassert m.params['more'] != 'crash'\n\
        import time; time.sleep(600 * (m.params['more'] == 'sleep'))";
    let module = module(lines, "").replace("text={}", "text=dict(no_log=True)");
    controller.0.write("library/mine.py", module);
    let tasks = "  tasks:\n  - mine: '{{ item }}'\n    loop: [{text: hush-a}, \
        {text: hush-b, more: crash}, {text: hush-c, unknown: 1}]\n    ignore_errors: true\n  \
        - {mine: 'text={{ item }}', loop: [hush-d], when: false}\n  \
        - {mine: {text: '{{ item.word }}', more: sleep}, loop: [word: hush-e], timeout: 1}";
    controller.0.write("site.yml", format!("{PLAY}{tasks}"));
    controller.wexec("trust mine").assert_code(0);
    for flags in ["", "--json"] {
        let output = controller.wexec(&format!("play site.yml {flags}"));
        (output.assert_code(2).assert_says("mind ")).assert_says("mine crashed");
        output.assert_says("timed out");
        assert!(!output.to_string().contains("hush-"), "{output}");
    }
}

#[test]
fn discovery_passes_over_a_dead_python_but_runs_no_module_twice() {
    let controller = controller!();
    let lab = &controller.0;
    lab.write(
        "bin/python3.13",
        "#!/bin/sh\necho no such version >&2; exit 127",
    );
    lab.write("bin/python3.12", "#!/absent\n");
    lab.write(
        "bin/python3.11",
        "#!/bin/sh\nexec /usr/bin/python3 \"$@\" 2>/dev/null",
    );
    lab.sh("chmod +x bin/*");
    let lines = "with open('/tmp/ran', 'a') as file: file.write('once')\nos._exit(127)";
    lab.write("library/mine.py", module(lines, ""));
    let play = "- {hosts: web1, gather_facts: false, tasks: [mine: ], \
        environment: {PATH: '/srv/work/bin:/usr/bin'}}";
    lab.write("site.yml", play);
    controller.wexec("trust mine").assert_code(0);
    let output = controller.wexec("play site.yml -i web1, -u deploy");
    output.assert_code(2).assert_says("ended with status 127");
    assert_eq!(lab.read("/tmp/ran"), "once");
}

#[test]
fn only_the_implicit_localhost_uses_the_controllers_python() {
    let controller = controller!();
    (controller.0).write("library/mine.py", module("", "prefix=sys.prefix"));
    let tasks = "  tasks: [{mine: , environment: {PATH: /usr/bin}}]";
    controller.0.write("site.yml", format!("{PLAY}{tasks}"));
    controller.wexec("trust mine").assert_code(0);
    for (flags, prefix) in [
        ("", json!(controller.1.canonicalize().unwrap())),
        ("-i localhost, -c local", json!("/usr")),
    ] {
        let output = controller.wexec(&format!("play site.yml --json {flags}"));
        assert_eq!(output.assert_code(0).results()[0]["prefix"], prefix);
    }
}

#[test]
fn doc_and_inspect_describe_a_python_module() {
    let controller = controller!();
    for command in ["doc", "inspect"] {
        let output = controller.wexec(&format!("{command} community.general.ufw"));
        (output.assert_code(0).assert_says("digest: sha256:"))
            .assert_says("plugins/modules/ufw.py")
            .assert_says("approval: not approved")
            .assert_says("ansible-doc community.general.ufw");
    }
    controller.0.write("library/mine.py", module("", ""));
    controller.wexec("trust mine").assert_code(0);
    (controller.wexec("inspect mine --json")).assert_says(r#""approval":"approved""#);
}
