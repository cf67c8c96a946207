//! Progress on stderr. It is drawn only on a terminal, and cleared when dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar that the library moves.
pub struct Meter(pub ProgressBar);

impl refcat_catalog::Progress for Meter {
    fn expect(&self, units: u64) {
        self.0.inc_length(units);
    }

    fn advance(&self, units: u64) {
        self.0.inc(units);
    }
}

fn styled(template: &str, doing: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    let bar = ProgressBar::new(0).with_style(style).with_message(doing);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

/// For work of unknown length.
pub fn spinner(doing: &'static str) -> ProgressBar {
    styled("{spinner} {msg} {elapsed}", doing)
}

/// For `length` things.
pub fn items(doing: &'static str, length: usize) -> ProgressBar {
    let bar = styled("{msg} {wide_bar} {pos}/{len} {eta}", doing);
    bar.set_length(length as u64);
    bar
}

/// For bytes. The caller sets the length once it knows it.
pub fn bytes(doing: &'static str) -> ProgressBar {
    styled("{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}", doing)
}
