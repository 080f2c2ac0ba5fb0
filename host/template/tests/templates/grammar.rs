//! The parser accepts and refuses what Jinja does, and no text can crash it.

use proptest::prelude::*;
use serde_json::{Value as Json, json};
use wexec_template::{ErrorKind, FileSyntax, Result, Templar, ops};
use wexec_vars::{Map, Origin, Value};

use crate::{FOLDER, render, seeded};

fn rendered(dialect: &str, source: &str) -> Result<Json> {
    let variables =
        json!({"a": 1, "b": 2, "s": "xy", "l": [3, 1, 2], "d": {"k": "v", "n": [1, 2]}});
    let variables = Value::from_json(&variables, Origin::User).as_map().unwrap();
    let (templar, syntax) = (Templar::default(), FileSyntax::default());
    let value = match dialect {
        "inline" => templar.render(&Value::user_text(source), &*variables)?,
        "file" => (templar.render_file("f.j2".as_ref(), source, &syntax, &*variables)?).into(),
        _ => ops::plain(&templar.evaluate(source, &*variables)?)?,
    };
    Ok(value.to_json())
}

/// grammar.py writes the record, and says what is in it.
#[test]
fn odd_and_generated_templates_parse_and_render_as_in_ansible() {
    let record = std::fs::read_to_string(format!("{FOLDER}/grammar.jsonl")).unwrap();
    let mut wrong = Vec::new();
    for line in record.lines() {
        let case: Vec<Json> = serde_json::from_str(line).unwrap();
        let text = |index: usize| case[index].as_str().unwrap();
        let got = rendered(text(0), text(1));
        let is_refused = matches!(&got, Err(error) if error.kind() == ErrorKind::Syntax);
        let is_right = match text(2) {
            "refused" => is_refused,
            "fails" => !is_refused,
            _ => got.as_ref() == Ok(&case[3]),
        };
        if !is_right {
            let got = got.map_or_else(|error| error.to_string(), |got| got.to_string());
            wrong.push(format!("{line}\n  wexec: {got}"));
        }
    }
    assert!(record.lines().count() > 900);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_syntax_error_has_a_line_and_says_what_was_expected() {
    for (source, line, problem) in [
        (
            "a\n{{ a b }}",
            2,
            "unexpected name, expected an operator or the end of the expression",
        ),
        (
            "\n\n{{ a + }}",
            3,
            "unexpected `}}`, expected an expression",
        ),
        ("{{ a\n\nb", 1, "unexpected end of input, expected `}}`"),
        ("\n{{ f(a] }}", 2, "unexpected `]`, expected `)`"),
        ("\n{{ 'a }}", 2, "a string has no closing quote"),
        (
            "{% if a %}\n{% endfor %}",
            2,
            "unexpected `endfor`, expected `endif`",
        ),
        (
            "{% for a in b %}\nc",
            2,
            "unexpected end of input, expected `endfor`",
        ),
        ("\n{% iff a %}", 2, "unknown tag `iff`"),
        ("\n{% break %}", 2, "`break` is outside a loop"),
        ("\n{# a\n\n", 2, "this comment has no `#}`"),
        (
            "\n{{ 0640 }}",
            2,
            "a number cannot start with 0; for a mode, write '0640'",
        ),
        (
            "#jinja2: lstrip_blocks: True\nfine\n{{ }}",
            3,
            "unexpected `}}`, expected an expression",
        ),
    ] {
        let error = Templar::default().check_file(source, &FileSyntax::default());
        let error = error.unwrap_err();
        let message = format!("syntax error in template at line {line}: {problem}");
        assert_eq!(error.to_string(), message);
        assert_eq!(
            (error.kind(), error.line()),
            (ErrorKind::Syntax, Some(line))
        );
    }
}

#[test]
fn an_escape_by_name_parses_and_is_unsupported() {
    let source = r"{% set a = '\N{BULLET}' %}{{ a }}";
    assert_eq!(
        Templar::default().check(&Value::user_text(source)),
        Ok(vec![])
    );
    assert!(render(source, &Map::new()).unwrap_err().is_unsupported());
}

#[test]
fn the_deepest_nesting_fits_the_stack_and_any_deeper_is_refused() {
    let nested = |open: &str, count: usize, inner: &str, close: &str| {
        open.repeat(count) + inner + &close.repeat(count)
    };
    let brackets = |count| format!("{{{{ {} }}}}", nested("range(1,", count, "1", ")|length"));
    for (open, close, most) in [
        ("{% for a in [1] %}", "{% endfor %}", 75),
        ("{% with %}", "{% endwith %}", 75),
        ("{% filter trim %}", "{% endfilter %}", 50),
        ("{% set a %}", "{% endset %}{{ a }}", 75),
        ("{% if 1 %}", "{% endif %}", 150),
    ] {
        for inner in [brackets(50), format!("{{{{ {}0 }}}}", "-".repeat(148))] {
            let deepest = render(&nested(open, most, &inner, close), &Map::new());
            assert_eq!(
                deepest.unwrap().to_string().trim_matches('"'),
                "0",
                "{open}"
            );
        }
        let error = render(&nested(open, most + 1, "", close), &Map::new()).unwrap_err();
        assert!(error.to_string().ends_with("split it up"), "{error}");
    }
    assert!(render(&brackets(51), &Map::new()).is_err());
}

#[test]
fn a_chain_of_calls_or_slices_cannot_overflow_the_stack() {
    let (open, close) = ("{% for a in [1] %}".repeat(74), "{% endfor %}".repeat(74));
    for (link, count, cause) in [
        ("()", 290, "split it up"),
        ("[:]", 290, "split it up"),
        ("()", 140, "not callable"),
        ("[:]", 140, "uses itself"),
    ] {
        let body = format!(
            "{open}{{{{ l{} }}}}{{{{ m() }}}}{close}",
            link.repeat(count)
        );
        let source = format!("{{% macro m() %}}{body}{{% endmacro %}}{{{{ m() }}}}");
        let error = rendered("inline", &source).unwrap_err().to_string();
        assert!(error.contains(cause), "{link} {count}: {error}");
    }
}

#[test]
fn a_hundred_branches_fit_within_loops() {
    let (open, close) = ("{% for a in [1] %}".repeat(20), "{% endfor %}".repeat(20));
    let branches = "{% elif 0 %}".repeat(100);
    let source = format!("{open}{{% if 0 %}}{branches}{{% else %}}last{{% endif %}}{close}");
    assert_eq!(rendered("file", &source), Ok(json!("last")));
}

#[test]
fn a_header_without_a_line_end_is_refused() {
    let error = rendered("inline", "#jinja2: trim_blocks: False").unwrap_err();
    assert!(error.to_string().contains("needs a line end"), "{error}");
}

/// Each would take minutes if a piece made the lexer look at all the others again.
#[test]
fn long_templates_are_parsed_in_linear_time() {
    let header = "#jinja2: lstrip_blocks: True, line_statement_prefix: '@'\n";
    for (start, piece, end) in [
        ("", " {# #}", ""),
        ("x", " @", ""),
        ("{% raw %}", "{% end ", "{% endraw %}"),
        ("{#", "-#", "#}"),
        ("@ set a =", "    ", "1"),
        ("{{ [", "a is defined,", "] }}"),
    ] {
        let source = [header, start, &piece.repeat(50_000), end].concat();
        let checked = Templar::default().check_file(&source, &FileSyntax::default());
        assert_eq!(checked, Ok(vec![]), "{piece}");
    }
}

#[test]
fn no_sequence_of_tokens_panics() {
    let words = "{{ }} {% %} {# #} {%- -%} + - ( ) [ ] { } , : . | = * ** ' \" \\ \n é \u{a0} 0 0x 1.5e \
        a if else for in is not set block macro call raw endraw endif endfor endblock from import with";
    let word = prop::sample::select(Vec::from_iter(words.split(' ').chain([" "; 12])));
    proptest!(seeded(5000), |(words in prop::collection::vec(word, 0..16))| {
        for start in ["", "{{ ", "{% "] {
            let _ = rendered("file", &(start.to_owned() + &words.concat()));
        }
        let _ = rendered("expression", &words.concat());
    });
}
