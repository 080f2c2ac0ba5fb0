//! What a task inherits from the blocks, roles and play around it.

use std::path::Path;
use std::sync::Arc;

use wexec_vars::Map;
use wexec_vars::yaml::Span;

use super::error::Error;
use super::keywords::Keyword;
use super::role::Role;
use super::task::Spanned;
use super::task_error::TaskError;

/// The deepest nesting of imports, includes and dependencies. An include may recurse on purpose.
const MAX_NESTING: usize = 100;

/// All that a task has from itself and from what encloses it. Lists have the outermost first.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// The values of the inherited keywords, innermost last. There are seldom more than three.
    pub keywords: Vec<(Keyword, Spanned)>,
    pub when: Vec<Spanned>,
    pub tags: Vec<Arc<str>>,
    pub notify: Vec<Spanned>,
    pub environment: Vec<Spanned>,
    pub module_defaults: Vec<Spanned>,
    /// The place at which `module_defaults` names a group whose members are not known.
    pub unknown_group: Option<Span>,
    pub collections: Vec<Arc<str>>,
    /// The `vars` of blocks, imports and the task.
    pub vars: Arc<Map>,
    /// Parameters of roles and includes, which rank above facts that were set.
    pub params: Arc<Map>,
    pub role: Option<Arc<Role>>,
    /// The files that led here, the task's own last.
    pub files: Vec<Arc<Path>>,
    /// The index in `files` from which each was imported by the one before, so none may come twice.
    pub static_from: usize,
}

impl Scope {
    /// Returns the values that were given for a keyword, innermost first.
    pub fn values_of(&self, keyword: Keyword) -> impl Iterator<Item = &Spanned> {
        let all = self.keywords.iter().rev();
        all.filter(move |(known, _)| *known == keyword)
            .map(|(_, given)| given)
    }

    /// Returns the value that holds for a keyword, as it was written.
    pub fn innermost(&self, keyword: Keyword) -> Option<&Spanned> {
        self.values_of(keyword).next()
    }

    /// Returns whether the inherited keywords let a task be sent ahead. The pattern has no `..`, so
    /// a new one does not compile until it is listed here.
    pub fn allows_send_ahead(&self) -> bool {
        let Scope {
            keywords,
            when: _,
            tags: _,
            notify: _,
            environment: _,
            module_defaults: _,
            unknown_group: _,
            collections: _,
            vars: _,
            params: _,
            role: _,
            files: _,
            static_from: _,
        } = self;
        keywords.iter().all(|(it, _)| it.allows_send_ahead())
    }

    /// Returns the scope of a file that this one imports, if `is_static`, or else includes.
    pub fn entering(
        &self,
        path: &Path,
        is_static: bool,
        place: Option<&Span>,
    ) -> Result<Scope, Error> {
        let path: Arc<Path> = match std::fs::canonicalize(path.with_file_name(".")) {
            Ok(folder) => folder.join(path.file_name().unwrap_or_default()).into(),
            Err(_) => path.into(),
        };
        let mut scope = self.clone();
        if !is_static {
            scope.static_from = self.files.len();
        }
        let shown = path.display();
        let problem = if scope.files[scope.static_from..].contains(&path) {
            format!(
                "{shown} imports or depends on itself; use an include with a condition if that is meant"
            )
        } else if scope.files.len() == MAX_NESTING {
            format!(
                "includes are nested more than {MAX_NESTING} deep; {shown} probably includes itself without end"
            )
        } else {
            scope.files.push(path);
            return Ok(scope);
        };
        Err(Error::Syntax(TaskError::new(problem).at(place)))
    }
}
