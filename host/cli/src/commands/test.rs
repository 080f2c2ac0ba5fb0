//! `wexec test`: a module's cases, each on a line, and why any failed.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use wexec_author::Project;
use wexec_author::test::{CASES_FILE, Case, Harness, Problem, read_cases};
use wexec_client::{Client, Options};

use crate::display::{self, one_line};
use crate::exit::{Exit, Masked};

#[derive(Args)]
pub struct TestFlags {
    /// The project's folder, which holds tests.yml
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Run only the cases whose names hold this text
    #[arg(short = 'k', long, value_name = "TEXT", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Test this module, such as a .wasm file, and build nothing
    #[arg(short, long = "module-name")]
    module: Option<String>,
}

pub fn test(flags: &TestFlags) -> Result<Exit> {
    run_cases(flags).map_err(|error| Masked(error.to_string(), Exit::FailedOrMistyped).into())
}

fn run_cases(flags: &TestFlags) -> Result<Exit> {
    let project = (flags.module.is_none())
        .then(|| Project::open(&flags.dir))
        .transpose()?;
    let path = flags.dir.join(CASES_FILE);
    let mut cases = read_cases(path.strip_prefix(".").unwrap_or(&path))?;
    let (count, filter) = (cases.len(), flags.filter.as_deref().unwrap_or_default());
    cases.retain(|case| case.name().contains(filter));
    if cases.is_empty() {
        bail!("no case in {} has {filter:?} in its name", path.display());
    }
    let name = match project {
        Some(project) => project.build()?.display().to_string(),
        None => flags.module.clone().unwrap_or_default(),
    };
    let client = Client::new(Options::default());
    let module = client.module(&name)?;
    let load = || Harness::new(&client, &module);
    let harness = display::while_compiling(client.compiling(&module), load)?;
    // The modes of new files must not depend on who runs the cases.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let mut failed = 0;
    for case in &cases {
        let problems = harness.run(case);
        failed += usize::from(!problems.is_empty());
        display::print(&verdict(case, &problems))?;
    }
    let left_out = match count - cases.len() {
        0 => String::new(),
        some => format!(", {some} filtered out"),
    };
    let passed = cases.len() - failed;
    display::print(&format!("\n{passed} passed, {failed} failed{left_out}\n"))?;
    Ok(match failed {
        0 => Exit::Success,
        _ => Exit::FailedOrMistyped,
    })
}

fn verdict(case: &Case, problems: &[Problem]) -> String {
    let name = one_line(case.name());
    if problems.is_empty() {
        return format!("ok      {name}\n");
    }
    let (file, line) = (case.place().path().to_string_lossy(), case.place().line());
    let mut text = format!("FAILED  {name} ({}:{line})\n", one_line(&file));
    for Problem { check, message } in problems {
        let check = check.map(|check| format!("{check}: ")).unwrap_or_default();
        text += &format!("    {check}{}\n", message.replace('\n', "\n    "));
    }
    let mut checks: Vec<_> = problems.iter().filter_map(|it| it.check).collect();
    checks.dedup();
    if !checks.is_empty() {
        let checks = checks.join(", ");
        text +=
            &format!("    If the module is meant to be so, add `skip: [{checks}]` to the case.\n");
    }
    text
}
