//! Whether the head that readers find is the true one, and the versions before it are linked.

use std::sync::Arc;

use stocktake_spec::Sha256;
use stocktake_spec::document::{Current, Document, Root};

use super::Fault;
use crate::log::{InventoryLog, RootAndLeaf};
use crate::storage::Head;
use crate::{ReadError, Storage, paths};

/// The head, and what storage says against it.
pub(super) struct Examined {
    pub head: Arc<Head>,
    pub faults: Vec<Fault>,
    /// How many versions `CURRENT` is behind. One that is missing or damaged is behind by all.
    pub current_behind: u64,
}

fn has_roots(storage: &Storage) -> bool {
    storage.log().marker_name() == RootAndLeaf.marker_name()
}

/// Reads the head. Readers stop at the first absent root, so only a listing, or a `CURRENT` that
/// is ahead, shows that later versions were lost.
pub(super) async fn examine(storage: &Storage) -> Result<Examined, ReadError> {
    let io = storage.objects();
    let is_replica = storage.open_marker().await?.marker.replica;
    // Both are read before the head, so a commit in between cannot put them ahead of it.
    let hint = match io.document::<Current>(&paths::current()).await {
        Err(unreadable @ ReadError::Unreadable { .. }) => return Err(unreadable),
        read => read.ok().flatten(),
    };
    let listed = storage.log().stored_since(io, 0).await?.last().copied();
    let head =
        if is_replica { storage.refresh().await? } else { storage.refresh_to_write().await? };
    let (seq, epoch) = (head.version().seq, head.version().restore_epoch);
    let hint = hint.filter(|hint| hint.restore_epoch == epoch);
    let mut faults = Vec::new();
    if let Some(last) = listed.max(hint.as_ref().map(|hint| hint.seq)).filter(|last| *last > seq) {
        let message = format!(
            "version {} is missing, though storage shows that version {last} was written. Readers \
             stop at {seq}. Stop every writer, put the missing versions back from a backup, or \
             run `refcat admin restore --from-seq {seq}`.",
            seq + 1
        );
        let code = stocktake_spec::outcome::Code::InventoryLost;
        faults.push(Fault::new(crate::error::refusal(code, &[], message).into(), true));
    }
    if let Some(hint) = hint.as_ref().filter(|hint| hint.seq == seq) {
        let path = paths::root(seq);
        if io.get(&path).await?.is_some_and(|root| Sha256::of(&root.bytes) != hint.root_sha256) {
            let flaw = "it, or CURRENT, has changed since CURRENT recorded its hash";
            faults.push(Fault::new(ReadError::invalid(path, flaw), true));
        }
    }
    let hinted = if has_roots(storage) { hint.map_or(0, |hint| hint.seq) } else { seq };
    Ok(Examined { head, faults, current_behind: seq.saturating_sub(hinted) })
}

/// What is wrong with the versions from `first` up to the head, each of which should be stored.
pub(super) async fn breaks(storage: &Storage, head: &Head, first: u64) -> Vec<Fault> {
    let (io, log) = (storage.objects(), storage.log());
    let (mut faults, mut near) = (Vec::new(), head.snapshot.clone());
    let mut expected: Option<Sha256> = None;
    for seq in (first..=head.version().seq).rev() {
        let path = paths::root(seq);
        let checked = async {
            let vouched = expected.take();
            if has_roots(storage) {
                let stored = io.get(&path).await?;
                let stored = stored.ok_or_else(|| ReadError::invalid(&path, "it is missing"))?;
                let root = Root::decode(&stored.bytes);
                expected = root.map_err(|e| ReadError::undecodable(&path, e))?.parent_sha256;
                if vouched.is_some_and(|hash| hash != Sha256::of(&stored.bytes)) {
                    return Err(ReadError::invalid(&path, "the next root records another hash"));
                }
            }
            let missing = || ReadError::invalid(format!("version {seq}"), "it is missing");
            near = log.version(io, seq, Some(&near)).await?.ok_or_else(missing)?;
            Ok(())
        };
        faults.extend(checked.await.err().map(|error| Fault::new(error, true)));
    }
    faults.dedup();
    faults
}
