mod args;
mod groups;
mod list;
mod package;
mod plan;
mod program;
mod table;
mod version;

use wexec_sdk::{Outcome, Result, bail, system, task};

use args::{Args, State};
use package::Package;
use plan::{Plan, Planner};
use program::Dnf;

#[wexec_sdk::module(
    run = ["dnf --assumeyes", "dnf5 --assumeyes"],
    probe = ["rpm --query", "dnf --assumeno", "dnf5 --assumeno"],
    read = ["{installroot}"],
    net = ["{name}"],
    redirect = ["*"],
    set_env = ["LC_ALL", "LANGUAGE"],
    example = "- dnf:\n    name: [nginx, rsync]\n    state: present"
)]
fn dnf(args: Args) -> Result<Outcome> {
    let names: Vec<_> = args::items(&args.name).collect();
    let usual = if args.autoremove {
        State::Absent
    } else {
        State::Present
    };
    let state = args.state.unwrap_or(usual);
    if args.autoremove && !state.is_absent() {
        bail!("autoremove needs state=absent");
    }
    for name in names.iter().copied().chain(args.list.as_deref()) {
        if name.starts_with('-') {
            bail!("`{name}` is no package: a name cannot start with a dash");
        }
        if name.contains(' ') && !name.contains(['@', '<', '>', '=', '/']) {
            bail!("`{name}` has a space; give several packages as a list, or with commas");
        }
    }

    let mut dnf = Dnf::new(&args);
    if args.update_cache {
        dnf.ask(&["makecache", "--refresh"])?;
    }
    if let Some(what) = &args.list {
        let results = list::list(&mut dnf, what)?;
        return Ok(dnf.report(false).msg("").with("results", results));
    }
    if names.is_empty() && !args.autoremove {
        let message = if args.update_cache {
            "Cache updated"
        } else {
            "Nothing to do"
        };
        return Ok(dnf
            .report(false)
            .msg(message)
            .with("results", Vec::<String>::new()));
    }
    if system::whoami().user != 0 && !args.download_only {
        bail!("only root can change packages; use become");
    }

    let before = package::installed(&args.installroot)?;
    let planner = Planner {
        args: &args,
        installed: &before,
    };
    let mut plan = planner.plan(&mut dnf, state, &names)?;
    let groups = groups::look(&args, &mut dnf, state, &names)?;
    if state.is_absent() {
        let modules = groups.iter().filter_map(groups::Known::enabled_module);
        plan.reset.extend(modules.map(str::to_owned));
    }
    let mut tables = carry_out(&mut dnf, &plan, args.autoremove)?;
    // rpm's database tells what happened even where dnf's answer has a form that is not known here.
    let may_have_changed = !tables.iter().all(|printed| table::is_idle(printed));
    tables.retain(|printed| table::has_changes(printed));
    let moves = if may_have_changed {
        changes(&args, &before, &tables)?
    } else {
        Vec::new()
    };
    let changed = !tables.is_empty() || !moves.is_empty();
    let mut results = plan.file_notes;
    let note = |known: &groups::Known| known.note(state, args.update_only, &dnf.stdout);
    results.extend(groups.iter().filter_map(note));
    results.extend(plan.notes);
    if plan.remove.is_empty() {
        results.extend(program::unknown(&dnf.stdout));
    }
    results.extend(moves);
    let message = match (changed, task::check_mode()) {
        (false, _) => "Nothing to do",
        (true, true) => "Check mode: No changes made, but would have if not in check mode",
        (true, false) => "",
    };
    Ok(dnf.report(changed).msg(message).with("results", results))
}

/// Returns what dnf printed for each transaction.
fn carry_out(dnf: &mut Dnf, plan: &Plan, autoremove: bool) -> Result<Vec<String>> {
    let mut tables = Vec::new();
    // Installing is first, so that an unknown name fails the task before anything has changed.
    for (verb, specs) in [
        ("install", &plan.install),
        ("upgrade", &plan.upgrade),
        ("upgrade", &plan.upgrade_groups),
        ("remove", &plan.remove),
    ] {
        let mut specs: Vec<_> = specs.iter().map(String::as_str).collect();
        if !specs.is_empty() {
            if verb == "upgrade" && specs.contains(&"*") {
                specs.clear();
            }
            tables.push(dnf.transact(verb, &specs)?);
        }
    }
    for module in &plan.reset {
        tables.push(dnf.transact("module", &["reset", module])?);
    }
    if autoremove {
        tables.push(dnf.transact("autoremove", &[])?);
    }
    Ok(tables)
}

fn changes(args: &Args, before: &[Package], tables: &[String]) -> Result<Vec<String>> {
    let (mut coming, mut going) = (Vec::new(), Vec::new());
    if task::check_mode() || args.download_only {
        for (new, old) in tables.iter().map(|text| table::read(text, before)) {
            coming.extend(new);
            if !args.download_only {
                going.extend(old);
            }
        }
    } else {
        let after = package::installed(&args.installroot)?;
        let only_in = |these: &[Package], those: &[Package]| {
            let lacking = these.iter().filter(|it| those.binary_search(it).is_err());
            lacking.map(Package::to_string).collect()
        };
        (coming, going) = (only_in(&after, before), only_in(before, &after));
    }
    let verb = if args.download_only {
        "Downloaded"
    } else {
        "Installed"
    };
    let coming = coming.iter().map(|package| format!("{verb}: {package}"));
    Ok(coming
        .chain(going.iter().map(|package| format!("Removed: {package}")))
        .collect())
}
