//! Reports and failures as plain text.

use std::fmt::{Display, Formatter, Result};

use super::{BOUNDS, CastReport, Failure, Report, RuleStatus, Story, Verdict};

impl Display for Verdict {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        })
    }
}

impl Display for RuleStatus {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "FAIL",
            Self::Skipped => "skipped",
            Self::Unexercised => "unexercised",
        })
    }
}

/// A backend's words may hold control characters, which a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// "1 file", "2,000 files".
pub fn counted(count: u64, name: &str) -> String {
    format!("{} {name}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `count` with its thousands marked.
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// A GitHub workflow command, such as `error`, in which the values and `body` stay text.
pub fn annotation(command: &str, properties: &[(&str, &str)], body: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |(name, value): &(&str, &str)| {
        format!("{name}={}", data(value).replace(':', "%3A").replace(',', "%2C"))
    };
    let properties: Vec<_> = properties.iter().map(property).collect();
    format!("::{command} {}::{}\n", properties.join(","), data(body))
}

/// Markdown without its links' targets.
pub fn unlinked(text: &str) -> String {
    let pieces = text.split("](").enumerate().map(|(at, piece)| match piece.split_once(')') {
        Some((_, after)) if at > 0 => after,
        _ => piece,
    });
    pieces.collect::<String>().replace('[', "")
}

impl Display for Story {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if !self.setting.is_empty() {
            writeln!(f, "  Given: {}.", self.setting.join("; "))?;
        }
        let width = self.lines.len().to_string().len();
        for (at, line) in self.lines.iter().enumerate() {
            writeln!(f, "  {:>width$}. {}", at + 1, printable(line))?;
        }
        Ok(())
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(
            f,
            "FAIL {} ({}; {})",
            self.violation.rule,
            self.rules_file,
            unlinked(self.source)
        )?;
        writeln!(f, "  {}\n", self.holds_when)?;
        if self.story.lines.is_empty() {
            writeln!(f, "  It did not happen again when its steps were repeated.")?;
        }
        writeln!(f, "{}", self.story)?;
        writeln!(f, "  Expected: {}", printable(&self.violation.expected))?;
        writeln!(f, "  Found:    {}", printable(&self.violation.found))?;
        self.replay.iter().try_for_each(|replay| writeln!(f, "  Replay:   {replay}"))
    }
}

impl Report {
    fn write_casts(&self, f: &mut Formatter<'_>) -> Result {
        let width = self.casts.iter().map(|cast| cast.name.len()).max().unwrap_or(0);
        writeln!(f, "\n  {:width$}  crash points  interleavings", "cast")?;
        for CastReport { name, crash_points, interleavings, is_complete } in &self.casts {
            let (count, note) =
                (grouped(*interleavings), if *is_complete { "" } else { " so far" });
            writeln!(f, "  {name:width$}  {crash_points:>12}  {count:>13}{note}")?;
        }
        writeln!(f, "\n  Bounds:")?;
        BOUNDS.split_inclusive(". ").try_for_each(|line| writeln!(f, "  - {}", line.trim_end()))
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let name = printable(&self.name);
        if let Some(failure) = &self.failure {
            let runs = grouped(self.scenarios + self.fixed_cases);
            let (seed, seconds) = (self.seed, self.seconds);
            writeln!(f, "{name}: fail in scenario {runs}, after {seconds:.1} s (seed {seed})\n")?;
            return write!(f, "{failure}");
        }
        let width = self.rules.iter().map(|rule| rule.text.id.len()).max().unwrap_or(0);
        writeln!(f, "{name}\n  {:width$}  {:10}  {:>11}  result", "rule", "profile", "exercised")?;
        for rule in &self.rules {
            let note = match &rule.text.skipped {
                Some(why) => format!(": {why}"),
                None if rule.known => " (known)".into(),
                None => String::new(),
            };
            let (text, status) = (&rule.text, rule.status);
            let count = if text.skipped.is_some() { "-".into() } else { grouped(rule.exercised) };
            writeln!(f, "  {:width$}  {:10}  {count:>11}  {status}{note}", text.id, text.profile)?;
        }
        let [random, fixed, requests] =
            [self.scenarios, self.fixed_cases, self.storage_requests].map(grouped);
        let runs = if self.casts.is_empty() {
            format!("{random} random scenarios and {fixed} fixed ones")
        } else {
            self.write_casts(f)?;
            format!("{fixed} runs")
        };
        // Where storage is out of sight, so are its requests and its races.
        let is_seen = self.storage_requests > 0;
        let did = if is_seen { format!("made {requests} storage requests") } else { "ran".into() };
        writeln!(f, "\n  {runs} {did} in {:.1} s.", self.seconds)?;
        let [committed, raced, crashed] =
            [self.mix.committed, self.mix.lost_race, self.mix.mid_write_crash].map(|x| x * 100.0);
        if self.scenarios > 0 && is_seen {
            writeln!(
                f,
                "  {committed:.0}% of operations committed; {raced:.0}% of scenarios held a lost \
                 race, {crashed:.0}% a crash in mid-write."
            )?;
        }
        self.reasons.iter().try_for_each(|reason| writeln!(f, "  {reason}"))?;
        writeln!(f, "{name}: {} (seed {}, digest {})", self.verdict, self.seed, self.trace_digest)
    }
}
