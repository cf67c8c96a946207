//! The `_MetaData.csv` that describes a Statistics Canada table, in English or French.

use super::{Source, csv};
use crate::contents::same;
use crate::error::bad_input;
use crate::{Dataset, DatasetRecord, Result};

fn is_one_of(text: &str, words: [&str; 2]) -> bool {
    words.iter().any(|word| same(text.trim(), word))
}

pub fn is_metadata(header: &[String]) -> bool {
    header.len() > 1 && is_one_of(&header[0], ["Cube Title", "Titre du cube"])
}

/// What the file says about its table.
pub struct Cube {
    origin: String,
    record: DatasetRecord,
    dimensions: Vec<String>,
}

#[derive(Clone, Copy)]
enum Section {
    Cube,
    Dimensions,
    Keywords,
    Notes,
    Other,
}

/// The section that a row heads, told by its second cell.
fn section_headed_by(cell: &str) -> Option<Section> {
    let headings = [
        (["Dimension name", "Nom de la dimension"], Section::Dimensions),
        (["Survey Name", "Nom de l'enquête"], Section::Keywords),
        (["Subject Name", "Nom du sujet"], Section::Keywords),
        (["Note", "Note"], Section::Notes),
        (["Member Name", "Nom du membre"], Section::Other),
        (["Symbol", "Symbole"], Section::Other),
        (["Correction Date", "Date de la correction"], Section::Other),
    ];
    headings.into_iter().find(|(words, _)| is_one_of(cell, *words)).map(|(_, section)| section)
}

impl Cube {
    pub(super) fn read(source: &Source, format: &csv::Format) -> Result<Self> {
        let (mut record, mut dimensions) = (DatasetRecord::default(), Vec::new());
        let (mut section, mut last_line) = (Section::Other, 0);
        for row in csv::records(source, format)? {
            let row = row?;
            let cell = |at: usize| row.fields.get(at).filter(|cell| !cell.is_empty()).cloned();
            let heading = cell(1).and_then(|cell| section_headed_by(&cell));
            let follows_gap = row.line > last_line + 1;
            last_line = row.line + row.fields.concat().matches('\n').count() as u64;
            match (heading, section) {
                _ if is_metadata(&row.fields) => section = Section::Cube,
                (Some(next), _) => section = next,
                (_, Section::Cube) => {
                    (record.title, record.identifier) = (cell(0), cell(1));
                    (record.landing_page, record.frequency) = (cell(3), cell(6));
                    record.publisher = Some("Statistics Canada".into());
                    section = Section::Other;
                }
                // A heading that is not known ends the section before it.
                _ if follows_gap && row.fields[0].parse::<u64>().is_err() => {
                    section = Section::Other;
                }
                (_, Section::Dimensions) => dimensions.extend(cell(1)),
                (_, Section::Keywords) => record.keywords.extend(cell(1)),
                (_, Section::Notes) => record.notes.extend(cell(1)),
                (_, Section::Other) => {}
            }
        }
        Ok(Self { origin: source.origin.clone(), record, dimensions })
    }

    /// Gives its record to the first of `datasets` that has its dimensions.
    pub fn describe<'a>(self, mut datasets: impl Iterator<Item = &'a mut Dataset>) -> Result<()> {
        // The first dimension is geography, whose column is always GEO.
        let fits = |dataset: &&mut Dataset| {
            ["GEO", "GÉO"].iter().any(|name| dataset.position(name).is_some())
                && self
                    .dimensions
                    .iter()
                    .skip(1)
                    .all(|name| dataset.position(name.trim()).is_some())
        };
        let Some(dataset) = datasets.find(fits) else {
            let table = self.record.identifier.unwrap_or_default();
            let flaw = format!(
                "it is the metadata of Statistics Canada table {table}, not observations, and the \
                 product does not hold that table. Load it together with {table}.csv, or load the zip."
            );
            return Err(bad_input(self.origin, flaw));
        };
        dataset.record.update(self.record);
        Ok(())
    }
}
