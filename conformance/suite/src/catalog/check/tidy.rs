//! What a call that met no trouble must not leave behind.

use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::rules::Rule;
use stocktake_spec::{Change, Place};

use super::Checked;
use super::history::{Call, History};
use super::manifests::is_litter;
use super::paths::{manifest_path, note_path, registration_path};
use crate::catalog::{CATALOG, Sight};

impl History {
    /// Checks storage at the end of a call that succeeded.
    pub(super) fn check_tidy(&self, call: &Call) -> Checked {
        if self.sight < Sight::Layout || call.was_faulted || call.was_disturbed {
            return Ok(());
        }
        let (actor, head, rule) = (&call.actor, self.head(), Rule::TidyCalls);
        if !call.wrote.is_empty() || (call.operation == Operation::ReleaseJob && head.seq > 0) {
            self.raise(rule);
            let hint = self.stored_hint();
            let seq = head.seq;
            ensure!(
                hint.is_some_and(|hint| (hint.seq, hint.restore_epoch) == (seq, head.restore_epoch)),
                rule,
                "{actor} leaves CURRENT naming v{seq}",
                "it does not"
            );
        }
        let spent = self.spent_by(call);
        let left = self.world.inspect(CATALOG, |bucket| {
            // A pool file stays while another manifest lists it.
            let is_listed = |path: &str| {
                let mut listers =
                    self.editions.iter().filter(|k| k.paths.iter().any(|p| p == path));
                path.split('/').nth(2) == Some("data")
                    && listers.any(|known| bucket.get(&manifest_path(&known.name)).is_some())
            };
            let mut left = spent.iter().flat_map(|prefix| bucket.starting_with(prefix));
            left.find(|(path, _)| !is_litter(path) && !is_listed(path))
                .map(|(path, _)| path.to_string())
        });
        match left {
            Some(path) => {
                fail!(rule, "{actor} removes what it has finished with", "{path} is left")
            }
            None => Ok(()),
        }
    }

    /// The notes and folders that the protocol has `call` delete.
    fn spent_by(&self, call: &Call) -> Vec<String> {
        use Operation::*;
        let moved = |wanted: fn(&Change) -> bool| -> Vec<EditionRef> {
            let changes = call
                .wrote
                .iter()
                .flat_map(|at| self.seen[at - 1].version.changes_to(&self.seen[*at].version));
            changes.filter(wanted).map(|c| EditionRef::new(&c.product, c.edition)).collect()
        };
        match &call.operation {
            Seal { .. } | Repair { .. } | Begin { .. } | Resume { .. } => {
                let settled = moved(|change| change.from == Place::Unrecorded);
                settled
                    .iter()
                    .flat_map(|n| [note_path("working", n), note_path("journal", n)])
                    .collect()
            }
            Register { sealed, .. } | Upload { sealed, .. } if call.effects > 0 => {
                vec![note_path("uploading", &EditionRef::new(&sealed.product, sealed.edition))]
            }
            Discard { product, edition } => {
                let name = EditionRef::new(product, *edition);
                let notes =
                    ["working", "journal", "uploading"].map(|folder| note_path(folder, &name));
                let others = [
                    format!("products/{product}/{edition}/"),
                    format!("products/{product}/data/{edition}/"),
                    registration_path(&name),
                ];
                [notes, others].concat()
            }
            Prune { .. } => {
                let expired = moved(|change| change.to == Place::Unrecorded);
                expired.iter().map(|name| note_path("decided", name)).collect()
            }
            _ => Vec::new(),
        }
    }
}
