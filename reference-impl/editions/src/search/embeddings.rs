//! Embeddings, kept by the hash of their text so that they carry over from edition to edition.
//!
//! The file is a line of JSON, then for each text its SHA-256 and its vector of little-endian f32.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stocktake_spec::Sha256;
use stocktake_spec::outcome::Code;

use super::{Document, EMBEDDINGS_FILE, Hit};
use crate::error::unavailable;
use crate::{Error, Result};

const FORMAT: u32 = 1;

/// A model that turns text into vectors.
pub trait Embedder: Send + Sync {
    /// Differs between any two models whose vectors differ.
    fn id(&self) -> &str;
    /// One vector for each text, all of one length.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String>;
}

/// What went into a search index.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Indexed {
    pub documents: usize,
    /// Texts that were sent to the model.
    pub embedded: usize,
    /// Texts whose embeddings were reused.
    pub carried: usize,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    model: String,
    dimensions: usize,
}

#[derive(Default)]
struct Vectors {
    model: String,
    by_hash: BTreeMap<[u8; 32], Vec<f32>>,
}

fn hash(document: &Document) -> [u8; 32] {
    Sha256::of(document.text.as_bytes()).0
}

fn call(
    embedder: &dyn Embedder,
    texts: &[&str],
    dimensions: Option<usize>,
) -> Result<Vec<Vec<f32>>> {
    let failed = |cause: &str| unavailable(format!("the embedding model failed: {cause}"));
    let vectors = embedder.embed(texts).map_err(|cause| failed(&cause))?;
    let dimensions = dimensions.or(vectors.first().map(Vec::len));
    if vectors.len() != texts.len() || vectors.iter().any(|vector| Some(vector.len()) != dimensions)
    {
        return Err(failed("it did not return one vector of the same length for each text."));
    }
    Ok(vectors)
}

impl Vectors {
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (header, rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
        let header =
            serde_json::from_slice::<Header>(header).ok().filter(|h| h.format == FORMAT)?;
        let entry = |entry: &[u8]| {
            let (hash, vector) = entry.split_first_chunk()?;
            Some((*hash, vector.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()))
        };
        let entries = rest.chunks_exact(header.dimensions.checked_mul(4)?.checked_add(32)?);
        Some(Self { model: header.model, by_hash: entries.map(entry).collect::<Option<_>>()? })
    }

    fn dimensions(&self) -> Option<usize> {
        self.by_hash.values().next().map(Vec::len)
    }

    fn encode(&self) -> Vec<u8> {
        let dimensions = self.dimensions().unwrap_or(0);
        let header = Header { format: FORMAT, model: self.model.clone(), dimensions };
        let mut bytes = format!("{}\n", serde_json::json!(header)).into_bytes();
        for (hash, vector) in &self.by_hash {
            bytes.extend(hash.iter().copied().chain(vector.iter().flat_map(|x| x.to_le_bytes())));
        }
        bytes
    }

    /// The vectors of `documents`: those in `held`, and with an `embedder`, the rest too.
    fn of(
        documents: &[Document],
        held: Option<&[u8]>,
        embedder: Option<&dyn Embedder>,
    ) -> Result<(Self, Indexed)> {
        let unsupported = || {
            let message = format!("{EMBEDDINGS_FILE} is in a later format. Upgrade this program.");
            Error::refused(Code::Unsupported, message)
        };
        let held = held.map(|bytes| Self::decode(bytes).ok_or_else(unsupported)).transpose()?;
        let mut vectors = held.unwrap_or_default();
        if let Some(embedder) = embedder.filter(|embedder| embedder.id() != vectors.model) {
            vectors = Self { model: embedder.id().into(), ..Self::default() };
        }
        let mut texts: BTreeMap<_, _> =
            documents.iter().map(|d| (hash(d), d.text.as_str())).collect();
        vectors.by_hash.retain(|hash, _| texts.remove(hash).is_some());
        let mut indexed =
            Indexed { documents: documents.len(), embedded: 0, carried: vectors.by_hash.len() };
        if let Some(embedder) = embedder.filter(|_| !texts.is_empty()) {
            let new =
                call(embedder, &texts.values().copied().collect::<Vec<_>>(), vectors.dimensions())?;
            indexed.embedded = new.len();
            vectors.by_hash.extend(texts.into_keys().zip(new));
        }
        Ok((vectors, indexed))
    }
}

/// The file for `documents`, if there is to be one.
pub fn embed(
    documents: &[Document],
    held: Option<&[u8]>,
    embedder: Option<&dyn Embedder>,
) -> Result<(Option<Vec<u8>>, Indexed)> {
    let (vectors, indexed) = Vectors::of(documents, held, embedder)?;
    Ok(((held.is_some() || embedder.is_some()).then(|| vectors.encode()), indexed))
}

/// The documents nearest to `text`, by cosine.
pub fn nearest(
    documents: Vec<Document>,
    held: Option<&[u8]>,
    embedder: &dyn Embedder,
    text: &str,
    limit: usize,
) -> Result<Vec<Hit>> {
    let (vectors, _) = Vectors::of(&documents, held, Some(embedder))?;
    let wanted = call(embedder, &[text], vectors.dimensions())?.concat();
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let scored = documents.into_iter().map(|document| {
        let vector = &vectors.by_hash[&hash(&document)];
        let lengths = (dot(vector, vector) * dot(&wanted, &wanted)).sqrt();
        Hit { score: dot(vector, &wanted) / lengths.max(f32::MIN_POSITIVE), ..document.hit }
    });
    let mut hits: Vec<_> = scored.collect();
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    hits.truncate(limit);
    Ok(hits)
}
