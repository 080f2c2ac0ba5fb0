//! `wexec new` and `wexec build`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use wexec_author::{Language, Project};

use crate::display::{self, one_line};

#[derive(Args)]
pub struct NewFlags {
    /// The module's name, which is also that of the new folder
    name: String,
    /// What to write it in
    #[arg(long, value_enum, default_value = "rust")]
    lang: Lang,
}

#[derive(Clone, Copy, ValueEnum)]
enum Lang {
    Rust,
    Python,
}

#[derive(Args)]
pub struct BuildFlags {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn new(NewFlags { name, lang }: NewFlags) -> Result<()> {
    let language = match lang {
        Lang::Rust => Language::Rust,
        Lang::Python => Language::Python,
    };
    wexec_author::new(Path::new(""), &name, language)?;
    display::print(&format!(
        "Made the folder {name}. Next:\n    cd {name}\n    wexec build\n    wexec test\n"
    ))?;
    Ok(())
}

pub fn build(BuildFlags { dir }: BuildFlags) -> Result<()> {
    let component = Project::open(&dir)?.build()?;
    let size = component.metadata()?.len().div_ceil(1024);
    let shown = dir.join(component.file_name().unwrap_or_default());
    let shown = one_line(&shown.to_string_lossy());
    Ok(display::print(&format!("Built {shown} ({size} KiB).\n"))?)
}
