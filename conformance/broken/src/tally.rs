//! Hunts summed up, as lines of text.

use std::fmt::{Display, Formatter, Result};

use stocktake_suite::harness::Failure;

use crate::{About, Hunt};

/// The median, or the greater of the middle two, and the greatest. Zeros if there are none.
fn spread<T: Copy + Default + PartialOrd>(values: impl Iterator<Item = T>) -> (T, T) {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|one, other| one.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal));
    let at = |index: usize| values.get(index).copied().unwrap_or_default();
    (at(values.len() / 2), at(values.len().saturating_sub(1)))
}

/// The hunts of one backend, one for each seed.
pub struct Tally<'a>(pub &'a [Hunt]);

impl Tally<'_> {
    /// What stands above the lines.
    pub fn heading() -> String {
        format!(
            "{:34} {:24} {:>9} {:>8} {:>10}",
            "backend", "rule", "scenarios", "seconds", "operations"
        )
    }

    /// The failure that is quickest to read.
    pub fn shortest(&self) -> Option<&Failure> {
        let failures = self.0.iter().filter_map(|hunt| hunt.failure.as_ref());
        failures.min_by_key(|failure| {
            let words: usize = failure.story.lines.iter().map(String::len).sum();
            (failure.story.lines.is_empty(), failure.operations, words)
        })
    }
}

impl Display for Tally<'_> {
    /// One line of medians.
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let Some(Hunt { about, .. }) = self.0.first() else { return Ok(()) };
        let (scenarios, _) = spread(self.0.iter().map(|hunt| hunt.scenarios));
        let (seconds, _) = spread(self.0.iter().map(|hunt| hunt.seconds));
        write!(f, "{:34} {:24} {scenarios:>9} {seconds:>8.2} ", about.name, about.rule)?;
        match self.0.iter().find(|hunt| !hunt.caught) {
            Some(hunt) => write!(f, "ESCAPED on seed {}", hunt.seed),
            None => write!(f, "{:>10}", spread(self.0.iter().filter_map(|h| h.operations)).0),
        }
    }
}

/// All the hunts of a selftest.
pub struct Totals<'a>(pub &'a [Hunt]);

impl Display for Totals<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let caught = self.0.iter().filter(|hunt| hunt.caught);
        write!(f, "Caught {} of {}.", caught.clone().count(), self.0.len())?;
        if caught.clone().next().is_none() {
            return Ok(());
        }
        let (median, slowest) = spread(caught.clone().map(|hunt| hunt.seconds));
        let (operations, most) = spread(caught.clone().filter_map(|hunt| hunt.operations));
        write!(
            f,
            " Time to find: median {median:.2} s, slowest {slowest:.1} s. Operations after \
             shrinking: median {operations}, most {most}."
        )?;
        match caught.filter(|hunt| !hunt.is_minimal).count() {
            0 => Ok(()),
            count => write!(f, " Shrinking was cut short for {count}."),
        }
    }
}

/// All the hunts of a selftest, as the table in `docs/selftest.md`.
pub struct Markdown<'a>(pub &'a [Hunt]);

impl Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "{}\n", Totals(self.0))?;
        writeln!(
            f,
            "| Backend | Mistake | Source | Rule | Scenarios | Seconds | Slowest | Operations |"
        )?;
        writeln!(f, "|---|---|---|---|--:|--:|--:|--:|")?;
        for hunts in self.0.chunk_by(|one, next| one.about == next.about) {
            let About { name, mistake, source, rule } = hunts[0].about;
            let (scenarios, _) = spread(hunts.iter().map(|hunt| hunt.scenarios));
            let (seconds, slowest) = spread(hunts.iter().map(|hunt| hunt.seconds));
            let operations = match hunts.iter().filter(|hunt| !hunt.caught).count() {
                0 => spread(hunts.iter().filter_map(|hunt| hunt.operations)).0.to_string(),
                escapes => format!("escaped {escapes} of {}", hunts.len()),
            };
            writeln!(
                f,
                "| `{name}` | {mistake} | {source} | `{rule}` | {scenarios} | {seconds:.2} | \
                 {slowest:.2} | {operations} |"
            )?;
        }
        Ok(())
    }
}
