//! What writers do to `CURRENT`.

use bytes::Bytes;
use stocktake_faults::{Event, Verb};
use stocktake_spec::document::{Current, Document};
use stocktake_spec::rules::Rule;

use super::history::{CallId, History};
use super::{Checked, root_path};
use crate::catalog::CATALOG;

impl History {
    pub(super) fn stored_hint(&self) -> Option<Current> {
        self.world.inspect(CATALOG, |bucket| Current::decode(&bucket.get("CURRENT")?.bytes).ok())
    }

    fn has_root(&self, seq: u64) -> bool {
        self.world.inspect(CATALOG, |bucket| bucket.get(&root_path(seq)).is_some())
    }

    pub(super) fn note_hint_read(&mut self, id: CallId, event: &Event) {
        if event.verb == Verb::Get && event.path.as_ref() == "CURRENT" {
            let hint = self.stored_hint().filter(|h| h.restore_epoch == self.head().restore_epoch);
            self.calls[id].hint_read = hint.map(|hint| hint.seq).filter(|seq| self.has_root(*seq));
        }
    }

    pub(super) fn on_hint(&mut self, id: CallId, hint: &Current, bytes: &Bytes) -> Checked {
        let (call, seq) = (&self.calls[id], hint.seq);
        self.raise(Rule::WriteOrder);
        ensure!(
            self.layout.roots.contains(&(seq, hint.root_sha256)),
            Rule::WriteOrder,
            "CURRENT names a root that has been written",
            "it names a v{seq} that has not"
        );
        let is_later = |read: &u64| *read > seq && !call.was_faulted && self.has_root(*read);
        if let (Some(later), actor) = (call.hint_read.filter(is_later), &call.actor) {
            fail!(
                Rule::HintOnly,
                "CURRENT stays at v{later}, where {actor} saw it",
                "it was moved back to v{seq}"
            );
        }
        self.layout.hints.push(bytes.clone());
        self.impaired.bad_hint = false;
        Ok(())
    }
}
