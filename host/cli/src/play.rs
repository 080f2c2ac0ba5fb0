//! `wexec play`: playbooks.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::exit::Exit;
use crate::flags::SessionFlags;
use crate::session::Session;

#[derive(Args)]
pub struct PlayFlags {
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    /// Run only the tasks with one of these tags; may be repeated
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Leave out the tasks with one of these tags; may be repeated
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    skip_tags: Vec<String>,
    /// Leave out the tasks before the one with this name
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,
    /// Run handlers on hosts that have failed, too
    #[arg(long)]
    force_handlers: bool,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn play(flags: PlayFlags) -> Result<Exit> {
    let folder = std::path::absolute(&flags.playbooks[0])?.with_file_name("");
    let mut session = Session::open(&flags.session, Some(&folder))?;
    let trimmed = |tags: &[String]| tags.iter().map(|tag| tag.trim().to_owned()).collect();
    let settings = &mut session.settings;
    (settings.tags, settings.skip_tags) = (trimmed(&flags.tags), trimmed(&flags.skip_tags));
    settings.start_at_task = flags.start_at_task;
    settings.force_handlers |= flags.force_handlers;
    let hosts = session.inventory.hosts().count();
    session.drive(hosts, async |_, engine| {
        let playbooks: Vec<_> = flags
            .playbooks
            .iter()
            .map(|path| engine.load(path))
            .collect::<Result<_, _>>()?;
        for playbook in &playbooks {
            if !engine.play(playbook).await? {
                break;
            }
        }
        Ok(())
    })
}
