//! Which column holds each field of each record.

use std::time::SystemTime;

use refschema_engine::storage::{Record, Row, Table};
use refschema_engine::*;
use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use tokio_postgres::types::{FromSqlOwned, ToSql};

use crate::failed;

pub(crate) type Parameter = Box<dyn ToSql + Send + Sync>;

/// A field's type, and the SQL type that it is kept as.
pub(crate) trait Column: Sized {
    const TYPE: &'static str;
    type Sql: ToSql + FromSqlOwned + Send + Sync + 'static;

    fn encode(self) -> Result<Self::Sql>;
    fn decode(sql: Self::Sql) -> Result<Self>;
}

macro_rules! column {
    ($($rust:ty),+ => $name:literal as $sql:ty, $encode:expr, $decode:expr) => {$(
        impl Column for $rust {
            const TYPE: &'static str = $name;
            type Sql = $sql;

            fn encode(self) -> Result<$sql> {
                let encode: fn(Self) -> Result<$sql> = $encode;
                encode(self)
            }

            fn decode(sql: $sql) -> Result<Self> {
                let decode: fn($sql) -> Result<Self> = $decode;
                decode(sql)
            }
        }
    )+};
}

column!(i64 => "bigint" as i64, Ok, Ok);
column!(bool => "boolean" as bool, Ok, Ok);
column!(String => "text" as String, Ok, Ok);
column!(Json => "text" as String, |json| Ok(json.as_str().into()), |text| Ok(Json::trusted(text)));
column!(Timestamp => "timestamptz" as SystemTime,
    |time| time.try_into().map_err(damaged), |time| time.try_into().map_err(damaged));
column!(RevisionStatus, ActivationPolicy, Action, Entity, TaskKind, WorkStatus => "text" as String,
    |word| Ok(word.as_str().into()), |text| word(&text));
column!(Vec<Grant>, Vec<ComputedField>, Revision, Checkpoint, ItemCounts => "text" as String,
    |value| serde_json::to_string(&value).map_err(damaged),
    |text| serde_json::from_str(&text).map_err(damaged));

impl<T: Column> Column for Option<T> {
    const TYPE: &'static str = T::TYPE;
    type Sql = Option<T::Sql>;

    fn encode(self) -> Result<Self::Sql> {
        self.map(T::encode).transpose()
    }

    fn decode(sql: Self::Sql) -> Result<Self> {
        sql.map(T::decode).transpose()
    }
}

fn word<T: DeserializeOwned>(text: &str) -> Result<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(text)).map_err(damaged)
}

fn damaged(error: impl std::fmt::Display) -> Error {
    ErrorKind::Storage.because(format!("a stored record is damaged: {error}"))
}

pub(crate) fn get<T: Column>(row: &tokio_postgres::Row, name: &str) -> Result<T> {
    T::decode(row.try_get(name).map_err(failed)?)
}

fn type_of<R, T: Column>(_field: fn(&R) -> &T) -> &'static str {
    T::TYPE
}

/// One table, with the columns that [`Row`] calls its parent, id, name and owner.
pub(crate) struct Mapping {
    pub table: &'static str,
    pub parent: Option<&'static str>,
    pub id: &'static str,
    pub name: &'static str,
    pub owner: &'static str,
    /// Names and SQL types.
    pub columns: Vec<(&'static str, &'static str)>,
    pub decode: fn(&tokio_postgres::Row) -> Result<Row>,
    /// One array for each column.
    pub encode: fn(Vec<Row>) -> Result<Vec<Parameter>>,
}

macro_rules! mapping {
    ($record:ident in $table:literal: $($field:ident)+) => {
        Mapping {
            table: $table,
            parent: None,
            id: "id",
            name: "name",
            owner: "NULL::bigint",
            columns: vec![$((stringify!($field), type_of(|record: &$record| &record.$field)),)+],
            decode: |row| Ok($record { $($field: get(row, stringify!($field))?,)+ }.into_row()),
            encode: |rows| {
                $(let mut $field = Vec::with_capacity(rows.len());)+
                for record in rows.into_iter().filter_map($record::from_row) {
                    $($field.push(record.$field.encode()?);)+
                }
                Ok(vec![$(Box::new($field) as Parameter,)+])
            },
        }
    };
}

pub(crate) fn mapping(table: Table) -> Mapping {
    let of_class = |id, rest| Mapping { parent: Some("class_id"), id, ..rest };
    let owned = |owner, rest| Mapping { owner, ..rest };
    match table {
        Table::Principal => mapping!(Principal in "principals": id name admin grants),
        Table::Token => Mapping {
            name: "sha256",
            owner: "principal_id",
            ..mapping!(Token in "tokens": id principal_id sha256 scope bootstrap created_at)
        },
        Table::Collection => mapping!(Collection in "collections": id name description),
        Table::Template => owned(
            "collection_id",
            mapping!(Template in "templates": id collection_id name description content_type template),
        ),
        Table::Class => owned(
            "collection_id",
            mapping!(Class in "classes": id collection_id name description json_schema
                validate_schema computed_fields revision created_at updated_at active_revision
                last_revision object_epoch derived_generation),
        ),
        Table::Revision => of_class(
            "revision",
            mapping!(Revision in "class_schema_revisions": class_id revision json_schema
                validate_schema status created_at created_by activated_at activation_policy),
        ),
        Table::History => owned(
            "class_id",
            mapping!(History in "class_schema_history": id class_id action actor_id recorded_at snapshot),
        ),
        Table::Object => of_class(
            "id",
            mapping!(Object in "objects": id class_id name description data revision created_at updated_at),
        ),
        Table::Evidence => of_class(
            "object_id",
            mapping!(Evidence in "object_schema_evidence": class_id object_id schema_revision
                object_revision valid validated_at),
        ),
        Table::Derived => of_class(
            "object_id",
            mapping!(Derived in "derived_values": class_id object_id generation object_revision value),
        ),
        Table::Task => Mapping {
            name: "idempotency_key",
            owner: "class_id",
            ..mapping!(Task in "tasks": id kind status class_id submitted_by created_at finished_at
                claims lease_expires_at idempotency_key request_sha256 summary checkpoint items)
        },
        Table::StoredFinding => Mapping {
            parent: Some("task_id"),
            id: "object_id",
            ..mapping!(StoredFinding in "impact_findings": task_id object_id body)
        },
        Table::Output => {
            Mapping { id: "task_id", ..mapping!(Output in "task_outputs": task_id body) }
        }
        Table::Event => owned(
            "task_id",
            mapping!(Event in "events": id occurred_at entity_type entity_id action actor_id
                class_id task_id metadata),
        ),
    }
}
