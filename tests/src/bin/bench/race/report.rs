//! A race's results, as a table and as a chart.

use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result};
use wexec_tests::built;

use super::name;
use super::runner::Runner;
use super::workload::Workload;
use crate::measure::Finding;

#[derive(Clone, Copy)]
pub enum Cell {
    Took(Duration),
    Refuses,
    Fails,
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cell::Took(time) => {
                let seconds = time.as_secs_f64();
                let decimals = (2.0 - seconds.log10().floor()).clamp(0.0, 3.0) as usize;
                write!(f, "{seconds:.decimals$}")
            }
            Cell::Refuses => f.write_str("refuses"),
            Cell::Fails => f.write_str("fails"),
        }
    }
}

pub struct Row {
    pub workload: Workload,
    pub cells: Vec<(Runner, Cell)>,
}

impl Row {
    /// `None` if wexec or the goal's yardstick has no time.
    pub fn finding(&self) -> Option<Finding> {
        let (yardstick, theirs) = self.yardstick()?;
        let ours = ("wexec", self.time(Runner::Wexec)?);
        let goal = self.workload.goal().0.recip();
        Some(Finding::ratio(ours, (yardstick.title(), theirs), goal))
    }

    fn yardstick(&self) -> Option<(Runner, Duration)> {
        let runners = self.workload.goal().1.iter();
        let times = runners.filter_map(|runner| Some((*runner, self.time(*runner)?)));
        times.min_by_key(|(_, time)| *time)
    }

    fn cell(&self, runner: Runner) -> Option<Cell> {
        let found = self.cells.iter().find(|(known, _)| *known == runner);
        found.map(|(_, cell)| *cell)
    }

    fn time(&self, runner: Runner) -> Option<Duration> {
        match self.cell(runner)? {
            Cell::Took(time) => Some(time),
            Cell::Refuses | Cell::Fails => None,
        }
    }
}

pub fn table(runners: &[Runner], rows: &[Row]) -> String {
    let titles: Vec<_> = runners.iter().map(|runner| runner.title()).collect();
    let mut table = format!(
        "| workload | {} | times as fast | goal |\n",
        titles.join(" | ")
    );
    table += &format!("|---|{}\n", "--:|".repeat(runners.len() + 2));
    for row in rows {
        let workload = row.workload;
        table += &format!("| `{}`: {} |", name(workload), workload.description());
        for runner in runners {
            table += &row
                .cell(*runner)
                .map_or(" |".to_owned(), |cell| format!(" {cell} |"));
        }
        let speed = row
            .finding()
            .map(|finding| format!(" {:.1}", finding.figure.recip()));
        table += &format!("{} | {} |\n", speed.unwrap_or_default(), workload.goal().0);
    }
    table
}

const WIDTH: f64 = 760.0;
const LEFT: f64 = 190.0;
const RIGHT: f64 = WIDTH - 25.0;
const TOP: f64 = 36.0;
const ROW: f64 = 36.0;
/// Like the colours of the marks, it shows on white and on black.
const GREY: &str = "#7b838c";

/// A mark for each time, on a logarithmic axis.
pub fn chart(runners: &[Runner], rows: &[Row]) -> String {
    let power = |row: &Row, runner: &Runner| Some(row.time(*runner)?.as_secs_f64().log10());
    let powers =
        (rows.iter()).flat_map(|row| runners.iter().filter_map(move |runner| power(row, runner)));
    let (least, most) = powers.fold((-1.0, 0.0), |(least, most): (f64, f64), power| {
        (least.min(power.floor()), most.max(power.ceil()))
    });
    let x = |power: f64| LEFT + (RIGHT - LEFT) * (power - least) / (most - least);
    let bottom = TOP + ROW * rows.len() as f64;
    let text = |x: f64, y: f64, anchor: &str, words: &str| {
        format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}">{words}</text>"#)
    };
    let rule = |path: String| format!(r#"<path d="{path}" stroke="{GREY}" opacity=".3"/>"#);

    let height = bottom + 26.0;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="{GREY}">"#
        ),
        "<title>The time of each tool on each workload; further left is faster</title>".to_owned(),
    ];
    let mut legend_x = 60.0;
    for runner in runners {
        parts.push(mark(*runner, legend_x, 14.0));
        parts.push(text(legend_x + 11.0, 18.0, "start", runner.title()));
        legend_x += 40.0 + 6.5 * runner.title().len() as f64;
    }
    for power in least as i32..=most as i32 {
        let x = x(power.into());
        parts.push(rule(format!("M{x:.0} {TOP}V{bottom}")));
        parts.push(text(
            x,
            bottom + 18.0,
            "middle",
            &format!("{} s", 10f64.powi(power)),
        ));
    }
    for (index, row) in rows.iter().enumerate() {
        let y = TOP + ROW * (index as f64 + 0.5);
        parts.push(rule(format!("M{LEFT} {}H{RIGHT}", y + ROW / 2.0)));
        parts.push(text(
            LEFT - 10.0,
            y + 4.0,
            "end",
            row.workload.description(),
        ));
        for (place, runner) in runners.iter().enumerate() {
            // Marks are staggered, so that equal times hide none.
            let y = y + 3.0 * (place as f64 - (runners.len() - 1) as f64 / 2.0);
            parts.extend(power(row, runner).map(|power| mark(*runner, x(power), y)));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}

fn mark(runner: Runner, x: f64, y: f64) -> String {
    const DIAMOND: &str = "m0-5 5 5-5 5-5-5z";
    let (shape, colour, is_filled) = match runner {
        Runner::Ansible => ("m-4-4h8v8h-8z", "#d9534f", true),
        Runner::Mitogen => ("m-4-4h8v8h-8z", "#c98200", false),
        Runner::Pyinfra => ("m0-5 5 9h-10z", "#b56bc4", true),
        Runner::Volant => (DIAMOND, "#2f86d6", true),
        Runner::VolantBatch => (DIAMOND, "#2f86d6", false),
        Runner::Floor => ("m0-7v14", GREY, false),
        Runner::Wexec => ("m-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0", "#14a06b", true),
    };
    let fill = if is_filled { colour } else { "none" };
    format!(
        r#"<path d="M{x:.1} {y:.1}{shape}" fill="{fill}" stroke="{colour}" stroke-width="1.5"/>"#
    )
}

/// Replaces what stands between the two markers in the page.
pub fn publish(table: &str, chart: &str) -> Result<()> {
    const START: &str = "<!-- race -->\n";
    const END: &str = "<!-- /race -->";
    const IMAGE: &str = "![The same times, on a logarithmic axis](performance.svg)";
    let path = built::root().join("docs/performance.md");
    let page = fs::read_to_string(&path)?;
    let parts = page.split_once(START).zip(page.split_once(END));
    let ((before, _), (_, after)) = parts.context("docs/performance.md has lost its markers")?;
    fs::write(
        &path,
        format!("{before}{START}\n{table}\n{IMAGE}\n\n{END}{after}"),
    )?;
    Ok(fs::write(path.with_extension("svg"), chart)?)
}
