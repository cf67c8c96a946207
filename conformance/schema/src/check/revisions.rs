//! Revisions, activation and restore.

use refschema_engine::RevisionStatus::{Abandoned, Active, Retired, Staged};
use refschema_engine::{ActivationPolicy, Entity, Readiness, Revision, TaskKind, WorkKind};

use super::calls::Judgement;
use super::oracle::shape_of;
use super::{Change, Checked, Checker, ensure};
use crate::call::Switch;
use crate::rules::Rule;
use crate::view::View;

impl Checker {
    pub(super) fn lifecycle(&mut self, change: &Change<'_>) -> Checked {
        let Change { before, after, .. } = *change;
        self.count(Rule::ImmutableRevisions, before.revisions != after.revisions);
        let numbers: Vec<_> = after.revisions.iter().map(|r| r.revision).collect();
        let count = numbers.len().max(before.revisions.len());
        let is_whole = numbers.iter().copied().eq(1..=count as i64);
        ensure!(ImmutableRevisions, is_whole, "revisions 1 to {count}", "{numbers:?}");
        for new in &after.revisions {
            let (number, status) = (new.revision, new.status);
            let Some(old) = before.revision(number) else {
                let is_proper = status == Staged && shape_of(&new.policy()).is_some();
                ensure!(
                    ImmutableRevisions,
                    is_proper,
                    "revision {number} staged as asked",
                    "{new:?}"
                );
                continue;
            };
            let was = old.status;
            let is_legal = was == status
                || matches!((was, status), (Staged, Active | Abandoned) | (Active, Retired));
            ensure!(
                ImmutableRevisions,
                is_legal,
                "revision {number} not to go from {was} to {status}",
                "it did"
            );
            let mut kept = Revision { status, ..old.clone() };
            if (was, status) == (Staged, Active) {
                (kept.activated_at, kept.activation_policy) =
                    (new.activated_at, new.activation_policy);
            }
            let text = |revision| serde_json::json!(revision);
            ensure!(
                ImmutableRevisions,
                kept == *new,
                "revision {number} as it was stored",
                "{} in place of {}",
                text(new),
                text(&kept)
            );
        }
        Ok(())
    }

    pub(super) fn one_active(&mut self, view: &View) -> Checked {
        self.count(Rule::OneActive, view.active() > 1);
        let active = view.active();
        for &Revision { revision, status, .. } in &view.revisions {
            let is_in_order = (status == Active) == (revision == active)
                && (status != Retired || revision < active);
            ensure!(
                OneActive,
                is_in_order,
                "revision {active} alone to be active",
                "revision {revision} is {status}"
            );
        }
        let is_shown = view.revision(active).is_some_and(|r| r.policy() == view.class.policy());
        ensure!(
            OneActive,
            is_shown,
            "the class to show the policy of revision {active}",
            "{}",
            serde_json::json!(view.class.policy())
        );
        Ok(())
    }

    /// The rule that forbids an activation on `view`, and why.
    pub(super) fn objection(&mut self, view: &View, switch: &Switch) -> Option<(Rule, String)> {
        let (target, request, active) = (switch.target.revision, switch.request, view.active());
        let expected = request.expected_active_revision;
        if expected != active || target < active || view.status(target) != Some(Staged) {
            self.count(Rule::ExpectedActive, true);
            self.lost_race = true;
            let why = format!("revision {active} is active, and {target} cannot follow {expected}");
            return Some((Rule::ExpectedActive, why));
        }
        if request.policy == ActivationPolicy::AllowPending || view.objects.is_empty() {
            return None;
        }
        let proof = request.impact_task_id.and_then(|id| view.works.get(&id));
        self.count(Rule::ProofIsCurrent, proof.is_some());
        let proof = proof.filter(|work| work.target.revision == target);
        match proof.map(|work| self.readiness(view, work)) {
            Some((Readiness::Compatible, _)) => None,
            Some((_, why)) => Some((Rule::ProofIsCurrent, why.into())),
            None => Some((Rule::ProofIsCurrent, "there is no analysis of the revision".into())),
        }
    }

    pub(super) fn activation_queues(&mut self, change: &Change<'_>) -> Checked {
        if change.before.active() != change.after.active() {
            self.count(Rule::ActivationQueues, true);
            let missing = unqueued(change, true);
            ensure!(
                ActivationQueues,
                missing.is_none(),
                "scans queued with the activation",
                "no {}",
                missing.unwrap_or_default()
            );
        }
        Ok(())
    }

    pub(super) fn restore(&mut self, change: &Change<'_>) -> Checked {
        let Change { before, after, .. } = *change;
        let is_restored = change.events.iter().any(|event| event.entity_type == Entity::Restore);
        let Some(saved) = self.memory(change.actor).first_read.clone().filter(|_| is_restored)
        else {
            return self.nothing_changed(change, "a backup, or a restore that is only staged");
        };
        self.count(Rule::FaithfulRestore, true);
        self.memory(change.actor).judgement = Some(Judgement::Allowed(None));
        for (what, is_same) in [
            ("revisions", saved.revisions == after.revisions),
            ("objects", saved.objects == after.objects && saved.moved_out == after.moved_out),
            ("evidence", saved.standings == after.standings),
        ] {
            ensure!(
                FaithfulRestore,
                is_same,
                "the {what} of the backup",
                "{}",
                crate::story::changes(&saved, after).join("; ")
            );
        }
        let survivor = after.tasks.keys().find(|id| before.tasks.contains_key(id));
        ensure!(
            FaithfulRestore,
            survivor.is_none(),
            "no earlier scan",
            "task {}",
            survivor.unwrap_or(&0)
        );
        let missing = unqueued(change, after.class.validate_schema);
        ensure!(
            FaithfulRestore,
            missing.is_none(),
            "scans queued with the restore",
            "no {}",
            missing.unwrap_or_default()
        );
        Ok(())
    }
}

/// The scan that the change should have queued, and did not.
fn unqueued(Change { before, after, .. }: &Change<'_>, revalidates: bool) -> Option<&'static str> {
    let is_new = |id| !before.tasks.contains_key(&id);
    if revalidates
        && !after.running(WorkKind::Revalidation, after.active()).any(|w| is_new(w.task_id))
    {
        return Some("revalidation");
    }
    let rebuilds =
        after.tasks.values().any(|t| t.kind == TaskKind::DependentRebuild && is_new(t.id));
    (!rebuilds && !after.class.computed_fields.is_empty()).then_some("rebuild")
}
