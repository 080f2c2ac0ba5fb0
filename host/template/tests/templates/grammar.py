"""Records what Ansible makes of corners.txt and of generated templates, for grammar.rs.

    target/ansible/bin/python host/template/tests/templates/grammar.py [COUNT [SEED]]

Each line of grammar.jsonl has a dialect, a template, and then "refused" if it does not parse,
"fails" if it parses and cannot be rendered, or "gives" and its value.
"""

import copy
import json
import os
import random
import sys
import warnings
from pathlib import Path

VARIABLES = {"a": 1, "b": 2, "s": "xy", "l": [3, 1, 2], "d": {"k": "v", "n": [1, 2]}}
NUMBERS = "0|1|2|7|a|b|00|1_0|0x_F|0b11|0o17|1.5|1e2|2_0.5E-1|l.0|l[-1]|d.n.1|d['n'][0]|true"
TEXTS = r"""s|d.k|'p'|"q"|''|'a' "b"|'\n'|'\\'|'\''|'\d'|'\x41'|'\101'|'\é'|'}}'|'%}'|'#}'"""
GAPS = ["", " ", "  ", "\n", " \n ", "\t", "\n\n", "x", " y ", "\u00a0", "\r\n", "é\n  "]
HEADERS = [
    "lstrip_blocks:True",
    "trim_blocks:False",
    "lstrip_blocks:True,trim_blocks:False",
    "line_statement_prefix:'@',line_comment_prefix:'@@'",
]
STRAYS = "( ) [ ] { } , : . | = * ** - + ~ ' if else in is not and 1 a {{ }} {% %} {# #}"
pick = random.choice


def fill(choices, depth):
    """Returns one of the choices, in which each $X is replaced by what the grammar has for X."""
    first, *rest = pick(choices).split("$")
    return first + "".join(RULES[part[0]](depth - 1) + part[1:] for part in rest)


def rule(leaves, branches):
    return lambda depth: fill(branches if depth > 0 and random.random() < 0.8 else leaves, depth)


RULES = {
    "N": rule(
        NUMBERS.split("|"),
        [
            "$N + $N",
            "$N - $N",
            "$N * $N",
            "$N // 2",
            "$N % 3",
            "$N / 4",
            "b ** 2 ** a",
            "-$N",
            "+$N",
            "($N)",
            "$N|abs",
            "($L)|length",
            "($N if $B else $N)",
            "$N\xa0+\n$N",
            "-a ** 2",
            "(a, $N)[1]",
            "{'k': $N}.k",
        ],
    ),
    "S": rule(
        TEXTS.split("|"),
        [
            "$S ~ $S",
            "$S ~ ($N)",
            "$S|upper",
            "($S)[$I]",
            "($S).upper()",
            "($S)['upper']()",
            "($L)|join($S)",
            "($S if $B else $S)",
            "$S|replace('p', new=$S,)",
            "z|default($S)",
            "'%s' % ($S,)",
            "$S|ansible.builtin.trim",
        ],
    ),
    "L": rule(
        ["l", "[]", "d.n"],
        ["[$N, $S]", "[$E,]", "($L)[$I]", "$L + $L", "($N, $N)|list", "range(*[1, 3])|list"],
    ),
    "I": rule([":", "::", "1:", ":-1", "::-1", "0:2:", ":a:b"], ["a:", ":b"]),
    "B": rule(
        ["true", "False", "z is defined", "a is odd", "a is not none"],
        [
            "$N < $N",
            "$N <= $N != $N",
            "$S == $S",
            "not $B",
            "$B and $B",
            "$B or $B",
            "($B)",
            "$N in $L",
            "$N not in $L",
            "b is divisibleby 2",
            "a is in l",
            "a is eq($N)",
            "a is not in [2]",
            "($E) is string",
        ],
    ),
    "E": lambda depth: fill(
        ["$N", "$S", "$L", "$B", "$E if $B else $E", "dict(k=$E, **{'m': 1})"], depth + 1
    ),
    "<": lambda _: pick(["{% ", "{% ", "{%", "{%- ", "{%+ ", "{%\n"]),
    ">": lambda _: pick([" %}", " %}", "%}", " -%}", " +%}"]),
    "G": lambda _: pick(GAPS),
    "T": rule(
        ["$G.$G", "$G{{ $E }}$G.", ".$G{{- $E, $E -}}$G", "{{+ a }}.", ".$G{#- c #}$G"],
        [
            "$T$T",
            "$G$<if $B$>$T$<endif$>$G",
            "$<if $B:$>$T$<elif $B$>$T$<else$>$T$<endif$>",
            "$G$<for a in 1, 2$>$T$<endfor$>$G",
            "$<for a, (b, s) in [(1, (5, 'w'))] if $B$>$T$<else$>$T$<endfor$>",
            "$<for b in l$>$<if b == 1$>$<break$>$<endif$>{{ loop.index }}$T$<endfor$>",
            "$<for b in l$>$<if b == 1$>$<continue$>$<endif$>$T$<endfor$>",
            "$<for z in []$>$<else$>$<set a = 9$>$<endfor$>$T",
            "$<set a, b = $N, $N$>$T",
            "$<set s | upper$>.$T$<endset$>{{ s }}",
            "$<set n = namespace()$>$<set n.x, é = 1, $E$>{{ n.x }}{{ é }}",
            "$<with a = $N, b = a$>$T$<endwith$>",
            "$<filter upper | trim$>.$T$<endfilter$>",
            "$<macro m(a, b=$N)$>$T$<endmacro$>.{{ m(4) }}",
            "$<macro c()$>.{{ caller(5) }}$<endmacro$>$<call(a) c()$>$T$<endcall$>",
            "$<macro w(a)$>$<block one$>{{ a }}$<endblock one$>$<endmacro$>.{{ w(8) }}",
            "$<for a in l$>$<block two scoped$>{{ a }}$<endblock$>$<endfor$>",
            "$<block three$>.$T$<endblock$>{{ self.three() }}",
            "$<autoescape false$>$T$<endautoescape$>",
            "$<print $S, $N$>",
            "$<do $E$>$T",
            "$G$<raw %}$G{{ a }}$G$<endraw$>$G",
            "$G{#+ c +#}$G$T",
            "\n @ if $B:$G\n$T @@ c\n@endif\n",
        ],
    ),
}


def generate():
    dialect = pick(["inline", "inline", "file", "expression"])
    text = RULES["E" if dialect == "expression" else "T"](3)
    if random.random() < 0.4:
        words = text.split(" ")
        at = random.randrange(len(words))
        words[at : at + pick([0, 1])] = pick([[], [pick(STRAYS.split())]])
        text = " ".join(words)
    if dialect == "expression":
        return dialect, text
    header = f"#jinja2:{pick(HEADERS)}\n" if random.random() < 0.4 else ""
    return dialect, header + "{{ '.' }}" + text + "."


def corners():
    """Yields each line of corners.txt, and also as a file if that could be read differently."""
    for line in Path(__file__).with_name("corners.txt").read_text().split("\n")[:-1]:
        text = line.replace("⏎", "\n").replace("␍", "\r")
        yield "inline", text
        if "\\" in text:
            yield "file", text


def outcome(dialect, text):
    """Returns None for what only Jinja's compiler refuses, where wexec is free to accept it."""
    from ansible.template import Templar, trust_as_template
    from jinja2 import TemplateSyntaxError

    templar, text = Templar(variables=copy.deepcopy(VARIABLES)), trust_as_template(text)
    try:
        if dialect == "expression":
            return ["gives", templar.evaluate_expression(text)]
        return ["gives", templar.template(text, escape_backslashes=dialect == "inline")]
    except Exception as error:  # noqa: BLE001
        while error.__cause__ and not isinstance(error, TemplateSyntaxError):
            error = error.__cause__
        if type(error) is TemplateSyntaxError:
            return ["refused"]
        return None if isinstance(error, (TemplateSyntaxError, SyntaxError)) else ["fails"]


def main(count=1000, seed=1):
    os.environ["ANSIBLE_JINJA2_EXTENSIONS"] = "jinja2.ext.do,jinja2.ext.loopcontrols"
    os.environ["ANSIBLE_DEPRECATION_WARNINGS"] = "false"
    from ansible.plugins.loader import init_plugin_loader

    init_plugin_loader()
    warnings.simplefilter("ignore")
    random.seed(seed)
    with Path(__file__).with_suffix(".jsonl").open("w") as record:
        for case in [*corners(), *(generate() for _ in range(count))]:
            if result := outcome(*case):
                print(json.dumps([*case, *result]), file=record)


main(*map(int, sys.argv[1:]))
