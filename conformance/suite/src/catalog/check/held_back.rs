//! The refusals that a release job stores, which are how operators learn of them.

use serde::Deserialize;
use stocktake_spec::outcome::{Fate, Member};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Instant, Version};

use super::history::{Call, History};
use super::{Checked, listed};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    refused: Vec<Held>,
    omitted: u64,
}

#[derive(Deserialize)]
struct Held {
    edition_id: EditionId,
    step: String,
    rule: String,
    since: Instant,
}

impl Stored {
    fn of(version: &Version) -> Self {
        let stored = version.extension("statcat", "release");
        stored.and_then(|stored| Self::deserialize(stored).ok()).unwrap_or_default()
    }

    fn same_as(&self, held: &Held) -> Option<&Held> {
        self.refused.iter().find(|other| {
            (other.edition_id, &other.step, &other.rule)
                == (held.edition_id, &held.step, &held.rule)
        })
    }
}

impl History {
    /// Checks the version at `at`, which a release job reports with `members`.
    pub(super) fn check_held_back(&self, call: &Call, at: usize, members: &[Member]) -> Checked {
        let (version, rule) = (&self.seen[at].version, Rule::DueIsReleased);
        let (stored, seq) = (Stored::of(version), version.seq);
        let in_words = |mut all: Vec<String>| {
            all.sort();
            listed(all)
        };
        let reported = members.iter().filter_map(|member| match &member.fate {
            Fate::Refused(refusal) => Some(format!("{} ({})", member.edition, refusal.code)),
            Fate::State(_) => None,
        });
        let found =
            stored.refused.iter().map(|held| format!("{} ({})", held.edition_id, held.rule));
        let more = (stored.omitted > 0).then(|| format!("{} more", stored.omitted));
        let (reported, found) =
            (in_words(reported.collect()), in_words(found.chain(more).collect()));
        ensure!(
            reported == found,
            rule,
            "v{seq} stores what the job refused: {reported}",
            "it stores {found}"
        );
        if !call.wrote.contains(&at) || version.event.kind != "release" {
            return Ok(());
        }
        let base = &self.seen[at - 1].version;
        let before = Stored::of(base);
        for held @ Held { edition_id: edition, since, .. } in &stored.refused {
            let first = before.same_as(held).map(|same| same.since);
            ensure!(
                first.map_or(*since >= call.earliest_now(), |first| *since == first),
                rule,
                "v{seq} says when {edition} was first refused so",
                "it says {since}"
            );
        }
        ensure!(
            stored.refused.len() != before.refused.len()
                || stored.refused.iter().any(|held| before.same_as(held).is_none())
                || !base.changes_to(version).is_empty(),
            rule,
            "a job with nothing to release and no new refusal writes no version",
            "it wrote v{seq}"
        );
        Ok(())
    }
}
