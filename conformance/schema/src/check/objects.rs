//! Objects, their evidence, and what is computed from them.

use std::collections::BTreeSet;

use refschema_engine::ComplianceStatus::{Invalid, NotRequired, Pending, Valid};
use refschema_engine::{ComplianceCounts, WorkKind};
use serde_json::json;

use super::oracle::{Verdict, tree, verdict};
use super::scans::Inspected;
use super::{Change, Checked, Checker, ensure};
use crate::call::Call;
use crate::rules::Rule;
use crate::view::View;

impl Checker {
    pub(super) fn untouched(&mut self, change: &Change<'_>, batch: &[Inspected]) -> Checked {
        let Change { call, before, after, .. } = *change;
        self.count(Rule::ObjectsUntouched, !batch.is_empty() || before.active() != after.active());
        for id in BTreeSet::from_iter(before.objects.keys().chain(after.objects.keys())) {
            let (old, new) = (before.objects.get(id), after.objects.get(id));
            let is_named = match call {
                Call::Create { name, .. } | Call::Import { name, .. } => {
                    new.is_some_and(|o| o.name == *name)
                }
                Call::Update { id: named, .. }
                | Call::Delete(named)
                | Call::MoveOut(named)
                | Call::MoveBack(named) => named == id,
                _ => false,
            };
            let status = after.standings.get(id).map(|standing| standing.status);
            if old != new {
                ensure!(
                    ObjectsUntouched,
                    is_named,
                    "object {id} as it was",
                    "it changed in the call to {call}"
                );
                let has_evidence = matches!(status, None | Some(Valid | NotRequired));
                ensure!(
                    CheckedWrites,
                    has_evidence,
                    "object {id} to be valid once written",
                    "{}",
                    json!(status)
                );
                continue;
            }
            let renewed = batch.iter().find(|i| i.id == *id && i.kind == WorkKind::Revalidation);
            match renewed.map(|inspected| inspected.verdict) {
                Some(Verdict::Valid | Verdict::Invalid | Verdict::NotRequired) => {
                    ensure!(
                        TrueStatus,
                        status != Some(Pending),
                        "object {id} to be settled by its revalidation",
                        "it is pending"
                    );
                }
                _ => {
                    let evidence =
                        |view: &View| view.standings.get(id).and_then(|s| s.evidence.clone());
                    let is_kept = evidence(before) == evidence(after);
                    ensure!(
                        ObjectsUntouched,
                        is_kept,
                        "the evidence for object {id} as it was",
                        "{}",
                        json!(evidence(after))
                    );
                }
            }
        }
        Ok(())
    }

    pub(super) fn true_status(&mut self, view: &View) -> Checked {
        let (active, mut counts) = (view.active(), ComplianceCounts::default());
        self.count(Rule::TrueStatus, view.class.validate_schema && !view.objects.is_empty());
        let is_whole = view.objects.keys().eq(view.standings.keys());
        ensure!(
            TrueStatus,
            is_whole,
            "a status for each object",
            "{:?} for {:?}",
            view.standings.keys(),
            view.objects.keys()
        );
        for (object, standing) in view.objects.values().zip(view.standings.values()) {
            let current = (standing.evidence.as_ref())
                .filter(|e| (e.schema.revision, e.object_revision) == (active, object.revision));
            let (expected, count) = match (verdict(view.shape(active), &object.data), current) {
                (Verdict::NotRequired, _) => (NotRequired, &mut counts.not_required),
                (Verdict::Valid, Some(_)) => (Valid, &mut counts.valid),
                (Verdict::Invalid, Some(_)) => (Invalid, &mut counts.invalid),
                _ => (Pending, &mut counts.pending),
            };
            *count += 1;
            let (id, status) = (object.id, standing.status);
            ensure!(
                TrueStatus,
                status == expected,
                "object {id} to be {expected}",
                "it is {status}"
            );
        }
        let expected = json!(counts);
        ensure!(
            TrueStatus,
            counts == view.counts,
            "the counts {expected}",
            "{}",
            json!(view.counts)
        );
        Ok(())
    }

    pub(super) fn fresh_computed(&mut self, view: &View) -> Checked {
        for (object, computed) in view.objects.values().zip(view.computed.values()) {
            self.count(Rule::FreshComputed, view.active() > 1);
            let b = tree(&object.data).get("b").cloned();
            let expected = json!({"b": b.unwrap_or_else(|| view.shape(view.active()).default_b())});
            let is_fresh =
                computed.values.as_ref().map_or(computed.pending, |v| tree(v) == expected);
            let id = object.id;
            ensure!(
                FreshComputed,
                is_fresh,
                "{expected} or pending for object {id}",
                "{}",
                json!(computed.values)
            );
        }
        Ok(())
    }
}
