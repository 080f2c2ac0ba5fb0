mod store;
mod table;

use presence::State;
use text_file::require_one_line;
use wexec_sdk::{Outcome, Result, bail};

use store::Store;
use table::{Place, Table};

/// Keep a job or a variable in a user's crontab, or in a file of /etc/cron.d.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["insertafter", "insertbefore"],
    required_if(name = "state", equals = "present", needs = ["job"])
)]
struct Args {
    /// The name that the job is found by, or with `env` the variable's.
    name: String,
    /// The command, or with `env` the variable's value.
    #[arg(alias = "value")]
    job: Option<String>,
    /// Whether it must be there.
    #[arg(default = "present")]
    state: State,
    /// Whose crontab, by default the login's. With `cron_file`, who runs the job.
    user: Option<String>,
    /// A file to keep it in: a name in /etc/cron.d, or an absolute path. It is removed once empty.
    cron_file: Option<String>,
    /// The minutes at which the job runs.
    #[arg(default = "*")]
    minute: String,
    /// The hours.
    #[arg(default = "*")]
    hour: String,
    /// The days of the month.
    #[arg(default = "*", alias = "dom")]
    day: String,
    /// The months.
    #[arg(default = "*")]
    month: String,
    /// The days of the week.
    #[arg(default = "*", alias = "dow")]
    weekday: String,
    /// A schedule by name, in place of those five.
    special_time: Option<SpecialTime>,
    /// Keep the job commented out.
    disabled: bool,
    /// Keep a variable rather than a job. A new one goes first.
    env: bool,
    /// Put a new variable after this one.
    insertafter: Option<String>,
    /// Put a new variable before this one.
    insertbefore: Option<String>,
    /// Keep the old table in the login's `~/.crontab-backups`.
    backup: bool,
}

#[derive(wexec_sdk::Args, Debug)]
enum SpecialTime {
    Annually,
    Daily,
    Hourly,
    Monthly,
    Reboot,
    Weekly,
    Yearly,
}

#[wexec_sdk::module(
    write = ["/etc/cron.d/{cron_file}", "{cron_file}", "~/.crontab-backups"],
    probe = ["crontab -l", "crontab -u {user} -l"],
    run = ["crontab -", "crontab -u {user} -"],
    env = ["HOME"],
    set_env = ["LC_ALL"],
    example = "- cron:\n    name: rotate logs\n    hour: '3'\n    minute: '15'\n    job: /usr/local/bin/rotate"
)]
fn cron(mut args: Args) -> Result<Outcome> {
    for text in [
        &mut args.user,
        &mut args.cron_file,
        &mut args.insertafter,
        &mut args.insertbefore,
    ] {
        text.take_if(|text| text.is_empty());
    }
    require_one_line("name", &args.name)?;
    let place = match (&args.insertafter, &args.insertbefore) {
        (None, None) => Place::First,
        _ if !args.env => bail!("`insertafter` and `insertbefore` need env=true"),
        (Some(other), _) => Place::After(other),
        (_, Some(other)) => Place::Before(other),
    };
    let line = (args.state == State::Present)
        .then(|| args.line())
        .transpose()?;
    let store = Store::new(args.cron_file.as_deref(), args.user.as_deref())?;
    let (mut jobs, mut variables) = (Vec::new(), Vec::new());
    let outcome = store.edit(args.backup, |old| {
        let mut table = Table::new(old);
        if args.env {
            table.set_variable(&args.name, line.as_deref(), place)?
        } else {
            table.set_job(&args.name, line.as_deref())
        }
        (jobs, variables) = (table.jobs(), table.variables());
        Ok(table.into_bytes())
    })?;
    let outcome = outcome.with("jobs", jobs).with("envs", variables);
    Ok(match args.cron_file {
        Some(file) => outcome.with("cron_file", file),
        None => outcome,
    })
}

impl Args {
    fn line(&self) -> Result<String> {
        let job = self
            .job
            .as_deref()
            .unwrap_or_default()
            .trim_matches(['\r', '\n']);
        require_one_line("job", job)?;
        if self.env {
            return Ok(format!("{}=\"{job}\"", word("name", &self.name)?));
        }
        let times = [
            word("minute", &self.minute)?,
            word("hour", &self.hour)?,
            word("day", &self.day)?,
            word("month", &self.month)?,
            word("weekday", &self.weekday)?,
        ];
        let schedule = match &self.special_time {
            None => times.join(" "),
            Some(name) if times == ["*"; 5] => format!("@{name:?}").to_ascii_lowercase(),
            Some(_) => bail!("give either `special_time` or the time and date, not both"),
        };
        let comment = if self.disabled { "#" } else { "" };
        Ok(match (&self.cron_file, &self.user) {
            (None, _) => format!("{comment}{schedule} {job}"),
            (Some(_), Some(user)) => format!("{comment}{schedule} {} {job}", word("user", user)?),
            (Some(_), None) => bail!("a job in a `cron_file` needs `user`"),
        })
    }
}

/// A space in one field would shift the others, and cron would run part of them as the command.
fn word<'a>(parameter: &str, value: &'a str) -> Result<&'a str> {
    let value = value.trim();
    if value.is_empty() || value.contains(char::is_whitespace) {
        bail!("`{parameter}` must be one word, not {value:?}");
    }
    Ok(value)
}
