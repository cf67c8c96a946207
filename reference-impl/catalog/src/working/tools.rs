//! What a command line needs of a WorkingCopy: a look that writes nothing, and files of any size.

use std::io::Read;

use bytes::Bytes;
use object_store::ObjectStoreExt;
use stocktake_spec::ProductId;
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::Code;

use super::{Claim, WorkingCopy};
use crate::objects::{PIECE_BYTES, write_failed};
use crate::paths::Note;
use crate::{Error, Objects, ReadError, Result, Storage};

impl WorkingCopy {
    /// Like [`Self::resume`], but it never writes, so an interrupted seal still shows as a
    /// WorkingCopy.
    pub async fn peek(storage: &Storage, product: &ProductId) -> Result<Self> {
        storage.check_marker().await?;
        for name in Self::claims(storage, product).await?.into_iter().rev() {
            let claim = storage.objects().document::<Claim>(&Note::Working.of(&name)).await?;
            if let Some(mut claim) = claim
                && let Some(plan) = claim.draft.take()
            {
                return Ok(Self { storage: storage.clone(), name, claim, plan });
            }
        }
        Err(Error::refused(Code::NotFound, format!("{product} has no WorkingCopy.")))
    }

    /// Fails if the marker of the WorkingCopy `name` is damaged.
    pub(crate) async fn check_claim(io: &Objects, name: &EditionRef) -> Result<(), ReadError> {
        io.document::<Claim>(&Note::Working.of(name)).await.map(drop)
    }

    /// Like [`Self::put_file`], holding only one piece of the file in memory at a time.
    pub async fn put_reader(&self, root: FileRoot, name: &str, mut from: impl Read) -> Result<()> {
        let mut next = || {
            let mut piece = Vec::new();
            let read = from.by_ref().take(PIECE_BYTES).read_to_end(&mut piece);
            let failed = |e| Error::refused(Code::BadRequest, format!("cannot read {name}: {e}"));
            read.map(|_| Bytes::from(piece)).map_err(failed)
        };
        let mut piece = next()?;
        if (piece.len() as u64) < PIECE_BYTES {
            return self.put_file(root, name, piece).await;
        }
        let (io, path) = (self.storage.objects(), self.own_path(root, name)?);
        if let Some(there) = io.head(&path).await? {
            // Adding the same file again is how an interrupted call is finished.
            let mut offset = 0;
            while offset < there.size
                && io.piece(&path, offset, Some(there.size)).await?.is_some_and(|(p, _)| p == piece)
            {
                (offset, piece) = (offset + piece.len() as u64, next()?);
            }
            if offset == there.size && piece.is_empty() {
                return Ok(());
            }
            let message =
                format!("the WorkingCopy has a file {name} already. Remove that one first.");
            return Err(Error::refused(Code::AlreadyExists, message));
        }
        let failed = |error| Error::from(write_failed(&path, error));
        let mut upload = io.store().put_multipart(&path).await.map_err(failed)?;
        let sent = async {
            while !piece.is_empty() {
                upload.put_part(piece.into()).await.map_err(failed)?;
                piece = next()?;
            }
            // A multipart upload replaces what is there, and by now that may have been sealed.
            self.check_unsealed().await?;
            upload.complete().await.map(drop).map_err(|error| Error::unknown(failed(error)))
        };
        let sent = sent.await;
        if sent.is_err() {
            let _ = upload.abort().await;
        }
        sent
    }
}
