//! What a round runs, and what is done to it.

use std::time::Duration;

pub struct Plan {
    pub hosts: usize,
    pub is_free: bool,
    pub sends_ahead: bool,
    pub tasks: Vec<Task>,
    /// Which files of the targets' caches are removed first.
    pub evicted: Option<&'static str>,
    /// Of each direction of each connection.
    pub delay: Duration,
    /// In the order in which they come.
    pub harms: Vec<Timed>,
}

pub struct Task {
    pub work: Work,
    /// More than one make a loop.
    pub items: usize,
    pub becomes: bool,
    pub ignores_unreachable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Append,
    SlowAppend,
    /// Its failure is ignored.
    FailingAppend,
    Script,
    Edit,
    ValidatedEdit,
    Write,
    Link,
    Copy,
    /// Of more than the wire lets be under way.
    LargeCopy,
    Fetch,
}

/// Progress is the clock, so that a harm meets about the same call on a slower machine.
#[derive(Debug)]
pub struct Timed {
    /// How often the targets have sent something by then.
    pub after_answers: usize,
    pub lag: Duration,
    /// Picks among the connections or agents that there are.
    pub victim: usize,
    pub harm: Harm,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Harm {
    Cut,
    /// The target does not learn of it while the run lasts.
    CutUnnoticed,
    Stall(Way, Duration),
    /// A stall that lasts until the controller has ended.
    Silence(Way),
    KillAgent,
    Interrupt,
    InterruptTwice,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Way {
    ToTarget,
    ToController,
    Both,
}

impl Harm {
    pub fn name(self) -> &'static str {
        match self {
            Harm::Cut | Harm::CutUnnoticed => "cuts",
            Harm::Stall(..) => "stalls",
            Harm::Silence(_) => "stalls without end",
            Harm::KillAgent => "agents killed",
            Harm::Interrupt | Harm::InterruptTwice => "interrupts",
        }
    }
}

impl Plan {
    pub fn new(seed: u64, round: u64, is_brief: bool) -> Plan {
        let dice = &mut Dice(Dice(seed).roll() ^ Dice(!round).roll());
        let hosts = dice.pick(&[1, 1, 1, 2, 3]);
        let (becoming, persisting) = (dice.pick(&[0, 0, 30, 100]), dice.pick(&[0, 0, 0, 30, 100]));
        let tasks: Vec<_> = (0..4 + dice.below(9))
            .map(|_| Task::new(dice, becoming, persisting, is_brief))
            .collect();
        let calls: usize = tasks.iter().map(|task| task.items).sum();
        let mut harms = Vec::<Timed>::new();
        for _ in 0..dice.pick(&[0, 1, 1, 1, 2, 2, 3, 4]) {
            let harm = harm(dice, is_brief);
            // Several silences would add up to a hang, and a third Ctrl-C waits for no report.
            let is_single = !matches!(harm, Harm::Cut | Harm::CutUnnoticed | Harm::KillAgent);
            if !(is_single && harms.iter().any(|other| other.harm.name() == harm.name())) {
                harms.push(Timed {
                    after_answers: 1 + dice.below(hosts * (ANSWERS_OF_A_LOGIN + 2 * calls)),
                    lag: Duration::from_micros(dice.below(8000) as u64),
                    victim: dice.below(60),
                    harm,
                });
            }
        }
        harms.sort_by_key(|timed| timed.after_answers);
        Plan {
            hosts,
            is_free: dice.percent(35),
            sends_ahead: dice.percent(90),
            tasks,
            evicted: match dice.below(50) {
                0 if !is_brief => Some("*"),
                1..5 => Some("[0-9a-f][0-9a-f][0-9a-f]*"),
                _ => None,
            },
            delay: Duration::from_millis(dice.pick(&[0, 0, 2, 10, 25])),
            harms,
        }
    }

    pub fn has_silence(&self) -> bool {
        (self.harms.iter()).any(|timed| matches!(timed.harm, Harm::Silence(_)))
    }
}

const ANSWERS_OF_A_LOGIN: usize = 10;

impl Task {
    fn new(dice: &mut Dice, becoming: usize, persisting: usize, is_brief: bool) -> Task {
        use Work::*;
        let work = match dice.below(20) {
            0..5 => Append,
            5..8 => SlowAppend,
            8..10 => Edit,
            10..12 => ValidatedEdit,
            12 if !is_brief => LargeCopy,
            12..14 => Copy,
            _ => dice.pick(&[FailingAppend, Script, Script, Write, Link, Fetch]),
        };
        Task {
            work,
            items: if work == LargeCopy {
                1
            } else {
                dice.pick(&[1, 1, 1, 3, 5])
            },
            becomes: dice.percent(becoming),
            ignores_unreachable: dice.percent(persisting),
        }
    }
}

fn harm(dice: &mut Dice, is_brief: bool) -> Harm {
    let way = dice.pick(&[Way::ToTarget, Way::ToController, Way::Both]);
    // An agent starts no call that was sent ahead after three silent seconds, and is pinged after ten.
    let stalls: &[u64] = if is_brief {
        &[200, 3300]
    } else {
        &[200, 2900, 3300, 12_000]
    };
    match dice.below(20) {
        0..3 => Harm::Cut,
        3..5 => Harm::CutUnnoticed,
        5..9 => Harm::Stall(way, Duration::from_millis(dice.pick(stalls))),
        9 => Harm::Silence(way),
        10..16 => Harm::KillAgent,
        16..19 => Harm::Interrupt,
        _ => Harm::InterruptTwice,
    }
}

/// SplitMix64, so that a seed means the same whatever the versions of libraries.
pub struct Dice(pub u64);

impl Dice {
    pub fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.roll() % limit as u64) as usize
    }

    fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
