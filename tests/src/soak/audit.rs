//! Holding what the controller reported against what the calls did.

use serde_json::{Value, json};

use super::Tally;
use super::plan::{Harm, Work};
use super::playbook::Call;
use crate::Output;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Claim {
    Done,
    Unknown,
    NotRun,
}

/// `calls` has how often each took effect. An impatient controller may give up a sound link.
pub fn compare(
    calls: &[(usize, Call)],
    output: &Output,
    harms: &[Harm],
    is_impatient: bool,
) -> Result<Tally, String> {
    let lines = output.json();
    let recap = lines.last().filter(|line| line["event"] == "recap");
    let recap = recap.ok_or("there is no recap")?;
    let must_finish = !is_impatient && harms.iter().all(|harm| matches!(harm, Harm::Stall(..)));
    let codes: &[i32] = if must_finish { &[0] } else { &[0, 2, 4, 130] };
    if !output.code().is_some_and(|code| codes.contains(&code)) {
        return Err(format!("the exit status is none of {codes:?}"));
    }

    let mut tally = Tally::from([("rounds", 1)]);
    let mut count = |what| *tally.entry(what).or_default() += 1;
    harms.iter().for_each(|harm| count(harm.name()));
    for (runs, call) in calls {
        let id = call.id();
        let claim = claim(call, &lines, recap, harms).map_err(|why| format!("{id} {why}"))?;
        count(match (claim, runs) {
            (Claim::Done, 1) => "calls done",
            (Claim::Unknown, 0) if !must_finish => "calls unknown, that had not run",
            (Claim::Unknown, 1) if !must_finish => "calls unknown, that had run",
            (Claim::NotRun, 0) if !must_finish => "calls not run",
            _ => {
                return Err(format!(
                    "{id} ran {runs} times, and is reported as {claim:?}"
                ));
            }
        });
    }
    Ok(tally)
}

fn claim(call: &Call, lines: &[Value], recap: &Value, harms: &[Harm]) -> Result<Claim, String> {
    let is_own = |line: &&Value| line["host"] == *call.host && line["task"] == *call.task;
    let mut own = lines
        .iter()
        .filter(is_own)
        .filter_map(|line| line.get("result"));
    let whole = own.next();
    if own.next().is_some() {
        return Err("is reported twice".to_owned());
    }
    let result = whole.and_then(|whole| match whole.get("results") {
        Some(items) => items.get(call.item),
        None => Some(whole),
    });
    let listed = json!({"host": call.host, "task": call.task});
    let is_listed = recap["unknown_outcomes"]
        .as_array()
        .is_some_and(|all| all.contains(&listed));
    let Some(result) = result else {
        return Ok(if is_listed {
            Claim::Unknown
        } else {
            Claim::NotRun
        });
    };
    let says = |text| {
        result["msg"]
            .as_str()
            .is_some_and(|message| message.contains(text))
    };
    let has_failed = result["failed"] == true;
    if result["unreachable"] == true {
        return match (says("outcome unknown"), is_listed) {
            (true, true) => Ok(Claim::Unknown),
            (true, false) => Err("has an unknown outcome, which the recap leaves out".to_owned()),
            (false, _) => Ok(Claim::NotRun),
        };
    }
    match call.work {
        Work::FailingAppend if has_failed && result["rc"] == 7 => Ok(Claim::Done),
        // Every call changes something, unless it has run before.
        _ if !has_failed && result["changed"] == true => Ok(Claim::Done),
        _ if has_failed && says("the run was interrupted") => Ok(Claim::NotRun),
        _ if has_failed && says("cannot be loaded: the call was stopped") => Ok(Claim::NotRun),
        _ if has_failed && says("cannot become") => Ok(Claim::NotRun),
        _ if has_failed && says("cancelled") && harms.contains(&Harm::InterruptTwice) => {
            Ok(Claim::Unknown)
        }
        _ => Err(format!("has a result that no harm explains: {result}")),
    }
}
