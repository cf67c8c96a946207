//! The table's columns, and data files to and from Parquet.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{Display, Write};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use delta_kernel::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray, StringBuilder,
    TimestampMicrosecondArray,
};
use delta_kernel::arrow::compute::cast;
use delta_kernel::arrow::datatypes::{Int64Type, Schema, SchemaRef, TimestampMicrosecondType};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::engine::{reader_options, writer_options};
use delta_kernel::parquet::arrow::ArrowWriter;
use delta_kernel::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use delta_kernel::parquet::basic::Compression;
use delta_kernel::parquet::file::properties::{EnabledStatistics, WriterProperties};
use delta_kernel::schema::{DataType, StructField, StructType};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stocktake_spec::document::{Entry, Fields, FormatVersion, Leaf, Tombstone};
use stocktake_spec::{EditionId, Instant, Place, ProductId};

use crate::header::Sum;
use crate::kernel::untrusting;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Rows are written in the order of this column, which the log gives each file's range of.
pub const SORTED_BY: &str = "product_id";

pub static COLUMNS: LazyLock<StructType> = LazyLock::new(|| {
    let columns = [
        (SORTED_BY, DataType::STRING),
        ("edition_id", DataType::STRING),
        ("state", DataType::STRING),
        ("state_changed_at", DataType::TIMESTAMP),
        ("release_at", DataType::TIMESTAMP),
        ("previous", DataType::STRING),
        ("schema_version", DataType::STRING),
        ("manifest_sha256", DataType::STRING),
        ("kind", DataType::STRING),
        ("lifecycle", DataType::STRING),
        ("structure_source", DataType::STRING),
        ("artefacts", DataType::STRING),
        ("unrecorded", DataType::BOOLEAN),
        ("later_fields", DataType::STRING),
        ("event_seq", DataType::LONG),
        ("event_kind", DataType::STRING),
        ("event_actor", DataType::STRING),
        ("event_reason", DataType::STRING),
    ];
    StructType::try_new(columns.map(|(name, of)| StructField::nullable(name, of)))
        .expect("the names differ")
});

static ARROW: LazyLock<SchemaRef> = LazyLock::new(|| {
    let schema: Schema = (&*COLUMNS).try_into_arrow().expect("Arrow has these types");
    Arc::new(schema)
});

/// The version that last changed a row.
#[derive(Debug)]
pub struct Stamp {
    pub seq: i64,
    pub kind: String,
    pub actor: String,
    pub reason: Option<String>,
}

/// One product's rows in one file. Only another tool spreads a product over several.
#[derive(Clone, Default)]
pub struct Part {
    pub leaf: Option<Arc<Leaf>>,
    pub tombstones: Vec<Tombstone>,
    pub stamps: BTreeMap<EditionId, Arc<Stamp>>,
}

impl Part {
    pub fn entries(&self) -> &[Entry] {
        self.leaf.as_ref().map_or(&[], |leaf| &leaf.editions)
    }

    pub fn rows(&self) -> usize {
        self.entries().len() + self.tombstones.len()
    }

    /// Takes in the same product's rows from another file.
    pub fn merge(&mut self, other: &Self) {
        match &mut self.leaf {
            Some(leaf) => Arc::make_mut(leaf).editions.extend_from_slice(other.entries()),
            None => self.leaf.clone_from(&other.leaf),
        }
        self.tombstones.extend_from_slice(&other.tombstones);
        self.stamps.extend(other.stamps.iter().map(|(id, stamp)| (*id, stamp.clone())));
        self.sort();
    }

    fn sort(&mut self) {
        if let Some(leaf) = &mut self.leaf
            && !leaf.editions.is_sorted_by_key(|entry| entry.edition_id)
        {
            Arc::make_mut(leaf).editions.sort_by_key(|entry| entry.edition_id);
        }
        self.tombstones.sort_by_key(|tombstone| tombstone.edition_id);
    }
}

/// What a later minor format added to a row or to its product, carried forward untouched.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct LaterFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    format_version: Option<FormatVersion>,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    product: Fields,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    row: Fields,
}

struct Row<'a> {
    product: &'a ProductId,
    edition: EditionId,
    place: Place,
    since: Instant,
    entry: Option<(&'a Leaf, &'a Entry)>,
    unrecorded: Option<bool>,
    unknown: &'a Fields,
    stamp: Option<&'a Stamp>,
}

impl Row<'_> {
    fn later_fields(&self) -> Option<String> {
        let mut later = LaterFields { row: self.unknown.clone(), ..LaterFields::default() };
        if let Some((leaf, _)) = self.entry {
            later.format_version =
                Some(leaf.format_version).filter(|its| *its != FormatVersion::INVENTORY);
            later.product = leaf.unknown.clone();
        }
        (later != LaterFields::default()).then(|| json(&later))
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("documents have string keys only")
}

fn rows_of<'a>(product: &'a ProductId, part: &'a Part) -> impl Iterator<Item = Row<'a>> {
    let entries = part.entries().iter().map(move |entry| Row {
        product,
        edition: entry.edition_id,
        place: entry.state.into(),
        since: entry.state_changed_at,
        entry: part.leaf.as_deref().map(|leaf| (leaf, entry)),
        unrecorded: None,
        unknown: &entry.unknown,
        stamp: part.stamps.get(&entry.edition_id).map(Arc::as_ref),
    });
    entries.chain(part.tombstones.iter().map(move |tombstone| Row {
        product,
        edition: tombstone.edition_id,
        place: Place::Retired,
        since: tombstone.retired_at,
        entry: None,
        unrecorded: Some(tombstone.unrecorded),
        unknown: &tombstone.unknown,
        stamp: part.stamps.get(&tombstone.edition_id).map(Arc::as_ref),
    }))
}

fn texts<'a, T: Display>(rows: &[Row<'a>], value: impl Fn(&Row<'a>) -> Option<T>) -> ArrayRef {
    let mut column = StringBuilder::with_capacity(rows.len(), rows.len() * 16);
    for row in rows {
        match value(row).map(|value| write!(column, "{value}")) {
            Some(_) => column.append_value(""),
            None => column.append_null(),
        }
    }
    Arc::new(column.finish())
}

fn times(rows: &[Row], value: impl Fn(&Row) -> Option<Instant>) -> ArrayRef {
    let micros = rows.iter().map(|row| value(row).map(Instant::micros));
    Arc::new(TimestampMicrosecondArray::from_iter(micros).with_timezone("UTC"))
}

/// The checksum of the rows of `columns`, which have the types in [`COLUMNS`].
fn sum_of(columns: &[ArrayRef]) -> Sum {
    let mut rows = vec![Vec::with_capacity(256); columns[0].len()];
    for (column, tag) in columns.iter().zip(0_u8..) {
        let present = rows.iter_mut().enumerate().filter(|(at, _)| column.is_valid(*at));
        let numbers = (column.as_primitive_opt::<Int64Type>().map(|c| c.values()))
            .or_else(|| column.as_primitive_opt::<TimestampMicrosecondType>().map(|c| c.values()));
        let texts = column.as_string_opt::<i32>();
        for (at, row) in present {
            let text = texts.map_or("", |texts| texts.value(at));
            let number = match (numbers, texts) {
                (Some(numbers), _) => numbers[at],
                (_, Some(_)) => text.len() as i64,
                _ => column.as_boolean().value(at).into(),
            };
            row.push(tag);
            row.extend_from_slice(&number.to_be_bytes());
            row.extend_from_slice(text.as_bytes());
        }
    }
    rows.iter().map(|row| Sum::of(row)).sum()
}

/// The rows of one data file.
#[derive(Default)]
pub struct DataFile {
    pub parts: BTreeMap<ProductId, Part>,
    pub sum: Sum,
}

impl DataFile {
    /// The file that holds `parts`, and its bytes.
    pub fn encode(parts: BTreeMap<ProductId, Part>) -> Outcome<(Self, Bytes)> {
        let rows: Vec<_> = parts.iter().flat_map(|(id, part)| rows_of(id, part)).collect();
        let columns = vec![
            texts(&rows, |row| Some(row.product)),
            texts(&rows, |row| Some(row.edition)),
            texts(&rows, |row| Some(row.place)),
            times(&rows, |row| Some(row.since)),
            times(&rows, |row| row.entry?.1.release_at),
            texts(&rows, |row| row.entry?.1.previous),
            texts(&rows, |row| Some(&row.entry?.1.schema_version)),
            texts(&rows, |row| Some(row.entry?.1.manifest_sha256)),
            texts(&rows, |row| Some(row.entry?.0.kind)),
            texts(&rows, |row| Some(row.entry?.0.lifecycle)),
            texts(&rows, |row| row.entry?.1.structure_source.as_ref().map(json)),
            texts(&rows, |row| row.entry?.1.artefacts.as_ref().map(json)),
            Arc::new(BooleanArray::from_iter(rows.iter().map(|row| row.unrecorded))),
            texts(&rows, Row::later_fields),
            Arc::new(Int64Array::from_iter(rows.iter().map(|row| Some(row.stamp?.seq)))),
            texts(&rows, |row| Some(&row.stamp?.kind)),
            texts(&rows, |row| Some(&row.stamp?.actor)),
            texts(&rows, |row| row.stamp?.reason.as_ref()),
        ];
        let sum = sum_of(&columns);
        // The file is one small page to a column, so dictionaries and indexes would only cost time.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true);
        let options = writer_options().with_properties(properties.build());
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), ARROW.clone(), options)?;
        writer.write(&RecordBatch::try_new(ARROW.clone(), columns)?)?;
        let bytes = writer.into_inner()?.into();
        Ok((Self { parts, sum }, bytes))
    }

    /// Reads a file from any Delta writer, with its rows and columns in any order.
    pub fn decode(bytes: Bytes) -> Result<Self, String> {
        untrusting(|| -> Outcome<Self> {
            let reader =
                ParquetRecordBatchReaderBuilder::try_new_with_options(bytes, reader_options())?;
            let mut file = Self::default();
            for batch in reader.build()? {
                let (batch, mut columns) = (batch?, Vec::new());
                for field in ARROW.fields() {
                    let column = batch.column_by_name(field.name());
                    let column = column.ok_or_else(|| format!("it lacks {}", field.name()))?;
                    columns.push(cast(column, field.data_type())?);
                }
                file.sum = file.sum.plus(sum_of(&columns));
                file.take(&columns)?;
            }
            file.parts.values_mut().for_each(Part::sort);
            Ok(file)
        })
    }

    fn take(&mut self, columns: &[ArrayRef]) -> Outcome<()> {
        let text = |at: usize| columns[at].as_string::<i32>();
        let time = |at: usize| columns[at].as_primitive::<TimestampMicrosecondType>();
        let [product, edition, state, previous, schema, manifest] = [0, 1, 2, 5, 6, 7].map(text);
        let [kind, lifecycle, source, artefacts, later] = [8, 9, 10, 11, 13].map(text);
        let [event_kind, actor, reason] = [15, 16, 17].map(text);
        let (since, release_at, unrecorded) = (time(3), time(4), columns[12].as_boolean());
        let seq = columns[14].as_primitive::<Int64Type>();
        let mut stamps: BTreeMap<i64, Arc<Stamp>> = BTreeMap::new();
        for at in 0..product.len() {
            let product_id: ProductId = product.value(at).parse()?;
            let (edition_id, place) =
                (edition.value(at).parse()?, state.value(at).parse::<Place>()?);
            let later: LaterFields = from_json(later, at)?.unwrap_or_default();
            let since = Instant::from_micros(since.value(at));
            let part = self.parts.entry(product_id.clone()).or_default();
            let stamp = stamps.entry(seq.value(at)).or_insert_with(|| {
                let (kind, actor) = (event_kind.value(at).into(), actor.value(at).into());
                let reason = optional(reason, at).map(String::from);
                Arc::new(Stamp { seq: seq.value(at), kind, actor, reason })
            });
            part.stamps.insert(edition_id, stamp.clone());
            let Some(state) = place.state() else {
                part.tombstones.push(Tombstone {
                    product_id,
                    edition_id,
                    retired_at: since,
                    unrecorded: unrecorded.value(at),
                    unknown: later.row,
                });
                continue;
            };
            let leaf = match &mut part.leaf {
                Some(leaf) => leaf,
                none => none.insert(Arc::new(Leaf {
                    format_version: later.format_version.unwrap_or(FormatVersion::INVENTORY),
                    product_id,
                    kind: kind.value(at).parse()?,
                    lifecycle: lifecycle.value(at).parse()?,
                    editions: Vec::with_capacity(1),
                    unknown: later.product,
                })),
            };
            Arc::make_mut(leaf).editions.push(Entry {
                edition_id,
                previous: optional(previous, at).map(str::parse).transpose()?,
                state,
                manifest_sha256: manifest.value(at).parse()?,
                schema_version: schema.value(at).parse()?,
                state_changed_at: since,
                release_at: release_at
                    .is_valid(at)
                    .then(|| Instant::from_micros(release_at.value(at))),
                structure_source: from_json(source, at)?,
                artefacts: from_json(artefacts, at)?,
                unknown: later.row,
            });
        }
        Ok(())
    }
}

fn optional(column: &StringArray, at: usize) -> Option<&str> {
    column.is_valid(at).then(|| column.value(at))
}

fn from_json<T: DeserializeOwned>(column: &StringArray, at: usize) -> Outcome<Option<T>> {
    Ok(optional(column, at).map(serde_json::from_str).transpose()?)
}
