//! The keywords that plays, roles, blocks and tasks share, and hand down.

use std::sync::Arc;

use wexec_vars::yaml::Node;

use super::{Parser, mapping, one_or_many, spanned};
use crate::model::{Error, Keyword, Scope, require_name, texts_of};

const LISTS: [&str; 7] = [
    "when",
    "tags",
    "notify",
    "environment",
    "module_defaults",
    "collections",
    "vars",
];

pub fn inherited_names<'a>() -> impl Iterator<Item = &'a str> {
    Keyword::ALL.iter().map(|(name, _)| *name).chain(LISTS)
}

impl Parser<'_> {
    /// Adds a keyword to the scope. Returns false if it is not one that is handed down.
    pub(super) fn inherit(
        &self,
        scope: &mut Scope,
        name: &str,
        node: &Node,
    ) -> Result<bool, Error> {
        let each = || one_or_many(node).iter().map(spanned);
        match name {
            "when" => scope.when.extend(each()),
            "notify" => scope.notify = each().collect(),
            "environment" => scope.environment.extend(each()),
            "module_defaults" => {
                let keys = one_or_many(node).iter().filter_map(Node::as_map).flatten();
                for (key, _) in keys {
                    let name = key.as_str().unwrap_or_default();
                    if let Some(group) = name.strip_prefix("group/")
                        && !wexec_client::Module::is_built_in_action_group(group)
                        && self.reader.resolver.python().group(group)?.is_none()
                    {
                        scope.unknown_group = Some(key.place.clone());
                    }
                }
                scope.module_defaults.extend(each());
            }
            "collections" => scope
                .collections
                .extend(each().map(|name| name.value.to_string().into())),
            "tags" => {
                for tags in each().collect::<Vec<_>>() {
                    let tags = self.render(&tags, scope)?;
                    let tags = texts_of(&tags);
                    let tags = tags.iter().flat_map(|tags| tags.split(','));
                    scope.tags.extend(tags.map(|tag| tag.trim().into()));
                }
            }
            "vars" => Arc::make_mut(&mut scope.vars).extend(vars_keyword(node)?),
            _ => match Keyword::ALL.iter().find(|(known, _)| *known == name) {
                Some((_, keyword)) => scope.keywords.push((*keyword, spanned(node))),
                None => return Ok(false),
            },
        }
        Ok(true)
    }
}

pub fn vars_keyword(node: &Node) -> Result<wexec_vars::Map, Error> {
    let variables = mapping(node, "`vars`")?;
    let checked = variables.keys().try_for_each(require_name);
    checked.map_err(|error| Error::Syntax(error.at(Some(&node.place))))?;
    Ok(variables)
}
