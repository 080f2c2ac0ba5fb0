//! The functions that every template can call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::given::*;
use super::{Args, Context, Function, Method, Result, containers, time};
use crate::eval::call::{Closure, downcast};
use crate::ops;
use wexec_vars::{Object, Value};

pub fn function(name: &str) -> Option<Function> {
    Some(match name {
        "range" => range,
        "dict" => |_, args| containers::dict(args).map(Value::from),
        "now" => time::now,
        "undef" => |_, args| {
            let [hint] = args.bind(["hint"])?;
            Ok(Value::undefined(
                hint.text_or("a mandatory variable has not been overridden")?,
            ))
        },
        "cycler" => |_, mut args| match rest(&mut args) {
            items if items.is_empty() => fail("cycler() needs at least one item"),
            items => bare(args, Value::object(Cycler(items, AtomicUsize::new(0)))),
        },
        "joiner" => |_, args| {
            let [separator] = args.bind(["sep"])?;
            Ok(Value::object(Joiner(
                separator.unwrap_or_else(|| ", ".into()),
                AtomicBool::new(false),
            )))
        },
        _ => return None,
    })
}

/// Returns how many numbers a range holds. `step` is not zero.
pub fn steps(start: i128, stop: i128, step: i128) -> u128 {
    if (start < stop) == (step > 0) {
        start.abs_diff(stop).div_ceil(step.unsigned_abs())
    } else {
        0
    }
}

fn range(_: &mut Context, mut args: Args) -> Result<Value> {
    let (start, stop, step) = match rest(&mut args)
        .iter()
        .map(whole)
        .collect::<Result<Vec<_>>>()?[..]
    {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != 0 => (start, stop, step),
        _ => {
            return fail(
                "range() takes a stop, or a start, a stop and perhaps a step that is not zero",
            );
        }
    };
    let count = usize::try_from(steps(start, stop, step)).unwrap_or(usize::MAX);
    ops::bounded(count, ops::MAX_ITEMS)?;
    let numbers =
        (0..count).map(|index| Value::Int(start.wrapping_add(step.wrapping_mul(index as i128))));
    bare(args, Value::from_iter(numbers))
}

struct Cycler(Vec<Value>, AtomicUsize);

impl Object for Cycler {
    fn get(&self, key: &str) -> Option<Value> {
        (key == "current").then(|| self.0[self.1.load(Relaxed) % self.0.len()].clone())
    }

    fn parts(&self) -> &[Value] {
        &self.0
    }

    fn keys(&self) -> Vec<Arc<str>> {
        Vec::new()
    }
}

pub fn is_cycler(value: &Value) -> bool {
    downcast::<Cycler>(value).is_some()
}

pub fn cycler_method(name: &str) -> Option<Method> {
    Some(match name {
        "next" => |cycler, args| {
            let next = |Cycler(items, position): &Cycler| {
                items[position.fetch_add(1, Relaxed) % items.len()].clone()
            };
            bare(args, downcast(cycler).map(next).unwrap_or_default())
        },
        "reset" => |cycler, args| {
            downcast(cycler).inspect(|Cycler(_, position)| position.store(0, Relaxed));
            bare(args, Value::Null)
        },
        _ => return None,
    })
}

/// What `joiner()` makes. It gives nothing when it is first called, and then its separator.
pub struct Joiner(Value, AtomicBool);

impl Joiner {
    pub fn call(&self, args: Args) -> Result<Value> {
        bare(
            args,
            if self.1.swap(true, Relaxed) {
                self.0.clone()
            } else {
                "".into()
            },
        )
    }
}

impl Object for Joiner {
    fn get(&self, key: &str) -> Option<Value> {
        (key == "sep").then(|| self.0.clone())
    }

    fn parts(&self) -> &[Value] {
        std::slice::from_ref(&self.0)
    }

    fn keys(&self) -> Vec<Arc<str>> {
        Vec::new()
    }
}

pub fn is_callable(value: &Value) -> bool {
    downcast::<Closure>(value).is_some() || downcast::<Joiner>(value).is_some()
}
