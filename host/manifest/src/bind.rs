//! Turning a manifest's grants into what one call may touch.

use std::collections::{BTreeMap, BTreeSet};

use crate::check::expand_home;
use crate::template::{self, BindError, Piece};
use crate::{Checked, Field, Grant, GrantKind, Manifest, Target, Type};

/// The longest part of a default that a grant's description quotes.
const MAX_QUOTED_CHARS: usize = 1000;

/// The grants of one call, with its arguments filled in.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bound {
    /// The paths that may be read. A grant of `*` is bound as `/`.
    pub read: Vec<String>,
    /// The paths that may be read, changed and removed.
    pub write: Vec<String>,
    /// The paths that may be linked to, and changed through a link.
    pub link: Vec<String>,
    /// Whether a link may lead to any path.
    pub link_anywhere: bool,
    /// The commands that may run, each a program and its leading arguments. An empty command allows
    /// all.
    pub run: Vec<Vec<String>>,
    /// The commands that may run in check mode too.
    pub probe: Vec<Vec<String>>,
    /// The servers that may be asked, each a URL of which only the origin counts, or `*`.
    pub net: Vec<String>,
    /// The servers to which a redirect may lead.
    pub redirect: Vec<String>,
    /// The requests that may be made in check mode too, such as `POST /login` or `* *?dryRun=All`.
    pub probe_request: Vec<String>,
    /// The environment variables that may be read. A name may end in `*`.
    pub env: Vec<String>,
    /// The environment variables that may be set for programs.
    pub set_env: Vec<String>,
    /// A message for each template that granted nothing although its arguments were set.
    pub refusals: Vec<String>,
}

impl Manifest {
    /// Fills the checked arguments of one call into the grants.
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
                GrantKind::Net => bind_origin(text, args).map(|all| bound.net.extend(all)),
                GrantKind::Redirect => {
                    bind_origin(text, args).map(|all| bound.redirect.extend(all))
                }
                GrantKind::ProbeRequest => {
                    bind_word(text, args).map(|all| bound.probe_request.extend(all))
                }
                GrantKind::Env => bind_name(text, args).map(|all| bound.env.extend(all)),
                GrantKind::SetEnv => bind_name(text, args).map(|all| bound.set_env.extend(all)),
            };
            if let Err(why) = outcome {
                let key = kind.key();
                let refusal = format!("{key} = {text:?} grants nothing: {why}");
                bound.refusals.push(refusal);
            }
        }
        bound
    }

    /// Returns the grants of this call that reach anything but a value exactly as the operator gave
    /// it: programs, fixed text, defaults and the target's environment.
    pub fn grants_to_approve(&self, args: &Checked) -> Vec<Grant> {
        let declared = self.grants.iter().filter(|(kind, text)| {
            if kind.starts_programs() {
                return true;
            }
            if self.names_controller_path(text, args) {
                return false;
            }
            let mut inputs = template::arguments(text).flat_map(|name| self.inputs(name));
            if inputs.any(|(name, _)| args.supplied.contains(name)) {
                return true;
            }
            is_fixed(text) && !bind_word(text, args).is_ok_and(|all| all.is_empty())
        });
        let fallbacks = args.fallbacks.iter().map(|name| (GrantKind::Env, &**name));
        in_order(declared.chain(fallbacks).map(grant).collect())
    }

    /// Whether some call would have [`Manifest::grants_to_approve`].
    pub fn may_need_approval(&self) -> bool {
        self.all_grants().iter().any(|grant| {
            grant.kind.starts_programs()
                || is_fixed(&grant.template)
                || !self.untyped_values(grant).is_empty()
        })
    }

    /// Returns the grant in plain words, with the defaults that it may be bound to.
    pub fn describe(&self, grant: &Grant) -> String {
        format!("{grant}{}", self.untyped_values(grant))
    }

    /// Returns a note on the values that can fill the grant without the operator typing them, such
    /// as ` (path defaults to "/etc/motd")`. The note is empty if there are none.
    pub fn untyped_values(&self, grant: &Grant) -> String {
        let inputs = template::arguments(&grant.template).flat_map(|name| self.inputs(name));
        let mut notes = Vec::new();
        for (name, field) in inputs.collect::<BTreeMap<_, _>>() {
            let variables = field.env.iter();
            notes.extend(variables.map(|variable| format!("{name} may come from ${variable}")));
            if let Some(default) = &field.default {
                let mut text = default.to_string();
                if let Some((end, _)) = text.char_indices().nth(MAX_QUOTED_CHARS) {
                    text.replace_range(end.., "... and more, which `wexec inspect` shows");
                }
                notes.push(format!("{name} defaults to {text}"));
            }
        }
        if notes.is_empty() {
            String::new()
        } else {
            format!(" ({})", notes.join("; "))
        }
    }

    /// Returns the arguments that decide what `{dotted}` stands for: itself, those that hold it,
    /// and the flag that turns it into a path on the target.
    fn inputs<'a>(&'a self, dotted: &'a str) -> Vec<(&'a str, &'a Field)> {
        let (mut inputs, mut object, mut start) = (Vec::new(), &self.args, 0);
        for part in dotted.split('.') {
            let Some(field) = object.field(part) else {
                break;
            };
            inputs.push((&dotted[..start + part.len()], field));
            start += part.len() + 1;
            let flag = field.remote_if.as_ref().and_then(|by| object.field(by));
            inputs.extend(flag.map(|flag| (flag.name.as_str(), flag)));
            if let Type::Object(inner) = field.kind.element() {
                object = inner;
            }
        }
        inputs
    }

    /// Returns all that any call could be granted, with the variables that arguments fall back to.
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
        in_order(all)
    }

    /// Whether the call may make a request, or start a program that changes something. Such calls are not sent to a
    /// whole fleet at once.
    pub fn may_disrupt(&self, args: &Checked) -> bool {
        let binds = |text: &String| bind_command(text, args).is_ok_and(|all| !all.is_empty());
        self.grants.run.iter().chain(&self.grants.net).any(binds)
            || args.of_type(self, &Type::Validate).next().is_some()
    }

    fn names_controller_path(&self, text: &str, args: &Checked) -> bool {
        template::arguments(text)
            .filter_map(|name| self.args.field(name))
            .any(|field| matches!(field.kind, Type::Source | Type::Sink) && !args.is_remote(field))
    }
}

fn in_order(grants: Vec<Grant>) -> Vec<Grant> {
    BTreeSet::from_iter(grants).into_iter().collect()
}

/// Whether the template names no argument, or reaches beyond any that it names.
fn is_fixed(text: &str) -> bool {
    template::arguments(text).next().is_none() || text.ends_with('*')
}

fn grant((kind, template): (GrantKind, &str)) -> Grant {
    Grant {
        kind,
        template: template.to_owned(),
    }
}

fn bind_path(text: &str, args: &Checked, target: &dyn Target) -> Result<Vec<String>, BindError> {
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
                return Err(BindError::NotRelative(name.to_string()));
            }
        }
        let path = filled.concat();
        let climbs = |path: &str| path.split('/').filter(|part| *part == "..").count();
        if climbs(&path) > filled[..free].iter().map(|start| climbs(start)).sum() {
            return Err(BindError::Climbs);
        }
        paths.push(match free {
            0 => expand_home(&path, target),
            _ => path,
        });
    }
    Ok(paths)
}

fn bind_command(text: &str, args: &Checked) -> Result<Vec<Vec<String>>, BindError> {
    if text == "*" {
        return Ok(vec![Vec::new()]);
    }
    let words = text.split_whitespace().map(|word| bind_word(word, args));
    template::product(words.collect::<Result<Vec<_>, _>>()?.into_iter())
}

/// Binds a `net` or `redirect` grant. A leading argument may be a whole URL, but a later one only a
/// part of the host or the port.
fn bind_origin(text: &str, args: &Checked) -> Result<Vec<String>, BindError> {
    let pieces = template::parse(text).unwrap_or_default();
    let mut origins = Vec::new();
    for mut filled in template::expand(&pieces, &args.values)? {
        for (index, (piece, value)) in pieces.iter().zip(&mut filled).enumerate() {
            match piece {
                Piece::Argument(name)
                    if *value == "*" || index > 0 && value.contains(['/', '\\', '@', '?', '#']) =>
                {
                    return Err(BindError::NotHost(name.to_string()));
                }
                Piece::Argument(_) if value.parse::<std::net::Ipv6Addr>().is_ok() => {
                    *value = format!("[{value}]")
                }
                _ => {}
            }
        }
        origins.push(filled.concat());
    }
    Ok(origins)
}

fn bind_name(text: &str, args: &Checked) -> Result<Vec<String>, BindError> {
    let names = bind_word(text, args)?;
    if !text.ends_with('*') && names.iter().any(|name| name.ends_with('*')) {
        return Err(BindError::Wildcard);
    }
    Ok(names)
}

fn bind_word(text: &str, args: &Checked) -> Result<Vec<String>, BindError> {
    let pieces = template::parse(text).unwrap_or_default();
    let filled = template::expand(&pieces, &args.values)?;
    Ok(filled.iter().map(|pieces| pieces.concat()).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::Manifest;

    /// Returns what must be approved for a module with this one grant, in plain words.
    fn asked(kind: &str, template: &str, given: Value) -> Vec<String> {
        let inner =
            json!({"object": {"fields": [{"name": "p", "type": "path", "default": "/deep"}]}});
        let manifest = json!({"format": 1, "name": "m", "grants": {kind: [template]}, "args": {"fields": [
            {"name": "x", "type": "str"},
            {"name": "paths", "type": {"list": "path"}},
            {"name": "preset", "type": "path", "default": "/etc/shadow"},
            {"name": "items", "type": {"list": inner}},
            {"name": "outer", "type": inner, "default": {"p": "/outer"}},
            {"name": "mode", "type": {"choice": ["/"]}},
            {"name": "count", "type": "int"},
            {"name": "src", "type": "source", "remote_if": "remote"},
            {"name": "remote", "type": "bool", "default": true},
            {"name": "inherited", "type": "path", "env": ["WHERE"]},
        ]}});
        let manifest = Manifest::parse(manifest.to_string().as_bytes()).unwrap();
        let mut given = given.as_object().unwrap().clone();
        given.entry("inherited").or_insert("/typed".into());
        let grants = manifest.grants_to_approve(&manifest.check(&given, None).unwrap());
        assert!(grants.is_empty() || manifest.may_need_approval());
        grants
            .iter()
            .map(|grant| manifest.describe(grant))
            .collect()
    }

    #[test]
    fn what_was_typed_or_binds_to_nothing_needs_no_approval() {
        for (kind, template, given) in [
            ("write", "{x}", json!({"x": "/a"})),
            ("write", "{paths}", json!({"paths": ["/a", "/b"]})),
            ("write", "{preset}", json!({"preset": "/a"})),
            ("write", "{items.p}", json!({"items": [{"p": "/a"}]})),
            ("write", "/etc/{x}", json!({})),
            ("write", "/etc/cron.d/{x}", json!({"x": "hello"})),
            (
                "read",
                "/srv/{count}/{mode}",
                json!({"count": 1, "mode": "/"}),
            ),
            ("read", "{src}", json!({"src": "/a", "remote": true})),
            ("read", "{src}", json!({"src": "/a", "remote": false})),
            ("env", "{x}", json!({"x": "LANG"})),
        ] {
            assert_eq!(asked(kind, template, given), [""; 0], "{template}");
        }
    }

    #[test]
    fn all_that_a_manifest_adds_needs_approval() {
        for (kind, template, given, shown) in [
            ("read", "*", json!({}), "any file"),
            ("read", "{preset}", json!({}), "/etc/shadow"),
            (
                "read",
                "{items.p}",
                json!({"items": [{"p": "/a"}, {}]}),
                "/deep",
            ),
            ("read", "{outer.p}", json!({}), "/outer"),
            ("read", "{inherited}", json!({"inherited": null}), "$WHERE"),
            (
                "write",
                "{src}",
                json!({"src": "/a"}),
                "remote defaults to true",
            ),
            ("env", "{x}*", json!({"x": "A"}), "{x}*"),
            ("probe", "{x}", json!({"x": "id"}), "full power"),
        ] {
            let asked = asked(kind, template, given).join("\n");
            assert!(asked.contains(shown), "{template}: {asked}");
        }
    }
}
