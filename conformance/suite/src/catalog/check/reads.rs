//! Whether a read shows one version that was the head while it ran, and nothing it should not.

use stocktake_faults::Effect;
use stocktake_spec::document::{Document, Leaf, Root, State};
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::model;
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::{Refusal, Row};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, ProductId, Version};

use super::history::{Call, CallId, History, Known};
use super::{Checked, listed, or_none, root_path, seq_of};
use crate::catalog::{REPLICA, Sight};

/// Whether `products` and `rows`, which are sorted, are exactly what `version` shows.
fn shows(version: &Version, is_public: bool, products: &[ProductId], rows: &[Row]) -> bool {
    let is_shown = |state: State| !is_public || state == State::Live;
    let entries = version.all_entries().filter(|(_, entry)| is_shown(entry.state));
    let leaves = version.products.iter();
    let leaves =
        leaves.filter(|(_, leaf)| !is_public || leaf.editions.iter().any(|e| is_shown(e.state)));
    entries.map(|(product, entry)| Row::of(product, entry)).eq(rows.iter().cloned())
        && leaves.map(|(id, _)| id).eq(products)
}

fn in_words(rows: &[Row]) -> String {
    listed(rows.iter().map(|row| format!("{} {}", row.edition, row.state)))
}

impl History {
    pub(super) fn check_view(
        &mut self,
        id: CallId,
        products: &[ProductId],
        rows: &[Row],
    ) -> Checked {
        let (mut products, mut rows) = (products.to_vec(), rows.to_vec());
        products.sort();
        rows.sort();
        let call = &self.calls[id];
        let (is_public, actor, process) =
            (call.operation == Operation::Read, &call.actor, call.process);
        let matches = |at: &usize| shows(&self.seen[*at].version, is_public, &products, &rows);
        self.raise_for_read(call);
        let floor = self.shown.iter().find(|(owner, _)| *owner == process).map(|(_, at)| *at);
        // While versions are missing, a process that never saw them cannot know of them.
        let oldest = if call.met.outage { 0 } else { call.first }.max(floor.unwrap_or(0));
        if floor.is_some() {
            self.raise(Rule::ReaderForward);
        }
        if let Some(at) = (oldest..self.seen.len()).find(matches) {
            // What an older call brings to their shared handle passes for a new commit.
            let was_lost = |at: usize| {
                self.seen[at].is_deleted && self.seen[at].deleted_after <= call.oldest_of_process
            };
            let seq = self.seen[at].version.seq;
            ensure!(
                !(0..self.seen.len()).filter(matches).all(was_lost),
                Rule::RestoreAbandons,
                "{actor} reports that the Inventory is lost, since v{seq} is no longer stored",
                "it still shows v{seq}"
            );
            self.shown.retain(|(owner, _)| *owner != process);
            self.shown.push((process, at));
            return Ok(());
        }
        let (due, found) = (&self.seen[oldest].version, in_words(&rows));
        let Some(at) = (0..oldest).rfind(matches) else {
            let seq = due.seq;
            if is_public {
                self.check_only_live(call, &products, &rows)?;
            }
            fail!(
                Rule::WholeVersions,
                "{actor} shows v{seq} or a later version, whole",
                "it shows {found}, which no version has"
            );
        };
        let (seq, old) = (due.seq, self.seen[at].version.seq);
        let rule = if floor > Some(at)
            && self.seen[at].version.restore_epoch == due.restore_epoch
            && !call.met.damaged_head
        {
            Rule::ReaderForward
        } else {
            self.stale_rule(call, at)
        };
        fail!(rule, "{actor} shows v{seq} or a later version", "it shows v{old}, with {found}")
    }

    fn raise_for_read(&self, call: &Call) {
        let at_start = &self.seen[call.first].version;
        let premises = [
            (Rule::WholeVersions, true),
            (Rule::ReaderFresh, call.first > 0),
            (Rule::ReadersCatchUp, call.is_calm),
            (Rule::HintOnly, call.met.bad_hint),
            (Rule::RestoreAbandons, at_start.restore_epoch > 0),
            (
                Rule::EmbargoInvisible,
                at_start.all_entries().any(|(_, e)| e.state == State::Embargoed),
            ),
        ];
        premises.into_iter().filter(|(_, arose)| *arose).for_each(|(rule, _)| self.raise(rule));
    }

    /// The rule that `call` breaks by showing the old version at `at`.
    fn stale_rule(&self, call: &Call, at: usize) -> Rule {
        let epoch = |at: usize| self.seen[at].version.restore_epoch;
        match call.met {
            _ if epoch(at) < epoch(call.first) => Rule::RestoreAbandons,
            met if met.damaged_head => Rule::BadHeadReported,
            met if met.bad_hint => Rule::HintOnly,
            _ if call.is_calm => Rule::ReadersCatchUp,
            _ => Rule::ReaderFresh,
        }
    }

    fn check_only_live(&self, call: &Call, products: &[ProductId], rows: &[Row]) -> Checked {
        let (actor, rule) = (&call.actor, Rule::EmbargoInvisible);
        for Row { edition, state, .. } in rows {
            ensure!(
                *state == State::Live && self.known(*edition).is_none_or(|known| known.was_live),
                rule,
                "the public sees only live editions",
                "{actor} shows {edition}, which is not live"
            );
        }
        if let Some(product) = products.iter().find(|id| rows.iter().all(|row| row.product != **id))
        {
            fail!(rule, "{product} looks absent, since it has nothing live", "{actor} lists it");
        }
        Ok(())
    }

    pub(super) fn check_fetch(&self, call: &Call, edition: EditionId, texts: &[String]) -> Checked {
        let Operation::Fetch { product, schema_version } = &call.operation else { return Ok(()) };
        self.raise_for_read(call);
        let head_at = |at: usize| {
            model::head(&self.seen[at].version, product, schema_version).map(|e| e.edition_id)
        };
        let (actor, due) = (&call.actor, or_none(head_at(call.first)));
        match (0..self.seen.len()).rfind(|at| head_at(*at) == Some(edition)) {
            Some(at) if at >= call.first || call.met.outage => self.check_texts(edition, texts),
            Some(at) => fail!(
                self.stale_rule(call, at),
                "{actor} gets the head of {product}: {due}",
                "it got {edition}"
            ),
            None => fail!(
                Rule::EmbargoInvisible,
                "{actor} gets the head of {product}: {due}",
                "it got {edition}, which never was"
            ),
        }
    }

    /// Checks that `texts` are the files that `edition` was given and inherited.
    pub fn check_texts(&self, edition: EditionId, texts: &[String]) -> Checked {
        let (mut expected, mut next) = (Vec::new(), Some(edition));
        while let Some(id) = next {
            let complete = self.known(id).filter(|known| known.is_complete);
            let Some(Known { contents: Some(contents), previous, .. }) = complete else {
                return Ok(());
            };
            let files =
                contents.files.iter().filter(|file| id == edition || file.root == FileRoot::Data);
            expected.extend(files.map(|file| file.text.trim()));
            next = previous.filter(|_| contents.inherit);
        }
        self.raise(Rule::BytesPresent);
        let mut found: Vec<_> = texts.iter().map(|text| text.trim()).collect();
        expected.sort_unstable();
        found.sort_unstable();
        if expected != found {
            let [expected, found] = [expected, found]
                .map(|all| listed(all.iter().map(|text| format!("{:?}", format!("{text:.60}")))));
            fail!(
                Rule::BytesPresent,
                "the files of {edition} hold {expected}",
                "they hold {found}"
            );
        }
        Ok(())
    }

    /// The first edition that `text` names and the public has never had reason to know of.
    fn secret_in(&self, text: &str) -> Option<EditionId> {
        let is_public = |id: EditionId| {
            let lists =
                |known: &Known| known.paths.iter().any(|path| path.contains(&id.to_string()));
            self.editions
                .iter()
                .filter(|known| known.was_live)
                .any(|known| known.previous == Some(id) || lists(known))
        };
        let hidden =
            self.editions.iter().filter(|known| !known.was_live).map(|known| known.name.edition);
        hidden.filter(|id| text.contains(&id.to_string())).find(|id| !is_public(*id))
    }

    pub(super) fn check_public_error(&self, call: &Call, refusal: &Refusal) -> Checked {
        let (actor, text) = (&call.actor, format!("{} {:?}", refusal.message, refusal.editions));
        match self.secret_in(&text) {
            Some(edition) => fail!(
                Rule::EmbargoInvisible,
                "a public error names no edition that was never live",
                "{actor} was told of {edition}"
            ),
            None => Ok(()),
        }
    }

    pub(super) fn check_replica_write(&self, path: &str, effect: &Effect) -> Checked {
        let (Some(bytes), rule) = (&effect.after, Rule::EmbargoInvisible) else { return Ok(()) };
        if self.editions.iter().any(|known| !known.was_live) {
            self.raise(rule);
        }
        if let Some(edition) =
            self.secret_in(path).or_else(|| self.secret_in(&String::from_utf8_lossy(bytes)))
        {
            fail!(
                rule,
                "the replica holds nothing of {edition}, which was never live",
                "its file {path} does"
            );
        }
        if self.sight < Sight::Layout {
            return Ok(());
        }
        if path.starts_with("inventory/leaves/")
            && let Ok(leaf) = Leaf::decode(bytes)
        {
            let product = &leaf.product_id;
            let is_live_only =
                !leaf.editions.is_empty() && leaf.editions.iter().all(|e| e.state == State::Live);
            ensure!(
                is_live_only,
                rule,
                "the replica's leaves hold live entries only",
                "that of {product} shows more"
            );
        }
        if let Some((seq, root)) = seq_of(path).zip(Root::decode(bytes).ok()) {
            let is_named =
                self.seen.iter().any(|seen| seen.version.event.actor == root.event.actor);
            ensure!(
                root.retired.is_empty()
                    && !root.embargo
                    && root.event.reason.is_none()
                    && !is_named,
                rule,
                "the replica shows no tombstone, embargo setting, actor or reason of the catalog's",
                "its v{seq} does"
            );
            let before = self.world.inspect(REPLICA, |bucket| {
                Root::decode(&bucket.get(&root_path(seq - 1))?.bytes).ok()
            });
            ensure!(
                before.is_none_or(|before| (before.products, before.extensions)
                    != (root.products, root.extensions)),
                rule,
                "the replica's seq moves only when the live view does",
                "its v{seq} shows the same as the one before"
            );
        }
        Ok(())
    }
}
