//! Who may advance a scan, and what each batch must add to it.

use refschema_engine::RevisionStatus::{Active, Staged};
use refschema_engine::WorkStatus::{Complete, Running};
use refschema_engine::{Id, Readiness, TaskView, Work, WorkKind};
use serde_json::{Value, json};

use super::oracle::Verdict::{self, Invalid, NotRequired, Stale, Uninspectable, Valid};
use super::oracle::{is_oversize, verdict};
use super::{Change, Checked, Checker, Lease, ensure};
use crate::call::Call;
use crate::rules::Rule;
use crate::scenario::LEASE_SECONDS;
use crate::view::{View, findings};

/// One object of a batch, as the model judges it.
pub(super) struct Inspected {
    pub id: Id,
    pub kind: WorkKind,
    pub verdict: Verdict,
    revision: i64,
    baseline: Verdict,
}

impl Inspected {
    /// The fields of [`counters`] that it adds one to.
    fn counted_as(&self) -> Vec<&'static str> {
        let plain = match self.verdict {
            Valid => "valid",
            Invalid => "invalid",
            NotRequired => "not_required",
            Uninspectable => "uninspectable",
            Stale => "stale",
        };
        let compared = match (self.baseline, self.verdict) {
            (_, Uninspectable | Stale) => "not_compared",
            (Valid, Valid) => "still_valid",
            (Invalid, Valid) => "newly_valid",
            (_, Valid) => "newly_required_valid",
            (Invalid, Invalid) => "still_invalid",
            (_, Invalid) => "newly_invalid",
            (NotRequired, NotRequired) => "unchanged_not_required",
            (_, NotRequired) => "no_longer_required",
        };
        let compared = (self.kind == WorkKind::Impact).then_some(compared);
        ["examined", plain].into_iter().chain(compared).collect()
    }
}

/// A scan's counters that are not zero, by name.
fn counters(work: &Work) -> Value {
    let mut all = work.impact.as_ref().map_or(json!({}), |impact| json!(impact.counts));
    all["not_compared"] = all["uninspectable"].take();
    let progress = json!(work.progress);
    for name in ["examined", "valid", "invalid", "not_required", "uninspectable", "stale"] {
        all[name] = progress[name].clone();
    }
    let named = all.as_object().into_iter().flatten().filter(|(_, n)| n.as_u64() > Some(0));
    named.map(|(name, count)| (name.as_str(), count.clone())).collect()
}

impl Checker {
    /// Returns the objects of the batch that the change committed, if it is one.
    pub(super) fn scans(&mut self, change: &Change<'_>) -> Checked<Vec<Inspected>> {
        let Change { before, after, .. } = *change;
        self.count_obstacles(change);
        let mut batch = Vec::new();
        for (id, old) in &before.tasks {
            let works = before.works.get(id).zip(after.works.get(id));
            let is_advanced = works.is_some_and(|(old, new)| {
                (&old.progress, &old.impact) != (&new.progress, &new.impact)
            });
            let (new, status) = (after.tasks.get(id), old.status);
            if new == Some(old) && !is_advanced {
                continue;
            }
            ensure!(
                FinishedIsFinal,
                status == Running,
                "task {id} to stay as it was when it became {status}",
                "it changed"
            );
            let Some(new) = new else {
                return Err(super::broken(
                    Rule::ScansFinish,
                    format!("task {id} to be kept"),
                    "it is gone",
                ));
            };
            if is_advanced || !matches!(change.call, Call::Cancel(cancelled) if cancelled == id) {
                self.lease(change, old, new)?;
            }
            let has_batch = is_advanced || new.progress != old.progress || new.status == Complete;
            let active = before.active();
            ensure!(
                SupersededStops,
                !(has_batch && self.is_superseded(before, *id)),
                "no batch of task {id}, since revision {active} has been activated",
                "it committed one"
            );
            if let Some((old, new)) = works.filter(|_| has_batch) {
                batch = self.batch(change, old, new)?;
            }
        }
        let last = before.objects.keys().next_back().copied().unwrap_or(0);
        for (id, work) in after.works.iter().filter(|(id, _)| !before.works.contains_key(id)) {
            let is_fresh = work.progress.upper_bound >= last && work.progress.cursor == 0;
            ensure!(
                ExactCounts,
                is_fresh,
                "task {id} to cover objects 1 to {last}",
                "{}",
                json!(work.progress)
            );
        }
        Ok(batch)
    }

    /// Only an analysis outlasts the revision that was active when it was queued.
    fn is_superseded(&self, view: &View, task: Id) -> bool {
        view.works.get(&task).is_none_or(|work| work.kind != WorkKind::Impact)
            && self.queued.get(&task).is_some_and(|queued| queued.baseline != view.active())
    }

    /// Counts the rules that stand in the way of a worker's write.
    fn count_obstacles(&mut self, change: &Change<'_>) {
        let Change { actor, before, now_micros, .. } = *change;
        if let Call::Request(kind, revision) = *change.call {
            self.count(Rule::OneRunningScan, before.running(kind, revision).next().is_some());
        }
        // A worker that has read since its last write has a batch in hand.
        let memory = self.memory(actor);
        let Some(id) = memory.claimed.filter(|_| memory.last_read.is_some()) else { return };
        let Some(is_ended) = before.tasks.get(&id).map(|task| task.status != Running) else {
            return;
        };
        let is_lost =
            self.leases.get(&id).is_some_and(|l| l.holder != actor || l.until_micros <= now_micros);
        let is_superseded = self.is_superseded(before, id);
        self.count(Rule::FinishedIsFinal, is_ended);
        self.count(Rule::LeaseFences, is_lost && !is_ended);
        self.count(Rule::SupersededStops, is_superseded && !is_lost && !is_ended);
        self.lost_race |= is_ended || is_lost || is_superseded;
    }

    fn lease(&mut self, change: &Change<'_>, old: &TaskView, new: &TaskView) -> Checked {
        let (id, actor, now) = (old.id, change.actor, change.now_micros);
        let holder =
            self.leases.get(&id).filter(|lease| now < lease.until_micros).map(|l| l.holder);
        if new.claims > old.claims {
            let holder = holder.map(|holder| format!("worker {holder} holds it"));
            ensure!(
                LeaseFences,
                holder.is_none(),
                "task {id} to be taken only when it is free",
                "{}",
                holder.unwrap_or_default()
            );
            self.memory(actor).claimed = Some(id);
        } else {
            let why =
                if holder.is_some() { "another worker holds it" } else { "its lease had ended" };
            ensure!(
                LeaseFences,
                holder == Some(actor),
                "worker {actor} not to change task {id}, since {why}",
                "it did"
            );
        }
        let until_micros = now + i64::from(LEASE_SECONDS) * 1_000_000;
        self.leases.insert(id, Lease { holder: actor, until_micros });
        Ok(())
    }

    fn batch(&mut self, change: &Change<'_>, old: &Work, new: &Work) -> Checked<Vec<Inspected>> {
        let (now, id, kind, target) = (change.before, old.task_id, old.kind, old.target.revision);
        let seen = self.memory(change.actor).last_read.clone();
        let baseline = now.shape(self.queued.get(&id).map_or(1, |queued| queued.baseline));
        let through =
            if new.status == Complete { old.progress.upper_bound } else { new.progress.cursor };
        let objects = seen.iter().flat_map(|seen| seen.objects.values());
        let batch: Vec<_> = (objects.filter(|o| old.progress.cursor < o.id && o.id <= through))
            .map(|object| Inspected {
                id: object.id,
                kind,
                revision: object.revision,
                baseline: verdict(baseline, &object.data),
                verdict: match verdict(now.shape(target), &object.data) {
                    _ if now.objects.get(&object.id) != Some(object) => Stale,
                    _ if kind == WorkKind::Impact && is_oversize(&object.data) => Uninspectable,
                    verdict => verdict,
                },
            })
            .collect();

        let (mut expected, found) = (counters(old), counters(new));
        for name in batch.iter().flat_map(Inspected::counted_as) {
            expected[name] = (expected[name].as_u64().unwrap_or(0) + 1).into();
        }
        self.count(Rule::ExactCounts, !batch.is_empty());
        let is_exact = expected == found && new.progress.cursor >= old.progress.cursor;
        ensure!(
            ExactCounts,
            is_exact,
            "task {id} to count {expected}",
            "{found}, through object {}",
            new.progress.cursor
        );

        let failing = batch.iter().filter(|i| kind == WorkKind::Impact && i.verdict == Invalid);
        let about = |work| findings(work).iter().map(|f| (f.object_id, f.snapshot.object_revision));
        let expected: Vec<_> = about(old).chain(failing.map(|i| (i.id, i.revision))).collect();
        self.count(Rule::FindingsKept, expected.len() > findings(old).len());
        let is_kept =
            about(new).eq(expected.iter().copied()) && findings(new).starts_with(findings(old));
        ensure!(
            FindingsKept,
            is_kept,
            "findings for the objects and revisions {expected:?}",
            "{:?}",
            Vec::from_iter(about(new))
        );
        Ok(batch)
    }

    /// What an analysis proves of `view`, and why it is no proof of compatibility.
    pub(super) fn readiness(&self, view: &View, work: &Work) -> (Readiness, &'static str) {
        let (queued, target) = (self.queued.get(&work.task_id), work.target.revision);
        let data = || view.objects.values().map(|object| &object.data);
        let doubt = if work.status != Complete {
            "the analysis is not complete"
        } else if queued.is_none_or(|queued| queued.population != self.population) {
            "objects have changed since the analysis was queued"
        } else if queued.is_none_or(|queued| queued.baseline != view.active()) {
            "the analysis's baseline is no longer active"
        } else if !matches!(view.status(target), Some(Staged | Active)) {
            "the revision was abandoned"
        } else if data().any(is_oversize) {
            "an object is over the budget"
        } else if data().any(|data| verdict(view.shape(target), data) == Invalid) {
            return (Readiness::Incompatible, "an object fails the revision");
        } else {
            return (Readiness::Compatible, "every object passes");
        };
        (Readiness::Inconclusive, doubt)
    }

    pub(super) fn reports(&mut self, view: &View) -> Checked {
        for (id, work) in &view.works {
            let (kind, target) = (work.kind, work.target.revision);
            let running = view.running(kind, target).count();
            ensure!(
                OneRunningScan,
                running <= 1,
                "one running {kind} of revision {target}",
                "{running}"
            );
            let Some(impact) = &work.impact else { continue };
            let (expected, why) = self.readiness(view, work);
            self.count(Rule::HonestReadiness, work.status == Complete);
            ensure!(
                HonestReadiness,
                work.readiness == Some(expected),
                "task {id} to be {expected}, since {why}",
                "{}",
                json!(work.readiness)
            );
            let is_grouped = impact.failures.iter().all(|group| {
                let members =
                    impact.findings.iter().filter(|finding| finding.reason == group.reason);
                members.map(|finding| &finding.object_id).eq(&group.samples)
                    && group.objects == group.samples.len() as u64
            });
            let (grouped, invalid) =
                (impact.failures.iter().map(|g| g.objects).sum::<u64>(), work.progress.invalid);
            ensure!(
                FindingsKept,
                is_grouped && grouped == invalid,
                "task {id} to group {invalid} findings by reason",
                "{}",
                json!(impact.failures)
            );
        }
        Ok(())
    }

    /// Checks the class after a last worker has run undisturbed.
    pub fn finish(&mut self, before: &View, after: &View) -> Checked {
        let running = |view: &View| view.tasks.values().find(|t| t.status == Running).map(|t| t.id);
        self.count(Rule::ScansFinish, running(before).is_some());
        let left = running(after);
        ensure!(
            ScansFinish,
            left.is_none(),
            "every scan to have ended",
            "task {} is running",
            left.unwrap_or(0)
        );
        Ok(())
    }
}
