//! The check that no folder of a layered crate uses one above it.
//!
//! The table in a crate's overview lists its layers, lowest first, in rows such as
//! ``//! | `model` | … |``. So the overview cannot differ from what is checked.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

use crate::run::root;

const LAYERED_CRATES: [&str; 3] = ["host/client", "host/play", "host/sandbox"];

/// Fails with a line for each place that breaks the order.
pub fn check() -> Result<()> {
    let mut faults = Vec::new();
    for folder in LAYERED_CRATES {
        let found = faults_in(&root().join(folder).join("src"))?;
        faults.extend(found.iter().map(|fault| format!("{folder}/src/{fault}")));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// A source file, and the layer that it is in.
struct Source {
    name: String,
    layer: String,
    /// The number of `super`s that lead from the file to the crate's root.
    depth: usize,
    tokens: TokenStream,
}

fn faults_in(src: &Path) -> Result<Vec<String>> {
    let overview = fs::read_to_string(src.join("lib.rs"))?;
    let rows = overview.lines().filter_map(|it| it.strip_prefix("//! | `"));
    let layers = Vec::from_iter(rows.filter_map(|row| Some(row.split_once('`')?.0)));
    let rank = |layer: &str| layers.iter().position(|known| *known == layer);

    let sources = sources_in(src)?;
    let mut homes = HashMap::<_, Vec<_>>::new();
    let mut uses = Vec::new();
    for source in &sources {
        let mut found = Found::default();
        found.scan(source.tokens.clone(), source.depth);
        for name in &found.types {
            homes.entry(name.clone()).or_default().push(&source.layer);
        }
        uses.push((source, found));
    }

    let mut faults = Vec::new();
    for (Source { name, layer, .. }, found) in uses {
        if rank(layer).is_none() {
            faults.push(format!("{name}: add `{layer}` to the layers in lib.rs"));
            continue;
        }
        for used in found.root_items {
            match rank(&used) {
                None => faults.push(format!("{name}: name `{used}` through its layer")),
                above if above > rank(layer) => {
                    faults.push(format!(
                        "{name}: `{layer}` uses `{used}`, which is above it"
                    ));
                }
                _ => {}
            }
        }
        // A lower layer could call such methods without naming this one. A type that a macro
        // declares has no known home.
        for extended in found.inherent_impls {
            if homes.get(&extended).is_some_and(|it| !it.contains(&layer)) {
                faults.push(format!(
                    "{name}: `{extended}` belongs to another layer, so give it no methods here"
                ));
            }
        }
    }
    faults.dedup();
    Ok(faults)
}

fn sources_in(src: &Path) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for entry in WalkDir::new(src).sort_by_file_name() {
        let path = entry?.into_path();
        let name = path.strip_prefix(src)?.to_string_lossy().into_owned();
        let Some(module) = name.strip_suffix(".rs").filter(|it| *it != "lib") else {
            continue;
        };
        let parts = Vec::from_iter(module.trim_end_matches("/mod").split('/'));
        let tokens = fs::read_to_string(&path)?.parse().ok();
        sources.push(Source {
            layer: parts[0].to_owned(),
            depth: parts.len(),
            tokens: tokens.with_context(|| format!("{} is not Rust", path.display()))?,
            name,
        });
    }
    Ok(sources)
}

/// What a file defines and names. Tokens are read rather than syntax, so that macros count too.
#[derive(Default)]
struct Found {
    /// The names that follow `crate::`, or enough `super::`s to reach the root.
    root_items: Vec<String>,
    types: Vec<String>,
    inherent_impls: Vec<String>,
}

impl Found {
    fn scan(&mut self, tokens: TokenStream, depth: usize) {
        let tokens = Vec::from_iter(tokens);
        let word = |at: usize| tokens.get(at).map(TokenTree::to_string).unwrap_or_default();
        for (at, token) in tokens.iter().enumerate() {
            if let TokenTree::Group(group) = token {
                let is_module =
                    at >= 2 && matches!(&tokens[at - 2], TokenTree::Ident(it) if it == "mod");
                self.scan(group.stream(), depth + usize::from(is_module));
                continue;
            }
            let is_super = |step: usize| word(at + 3 * step) == "super";
            match &*word(at) {
                "crate" => self.note_path(&tokens[at + 1..]),
                "super" if (0..depth).all(is_super) => {
                    self.note_path(&tokens[at + 3 * depth - 2..])
                }
                "struct" | "enum" => self.types.push(word(at + 1)),
                "impl" if starts_item(&tokens[..at]) => {
                    self.inherent_impls.extend(inherent_type(&tokens[at + 1..]));
                }
                _ => {}
            }
        }
    }

    /// Notes the names that follow the `::` at the start of `rest`.
    fn note_path(&mut self, rest: &[TokenTree]) {
        match rest {
            [TokenTree::Punct(_), _, TokenTree::Group(list), ..] => {
                let list = Vec::from_iter(list.stream());
                let paths =
                    list.split(|it| matches!(it, TokenTree::Punct(it) if it.as_char() == ','));
                let firsts = paths.filter_map(<[_]>::first);
                self.root_items.extend(firsts.map(TokenTree::to_string));
            }
            [TokenTree::Punct(_), _, name, ..] => self.root_items.push(name.to_string()),
            _ => {}
        }
    }
}

/// Tells an `impl` block from `impl Trait` in a type, by the tokens before the word.
fn starts_item(before: &[TokenTree]) -> bool {
    match before.last() {
        Some(TokenTree::Group(group)) => group.delimiter() != Delimiter::Parenthesis,
        Some(other) => other.to_string() == ";",
        None => true,
    }
}

/// Returns the type of an `impl` block that implements no trait, given what follows the word.
fn inherent_type(rest: &[TokenTree]) -> Option<String> {
    let (mut name, mut open_angles) = (None, 0);
    for token in rest {
        match token {
            TokenTree::Group(body) if body.delimiter() == Delimiter::Brace => return name,
            TokenTree::Punct(it) if it.as_char() == '<' => open_angles += 1,
            TokenTree::Punct(it) if it.as_char() == '>' => open_angles -= 1,
            TokenTree::Ident(word) if word == "for" => return None,
            TokenTree::Ident(word) if word == "where" => return name,
            TokenTree::Ident(word) if open_angles == 0 => name = Some(word.to_string()),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the faults of a crate with the layers `low` and `high`, and this one further file.
    fn faults_with(name: &str, text: &str) -> Vec<String> {
        let src = tempfile::tempdir().unwrap();
        let files = [
            ("lib.rs", "//! | `low` | a |\n//! | `high` | b |\n"),
            ("low/mod.rs", "pub struct Low;"),
            ("high/mod.rs", "pub(crate) struct High; impl High {}"),
            (name, text),
        ];
        for (name, text) in files {
            let path = src.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        faults_in(src.path()).unwrap()
    }

    #[test]
    fn every_way_to_name_a_higher_layer_is_found() {
        for text in [
            "use crate::high::High;",
            "use crate::{low::Low, high::High};",
            "use super::super::high;",
            "mod tests { use super::super::super::high; }",
            "fn f() { format!(\"{}\", crate::high::X); }",
        ] {
            let fault = "low/a.rs: `low` uses `high`, which is above it";
            assert_eq!(faults_with("low/a.rs", text), [fault], "{text}");
        }
    }

    #[test]
    fn lower_layers_traits_and_comments_are_allowed() {
        let text = "use crate::low::Low; impl<T> From<T> for Low {} fn f(_: impl Fn()) {}";
        assert_eq!(faults_with("high/a.rs", text), [""; 0]);
        let text =
            "/// See [`crate::high`].\nimpl super::Low {} mod tests { use super::super::*; }";
        assert_eq!(faults_with("low/a.rs", text), [""; 0]);
        let text = "declare!(Made); impl Made {}";
        assert_eq!(faults_with("low/a.rs", text), [""; 0]);
    }

    #[test]
    fn the_ways_round_the_order_are_closed() {
        assert_eq!(
            faults_with("low/a.rs", "use crate::High;"),
            ["low/a.rs: name `High` through its layer"]
        );
        assert_eq!(
            faults_with("high/a.rs", "impl<'a> crate::low::Low<'a> {}"),
            ["high/a.rs: `Low` belongs to another layer, so give it no methods here"]
        );
        assert_eq!(
            faults_with("other.rs", ""),
            ["other.rs: add `other` to the layers in lib.rs"]
        );
    }
}
