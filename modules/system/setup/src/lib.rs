mod devices;
mod distribution;
mod hardware;
mod local;
mod managers;
mod network;
mod pci;
mod platform;
mod python;
mod read;
mod routes;
mod security;
mod session;
mod subsets;
mod virtualization;

use std::path::PathBuf;
use std::time::Duration;

use glob::Pattern;
use wexec_sdk::{Map, Outcome, Result, Value, bail, system};

/// Gather facts about the target.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Groups of facts to gather beside `min`, such as `network`. A leading `!` leaves one out.
    #[arg(default = ["all"])]
    gather_subset: Vec<String>,
    /// Seconds to wait for the mounts, for DNS, and for each local fact that is a program.
    #[arg(default = 10)]
    gather_timeout: u32,
    /// Return only the facts whose names match one of these shell patterns.
    filter: Vec<String>,
    /// The folder of `*.fact` files, which become `ansible_local`.
    #[arg(default = "/etc/ansible/facts.d")]
    fact_path: PathBuf,
    /// The Python to describe. A task gets it from the variable or the setting of this name.
    ansible_python_interpreter: Option<String>,
}

/// The facts gathered so far, by name without `ansible_`.
struct Facts {
    known: Map,
    wait: Duration,
    local_folder: PathBuf,
    python: python::Interpreter,
}

impl Facts {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.known.insert(name.to_owned(), value.into());
    }

    /// Returns a fact's text, which is empty if the fact is not known.
    fn text(&self, name: &str) -> &str {
        let value = self.known.get(name);
        value.and_then(Value::as_str).unwrap_or_default()
    }
}

#[wexec_sdk::module(
    // Release files have any name, and the Python to describe may be anywhere.
    read = ["*"],
    // A local fact is a program of any name, and a grant cannot say "those in this folder".
    probe = ["*"],
    env = ["*"],
    example = "- setup:\n    gather_subset: [network]\n    filter: ansible_default_ipv4"
)]
fn setup(args: Args) -> Result<Outcome> {
    if args.gather_timeout == 0 {
        bail!("gather_timeout must be at least 1 second");
    }
    let patterns = patterns(&args.filter)?;
    let mut facts = Facts {
        known: Map::new(),
        wait: Duration::from_secs(args.gather_timeout.into()),
        local_folder: args.fact_path,
        python: python::Interpreter::new(args.ansible_python_interpreter.as_deref())?,
    };
    system::limit_probes(facts.wait);
    for gather in subsets::choose(&args.gather_subset)? {
        gather(&mut facts)?;
    }
    let discovered = (facts.python.discovered())
        .map(|path| ("discovered_interpreter_python".to_owned(), path.into()));
    let named = (facts.known.into_iter())
        .map(|(name, value)| (format!("ansible_{}", name.replace('-', "_")), value));
    let about = [
        ("gather_subset".to_owned(), args.gather_subset.into()),
        ("module_setup".to_owned(), true.into()),
    ];
    let is_wanted = |name: &str| {
        let short = name.strip_prefix("ansible_").unwrap_or(name);
        let matches = |pattern: &Pattern| pattern.matches(name) || pattern.matches(short);
        patterns.is_empty() || patterns.iter().any(matches)
    };
    let wanted: Map = (named.chain(about).chain(discovered))
        .filter(|(name, _)| is_wanted(name))
        .collect();
    Ok(Outcome::unchanged().with("ansible_facts", wanted))
}

fn patterns(filter: &[String]) -> Result<Vec<Pattern>> {
    let given = filter.iter().filter(|text| !text.is_empty());
    given
        .map(|text| match Pattern::new(text) {
            Ok(pattern) => Ok(pattern),
            Err(error) => bail!("the filter {text:?} is not a shell pattern: {}", error.msg),
        })
        .collect()
}
