//! A lab that plays one round after another.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::pidfd_send_signal;
use wexec_wire::AGENT_FLAG;

use super::plan::{Harm, Plan, Timed};
use super::playbook::{self, Files};
use super::proxy::{PORT, Proxy};
use super::{Tally, audit};
use crate::{Lab, Output, PATIENCE, Running, Setup, Signal, holds_within, wait_until};

/// `compiled` is the controller's, and other labs share it.
const FIND_LEFTOVERS: &str = "find /srv/work /home/root/.wexec /home/deploy/.wexec /var/cache -name compiled -prune -o \
    '(' -name '.wexec-draft-*' -o -name 'scratch-*' -o -name 'new-*' -o -name 'note-*' ')' -print";

/// Command lines, by process id.
type Processes = BTreeMap<u32, String>;

pub struct Station {
    lab: Lab,
    files: Files,
    own_processes: Processes,
    is_brief: bool,
}

impl Station {
    pub fn start(is_brief: bool) -> Result<Station, String> {
        let lab = Setup::default().start()?;
        let is_cat = |line: &String| line.starts_with("cat");
        wait_until("the lab is at rest", || {
            processes(&lab).values().any(is_cat)
        });
        let own_processes = processes(&lab);
        lab.sh(&format!(
            "echo '[web*]:{PORT} {}' >>~/.ssh/known_hosts",
            lab.host_key()
        ));
        let station = Station {
            files: lab.inside(Files::new).expect("the lab has room"),
            lab,
            own_processes,
            is_brief,
        };
        station.visit().unwrap_or_else(|why| panic!("{why}"));
        Ok(station)
    }

    pub fn play(&self, plan: &Plan) -> Result<Tally, String> {
        let lab = &self.lab;
        lab.inside(|| self.files.prepare(plan))
            .expect("the lab has room");
        if let Some(names) = plan.evicted {
            lab.sh(&format!(
                "rm -f /home/*/.wexec/*-*/{names} /var/cache/.wexec-0/*-*/{names}"
            ));
        }
        let (output, harms) = self.run_behind_proxy(plan)?;
        let audit = || {
            let runs = |call| Ok((self.files.runs_of(&call)?, call));
            let calls: Result<Vec<_>, String> =
                lab.inside(|| playbook::calls(plan).into_iter().map(runs).collect());
            let is_impatient = self.is_brief && plan.has_silence();
            let mut tally = audit::compare(&calls?, &output, &harms, is_impatient)?;
            // What a killed agent leaves is for the next one to remove.
            if harms.contains(&Harm::KillAgent) && self.require_no_leftovers().is_err() {
                tally.insert("rounds that a later run tidied", 1);
                self.visit()?;
            }
            self.require_no_leftovers().map(|()| tally)
        };
        audit().map_err(|why| format!("{why}\nafter {harms:?} in {output}"))
    }

    /// Gives the harms that found a victim.
    fn run_behind_proxy(&self, plan: &Plan) -> Result<(Output, Vec<Harm>), String> {
        let (proxy, (answered, answers)) = (Proxy::new(&self.lab, plan.delay), mpsc::channel());
        let run = || {
            let mut run = self.lab.wexec(&self.command_line(plan)).spawn();
            let harms = self.harass(&mut run, &proxy, &answers, plan)?;
            let output = run.wait();
            proxy.release();
            match self.wait_for_rest() {
                Ok(()) => Ok((output, harms)),
                Err(why) => Err(format!("{why}\nafter {harms:?} in {output}")),
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| proxy.serve(answered));
            let ended = catch_unwind(AssertUnwindSafe(run));
            proxy.finish();
            ended.unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    fn command_line(&self, plan: &Plan) -> String {
        let hosts: String = (1..=plan.hosts).map(|host| format!("web{host},")).collect();
        let patience = match (plan.has_silence(), self.is_brief) {
            (true, true) => "-T 3 --ssh-common-args '-o ServerAliveInterval=1'",
            (true, false) => "-T 30",
            (false, _) => "-T 120",
        };
        let ahead = if plan.sends_ahead {
            ""
        } else {
            "--no-send-ahead"
        };
        format!(
            "play site.yml -i {hosts} -u deploy -e ansible_port={PORT} --json {patience} {ahead}"
        )
    }

    /// Returns when the controller has ended.
    fn harass(
        &self,
        run: &mut Running,
        proxy: &Proxy,
        answers: &Receiver<()>,
        plan: &Plan,
    ) -> Result<Vec<Harm>, String> {
        let (start, mut answered) = (Instant::now(), 0);
        let (mut waiting, mut done) = (plan.harms.iter().peekable(), Vec::new());
        while run.is_running() {
            if start.elapsed() > PATIENCE {
                let processes = processes(&self.lab);
                return Err(format!(
                    "it hangs after {done:?}, beside {processes:#?}: {}",
                    run.so_far()
                ));
            }
            if let Some(timed) = waiting.next_if(|timed| timed.after_answers <= answered) {
                thread::sleep(timed.lag);
                done.extend(self.inflict(timed, run, proxy).then_some(timed.harm));
            } else if answers.recv_timeout(Duration::from_millis(50)).is_ok() {
                answered += 1;
            }
        }
        Ok(done)
    }

    fn inflict(&self, timed: &Timed, run: &mut Running, proxy: &Proxy) -> bool {
        match timed.harm {
            Harm::KillAgent => self.kill_agent(timed.victim),
            Harm::Interrupt | Harm::InterruptTwice => {
                run.signal(Signal::INT);
                // Two signals at once would count as one.
                thread::sleep(timed.lag);
                if timed.harm == Harm::InterruptTwice && run.is_running() {
                    run.signal(Signal::INT);
                }
                true
            }
            harm => proxy.harm(timed.victim, harm),
        }
    }

    fn kill_agent(&self, victim: usize) -> bool {
        let mut agents = processes(&self.lab);
        agents.retain(|_, line| line.split(' ').nth(1) == Some(AGENT_FLAG));
        let Some(id) = agents.keys().nth(victim % agents.len().max(1)) else {
            return false;
        };
        // The id is the lab's, so only its folder names the process here.
        let folder = format!("/proc/{id}");
        let process = self
            .lab
            .inside(|| File::open(&folder).ok().filter(|_| is_agent(&folder)));
        process.is_some_and(|process| pidfd_send_signal(process, Signal::KILL).is_ok())
    }

    /// Starts and ends an agent of each user.
    fn visit(&self) -> Result<(), String> {
        let output = self
            .lab
            .wexec("run all -i web1, -u deploy -b -m ping")
            .run();
        match output.code() {
            Some(0) => self.wait_for_rest(),
            _ => Err(format!("an unharmed run failed: {output}")),
        }
    }

    fn wait_for_rest(&self) -> Result<(), String> {
        let mut left = Processes::new();
        let is_at_rest = holds_within(PATIENCE, || {
            left = processes(&self.lab);
            left.retain(|id, _| !self.own_processes.contains_key(id));
            left.is_empty()
        });
        is_at_rest
            .then_some(())
            .ok_or(format!("processes are left: {left:#?}"))
    }

    fn require_no_leftovers(&self) -> Result<(), String> {
        let left = self.lab.sh(FIND_LEFTOVERS);
        left.is_empty()
            .then_some(())
            .ok_or(format!("files are left:\n{left}"))
    }
}

/// A program that an agent starts has the agent's command line until its `exec`.
fn is_agent(process: &str) -> bool {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    let read = |name| fs::read_to_string(format!("{process}/{name}")).unwrap_or_default();
    let stat = read("stat");
    let after_name = stat.rsplit(") ").next().unwrap_or_default();
    let flags = after_name
        .split(' ')
        .nth(6)
        .and_then(|flags| flags.parse::<u64>().ok());
    flags.is_some_and(|flags| flags & FORKED_WITHOUT_EXEC == 0)
        && read("cmdline").split('\0').nth(1) == Some(AGENT_FLAG)
}

fn processes(lab: &Lab) -> Processes {
    let describe = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let line = fs::read(entry.path().join("cmdline")).ok()?;
        Some((id, String::from_utf8_lossy(&line).replace('\0', " ")))
    };
    lab.inside(|| {
        let entries = fs::read_dir("/proc").expect("the lab has /proc");
        entries.flatten().filter_map(describe).collect()
    })
}
