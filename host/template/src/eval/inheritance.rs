//! Templates that use other files: `extends` and `block`, `include` and `import`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_vars::{Key, Map};

use super::context::{Context, File, Operand};
use super::statement::Output;
use crate::library::plugin::Purity;
use crate::syntax::Dialect;
use crate::syntax::tree::{Block, Expr, Name, Template};
use crate::{Error, FileSyntax, Result, fail, ops};

/// A block, and the file that it is written in.
type Version = (Arc<Block>, Option<File>);

/// The state of `extends` and `block`.
#[derive(Default)]
pub struct Inheritance {
    /// Each block's versions, the most derived first.
    blocks: HashMap<Name, Vec<Version>>,
    /// The block that is being rendered, and which of its versions.
    within: Option<(Name, usize)>,
    /// The frame whose names a block sees: the template's outermost, or that around a scoped block.
    frame: Option<usize>,
    /// The path and text of the template that this one extends.
    parent: Option<(PathBuf, String)>,
}

impl Context<'_> {
    pub(super) fn run_template(&mut self, template: &Template, output: &mut Output) -> Result<()> {
        if template.writes_yaml {
            self.placements.get_or_insert_default();
        }
        self.inheritance.frame = self.frame;
        for block in &template.blocks {
            self.add_version(block);
        }
        // After `extends`, only the parent is shown.
        let mut hidden = Output::default();
        for statement in template.body.iter() {
            let shown = if self.inheritance.parent.is_some() {
                &mut hidden
            } else {
                &mut *output
            };
            self.run(std::slice::from_ref(statement), shown)?;
        }
        let Some((path, source)) = self.inheritance.parent.take() else {
            return Ok(());
        };
        let blocks = std::mem::take(&mut self.inheritance);
        self.in_file(&path, &source, self.syntax(), self.frame, |cx, parent| {
            cx.inheritance = blocks;
            cx.run_template(parent, output)
        })
    }

    pub(super) fn extend(&mut self, name: &Expr) -> Result<()> {
        self.inheritance.parent = self.find_template(name, false)?;
        Ok(())
    }

    fn add_version(&mut self, block: &Arc<Block>) {
        let versions = self.inheritance.blocks.entry(block.name.clone());
        (versions.or_default()).push((block.clone(), self.file.clone()));
    }

    /// Renders the most derived version of a block at the place of its tag.
    pub(super) fn place_block(&mut self, block: &Arc<Block>, output: &mut Output) -> Result<()> {
        if self.inheritance.parent.is_some() {
            return Ok(());
        }
        // A macro that was imported brings its blocks from another template.
        if !self.inheritance.blocks.contains_key(&block.name) {
            self.add_version(block);
        }
        if block.is_required && self.inheritance.blocks[&block.name].len() == 1 {
            let why = format!(
                "the block '{}' is required, and no template fills it",
                block.name
            );
            return fail(why);
        }
        let outer = self.inheritance.frame;
        if block.is_scoped {
            self.inheritance.frame = self.frame;
        }
        let ran = self.run_block(&block.name, 0, output);
        self.inheritance.frame = outer;
        ran
    }

    fn run_block(&mut self, name: &Name, version: usize, output: &mut Output) -> Result<()> {
        let Some(versions) = self.inheritance.blocks.get(name) else {
            return fail(format!("there is no block '{name}'"));
        };
        let missing = || Error::new(format!("the block '{name}' has no parent"));
        let (block, file) = versions.get(version).cloned().ok_or_else(missing)?;
        let outer = (
            self.inheritance.within.replace((name.clone(), version)),
            std::mem::replace(&mut self.file, file),
        );
        let ran = self.nested(self.inheritance.frame, |cx| cx.run(&block.body, output));
        (self.inheritance.within, self.file) = outer;
        ran.map(drop)
    }

    /// Returns what a version of a block renders to, for `self.name()` and `super()`.
    pub(super) fn render_block(&mut self, name: &Name, version: usize) -> Result<Operand> {
        let mut output = Output::default();
        self.run_block(name, version, &mut output)?;
        Ok(output.into_captured().into())
    }

    pub(super) fn render_super(&mut self) -> Result<Operand> {
        match self.inheritance.within.clone() {
            Some((name, version)) => self.render_block(&name, version + 1),
            None => fail("super() is for use in a block"),
        }
    }

    pub(super) fn include(
        &mut self,
        name: &Expr,
        ignore_missing: bool,
        has_context: bool,
        output: &mut Output,
    ) -> Result<()> {
        let Some((path, source)) = self.find_template(name, ignore_missing)? else {
            return Ok(());
        };
        self.with_context(has_context, |cx| {
            cx.in_file(&path, &source, cx.syntax(), cx.frame, |cx, template| {
                cx.run_template(template, output)
            })
        })
    }

    pub(crate) fn import(&mut self, name: &Expr, has_context: bool) -> Result<Operand> {
        let (path, source) = self.find_template(name, false)?.unwrap_or_default();
        let export = |cx: &mut Self, template: &Template| {
            cx.run_template(template, &mut Output::default())?;
            let names = cx.frame.iter().flat_map(|index| &cx.frames[*index].names);
            let exported: Map = names
                .map(|(name, operand)| (Key::Text(name.clone()), operand.value.clone()))
                .collect();
            Ok(Operand::unresolved(exported.into()))
        };
        self.with_context(has_context, |cx| {
            cx.in_file(&path, &source, cx.syntax(), cx.frame, export)
        })
    }

    /// Runs `work` on a parsed file, in a frame and with blocks of its own.
    pub(crate) fn in_file<T>(
        &mut self,
        path: &Path,
        source: &str,
        syntax: Arc<FileSyntax>,
        parent: Option<usize>,
        work: impl FnOnce(&mut Self, &Template) -> Result<T>,
    ) -> Result<T> {
        let template = self.templar.parsed(source, &Dialect::File(syntax));
        let template = template.map_err(|error| error.within(path.display()))?;
        let file = File {
            path: path.into(),
            source: source.into(),
            syntax: template.syntax.clone(),
        };
        let outer = (
            self.file.replace(file),
            std::mem::take(&mut self.inheritance),
        );
        let result = self.nested(parent, |cx| work(cx, &template));
        (self.file, self.inheritance) = outer;
        result
    }

    fn syntax(&self) -> Arc<FileSyntax> {
        let of_file = self.file.as_ref().map(|file| &file.syntax);
        of_file.unwrap_or(FileSyntax::standard()).clone()
    }

    /// Returns the path and text of the first of one or several names that exists.
    fn find_template(
        &mut self,
        names: &Expr,
        ignore_missing: bool,
    ) -> Result<Option<(PathBuf, String)>> {
        self.allow(Purity::Volatile)?;
        let names = self.value_of(names)?.defined()?;
        let search_path = self
            .search_path()
            .into_iter()
            .flat_map(|folder| [folder.join("templates"), folder]);
        let beside = self
            .file
            .as_ref()
            .and_then(|file| Some(file.path.parent()?.to_owned()));
        let folders: Vec<_> = search_path.chain(beside).collect();
        for name in names.each() {
            let name = ops::text(name)?;
            // As in Jinja: a name that came from data must not reach any file on the controller.
            if name.split('/').any(|part| part == "..") {
                continue;
            }
            let mut paths = folders
                .iter()
                .map(|folder| folder.join(name.trim_start_matches('/')));
            if let Some(path) = paths.find(|path| path.is_file()) {
                let source = self.templar.read(&path)?;
                return Ok(Some((path, source)));
            }
        }
        let folders: Vec<_> = folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        if ignore_missing {
            Ok(None)
        } else {
            fail(format!(
                "there is no template {} in {}",
                names.repr(),
                folders.join(", ")
            ))
        }
    }
}
