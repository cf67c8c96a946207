//! What can be searched for in an edition, and the indexes in `search/`.

mod embeddings;
#[cfg(feature = "embeddings")]
mod model;
mod words;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

pub use self::embeddings::{Embedder, Indexed, embed, nearest};
#[cfg(feature = "embeddings")]
pub use self::model::SentenceModel;
pub use self::words::{Words, index_words};
use crate::Column;
use crate::contents::Contents;
use crate::sdmx::{Structure, Texts, preferred};

pub const WORDS_FILE: &str = "search/bm25.zip";
pub const EMBEDDINGS_FILE: &str = "search/embeddings.bin";

/// What a hit is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Subject {
    Dataset {
        table: String,
    },
    Column {
        table: String,
        column: String,
    },
    /// A value that occurs in a dimension.
    Member {
        table: String,
        column: String,
        code: String,
    },
    Artefact {
        urn: String,
    },
    /// A code, concept or category in an artefact.
    Item {
        urn: String,
        code: String,
    },
}

/// One search result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    #[serde(flatten)]
    pub subject: Subject,
    pub title: String,
    /// Higher is better.
    pub score: f32,
}

/// A hit to be, and the text that it is found by.
pub struct Document {
    hit: Hit,
    text: String,
}

/// The name of each code of `column`: the one that came with the data, or else its codelist's.
pub fn labels<'a>(
    column: &'a Column,
    structure: Option<&Structure<'a>>,
) -> HashMap<&'a str, &'a str> {
    let listed = structure.and_then(|structure| structure.codelist(&column.name));
    let listed = listed.into_iter().flat_map(|list| &list.items);
    let listed = listed.filter_map(|item| Some((item.id.as_str(), preferred(&item.names)?)));
    let given = column
        .members
        .iter()
        .flatten()
        .filter_map(|m| Some((m.code.as_str(), m.label.as_deref()?)));
    listed.chain(given).collect()
}

pub fn documents(contents: &Contents) -> Vec<Document> {
    let mut documents = Vec::new();
    let mut add = |subject, title: &str, more: Vec<&str>| {
        let more = more.into_iter().filter(|text| *text != title);
        let text = [title].into_iter().chain(more).collect::<Vec<_>>().join("\n");
        documents.push(Document { hit: Hit { subject, title: title.into(), score: 0.0 }, text });
    };
    for dataset in &contents.datasets {
        let (record, table) = (&dataset.record, || dataset.name.clone());
        let fields =
            [&record.identifier, &dataset.dataflow, &record.description, &record.publisher];
        let more = fields.into_iter().flatten().chain(&record.keywords).chain(&record.notes);
        let title = record.title.as_ref().unwrap_or(&dataset.name);
        add(Subject::Dataset { table: table() }, title, more.map(String::as_str).collect());
        let structure = dataset.dataflow.as_ref().and_then(|flow| Structure::of(contents, flow));
        for column in dataset.columns.iter().filter(|column| column.role != crate::Role::Label) {
            let (name, labels) = (|| column.name.clone(), labels(column, structure.as_ref()));
            let title = column.title.as_ref().unwrap_or(&column.name);
            add(Subject::Column { table: table(), column: name() }, title, vec![&column.name]);
            for code in column.members.iter().flatten().map(|member| member.code.as_str()) {
                let subject = Subject::Member { table: table(), column: name(), code: code.into() };
                add(subject, labels.get(code).unwrap_or(&code), vec![code]);
            }
        }
    }
    let mut add_named = |subject, id: &str, names: &Texts, descriptions: &Texts| {
        let more = names.values().chain(descriptions.values()).map(String::as_str).chain([id]);
        add(subject, preferred(names).unwrap_or(id), more.collect());
    };
    for artefact in &contents.artefacts {
        let urn = artefact.urn();
        add_named(
            Subject::Artefact { urn: urn.clone() },
            &artefact.id,
            &artefact.names,
            &artefact.descriptions,
        );
        for item in &artefact.items {
            let subject = Subject::Item { urn: urn.clone(), code: item.id.clone() };
            add_named(subject, &item.id, &item.names, &item.descriptions);
        }
    }
    documents
}
