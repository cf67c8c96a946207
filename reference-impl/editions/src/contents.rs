//! What an edition says about itself: the records that `metadata.duckdb` stores.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use stocktake_spec::{EditionId, Instant};

use crate::error::not_found;
use crate::sdmx::Artefact;
use crate::{Result, sql};

/// The name of a product's first table.
pub const FIRST_TABLE: &str = "observations";

/// How a column's values are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Type {
    Text,
    Double,
    /// 38 digits, this many of them after the point.
    Decimal(u8),
    Integer,
    Boolean,
    Date,
    Timestamp,
    /// A timestamp with a time zone.
    Instant,
}

impl Type {
    /// Its names in DuckDB, DuckLake and Delta.
    pub(crate) fn names(self) -> [String; 3] {
        let names = match self {
            Self::Text => ["VARCHAR", "varchar", "string"],
            Self::Double => ["DOUBLE", "float64", "double"],
            Self::Decimal(scale) => {
                return ["DECIMAL", "decimal", "decimal"].map(|name| format!("{name}(38,{scale})"));
            }
            Self::Integer => ["BIGINT", "int64", "long"],
            Self::Boolean => ["BOOLEAN", "boolean", "boolean"],
            Self::Date => ["DATE", "date", "date"],
            Self::Timestamp => ["TIMESTAMP", "timestamp", "timestamp_ntz"],
            Self::Instant => ["TIMESTAMP WITH TIME ZONE", "timestamptz", "timestamp"],
        };
        names.map(Into::into)
    }

    /// The type that holds every value of DuckDB's type `name`, if one does.
    pub(crate) fn holding(name: &str) -> Option<Self> {
        if let Some(digits) = name.strip_prefix("DECIMAL(") {
            return digits.strip_suffix(')')?.split_once(',')?.1.parse().ok().map(Self::Decimal);
        }
        Some(match name {
            "VARCHAR" | "UUID" | "TIME" | "TIMESTAMP_NS" | "JSON" | "\"NULL\"" => Self::Text,
            "DOUBLE" | "FLOAT" => Self::Double,
            "TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT" => Self::Integer,
            "UTINYINT" | "USMALLINT" | "UINTEGER" => Self::Integer,
            "UBIGINT" | "HUGEINT" | "UHUGEINT" => Self::Decimal(0),
            "BOOLEAN" => Self::Boolean,
            "DATE" => Self::Date,
            "TIMESTAMP" | "TIMESTAMP_S" | "TIMESTAMP_MS" => Self::Timestamp,
            "TIMESTAMP WITH TIME ZONE" => Self::Instant,
            _ => return None,
        })
    }

    /// Whether it holds numbers.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Double | Self::Decimal(_) | Self::Integer)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names()[0])
    }
}

impl From<Type> for String {
    fn from(data_type: Type) -> Self {
        data_type.to_string()
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::holding(&name).ok_or_else(|| format!("{name} is not a column type"))
    }
}

/// What a column or an SDMX component is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Dimension,
    Time,
    Measure,
    Attribute,
    /// The names of the codes in the column that it is named after.
    Label,
}

/// A value that occurs in a dimension.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub code: String,
    pub label: Option<String>,
}

/// One column of a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: Type,
    pub role: Role,
    pub title: Option<String>,
    /// A dimension's values, unless it has more than 10,000.
    pub members: Option<Vec<Member>>,
}

/// One Parquet file of a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    /// From the product's `data/` pool.
    pub path: String,
    pub rows: u64,
    pub bytes: u64,
}

/// The DCAT record of a dataset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DatasetRecord {
    pub identifier: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub publisher: Option<String>,
    pub licence: Option<String>,
    pub landing_page: Option<String>,
    pub frequency: Option<String>,
    pub keywords: Vec<String>,
    pub notes: Vec<String>,
}

impl DatasetRecord {
    /// Takes each field that `newer` has.
    pub fn update(&mut self, newer: Self) {
        for (field, value) in [
            (&mut self.identifier, newer.identifier),
            (&mut self.title, newer.title),
            (&mut self.description, newer.description),
            (&mut self.publisher, newer.publisher),
            (&mut self.licence, newer.licence),
            (&mut self.landing_page, newer.landing_page),
            (&mut self.frequency, newer.frequency),
        ] {
            *field = value.or(field.take());
        }
        for (list, new) in [(&mut self.keywords, newer.keywords), (&mut self.notes, newer.notes)] {
            if !new.is_empty() {
                *list = new;
            }
        }
    }
}

/// A table of observations, and its description.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Dataset {
    /// Its name in SQL.
    pub name: String,
    pub uuid: String,
    pub record: DatasetRecord,
    /// As `AGENCY:ID(VERSION)`.
    pub dataflow: Option<String>,
    /// The columns that identify a row. A table may have none.
    pub key: Vec<String>,
    /// The key was read off the order of an SDMX file's columns, for want of its structure.
    pub key_is_inferred: bool,
    /// Only ever added to. A column's Parquet field id is its position from 1.
    pub columns: Vec<Column>,
    pub files: Vec<DataFile>,
}

/// Whether two names are the same one, as people and SQL see it.
pub fn same(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// The name of the column that holds the labels of `column`.
pub fn label_of(column: &str) -> String {
    format!("{column}_label")
}

impl Dataset {
    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }

    pub(crate) fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|held| same(&held.name, column))
    }

    /// The column with this name, in any letter case.
    pub fn column(&self, name: &str) -> Result<&Column> {
        self.position(name).map(|at| &self.columns[at]).ok_or_else(|| {
            let names = sql::list(self.columns.iter().map(|column| column.name.clone()));
            not_found(format!("{} has no column {name}. It has {names}.", self.name))
        })
    }

    pub(crate) fn key_positions(&self) -> Vec<usize> {
        self.key.iter().filter_map(|column| self.position(column)).collect()
    }

    pub(crate) fn label_position(&self, column: &str) -> Option<usize> {
        self.position(&label_of(column)).filter(|at| self.columns[*at].role == Role::Label)
    }

    /// The rows of `files` as a relation with the columns `v0`, `v1`…
    pub(crate) fn scan(&self, pool: &Path, files: &[DataFile]) -> Result<String> {
        let columns = self.columns.iter().map(|column| column.data_type).enumerate();
        if files.is_empty() {
            let nulls = sql::list(columns.map(|(at, kind)| format!("NULL::{kind} AS v{at}")));
            return Ok(format!("(SELECT {nulls} WHERE false)"));
        }
        let paths: Result<Vec<_>> =
            files.iter().map(|f| sql::pattern(&pool.join(&f.path))).collect();
        let schema = sql::list(columns.map(|(at, kind)| {
            format!("{}: {{name: 'v{at}', type: '{kind}', default_value: NULL}}", at + 1)
        }));
        let paths = sql::list(paths?);
        // Given a schema, DuckDB takes the files for empty, and builds joins on the larger side.
        let rows: u64 = files.iter().map(|file| file.rows).sum();
        Ok(format!(
            "read_parquet([{paths}], hive_partitioning = false, explicit_cardinality = {rows}, \
             schema = MAP {{{schema}}})"
        ))
    }

    /// The select list that gives `v0`, `v1`… their names.
    pub(crate) fn named_columns(&self) -> String {
        let columns = self.columns.iter().enumerate();
        sql::list(columns.map(|(at, column)| format!("v{at} AS {}", sql::name(&column.name))))
    }
}

/// Where some of a table's rows came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub dataset: String,
    /// A file's name without its folder, or a URL.
    pub source: String,
    /// `replace` or `append` for a load; otherwise the publisher's own word.
    pub activity: String,
    pub rows: u64,
    pub edition_id: EditionId,
    pub recorded_at: Instant,
}

/// Every record of one edition.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contents {
    pub datasets: Vec<Dataset>,
    pub artefacts: Vec<Artefact>,
    pub lineage: Vec<Lineage>,
}

impl Contents {
    /// The table with this name. With no name, the only table, or else `observations`.
    pub fn position(&self, table: Option<&str>) -> Result<usize> {
        if table.is_none() && self.datasets.len() == 1 {
            return Ok(0);
        }
        let table = table.unwrap_or(FIRST_TABLE);
        self.datasets.iter().position(|held| same(&held.name, table)).ok_or_else(|| {
            let names = sql::list(self.datasets.iter().map(|dataset| dataset.name.clone()));
            let names = if names.is_empty() { "none".into() } else { names };
            not_found(format!("there is no table {table}. The edition has {names}."))
        })
    }

    pub fn dataset(&self, table: Option<&str>) -> Result<&Dataset> {
        Ok(&self.datasets[self.position(table)?])
    }

    pub fn files(&self) -> impl Iterator<Item = &DataFile> {
        self.datasets.iter().flat_map(|dataset| &dataset.files)
    }
}
