//! Results on standard output, progress and errors on standard error, and the exit status.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use stocktake_suite::harness::Verdict;

/// Where a command reports.
#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// Writes to standard output. A reader that has gone, as `head` does, changes no verdict.
fn print(text: impl Display) {
    let _ = write!(std::io::stdout().lock(), "{text}");
}

impl Output {
    /// Prints `text`, unless JSON was asked for.
    pub fn text(self, text: impl Display) {
        if !self.json {
            print(text);
        }
    }

    /// Prints `value`, if JSON was asked for.
    pub fn json(self, value: &impl Serialize) -> anyhow::Result<()> {
        if self.json {
            print(serde_json::to_string_pretty(value)? + "\n");
        }
        Ok(())
    }

    /// On GitHub Actions, prints workflow `commands`, without spoiling any JSON.
    pub fn annotate(self, commands: &str) {
        match std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
            true if self.json => eprint!("{commands}"),
            true => print(commands),
            false => {}
        }
    }

    /// A bar for `total` things, or a count if that is not known. It shows on a terminal only.
    pub fn progress(self, label: &str, total: Option<u64>) -> ProgressBar {
        let (bar, template) = match total {
            Some(total) => (ProgressBar::new(total), "{prefix} {wide_bar} {human_pos}/{human_len}"),
            None => (ProgressBar::no_length(), "{prefix} {spinner} {human_pos} in {elapsed}"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates above are valid");
        bar.enable_steady_tick(Duration::from_millis(200));
        bar.with_style(style).with_prefix(label.to_string())
    }

    /// A sign of life for work that cannot be counted. It shows on a terminal only.
    pub fn spinner(self, label: &'static str) -> ProgressBar {
        let spinner = ProgressBar::new_spinner().with_message(label);
        spinner.enable_steady_tick(Duration::from_millis(200));
        spinner
    }

    /// The exit status for a command's result, after reporting any error.
    pub fn exit(self, result: anyhow::Result<Verdict>) -> ExitCode {
        ExitCode::from(match result {
            Ok(Verdict::Pass) => 0,
            Ok(Verdict::Fail) => 1,
            Ok(Verdict::Inconclusive) => 3,
            Err(error) => {
                eprintln!("error: {error:#}");
                let _ = self.json(&serde_json::json!({ "error": format!("{error:#}") }));
                2
            }
        })
    }
}

/// `word` as a POSIX shell reads it back.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,@%+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
