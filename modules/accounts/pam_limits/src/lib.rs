use std::path::PathBuf;

use text_file::{lines, require_one_line, splice};
use wexec_sdk::files::Replace;
use wexec_sdk::{Error, Outcome, Result, bail, raw_bytes};

const ITEMS: &str = "as chroot core cpu data fsize locks maxlogins maxsyslogins memlock msgqueue \
                     nice nofile nproc priority rss rtprio sigpending stack";

/// Keep a resource limit in limits.conf.
#[derive(wexec_sdk::Args)]
struct Args {
    /// Whom it is for: a user, `@group`, `*` or a range of ids.
    domain: String,
    /// Which limit; `-` is both.
    limit_type: LimitType,
    /// What is limited, such as `nofile`. limits.conf(5) has the list.
    limit_item: String,
    /// A number, or `unlimited`, `infinity` or `-1`. For `nice` and `priority`, -20 to 19.
    value: String,
    /// Keep a value in the file that is higher.
    use_max: bool,
    /// Keep a value in the file that is lower.
    use_min: bool,
    /// A comment for the line, when it is written.
    #[arg(default = "")]
    comment: String,
    /// The file. It is created if its folder exists.
    #[arg(default = "/etc/security/limits.conf")]
    dest: PathBuf,
    /// Keep the old content beside the file.
    backup: bool,
}

#[derive(wexec_sdk::Args)]
enum LimitType {
    Hard,
    Soft,
    #[arg(rename = "-")]
    Both,
}

#[wexec_sdk::module(
    write = ["{dest}"],
    example = "- pam_limits:\n    domain: postgres\n    limit_type: soft\n    limit_item: nofile\n    value: '65536'"
)]
fn pam_limits(args: Args) -> Result<Outcome> {
    args.check()?;
    let mut message = String::new();
    let replaced = Replace::new(&args.dest).backup(args.backup).edit(|old| {
        let new;
        (new, message) = args.apply(old.unwrap_or_default())?;
        Ok(Some(new).filter(|new| Some(&new[..]) != old))
    })?;
    Ok(Outcome::from(replaced).msg(message))
}

impl Args {
    fn check(&self) -> Result<()> {
        if self.use_max && self.use_min {
            bail!("give `use_max` or `use_min`, not both");
        }
        if !ITEMS.split(' ').any(|item| item == self.limit_item) {
            bail!(
                "`limit_item` must be one of {ITEMS}; not {}",
                self.limit_item
            );
        }
        for (name, word) in [("domain", &self.domain), ("value", &self.value)] {
            if word.is_empty() || word.contains(|c: char| c.is_whitespace() || c == '#') {
                bail!("`{name}` must be one word without a #, not {word:?}");
            }
        }
        require_one_line("comment", &self.comment)?;
        self.amount(&self.value).map(drop)
    }

    /// A value's place in the order of values.
    fn amount(&self, value: &str) -> Result<i128> {
        let (amount, allowed) = match (&*self.limit_item, value) {
            ("nice" | "priority", _) => (
                value.parse().ok().filter(|level| (-20..20).contains(level)),
                "from -20 to 19",
            ),
            ("chroot", _) if value.starts_with('/') => return Ok(0),
            (_, "unlimited" | "infinity" | "-1") => return Ok(i128::MAX),
            _ => (
                value.parse().ok().filter(|amount| *amount >= 0),
                "a number from 0, unlimited, infinity or -1",
            ),
        };
        amount.ok_or_else(|| {
            Error::new(format!(
                "a value of {} must be {allowed}, not {value}",
                self.limit_item
            ))
        })
    }

    /// The new content, and the limit's line.
    fn apply(&self, old: &[u8]) -> Result<(Vec<u8>, String)> {
        let kind = match self.limit_type {
            LimitType::Hard => "hard",
            LimitType::Soft => "soft",
            LimitType::Both => "-",
        };
        let key = [&self.domain, kind, &self.limit_item];
        let written = |old_comment: &str| {
            let comment = if self.comment.is_empty() {
                old_comment
            } else {
                &self.comment
            };
            let mark = if comment.is_empty() { "" } else { "\t#" };
            format!("{}\t{}{mark}{comment}\n", key.join("\t"), self.value)
        };
        let (mut new, mut last) = (old[..text_file::start(old)].to_vec(), None);
        for line in lines(old) {
            let text = raw_bytes::decode(line.bytes);
            let (setting, comment) = text.split_once('#').unwrap_or((&text, ""));
            match setting.split_whitespace().collect::<Vec<_>>()[..] {
                [domain, kind, item, value] if [domain, kind, item] == key => {
                    if self.accepts(value)? {
                        new.extend(line.bytes);
                        last = Some(text.to_string());
                    } else {
                        new.extend(&*raw_bytes::encode(
                            last.insert(written(comment.trim_end())),
                        ));
                    }
                }
                _ => new.extend(line.bytes),
            }
        }
        Ok(match last {
            Some(line) => (new, line),
            None => (
                splice(old, old.len()..old.len(), written("").as_bytes()),
                written(""),
            ),
        })
    }

    fn accepts(&self, found: &str) -> Result<bool> {
        Ok(found == self.value
            || self.use_max && self.amount(found)? >= self.amount(&self.value)?
            || self.use_min && self.amount(found)? <= self.amount(&self.value)?)
    }
}
