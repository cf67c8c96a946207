//! The page of a rehearsal.

use anyhow::Result;
use minijinja::context;
use stocktake_rehearse::{Report, SLICE_MS};

use super::page::templates;
use crate::rehearse::Rehearsal;

/// The most bars that the chart of requests has.
const BARS_MAX: i64 = 300;

/// The shortest of 100, 200, 500, 1,000… ms that goes into `span` at most `count` times.
fn round_step(span: i64, count: i64) -> i64 {
    let mut steps = (0..12).flat_map(|power| [1, 2, 5].map(|n| n * SLICE_MS * 10_i64.pow(power)));
    steps.find(|step| span <= step * count).unwrap_or(span)
}

pub fn render(setting: &str, answers: &[(&str, String)], rehearsal: &Rehearsal) -> Result<String> {
    let Report { load, runs, pods, .. } = &rehearsal.report;
    let times = (load.slices.iter().flat_map(|slice| [slice.at_ms, slice.at_ms + SLICE_MS]))
        .chain(runs.iter().map(|run| (run.began_ms + run.ms) as i64))
        .chain(pods.iter().filter_map(|pod| Some(pod.switched_ms? as i64)));
    let (first, last) = times.fold((0, 0), |(first, last), ms| (ms.min(first), ms.max(last)));
    let tick = round_step(last - first, 10);
    let (first, last) = (first.div_euclid(tick) * tick, (last.div_euclid(tick) + 1) * tick);
    let ticks: Vec<_> = (first / tick..=last / tick).map(|number| number * tick).collect();

    // Each bar is its start, and the rates a second of requests served and throttled.
    let bar_ms = round_step(last - first, BARS_MAX);
    let mut bars: Vec<(i64, f64, f64)> = Vec::new();
    for group in
        load.slices.chunk_by(|a, b| a.at_ms.div_euclid(bar_ms) == b.at_ms.div_euclid(bar_ms))
    {
        let rate = |count: u64| count as f64 * 1000.0 / bar_ms as f64;
        let served = rate(group.iter().map(|slice| slice.requests).sum());
        let throttled = rate(group.iter().map(|slice| slice.throttled).sum());
        bars.push((group[0].at_ms.div_euclid(bar_ms) * bar_ms, served, throttled));
    }
    let rates = bars.iter().map(|(_, served, throttled)| served + throttled);
    let rate_max = rates.fold(load.limit_per_second as f64, f64::max);

    let mut templates = templates()?;
    templates.add_template("morning.html", include_str!("morning.html"))?;
    let page = context! { setting, answers, rehearsal, first, last, ticks, bars, bar_ms, rate_max };
    Ok(templates.get_template("morning.html")?.render(page)?)
}
