//! Typed queries, for callers whose filters come from someone else.

use std::ops::Bound;

use serde::Serialize;

use crate::error::bad_request;
use crate::{Column, Dataset, Result, sql};

/// A condition on one column. Values are text, and are compared as the column's type.
#[derive(Debug, Clone, PartialEq)]
pub enum Filter {
    /// It has one of these values.
    Is(String, Vec<String>),
    /// It lies between these bounds.
    Between(String, Bound<String>, Bound<String>),
    /// It is empty.
    Missing(String),
    Not(Box<Filter>),
}

impl Filter {
    /// `column` has this value.
    pub fn is(column: &str, value: &str) -> Self {
        Self::Is(column.into(), vec![value.into()])
    }

    fn sql(&self, dataset: &Dataset) -> Result<String> {
        let compare = |column: &Column, operator: &str, value: &String| {
            if column.data_type.is_number() && value.trim().parse::<f64>().is_err() {
                return Err(bad_request(format!(
                    "{} holds numbers, and {value} is not one.",
                    column.name
                )));
            }
            let (name, data_type) = (sql::name(&column.name), column.data_type);
            // A cast to an exact type would round the bound, and so move it.
            let value = match data_type.is_number()
                && value.trim().ends_with(|c: char| c.is_ascii_digit())
            {
                true if data_type != crate::Type::Double => value.trim().into(),
                _ => format!("{}::{data_type}", sql::text(value)),
            };
            Ok(format!("{name} {operator} {value}"))
        };
        Ok(match self {
            Self::Not(filter) => format!("NOT coalesce({}, false)", filter.sql(dataset)?),
            Self::Missing(name) => format!("({} IS NULL)", sql::name(&dataset.column(name)?.name)),
            Self::Is(name, values) => {
                let column = dataset.column(name)?;
                sql::any(
                    values.iter().map(|v| compare(column, "=", v)).collect::<Result<Vec<_>>>()?,
                )
            }
            Self::Between(name, from, to) => {
                let column = dataset.column(name)?;
                let bounds = [(from, ">=", ">"), (to, "<=", "<")].into_iter();
                let bounds = bounds.filter_map(|(bound, closed, open)| match bound {
                    Bound::Included(value) => Some(compare(column, closed, value)),
                    Bound::Excluded(value) => Some(compare(column, open, value)),
                    Bound::Unbounded => None,
                });
                sql::all(bounds.collect::<Result<Vec<_>>>()?)
            }
        })
    }
}

/// Some rows and columns of one table.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Select {
    /// By default the only table.
    pub table: Option<String>,
    /// By default all of them.
    pub columns: Vec<String>,
    /// A row must pass all of them.
    pub filters: Vec<Filter>,
    pub order_by: Vec<String>,
    pub limit: Option<u64>,
}

impl Select {
    /// The table and the filters, as what follows `FROM`.
    pub(super) fn rows(&self, dataset: &Dataset) -> Result<String> {
        let filters: Result<Vec<_>> =
            self.filters.iter().map(|filter| filter.sql(dataset)).collect();
        Ok(format!("{} WHERE {}", sql::name(&dataset.name), sql::all(filters?)))
    }

    pub(super) fn sql(&self, dataset: &Dataset) -> Result<String> {
        let names = |names: &[String]| -> Result<String> {
            let columns = names.iter().map(|name| Ok(sql::name(&dataset.column(name)?.name)));
            Ok(sql::list(columns.collect::<Result<Vec<_>>>()?))
        };
        let columns = if self.columns.is_empty() { "*".into() } else { names(&self.columns)? };
        let mut query = format!("SELECT {columns} FROM {}", self.rows(dataset)?);
        if !self.order_by.is_empty() {
            query += &format!(" ORDER BY {}", names(&self.order_by)?);
        }
        Ok(query + &self.limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default())
    }
}

/// How many of the selected rows have one value in one column.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Facet {
    pub column: String,
    pub value: Option<String>,
    pub label: Option<String>,
    pub rows: u64,
}

/// What one dimension of a table spans.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Scope {
    pub table: String,
    pub column: String,
    /// The number of distinct values.
    pub values: u64,
    pub first: Option<String>,
    pub last: Option<String>,
}
