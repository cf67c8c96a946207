//! The BM25 index: Tantivy's files in one zip, which is read in memory so that nothing is written.

use std::error::Error;
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};

use tantivy::collector::TopDocs;
use tantivy::directory::{Directory, RamDirectory};
use tantivy::query::BooleanQuery;
use tantivy::schema::{IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions, Value};
use tantivy::tokenizer::{AsciiFoldingFilter, LowerCaser, SimpleTokenizer, Stemmer, TextAnalyzer};
use tantivy::{
    Index, ReloadPolicy, Searcher, SingleSegmentIndexWriter, TantivyDocument, Term, doc,
};
use zip::write::SimpleFileOptions;

use super::{Document, Hit};
use crate::Result;
use crate::error::unavailable;

const ANALYZER: &str = "folded-english";
const WRITER_BYTES: usize = 15_000_000;

fn failed(cause: Box<dyn Error>) -> crate::Error {
    unavailable(format!("the search index failed: {cause}"))
}

fn analyzer() -> TextAnalyzer {
    let words = TextAnalyzer::builder(SimpleTokenizer::default()).filter(LowerCaser);
    words.filter(AsciiFoldingFilter).filter(Stemmer::default()).build()
}

pub fn index_words(documents: &[Document]) -> Result<Vec<u8>> {
    let build = || {
        let indexing = TextFieldIndexing::default().set_index_option(IndexRecordOption::WithFreqs);
        let options = TextOptions::default().set_indexing_options(indexing.set_tokenizer(ANALYZER));
        let mut schema = Schema::builder();
        let (text, hit) =
            (schema.add_text_field("text", options), schema.add_text_field("hit", STORED));
        let index = Index::create_in_ram(schema.build());
        index.tokenizers().register(ANALYZER, analyzer());
        let mut writer = SingleSegmentIndexWriter::new(index, WRITER_BYTES)?;
        for document in documents {
            let stored = serde_json::to_string(&document.hit)?;
            writer.add_document(doc!(text => document.text.as_str(), hit => stored))?;
        }
        let index = writer.finalize()?;
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let mut files: Vec<PathBuf> = index.directory().list_managed_files().into_iter().collect();
        files.sort();
        for file in files {
            let options =
                SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            zip.start_file(file.to_string_lossy(), options)?;
            zip.write_all(&index.directory().atomic_read(&file)?)?;
        }
        Ok(zip.finish()?.into_inner())
    };
    build().map_err(failed)
}

pub struct Words(Searcher);

impl Words {
    pub fn open(bytes: &[u8]) -> Result<Self> {
        let open = || {
            let (mut zip, folder) =
                (zip::ZipArchive::new(Cursor::new(bytes))?, RamDirectory::create());
            for at in 0..zip.len() {
                let (mut file, mut bytes) = (zip.by_index(at)?, Vec::new());
                file.read_to_end(&mut bytes)?;
                folder.atomic_write(Path::new(file.name()), &bytes)?;
            }
            let reader = Index::open(folder)?.reader_builder().reload_policy(ReloadPolicy::Manual);
            Ok(Self(reader.try_into()?.searcher()))
        };
        open().map_err(failed)
    }

    /// `text` is only ever words: it has no operators.
    pub fn search(&self, text: &str, limit: usize) -> Result<Vec<Hit>> {
        let search = || {
            let (searcher, schema) = (&self.0, self.0.schema());
            let (field, stored) = (schema.get_field("text")?, schema.get_field("hit")?);
            let (mut terms, mut hits) = (Vec::new(), Vec::new());
            analyzer()
                .token_stream(text)
                .process(&mut |word| terms.push(Term::from_field_text(field, &word.text)));
            let limit = limit.min(searcher.num_docs() as usize);
            if limit == 0 {
                return Ok(hits);
            }
            let query = BooleanQuery::new_multiterms_query(terms);
            for (score, address) in searcher.search(&query, &TopDocs::with_limit(limit))? {
                let document: TantivyDocument = searcher.doc(address)?;
                let hit =
                    document.get_first(stored).and_then(|hit| hit.as_str()).unwrap_or_default();
                hits.push(Hit { score, ..serde_json::from_str(hit)? });
            }
            Ok(hits)
        };
        search().map_err(failed)
    }
}
