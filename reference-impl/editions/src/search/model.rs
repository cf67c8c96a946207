//! A sentence-transformers model of the BERT family, run on the CPU.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};

use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config, DTYPE};
use refcat_catalog::SystemHost;
use stocktake_spec::Sha256;
use tokenizers::{PaddingParams, Tokenizer, TruncationParams};

use super::Embedder;
use crate::Result;
use crate::error::{About, bad_request};
use crate::http::Http;

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const BATCH_TEXTS: usize = 32;
/// A longer text is embedded by its beginning.
const TOKENS_MAX: usize = 256;

type Failure = Box<dyn Error + Send + Sync>;

/// An [`Embedder`] such as all-MiniLM-L6-v2. A text's vector is the mean of its tokens'.
pub struct SentenceModel {
    id: String,
    tokenizer: Tokenizer,
    bert: BertModel,
}

/// Fetches whichever of the model's files are not in the user's cache yet.
async fn download(name: &str) -> Result<PathBuf> {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if !name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model)) {
        return Err(bad_request(format!(
            "{name} is neither a folder nor a name such as sentence-transformers/all-MiniLM-L6-v2."
        )));
    }
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let cache = cache.ok_or_else(|| bad_request("set XDG_CACHE_HOME, to say where models go."))?;
    let folder = cache.join("refcat/models").join(name);
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    for file in FILES.into_iter().filter(|file| !folder.join(file).exists()) {
        std::fs::create_dir_all(&folder).about("create", &folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder).about("write in", &folder)?;
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        let take = |piece: &[u8]| draft.write_all(piece).about("write in", &folder);
        Http::new()?.fetch(&url, "*/*", &SystemHost::default(), take).await?;
        crate::disk::install(draft.path(), &folder.join(file))?;
    }
    Ok(folder)
}

impl SentenceModel {
    /// `name` is a folder with `config.json`, `tokenizer.json` and `model.safetensors`, or else
    /// the name of a model on Hugging Face, which is fetched once.
    pub async fn open(name: &str) -> Result<Self> {
        let folder = if Path::new(name).is_dir() { name.into() } else { download(name).await? };
        let [config, tokenizer, weights] = FILES.map(|file| {
            let path = folder.join(file);
            std::fs::read(&path).about("read", &path)
        });
        Self::new([config?, tokenizer?, weights?]).map_err(|cause| {
            bad_request(format!("{name} is not a BERT sentence model that can be run: {cause}"))
        })
    }

    fn new(files: [Vec<u8>; 3]) -> Result<Self, Failure> {
        let id = Sha256::of(files.each_ref().map(|file| Sha256::of(file).0).as_flattened());
        let [config, tokenizer, weights] = files;
        let config: Config = serde_json::from_slice(&config)?;
        let mut tokenizer = Tokenizer::from_bytes(tokenizer)?;
        let max_length = TOKENS_MAX.min(config.max_position_embeddings);
        tokenizer.with_padding(Some(PaddingParams::default()));
        tokenizer.with_truncation(Some(TruncationParams { max_length, ..Default::default() }))?;
        let weights = VarBuilder::from_buffered_safetensors(weights, DTYPE, &Device::Cpu)?;
        Ok(Self { id: id.to_string(), tokenizer, bert: BertModel::load(weights, &config)? })
    }

    fn embed_batch(&self, texts: Vec<&str>) -> Result<Vec<Vec<f32>>, Failure> {
        let encoded = self.tokenizer.encode_batch(texts, true)?;
        let ids: Vec<_> = encoded.iter().map(|text| text.get_ids().to_vec()).collect();
        let mask: Vec<_> = encoded.iter().map(|text| text.get_attention_mask().to_vec()).collect();
        let (ids, mask) = (Tensor::new(ids, &Device::Cpu)?, Tensor::new(mask, &Device::Cpu)?);
        let tokens = self.bert.forward(&ids, &ids.zeros_like()?, Some(&mask))?;
        let weights = mask.to_dtype(DTYPE)?.unsqueeze(2)?;
        Ok(tokens.broadcast_mul(&weights)?.sum(1)?.broadcast_div(&weights.sum(1)?)?.to_vec2()?)
    }
}

impl Embedder for SentenceModel {
    /// A hash of its files, so a model is the same one wherever it came from.
    fn id(&self) -> &str {
        &self.id
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        // Texts of like length go together, so that little is spent on padding.
        let mut order: Vec<_> = (0..texts.len()).collect();
        order.sort_by_key(|at| texts[*at].len());
        let mut vectors = vec![Vec::new(); texts.len()];
        for batch in order.chunks(BATCH_TEXTS) {
            let embedded = self.embed_batch(batch.iter().map(|at| texts[*at]).collect());
            for (at, vector) in batch.iter().zip(embedded.map_err(|cause| cause.to_string())?) {
                vectors[*at] = vector;
            }
        }
        Ok(vectors)
    }
}
