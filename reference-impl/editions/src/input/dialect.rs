//! What a table's columns mean: Statistics Canada's layout, SDMX-CSV's, or none in particular.

use std::sync::LazyLock;

use regex::Regex;

use super::Table;
use crate::contents::{label_of, same};
use crate::error::bad_input;
use crate::{Result, Role, Type};

/// How a value begins when SDMX-CSV gives both a code and its label.
pub const LABELLED: &str = r"^[\w@$.\-]+: ";

const PERIOD: &[&str] = &["REF_DATE", "PÉRIODE DE RÉFÉRENCE"];
const COORDINATE: &[&str] = &["COORDINATE", "COORDONNÉES"];
const VALUE: &[&str] = &["OBS_VALUE", "VALUE", "VALEUR"];
#[rustfmt::skip]
const STATCAN_ATTRIBUTES: &[&str] = &[
    "DGUID", "UOM", "UOM_ID", "SCALAR_FACTOR", "SCALAR_ID", "VECTOR", "COORDINATE", "STATUS",
    "SYMBOL", "TERMINATED", "DECIMALS", "UNITÉ DE MESURE", "IDENTIFICATEUR D'UNITÉ DE MESURE",
    "FACTEUR SCALAIRE", "IDENTIFICATEUR SCALAIRE", "VECTEUR", "COORDONNÉES", "STATUT", "SYMBOLE",
    "TERMINÉ", "DÉCIMALES",
];
/// Columns of SDMX-CSV that are never dimensions, wherever they stand.
static SDMX_ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    let names = "OBS_.*|CONF_STATUS|SERIES_?KEY|VALID_(FROM|TO)|UNIT_MULT|DECIMALS|TIME_FORMAT|LAST_UPDATED?";
    Regex::new(&format!("(?i)^({names})$")).expect("it is a constant")
});
static HAS_LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(LABELLED).expect("it is a constant"));

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Plain,
    StatCan,
    Sdmx,
}

/// Which part of its source column a field takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    Code,
    Label,
    /// A coordinate such as 1.2, which a spreadsheet may have saved as 1,2.
    Coordinate,
}

/// A column that the input gives to the table.
pub struct Field {
    pub source: usize,
    pub part: Part,
    pub name: String,
    pub title: Option<String>,
    pub role: Role,
}

/// The dataflow that an SDMX-CSV file belongs to.
pub struct Flow {
    pub source: usize,
    pub id: String,
    pub title: Option<String>,
}

pub struct Layout {
    pub dialect: Dialect,
    pub fields: Vec<Field>,
    pub key: Vec<String>,
    pub flow: Option<Flow>,
    pub action: Option<usize>,
    /// Columns with no name and, as far as the sample shows, no values.
    pub blank: Vec<usize>,
}

/// A name with underscores for spaces, which a spreadsheet user may have swapped.
fn as_id(name: &str) -> String {
    name.trim().replace(' ', "_")
}

fn is_one_of(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| same(&as_id(name), &as_id(known)))
}

fn find(header: &[String], names: &[&str]) -> Option<usize> {
    header.iter().position(|name| is_one_of(name, names))
}

fn split(text: &str) -> (String, Option<String>) {
    match text.split_once(": ") {
        Some((id, name)) => (id.trim().into(), Some(name.into())),
        None => (text.trim().into(), None),
    }
}

fn flow_column(header: &[String]) -> Option<usize> {
    find(header, &["STRUCTURE_ID", "DATAFLOW"])
}

fn is_statcan(header: &[String]) -> bool {
    [PERIOD, COORDINATE, VALUE].iter().all(|names| find(header, names).is_some())
}

/// Whether this row is the header of one of the known layouts.
pub fn is_known(header: &[String]) -> bool {
    is_statcan(header) || (header.len() > 2 && flow_column(header).is_some())
}

impl Layout {
    pub fn of(table: &Table) -> Result<Self> {
        let is_flow = |at: &usize| table.sample.first().is_none_or(|row| row[*at].contains(':'));
        let flow = flow_column(&table.header).filter(is_flow);
        let dialect = match flow {
            Some(_) => Dialect::Sdmx,
            None if is_statcan(&table.header) => Dialect::StatCan,
            None => Dialect::Plain,
        };
        let (fields, key, blank) = (Vec::new(), Vec::new(), Vec::new());
        let mut layout = Self { dialect, fields, key, flow: None, action: None, blank };
        for (source, name) in table.header.iter().map(|name| name.trim()).enumerate() {
            if name.is_empty() && table.sample.iter().all(|row| row[source].is_empty()) {
                layout.blank.push(source);
                continue;
            }
            // A data frame's index has no name. Any other such column is a sign of a wrong header.
            if name.is_empty() && source > 0 {
                let flaw = format!(
                    "column {} has values and no name. Give the file one header row that names \
                     every column.",
                    source + 1
                );
                return Err(bad_input(&table.source.origin, flaw));
            }
            let is_coordinate = dialect == Dialect::StatCan && is_one_of(name, COORDINATE);
            let part = if is_coordinate && table.separator() != Some(b',') {
                Part::Coordinate
            } else {
                Part::Whole
            };
            let role = match dialect {
                _ if name.is_empty() => Role::Attribute,
                _ if is_one_of(name, VALUE) => Role::Measure,
                _ if is_one_of(name, PERIOD) || is_one_of(name, &["TIME_PERIOD"]) => Role::Time,
                Dialect::StatCan if is_one_of(name, STATCAN_ATTRIBUTES) => Role::Attribute,
                _ if table.types[source].is_number() => Role::Measure,
                _ => Role::Dimension,
            };
            let name = if name.is_empty() { "index".to_owned() } else { name.into() };
            layout.fields.push(Field { source, part, name, title: None, role });
        }
        if let Some(source) = flow {
            layout.read_sdmx(table, source)?;
        } else if dialect == Dialect::StatCan {
            // Member names repeat within a dimension, so only the coordinate identifies a series.
            let key = [PERIOD, COORDINATE].into_iter().filter_map(|n| find(&table.header, n));
            layout.key = key.map(|at| table.header[at].trim().into()).collect();
        }
        for (at, field) in layout.fields.iter().enumerate() {
            if layout.fields[..at].iter().any(|earlier| same(&earlier.name, &field.name)) {
                let flaw = format!(
                    "two columns are called {}. Rename one, or add a header if there is none.",
                    field.name
                );
                return Err(bad_input(&table.source.origin, flaw));
            }
        }
        Ok(layout)
    }

    fn read_sdmx(&mut self, table: &Table, source: usize) -> Result<()> {
        let name_column = find(&table.header, &["STRUCTURE_NAME"]);
        if name_column.is_some_and(|at| at != source + 1) {
            let flaw = "its columns have been moved, so codes cannot be told from their names. \
                        Load it in the order in which it was published.";
            return Err(bad_input(&table.source.origin, flaw));
        }
        self.action = find(&table.header, &["ACTION"]);
        self.flow = table.sample.first().map(|row| {
            let (id, title) = split(&row[source]);
            Flow { source, id, title: title.or(name_column.map(|at| row[at].clone())) }
        });
        let is_fixed = |field: &Field| {
            [Some(source), name_column, self.action].contains(&Some(field.source))
                || same(field.name.split('[').next().unwrap_or_default(), "STRUCTURE")
        };
        let fields: Vec<_> = self.fields.drain(..).collect();
        let mut fields = fields.into_iter().filter(|field| !is_fixed(field)).peekable();
        let has_both = table.header.iter().any(|name| name.contains(": "));
        let has_both = has_both && name_column.is_none();
        let mut components = Vec::new();
        while let Some(mut field) = fields.next() {
            let is_id = |name: &str| name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
            let names_it = |next: &Field| {
                name_column.is_some()
                    && !is_one_of(&field.name, &["SERIES_KEY", "OBS_KEY", "VALID_FROM", "VALID_TO"])
                    && (same(&next.name, &field.name) || !is_id(&next.name) || is_all_upper(table))
            };
            let mut label = fields.next_if(names_it).map(|next| {
                field.title = Some(next.name);
                (next.source, Part::Whole)
            });
            if has_both {
                (field.name, field.title) = split(&field.name);
            }
            field.name = as_id(&field.name);
            field.role = match field.name.to_uppercase() {
                name if name == "TIME_PERIOD" => Role::Time,
                name if name.starts_with("OBS_VALUE") => Role::Measure,
                _ => Role::Attribute,
            };
            let values = table.sample.iter().map(|row| row[field.source].as_str());
            let values = values.filter(|value| !matches!(*value, "" | "-" | "~"));
            let is_coded = || {
                values.clone().filter(|v| HAS_LABEL.is_match(v)).count() * 2
                    >= values.clone().count()
            };
            if has_both
                && field.role != Role::Measure
                && table.types[field.source] == Type::Text
                && is_coded()
            {
                (field.part, label) = (Part::Code, Some((field.source, Part::Label)));
            }
            // Periods and measures have a column for a name too, which is nearly always empty.
            let is_used = |(source, _): &(usize, Part)| {
                field.role == Role::Attribute
                    || table.sample.iter().any(|row| !row[*source].is_empty())
            };
            let label = label.filter(is_used).map(|(source, part)| Field {
                source,
                part,
                name: label_of(&field.name),
                title: None,
                role: Role::Label,
            });
            components.extend([field].into_iter().chain(label));
        }
        self.fields = components;
        self.infer_key(table);
        Ok(())
    }

    /// Services write the dimensions first, the time period last among them. In a file in any
    /// other order, every column that could be a dimension is taken for one.
    fn infer_key(&mut self, table: &Table) {
        let first = |role| self.fields.iter().position(|field| field.role == role);
        let measure = first(Role::Measure);
        let end = match (first(Role::Time), measure) {
            (Some(time), _) if time > 0 && measure.is_none_or(|at| time < at) => time + 1,
            (None, Some(at)) if at > 0 => at,
            _ => self.fields.len(),
        };
        let measure = measure.map(|at| self.fields[at].source);
        let is_observation = |row: &&Vec<String>| {
            measure.is_some_and(|at| !row[at].is_empty())
                && self.action.is_none_or(|at| !same(row[at].trim(), "D"))
        };
        let observations: Vec<_> = table.sample.iter().filter(is_observation).collect();
        for field in &mut self.fields[..end] {
            let is_ever_given = || observations.iter().any(|row| !row[field.source].is_empty());
            if field.role == Role::Attribute
                && !SDMX_ATTRIBUTE.is_match(&field.name)
                && (observations.is_empty() || is_ever_given())
            {
                field.role = Role::Dimension;
            }
            if matches!(field.role, Role::Dimension | Role::Time) {
                self.key.push(field.name.clone());
            }
        }
    }
}

/// In such a header, letter case cannot tell a name from an id.
fn is_all_upper(table: &Table) -> bool {
    !table.header.iter().any(|name| name.chars().any(char::is_lowercase))
}
