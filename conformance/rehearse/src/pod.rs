//! A server of the public catalog, which refreshes on a timer.

use std::cell::Cell;

use refcat_catalog::Catalog;
use stocktake_spec::Instant;
use stocktake_spec::operation::EditionRef;

use crate::Pod;
use crate::clock::{micros, plus_micros};
use crate::morning::Morning;

/// How often a pod may fail to refresh, once the job is over, before it is left behind.
const FAILURES_MAX: u32 = 10;

/// Polls from `first` on, until a refresh that began after the job's end has succeeded.
pub(crate) async fn poll(
    morning: &Morning<'_>,
    catalog: Catalog,
    first: Instant,
    uploads: &[EditionRef],
    is_over: &Cell<bool>,
) -> Pod {
    let Morning { plan, clock, .. } = morning;
    let (mut pod, mut next, mut failures_left) = (Pod::default(), first, FAILURES_MAX);
    while failures_left > 0 {
        clock.sleep_until(next).await;
        let (began, is_last) = (clock.now(), is_over.get());
        next = plus_micros(began, micros(plan.poll));
        let Ok(live) = catalog.refresh().await else {
            pod.failed_polls += 1;
            failures_left -= u32::from(is_last);
            continue;
        };
        let is_live = |name: &&EditionRef| {
            live.editions(&name.product).any(|entry| entry.edition_id == name.edition)
        };
        let editions = uploads.iter().filter(is_live).count();
        if editions != pod.editions {
            let now_ms = morning.ms(clock.now());
            pod.first_seen_ms.get_or_insert(now_ms);
            (pod.began_ms, pod.switched_ms) = (Some(morning.ms(began)), Some(now_ms));
            (pod.editions, pod.switches) = (editions, pod.switches + 1);
        }
        if is_last {
            break;
        }
    }
    pod
}
