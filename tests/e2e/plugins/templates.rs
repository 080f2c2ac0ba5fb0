//! Filters, tests and lookups.

use super::{Site, filters};

const LOCAL: &str = "-i a, -c local";

const LOOKUP: &str = "from ansible.plugins.lookup import LookupBase
class LookupModule(LookupBase):
  def run(self, terms, variables=None, **options):
    if options.get('render'):
      return [self._templar.template(variables[name]) for name in terms]
    return terms
";

#[test]
fn values_keep_their_types_and_plugins_read_what_they_need() {
    let code = "from jinja2 import pass_context
from ansible.template import accept_args_markers
same = lambda value: value
kind = lambda value: type(value).__name__.replace('_AnsibleTagged', '').lower()
pairs = lambda value: {1: (value, 2), None: iter([3])}
of_host = lambda hostvars, name: hostvars[name]['late']
@pass_context
def read(context, name): return context[name]
@accept_args_markers
def lenient(value): return 'taken'";
    let site = site!(
        "filter_plugins/own.py" => filters(code, "same kind pairs of_host read lenient"),
        "test_plugins/own.py" => "class TestModule:\n  def tests(self):\n    return {'short': lambda it: len(it) < 3}",
        "lookup_plugins/echo.py" => LOOKUP,
        "host_vars/a.yml" => "late: '{{ 6 * 7 | same }}'\nbroken: '{{ nothing }}'",
    );
    let tasks = "  - vars: {day: 2020-01-02, mixed: [1, 1.5, true, null, é, {80: a}]}
    assert:
      that:
      - mixed | same == mixed and day | same == day and 2 ** 200 | same == 2 ** 200
      - \"['/w==' | b64decode | same | b64encode, day | kind, 'a'.encode() | kind] == ['/w==', 'date', 'bytes']\"
      - \"0 | pairs == {1: [0, 2], none: [3]}\"
      - \"[hostvars | of_host('a'), 'late' | read, lookup('echo', 'late', render=true)] == [42, 42, 42]\"
      - nothing | same is undefined and nothing | lenient == 'taken'
      - (['ab', 'abc'] | select('short') | map('same')) == ['ab']
      - query('echo', 1, 2) == [1, 2] and lookup('echo', 'a', 'b') == 'a,b'
  - {debug: {msg: '{{ omit | same }}'}, with_echo: [x]}
  - {debug: {msg: '{{ lste | same }}'}, ignore_errors: true}";
    (site.play(LOCAL, tasks).assert_code(0))
        .assert_says("Hello world!")
        .assert_says("'lste' is undefined; did you mean 'late'?");
}

#[test]
fn those_of_collections_and_roles_work_and_may_take_over_a_name() {
    let site = site!(
        "roles/late/filter_plugins/own.py" => filters("unique = lambda _: 'own'", "unique"),
        "roles/late/tasks/main.yml" => "- assert: {that: \"[[1] | unique, [1] | ansible.builtin.unique] == ['own', [1]]\"}",
    );
    let tasks = "  - assert:
      that:
      - \"'1h' | community.general.to_seconds == 3600\"
      - lookup('community.general.random_string', length=7) | length == 7
      - \"'52:54' | random_mac is match('52:54:')\"
  - include_role: {name: late}";
    site.play(LOCAL, tasks).assert_code(0);
}

#[test]
fn what_a_target_says_stays_text_and_a_secret_stays_masked() {
    let site = site!(
        "filter_plugins/own.py" => filters("wrap = lambda it: {'in': [it + '']}", "wrap"),
        "lookup_plugins/echo.py" => LOOKUP,
        "password" => "sesame",
        "host_vars/a.yml" => "db_password: hunter2-x9",
    );
    let vault = "--vault-password-file password";
    (site
        .wexec(&format!("vault encrypt {vault} host_vars/a.yml"))
        .run())
    .assert_code(0);
    let tasks = "  - {shell: printf '\\173\\173 6 * 7 \\175\\175', register: said}
  - set_fact: {kept: '{{ said.stdout }}'}
  - debug:
      msg: \"{{ [said.stdout | wrap, lookup('echo', said.stdout), lookup('echo', 'kept', render=true), db_password | wrap] }}\"";
    let output = site.play(&format!("{LOCAL} {vault}"), tasks);
    assert_eq!(
        output.assert_code(0).stdout.matches("{{ 6 * 7 }}").count(),
        3,
        "{output}"
    );
    assert!(!output.stdout.contains("hunter2"), "{output}");
}

#[test]
fn a_plugin_that_raises_hangs_or_kills_the_helper_fails_only_its_task() {
    let code = "import os, signal, time
def raises(_): return {}['key']
def hangs(_): os.system('sleep 600')
def exits(_): os._exit(3)
def kills(_): os.kill(os.getppid(), signal.SIGKILL); os._exit(3)
same = lambda value: value";
    let site = site!("filter_plugins/own.py" => filters(code, "raises hangs exits kills same"));
    let task = |name| {
        format!("  - {{debug: {{msg: '{{{{ 1 | {name} }}}}'}}, timeout: 1, ignore_errors: true}}\n")
    };
    let tasks = ["raises", "hangs", "exits", "kills", "same"]
        .map(task)
        .concat();
    let results = site
        .play(&format!("{LOCAL} --json"), &tasks)
        .assert_code(0)
        .results();
    results[0].assert_says("the filter 'raises' failed: KeyError: 'key'");
    results[0].assert_says("/srv/work/filter_plugins/own.py:2");
    results[1].assert_says("has not answered within 1 s");
    results[2].assert_says("its process has ended");
    results[3].assert_says("its process has ended");
    results[4].assert_status("ok");
    assert_eq!(site.0.sh("pgrep -fc '^sleep 600' || true").trim(), "0");
}

#[test]
fn a_slow_plugin_holds_up_only_its_host_and_none_is_called_twice() {
    // The first host waits for a file that only the second can write.
    let code = "import os, time
calls = []
def meet(host):
  open('log', 'a').write(host)
  while host == 'a' and not os.path.exists('came'): time.sleep(0.01)
  open('came', 'w')
  return host
def count(_):
  calls.append(1)
  return len(calls)";
    let site = site!("filter_plugins/own.py" => filters(code, "meet count"));
    let tasks = "  - command: echo {{ inventory_hostname | meet }}
  - {assert: {that: '[0 | count, 0 | count] == [1, 2]'}}
  - {assert: {that: '0 | count == 1'}}";
    site.play("-i a,b -c local", tasks).assert_code(0);
    assert_eq!(site.0.read("log").len(), 2);
}
