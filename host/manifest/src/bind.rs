//! Turning a manifest's grants into what one call may touch.

use crate::check::expand_home;
use crate::template::{self, Piece};
use crate::{Checked, Grant, GrantKind, Manifest, Target, Type};

/// The grants of one call, with its arguments filled in.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bound {
    /// `*` has become `/`.
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub link: Vec<String>,
    pub link_anywhere: bool,
    /// A program and its leading arguments. An empty list allows any command.
    pub run: Vec<Vec<String>>,
    pub probe: Vec<Vec<String>>,
    /// Names, each of which may end in `*`.
    pub env: Vec<String>,
    pub set_env: Vec<String>,
    /// Why a template granted nothing although its arguments were set.
    pub refusals: Vec<String>,
}

impl Manifest {
    pub fn bind(&self, args: &Checked, target: &dyn Target) -> Bound {
        let mut bound = Bound::default();
        for (kind, text) in self.grants.iter() {
            if self.names_controller_path(text, args) {
                continue;
            }
            let paths = || bind_path(text, args, target);
            let outcome = match kind {
                GrantKind::Read => paths().map(|paths| bound.read.extend(paths)),
                GrantKind::Write => paths().map(|paths| bound.write.extend(paths)),
                GrantKind::Link if text == "*" => {
                    bound.link_anywhere = true;
                    continue;
                }
                GrantKind::Link => paths().map(|paths| bound.link.extend(paths)),
                GrantKind::Run => bind_command(text, args).map(|all| bound.run.extend(all)),
                GrantKind::Probe => bind_command(text, args).map(|all| bound.probe.extend(all)),
                GrantKind::Env => bind_name(text, args).map(|all| bound.env.extend(all)),
                GrantKind::SetEnv => bind_name(text, args).map(|all| bound.set_env.extend(all)),
            };
            if let Err(why) = outcome {
                let key = kind.key();
                bound
                    .refusals
                    .push(format!("{key} = {text:?} grants nothing: {why}"));
            }
        }
        bound
    }

    /// The grants of this call that the operator's arguments do not account for: programs, fixed
    /// values, and values that come from a default or from the target's environment.
    pub fn grants_to_approve(&self, args: &Checked) -> Vec<Grant> {
        let is_supplied = |name: &str| {
            let mut prefixes = name.match_indices('.').map(|(end, _)| &name[..end]);
            args.supplied.contains(name) || prefixes.any(|name| args.supplied.contains(name))
        };
        let declared = self.grants.iter().filter(|(kind, text)| {
            let mut names = template::arguments(text).peekable();
            kind.starts_programs() || names.peek().is_none() || names.any(is_supplied)
        });
        let fallbacks = args.fallbacks.iter().map(|name| (GrantKind::Env, &**name));
        declared.chain(fallbacks).map(grant).collect()
    }

    /// All that any call could be granted, with the variables that arguments fall back to.
    pub fn all_grants(&self) -> Vec<Grant> {
        let mut all: Vec<_> = self.grants.iter().map(grant).collect();
        let mut objects = vec![&self.args];
        while let Some(object) = objects.pop() {
            for field in &object.fields {
                all.extend(field.env.iter().map(|name| grant((GrantKind::Env, name))));
                if let Type::Object(inner) = field.kind.element() {
                    objects.push(inner);
                }
            }
        }
        all
    }

    /// Whether the call may start a program that changes something. Such calls are not sent to a
    /// whole fleet at once.
    pub fn may_disrupt(&self, args: &Checked) -> bool {
        let binds = |text: &String| bind_command(text, args).is_ok_and(|all| !all.is_empty());
        self.grants.run.iter().any(binds) || args.of_type(self, &Type::Validate).next().is_some()
    }

    fn names_controller_path(&self, text: &str, args: &Checked) -> bool {
        template::arguments(text)
            .filter_map(|name| self.args.field(name))
            .any(|field| matches!(field.kind, Type::Source | Type::Sink) && !args.is_remote(field))
    }
}

fn grant((kind, template): (GrantKind, &str)) -> Grant {
    Grant {
        kind,
        template: template.to_owned(),
    }
}

fn bind_path(text: &str, args: &Checked, target: &dyn Target) -> Result<Vec<String>, String> {
    if text == "*" {
        return Ok(vec!["/".to_owned()]);
    }
    let pieces = template::parse(text).unwrap_or_default();
    // A leading argument says where the grant is, so it may be any path.
    let free = usize::from(matches!(pieces.first(), Some(Piece::Argument(_))));
    let mut paths = Vec::new();
    for filled in template::expand(&pieces, &args.values)? {
        for (piece, value) in pieces.iter().zip(&filled).skip(free) {
            if let Piece::Argument(name) = piece
                && (value.starts_with('/')
                    || value.split('/').any(|part| matches!(part, "." | "..")))
            {
                return Err(format!("`{name}` must be a plain relative name"));
            }
        }
        let path = filled.concat();
        let climbs = |path: &str| path.split('/').filter(|part| *part == "..").count();
        if climbs(&path) > filled[..free].iter().map(|start| climbs(start)).sum() {
            return Err("its values would climb out of it".to_owned());
        }
        paths.push(match free {
            0 => expand_home(&path, target),
            _ => path,
        });
    }
    Ok(paths)
}

fn bind_command(text: &str, args: &Checked) -> Result<Vec<Vec<String>>, String> {
    if text == "*" {
        return Ok(vec![Vec::new()]);
    }
    let words = text.split_whitespace().map(|word| bind_word(word, args));
    template::product(words.collect::<Result<Vec<_>, _>>()?.into_iter())
}

fn bind_name(text: &str, args: &Checked) -> Result<Vec<String>, String> {
    let names = bind_word(text, args)?;
    if !text.ends_with('*') && names.iter().any(|name| name.ends_with('*')) {
        return Err("a variable's name cannot end in `*`".to_owned());
    }
    Ok(names)
}

fn bind_word(text: &str, args: &Checked) -> Result<Vec<String>, String> {
    let pieces = template::parse(text).unwrap_or_default();
    let filled = template::expand(&pieces, &args.values)?;
    Ok(filled.iter().map(|pieces| pieces.concat()).collect())
}
