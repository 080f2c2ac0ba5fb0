//! The soak: random playbooks over SSH, harmed at random, and an audit after each.

mod audit;
mod plan;
mod playbook;
mod proxy;
mod station;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use plan::Plan;
use station::Station;

/// What to run. A seed and a round's number decide all that is planned for it.
pub struct Soak {
    pub seed: u64,
    pub rounds: Box<dyn Iterator<Item = u64> + Send>,
    /// No round starts after this long.
    pub time: Duration,
    /// Each has one round at a time, so that what is left in it is that round's.
    pub labs: usize,
    /// A lab's pause after each round.
    pub rest: Duration,
    /// Keeps the files small, and has the controller give up a silent link within seconds.
    pub is_brief: bool,
}

/// How often each thing happened.
pub type Tally = BTreeMap<&'static str, usize>;

#[derive(Default)]
pub struct Findings {
    pub tally: Tally,
    /// For each round that failed: what went wrong, and how to repeat it.
    pub failures: Vec<String>,
}

impl Soak {
    /// Starts no round after a failure. An error says why no lab can run here.
    pub fn run(self) -> Result<Findings, String> {
        let Soak {
            seed,
            rounds,
            time,
            labs,
            rest,
            is_brief,
        } = self;
        let start = Instant::now();
        let (rounds, findings) = (Mutex::new(rounds), Mutex::<Findings>::default());
        let next = || {
            let goes_on = start.elapsed() < time && findings.lock().unwrap().failures.is_empty();
            goes_on.then(|| rounds.lock().unwrap().next())?
        };
        let work = || {
            let station = Station::start(is_brief)?;
            while let Some(round) = next() {
                let ended = play(&station, seed, round, is_brief);
                let mut findings = findings.lock().unwrap();
                match ended {
                    Ok(tally) => (tally.into_iter()).for_each(|(what, count)| {
                        *findings.tally.entry(what).or_default() += count
                    }),
                    Err(failure) => findings.failures.push(failure),
                }
                drop(findings);
                thread::sleep(rest);
            }
            Ok::<_, String>(())
        };
        thread::scope(|scope| {
            let labs: Vec<_> = (0..labs).map(|_| scope.spawn(work)).collect();
            (labs.into_iter()).try_for_each(|lab| lab.join().expect("a lab can be furnished"))
        })?;
        Ok(findings.into_inner().unwrap())
    }
}

fn play(station: &Station, seed: u64, round: u64, is_brief: bool) -> Result<Tally, String> {
    let plan = Plan::new(seed, round, is_brief);
    let ended = catch_unwind(AssertUnwindSafe(|| station.play(&plan)));
    let ended = ended.unwrap_or_else(|_| Err("the harness panicked".to_owned()));
    ended.map_err(|why| {
        let brief = if is_brief { " --brief" } else { "" };
        format!(
            "seed {seed}, round {round}: {why}\n--- harms\n{:?}\n--- playbook\n{}\
                 To repeat it: cargo xtask soak --seed {seed} --round {round}{brief}",
            plan.harms,
            playbook::text(&plan),
        )
    })
}
