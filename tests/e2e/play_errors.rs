//! Playbooks that are wrong: each is refused quickly, with its place.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use wexec_tests::{Lab, Output, lab};

const HEAD: &str = "- hosts: localhost\n  gather_facts: false\n";

fn play(lab: &Lab, rest: &str) -> Output {
    lab.write("site.yml", format!("{HEAD}{rest}\n"));
    lab.wexec("play -i localhost, -c local site.yml").run()
}

#[test]
fn an_error_shows_its_place_and_the_nearest_name() {
    let lab = lab!();
    for (line, code, says) in [
        (
            "  tasks: [{debug: , wen: x}]",
            4,
            "`wen` is not a keyword of a task; did you mean `when`?",
        ),
        (
            "  task: []",
            4,
            "`task` is not a keyword of a play; did you mean `tasks`?",
        ),
        (
            "  tasks: [{block: [], loop: [1]}]",
            4,
            "`loop` is not a keyword of a block",
        ),
        (
            "  tasks: [{debug: , loop_control: {lable: x}}]",
            4,
            "did you mean `label`?",
        ),
        ("  tasks: [{debug: , fail: }]", 4, "both `debug` and `fail`"),
        (
            "  tasks: [{include_tasks: a, become: true}]",
            4,
            "an include cannot have `become`",
        ),
        (
            "  tasks: [{include_role: {nam: a}}]",
            4,
            "did you mean `name`?",
        ),
        ("  vars: {a-b: 1}", 4, "a-b"),
        (
            "  tasks: [{debug: {msg: '{{ colur }}'}, vars: {colour: 1}}]",
            2,
            "colour'",
        ),
        (
            "  tasks: [{action: '{{ \"./a.wasm\" }}'}]",
            2,
            "only a module's name",
        ),
        (
            "  tasks: [{import_tasks: empty.yml, register: a}]",
            0,
            "`register` has no effect",
        ),
    ] {
        lab.write("empty.yml", "");
        let output = play(&lab, line);
        output.assert_code(code).assert_says(says);
        output.assert_says("site.yml:3:").assert_says(line.trim());
    }
}

#[test]
fn a_variable_that_uses_itself_is_refused() {
    let lab = lab!();
    lab.write(
        "host_vars/localhost.yml",
        "far: '{{ hostvars.localhost.far }}{{ hostvars.localhost.far }}'",
    );
    let filters = "| string ".repeat(140);
    let recursion =
        format!("{{% macro m() %}}{{{{ m() {filters} }}}}{{% endmacro %}}{{{{ m() }}}}");
    let blocks = format!(
        "{}{{{{ a {filters} }}}}{}",
        "{% for _ in [1] %}".repeat(40),
        "{% endfor %}".repeat(40)
    );
    for value in [
        "{{ a }}",
        "{{ [a, a] }}",
        "{{ vars.a }}",
        "{{ lookup('vars', 'a') }}",
        "{{ far }}",
        &format!("{{{{ a {filters} }}}}"),
        &blocks.replace("{ a ", "{ vars.a "),
        &recursion,
    ] {
        let rest = format!("  vars: {{a: \"{value}\"}}\n  tasks: [debug: {{msg: '{{{{ a }}}}'}}]");
        let output = play(&lab, &rest);
        let said = &output.assert_code(2).stdout;
        assert!(
            said.contains("needs its own value") || said.contains("uses itself"),
            "{said}"
        );
    }
}

#[test]
fn a_long_chain_of_variables_is_not_taken_for_a_loop() {
    let lab = lab!();
    let link = |index: usize| format!("    v{index}: '{{{{ (v{} | int) + 1 }}}}'\n", index + 1);
    let chain: String = (0..50).map(link).collect();
    let rest = format!("  vars:\n{chain}    v50: 0\n  tasks: [assert: {{that: v0 == 50}}]");
    play(&lab, &rest).assert_code(0);
}

#[test]
fn files_and_roles_that_bring_themselves_in_are_refused() {
    let lab = lab!();
    lab.write("imports.yml", "- import_tasks: imports.yml");
    lab.write(
        "includes.yml",
        "- include_tasks: includes.yml\n- include_tasks: includes.yml",
    );
    lab.write("roles/hen/meta/main.yml", "dependencies: [egg]");
    lab.write("roles/egg/meta/main.yml", "dependencies: [hen]");
    lab.write("roles/own/tasks/main.yml", "- import_role: {name: own}");
    lab.write("roles/late/tasks/main.yml", "- include_role: {name: late}");
    for (rest, code, says) in [
        (
            "  tasks: [import_tasks: imports.yml]",
            4,
            "imports.yml imports or depends on itself",
        ),
        (
            "- import_playbook: site.yml",
            4,
            "site.yml imports or depends on itself",
        ),
        (
            "  roles: [hen]",
            4,
            "hen/meta/main.yml imports or depends on itself",
        ),
        (
            "  roles: [own]",
            4,
            "own/tasks/main.yml imports or depends on itself",
        ),
        (
            "  tasks: [include_tasks: includes.yml]",
            2,
            "includes itself without end",
        ),
        ("  roles: [late]", 2, "includes itself without end"),
    ] {
        play(&lab, rest).assert_code(code).assert_says(says);
    }
}

#[test]
fn an_alias_bomb_is_refused() {
    let lab = lab!();
    let level = |index: usize| {
        format!(
            "    a{}: &a{0} [{}]\n",
            index + 1,
            format!("*a{index},").repeat(9)
        )
    };
    let levels: String = (0..12).map(level).collect();
    let output = play(&lab, &format!("  vars:\n    a0: &a0 [x]\n{levels}"));
    output
        .assert_code(4)
        .assert_says("alias")
        .assert_says("site.yml:");
}

/// No host matches, so each mutant is only read.
#[test]
fn no_mutant_of_a_playbook_panics() {
    const WORDS: &str = "- hosts : nobody \n  vars : { a : b } \n  vars_files : [ [ f ] ] \n  vars_prompt : [ ] \
        \n  roles : [ { role : r , p : q , tags : [ t ] } ] \n  handlers : [ { debug : , listen : l } ] \n  tasks : [ \
        { block : [ { debug : msg=é , with_items : [ i ] , loop_control : { label : l } } ] , rescue : [ ] } , \
        { action : { module : debug , args : { msg : m } } , register : x } , { local_action : debug } , \
        { import_role : { name : r , tasks_from : main } } , { include_tasks : { file : f , apply : { tags : t } } } ]";
    const ODD: [&str; 12] = [
        "~",
        "''",
        "[]",
        "{}",
        "[[]]",
        "1",
        "'{{'",
        "'{{ a }}é'",
        "\"é='\"",
        "..",
        "a.b.",
        "import_playbook",
    ];
    let lab = lab!();
    lab.write("roles/r/tasks/main.yml", "- debug:");
    let read = |words: &[&str]| {
        lab.write("site.yml", words.join(" "));
        lab.wexec("play -i one, site.yml").run()
    };
    let words: Vec<_> = WORDS.split(' ').collect();
    read(&words).assert_code(0);
    let is_word = |index: &usize| words[*index].starts_with(char::is_alphabetic);
    let places: Vec<_> = (0..words.len()).filter(is_word).collect();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[5; 32]);
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    for _ in 0..150 {
        let mut mutant = words.clone();
        mutant[places[below(places.len())]] = match below(3) {
            0 => words[places[below(places.len())]],
            _ => ODD[below(ODD.len())],
        };
        let output = read(&mutant);
        assert!(
            matches!(output.code(), Some(0 | 1 | 4)),
            "{}\n{}",
            mutant.join(" "),
            output.stderr
        );
    }
}
