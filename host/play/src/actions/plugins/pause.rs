//! `pause`: waits for some time, or for the operator.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use super::*;
use crate::report::Event;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            runs_once: true,
            ..ActionSpec::action("pause", &["seconds", "minutes", "prompt", "echo"])
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        Prepared::steps(pause(cx, args))
    }
}

async fn pause(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let echo = args.take_bool("echo", true)?;
    let prompt = args.take_text("prompt").filter(|text| !text.is_empty());
    let in_seconds = args
        .get("seconds")
        .is_some_and(|given| *given != Value::Null);
    let length = match (whole(&mut args, "seconds")?, whole(&mut args, "minutes")?) {
        (Some(_), Some(_)) => {
            fail!("pause: give `seconds` or `minutes`, not both");
        }
        (seconds, minutes) => seconds.or(minutes.map(|minutes| minutes * 60)),
    };

    let (start, clock) = (now(), Instant::now());
    let waiting = async {
        match length {
            Some(seconds) => wait(cx, seconds.max(1), prompt)
                .await
                .map(|()| String::new()),
            None => ask(cx, prompt, echo).await,
        }
    };
    let answer = match cx.limits()?.timeout {
        // An observer cannot be made to withdraw its question.
        Some(_) if length.is_none() && std::io::stdin().is_terminal() => {
            return Err(TaskError::unsupported(
                "pause: `timeout` cannot end a prompt; give this task `timeout: 0`, or `seconds`",
            ));
        }
        None => waiting.await?,
        Some(period) => match tokio::time::timeout(period, waiting).await {
            Ok(answer) => answer?,
            Err(_) => {
                let timed_out = map_of([("period", Value::Int(period.as_secs().into()))]);
                let result = TaskResult::failed(format!("pause timed out after {period:?}"));
                return Ok(result.with("timedout", timed_out));
            }
        },
    };
    if !echo {
        cx.state().loader.keep_answer("", &answer);
    }

    let elapsed = clock.elapsed();
    let (unit, size) = if in_seconds {
        ("seconds", 1.0)
    } else {
        ("minutes", 60.0)
    };
    let amount = Value::Float((elapsed.as_secs_f64() / size * 100.0).round() / 100.0);
    Ok(TaskResult::unchanged()
        .with("rc", 0)
        .with("stderr", "")
        .with("stdout", format!("Paused for {amount} {unit}"))
        .with("start", start)
        .with("stop", now())
        .with("delta", elapsed.as_secs() as usize)
        .with("echo", echo)
        .with("user_input", answer))
}

/// Takes a whole number. As in Ansible, a fraction is dropped and a negative number counts as zero.
fn whole(args: &mut Map, name: &str) -> Result<Option<u64>> {
    if let Some(Value::Int(count @ ..0)) = args.get_mut(name) {
        *count = 0;
    }
    Ok(args.take_number(name)?.map(|count| count as u64))
}

fn now() -> String {
    jiff::ZonedDateTime::now()
        .strftime("%Y-%m-%d %H:%M:%S%.6f")
        .to_string()
}

async fn wait(cx: &TaskContext<'_>, seconds: u64, prompt: Option<String>) -> Result<()> {
    let mut notice = format!("Pausing for {seconds} seconds");
    if let (Some(prompt), false) = (prompt, cx.no_log()) {
        notice += &format!("\n{}", cx.reporter().mask(&prompt));
    }
    cx.reporter().emit(Event::Notice(notice));
    cx.sleep(Duration::from_secs(seconds)).await
}

async fn ask(cx: &TaskContext<'_>, prompt: Option<String>, echo: bool) -> Result<String> {
    let prompt = prompt
        .as_deref()
        .unwrap_or("Press enter to continue, Ctrl+C to interrupt");
    let hidden = if echo { "" } else { " (output is hidden)" };
    let question = format!("[{}]\n{prompt}{hidden}: ", cx.title());
    let answer = cx.ask(question, echo).await?;
    if answer.is_none() {
        let warning = "pause does not wait for an answer, since standard input is not a terminal";
        cx.reporter().warn(warning);
    }
    Ok(answer.unwrap_or_default())
}
