//! The bounds on one call. docs/limits.md describes them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const MIB: u64 = 1 << 20;

/// The bounds on one call. Sizes are in bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Limits {
    /// The guest's memory.
    pub memory: u64,
    /// The time that the guest may compute between two host calls.
    pub compute: Duration,
    /// The time for one host call, or for a silence while it moves data. A program under `run` is
    /// exempt.
    pub host_call: Duration,
    /// A replacement for the manifest's deadline, which leaves out programs and moving data.
    pub deadline: Option<Duration>,
    /// The time for the whole call. Passing it also ends the program's process group.
    pub timeout: Option<Duration>,
    /// The number of open handles.
    pub handles: u32,
    /// The size of the arguments, as JSON.
    pub arguments: u64,
    /// The size of the result, as JSON.
    pub result: u64,
    /// The size of all that the module logs or prints.
    pub log: u64,
    /// What is kept of each output stream of a program.
    pub output: u64,
    /// All that is written to the call's scratch folder.
    pub scratch: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            memory: 1024 * MIB,
            compute: Duration::from_secs(30),
            host_call: Duration::from_secs(120),
            deadline: None,
            timeout: None,
            handles: 256,
            arguments: 32 * MIB,
            result: 128 * MIB,
            log: MIB,
            output: 16 * MIB,
            scratch: 16 * 1024 * MIB,
        }
    }
}

/// Why [`Limits::set`] refused a setting.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LimitError(String);

impl Limits {
    /// The deadline of a module whose manifest states none.
    pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(300);
    /// The longest deadline that a manifest can ask for. The operator can set a longer one.
    pub const MAX_DEADLINE: Duration = Duration::from_secs(24 * 3600);

    /// The names that [`Limits::set`] takes.
    pub const NAMES: [&str; 11] = [
        "memory",
        "compute",
        "host_call",
        "deadline",
        "timeout",
        "handles",
        "arguments",
        "result",
        "log",
        "output",
        "scratch",
    ];

    /// Sets a limit from text such as `64M`, `1.5G`, `30` (seconds), `500ms` or `10m`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), LimitError> {
        let invalid =
            |form: &str| LimitError(format!("the limit `{name}` must be {form}, not {value:?}"));
        let size = |max_mib: u64| {
            let size = scaled(value, SIZE_UNITS).map(|size| size as u64);
            size.filter(|size| (1..=max_mib * MIB).contains(size))
                .ok_or_else(|| invalid(&format!("a size such as 64M, at most {max_mib}M")))
        };
        let time = || {
            let seconds =
                scaled(value, TIME_UNITS).filter(|seconds| (0.001..1e9).contains(seconds));
            seconds
                .map(Duration::from_secs_f64)
                .ok_or_else(|| invalid("a time such as 30s or 10m"))
        };
        match name {
            "memory" => self.memory = size(4096)?,
            "compute" => self.compute = time()?,
            "host_call" => self.host_call = time()?,
            "deadline" => self.deadline = Some(time()?),
            "timeout" => self.timeout = Some(time()?),
            "handles" => self.handles = value.parse().map_err(|_| invalid("a whole number"))?,
            "arguments" => self.arguments = size(512)?,
            "result" => self.result = size(768)?,
            "log" => self.log = size(512)?,
            "output" => self.output = size(512)?,
            "scratch" => self.scratch = size(MIB * 1024)?,
            _ => {
                let hint = match wexec_manifest::nearest(name, Self::NAMES) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("there are {}", Self::NAMES.join(", ")),
                };
                return Err(LimitError(format!("there is no limit {name:?}; {hint}")));
            }
        }
        Ok(())
    }

    /// Returns the sentence for a call that broke a limit, such as "used more than 64 MiB of
    /// memory".
    pub fn broken(name: &str, what_happened: &str) -> String {
        format!("{what_happened} (the limit `{name}`; set it with --limits {name}=...)")
    }

    /// Returns a size as messages show it.
    pub fn show_size(bytes: u64) -> String {
        let units = [("GiB", 1024 * MIB), ("MiB", MIB), ("KiB", 1024)];
        match units
            .iter()
            .find(|(_, unit)| bytes >= *unit && bytes.is_multiple_of(*unit))
        {
            Some((name, unit)) => format!("{} {name}", bytes / unit),
            None => format!("{bytes} bytes"),
        }
    }
}

type Units = &'static [(&'static [&'static str], f64)];

const SIZE_UNITS: Units = &[
    (&["", "b"], 1.0),
    (&["k", "kb", "kib"], 1024.0),
    (&["m", "mb", "mib"], MIB as f64),
    (&["g", "gb", "gib"], 1024.0 * MIB as f64),
];
const TIME_UNITS: Units = &[
    (&["ms"], 0.001),
    (&["", "s"], 1.0),
    (&["m", "min"], 60.0),
    (&["h"], 3600.0),
];

fn scaled(text: &str, units: Units) -> Option<f64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (_, scale) = units.iter().find(|(names, _)| names.contains(&unit))?;
    Some(number.trim().parse::<f64>().ok()? * scale)
}
