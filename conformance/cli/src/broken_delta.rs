//! The Delta backend with one mistake at a time, for `selftest`.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use refcat_catalog::log::{Commit, InventoryLog, Snapshot};
use refcat_catalog::{Objects, ReadError};
use refcat_delta::DeltaLog;
use stocktake_broken::catalog::transplant;
use stocktake_broken::{About, Broken};
use stocktake_spec::Version;
use stocktake_spec::document::Marker;
use stocktake_spec::outcome::{Code, Refusal};
use stocktake_suite::catalog::Reference;

const SOUND: DeltaLog = DeltaLog::SMALL;

#[derive(Clone, Copy)]
enum Mistaken {
    Rebases,
    RefusesOnTimeout,
}

impl Mistaken {
    fn about(self) -> About {
        match self {
            Self::Rebases => About {
                name: "delta-rebases",
                mistake: "A Delta commit that lost is made again on the next version, unchecked",
                source: "RFC §4",
                rule: "no-resurrection",
            },
            Self::RefusesOnTimeout => About {
                name: "delta-lost-reply-is-refusal",
                mistake: "A Delta commit whose reply never came is taken to have failed",
                source: "Amendment 1",
                rule: "honest-outcome",
            },
        }
    }

    fn backend(self) -> Reference {
        Reference::on_log(self.about().name, Arc::new(self))
    }
}

pub fn all() -> [Broken; 2] {
    [Mistaken::Rebases, Mistaken::RefusesOnTimeout]
        .map(|log| Broken::backend(log.about(), move || log.backend()))
}

/// Goes on as Delta's own optimistic commit does when no file conflicts.
async fn rebasing(io: &Objects, mut base: Snapshot, mut next: Version) -> Result<Commit, Refusal> {
    loop {
        let rival = match SOUND.commit(io, &base, next.clone()).await? {
            Commit::Lost => SOUND.version(io, next.seq, Some(&base)).await,
            settled => return Ok(settled),
        };
        let Ok(Some(rival)) = rival else { return Ok(Commit::Lost) };
        let embargo = rival.version.embargo ^ (base.version.embargo != next.embargo);
        let (seq, previous_inventory) = (next.seq + 1, Some(next.seq));
        let moved = transplant(&base.version, &next, &rival.version);
        (base, next) = (rival, Version { seq, previous_inventory, embargo, ..moved });
    }
}

async fn impatient(io: &Objects, base: &Snapshot, next: Version) -> Result<Commit, Refusal> {
    let io = Objects::new(Arc::new(CreatesOnce(io.store().clone())), io.host().clone(), 64);
    match SOUND.commit(&io, base, next).await? {
        Commit::Unknown(message) => {
            Err(Refusal { code: Code::Unavailable, message, editions: Vec::new() })
        }
        settled => Ok(settled),
    }
}

#[async_trait]
impl InventoryLog for Mistaken {
    fn marker_name(&self) -> &'static str {
        SOUND.marker_name()
    }

    async fn commit(
        &self,
        io: &Objects,
        base: &Snapshot,
        next: Version,
    ) -> Result<Commit, Refusal> {
        match self {
            Self::Rebases => rebasing(io, base.clone(), next).await,
            Self::RefusesOnTimeout => impatient(io, base, next).await,
        }
    }

    async fn head(
        &self,
        io: &Objects,
        marker: &Marker,
        held: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        SOUND.head(io, marker, held).await
    }

    async fn expire(&self, io: &Objects, first_seq: u64) -> Result<u64, Refusal> {
        SOUND.expire(io, first_seq).await
    }

    async fn version(
        &self,
        io: &Objects,
        seq: u64,
        near: Option<&Snapshot>,
    ) -> Result<Option<Snapshot>, ReadError> {
        SOUND.version(io, seq, near).await
    }

    async fn stored_since(&self, io: &Objects, since: u64) -> Result<Vec<u64>, ReadError> {
        SOUND.stored_since(io, since).await
    }

    async fn start_epoch(
        &self,
        io: &Objects,
        base: &Snapshot,
        next: Version,
    ) -> Result<Commit, Refusal> {
        SOUND.start_epoch(io, base, next).await
    }
}

/// A store whose exclusive creates are not sent again after a timeout.
#[derive(Debug)]
struct CreatesOnce(Arc<dyn ObjectStore>);

impl fmt::Display for CreatesOnce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

#[async_trait]
impl ObjectStore for CreatesOnce {
    async fn put_opts(&self, path: &Path, body: PutPayload, how: PutOptions) -> Result<PutResult> {
        match (how.mode == PutMode::Create, self.0.put_opts(path, body, how).await) {
            (true, Err(Error::Generic { source, .. })) => Err(Error::NotSupported { source }),
            (_, reply) => reply,
        }
    }

    async fn get_opts(&self, path: &Path, how: GetOptions) -> Result<GetResult> {
        self.0.get_opts(path, how).await
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(paths)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, how).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(path, how).await
    }
}

#[cfg(test)]
mod tests {
    use stocktake_broken::catalog::Need;
    use stocktake_suite::catalog::CatalogSuite;
    use stocktake_suite::harness::{Detail, Suite};

    use super::*;

    #[test]
    fn each_is_correct_without_the_condition_that_it_needs() {
        for (log, need) in
            [(Mistaken::Rebases, Need::Races), (Mistaken::RefusesOnTimeout, Need::RepeatedPuts)]
        {
            let backend = log.backend();
            let suite = CatalogSuite::new(&backend);
            for seed in 0..15 {
                let mut case = suite.generate(seed);
                need.switch_off(&mut case);
                let run = suite.run(&case.scenario, &mut case.plan(), Detail::Counts).unwrap();
                assert_eq!(run.violation, None, "{} with seed {seed}", log.about().name);
            }
        }
    }
}
