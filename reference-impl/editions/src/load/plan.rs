//! Choosing the table for an input, and fitting the input's columns to it.

use super::numbers::Numbers;
use crate::contents::{Contents, FIRST_TABLE, same};
use crate::error::{bad_input, bad_request};
use crate::input::Table;
use crate::input::dialect::{Dialect, Field, Layout};
use crate::sdmx::{self, Structure};
use crate::working::Workshop;
use crate::{Column, Dataset, LoadOptions, Result, Role, Type, sql};

const COLUMNS_MAX: usize = 2000;

/// How one input goes into one table.
pub struct Plan<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    /// The table, with any columns that the input adds.
    pub dataset: Dataset,
    /// For each of its columns, where in the input the values are.
    pub fields: Vec<Option<&'a Field>>,
    pub numbers: Numbers,
    /// For each dimension whose whole codelist is held: its position, that list's id and its codes.
    pub codes: Vec<(usize, String, Vec<String>)>,
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_plain || !(1..=128).contains(&name.len()) {
        let rule = "Use up to 128 ASCII letters, digits and underscores.";
        return Err(bad_request(format!("a table cannot be called \"{name}\". {rule}")));
    }
    Ok(())
}

fn table_name(contents: &Contents, layout: &Layout, options: &LoadOptions) -> Result<String> {
    if let Some(name) = &options.table {
        return check_name(name).map(|()| name.clone());
    }
    let held = &contents.datasets;
    let flow = layout.flow.as_ref().map(|flow| sdmx::without_version(&flow.id));
    let flow_of = |dataset: &'_ Dataset| {
        dataset.dataflow.as_deref().map(sdmx::without_version).map(str::to_owned)
    };
    if let Some(dataset) =
        held.iter().find(|held| flow.is_some() && flow_of(held).as_deref() == flow)
    {
        return Ok(dataset.name.clone());
    }
    match (flow, contents.dataset(None)) {
        _ if held.is_empty() => Ok(FIRST_TABLE.into()),
        (_, Ok(dataset)) if flow.is_none() || dataset.dataflow.is_none() => {
            Ok(dataset.name.clone())
        }
        (Some(flow), _) => {
            let name = flow.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_lowercase();
            check_name(&name).map(|()| name)
        }
        (None, _) => Err(bad_request("the product has several tables. Name one with --table.")),
    }
}

fn names(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn is_among(name: &str, names: &[String]) -> bool {
    names.iter().any(|other| same(name, other))
}

impl<'a> Plan<'a> {
    pub fn new(
        workshop: &Workshop,
        contents: &Contents,
        table: &'a Table,
        layout: &'a Layout,
        options: &LoadOptions,
    ) -> Result<Self> {
        let origin = &table.source.origin;
        let field = |name: &str| layout.fields.iter().find(|field| same(&field.name, name));
        let mut named = options.key.iter().chain(&options.numbers).chain(&options.texts);
        if let Some(name) = named.find(|name| field(name).is_none()) {
            let has = sql::list(layout.fields.iter().map(|field| field.name.clone()));
            return Err(bad_request(format!("{origin} has no column {name}. It has {has}.")));
        }
        let name = table_name(contents, layout, options)?;
        let mut dataset = contents.dataset(Some(&name)).cloned().unwrap_or_else(|_| Dataset {
            name,
            uuid: workshop.uuid(),
            ..Dataset::default()
        });
        let flow = layout.flow.as_ref().map(|flow| flow.id.clone()).or(dataset.dataflow.clone());
        let structure = flow.as_deref().and_then(|flow| Structure::of(contents, flow));
        if dataset.columns.is_empty() {
            let declared = structure.as_ref().map(Structure::key);
            let declared = Some(options.key.clone()).filter(|key| !key.is_empty()).or(declared);
            dataset.key_is_inferred = declared.is_none() && layout.dialect == Dialect::Sdmx;
            dataset.key = declared.unwrap_or_else(|| layout.key.clone());
            if let Some(name) = dataset.key.iter().find(|name| field(name).is_none()) {
                let flaw =
                    format!("it has no column {name}, which is a dimension of its dataflow.");
                return Err(bad_input(origin, flaw));
            }
        } else if let Some(change) = change(&dataset, layout, structure.as_ref(), options) {
            let flaw = format!(
                "{change}. Only added columns keep the table {}. Load this as another table with \
                 --table, or start the product again with --from-scratch.",
                dataset.name
            );
            return Err(bad_input(origin, flaw));
        }
        for field in &layout.fields {
            if dataset.position(&field.name).is_none() {
                dataset.columns.push(new_column(&dataset, table, layout, field, options));
            }
        }
        if dataset.columns.len() > COLUMNS_MAX {
            return Err(bad_input(origin, format!("a table has at most {COLUMNS_MAX} columns.")));
        }
        if dataset.columns.is_empty() {
            return Err(bad_input(origin, "it has no columns of data."));
        }
        dataset.dataflow = flow;
        if dataset.record.title.is_none() {
            dataset.record.title = layout.flow.as_ref().and_then(|flow| flow.title.clone());
        }
        let mut codes = Vec::new();
        if let Some(structure) = &structure {
            structure.describe(&mut dataset);
            for at in dataset.key_positions() {
                let list = structure.codelist(&dataset.columns[at].name).filter(|l| !l.partial);
                let ids = |list: &sdmx::Artefact| list.items.iter().map(|i| i.id.clone()).collect();
                codes.extend(list.map(|list| (at, list.id.clone(), ids(list))));
            }
        }
        let fields: Vec<_> = dataset.columns.iter().map(|column| field(&column.name)).collect();
        let numeric = dataset.columns.iter().zip(&fields).filter(|(c, _)| c.data_type.is_number());
        let numeric = numeric.filter_map(|(_, field)| field.map(|field| field.source));
        let numbers = Numbers::new(table, &numeric.collect::<Vec<_>>(), options)?;
        Ok(Self { table, layout, dataset, fields, numbers, codes })
    }

    /// A table with no number column was probably meant to have one.
    pub fn note_on_numbers(&self) -> Option<String> {
        let has_numbers = self.dataset.columns.iter().any(|column| column.data_type.is_number());
        (!has_numbers && self.layout.dialect == Dialect::Plain).then(|| {
            "Every column is text, so that codes such as 01 stay as they are. --number COLUMN \
             makes a column of a new table numeric."
                .into()
        })
    }
}

fn new_column(
    dataset: &Dataset,
    table: &Table,
    layout: &Layout,
    field: &Field,
    options: &LoadOptions,
) -> Column {
    let (is_key, given) = (is_among(&field.name, &dataset.key), table.types[field.source]);
    let role = match field.role {
        Role::Time | Role::Label => field.role,
        _ if is_among(&field.name, &options.numbers) => Role::Measure,
        _ if is_key && layout.dialect != Dialect::StatCan => Role::Dimension,
        Role::Dimension if layout.dialect == Dialect::Sdmx => Role::Attribute,
        role => role,
    };
    let data_type = match given {
        _ if is_among(&field.name, &options.texts) => Type::Text,
        Type::Text if role == Role::Measure || is_among(&field.name, &options.numbers) => {
            Type::Double
        }
        given => given,
    };
    Column { name: field.name.clone(), data_type, role, title: field.title.clone(), members: None }
}

/// How the input's structure differs from the table's, other than by adding to it.
fn change(
    dataset: &Dataset,
    layout: &Layout,
    structure: Option<&Structure>,
    options: &LoadOptions,
) -> Option<String> {
    let is_key = |key: &[String]| {
        key.len() == dataset.key.len() && key.iter().all(|name| is_among(name, &dataset.key))
    };
    let declared = Some(options.key.clone()).filter(|key| !key.is_empty());
    let declared =
        declared.or(structure.filter(|_| dataset.dataflow.is_some()).map(Structure::key));
    if let Some(key) = declared.filter(|key| !is_key(key)) {
        return Some(format!(
            "its key is {}, and the table's is {}",
            names(&key),
            names(&dataset.key)
        ));
    }
    if let (Some(flow), Some(held)) = (&layout.flow, &dataset.dataflow)
        && sdmx::without_version(&flow.id) != sdmx::without_version(held)
    {
        return Some(format!("it is of the dataflow {}, and the table is of {held}", flow.id));
    }
    // SDMX-CSV may leave out any column: an attribute that it has no use for, or in a deletion, a
    // dimension. A row that needs the dimension is refused later, by its line.
    let may_omit = layout.dialect == Dialect::Sdmx && dataset.dataflow.is_some();
    let is_given = |column: &&Column| layout.fields.iter().any(|f| same(&f.name, &column.name));
    let lacked =
        dataset.columns.iter().filter(|c| !may_omit && c.role != Role::Label && !is_given(c));
    let lacked: Vec<_> = lacked.map(|column| column.name.clone()).collect();
    if !lacked.is_empty() {
        return Some(format!("it lacks the columns {}", names(&lacked)));
    }
    let knows_dimensions = layout.dialect == Dialect::StatCan || (may_omit && structure.is_none());
    layout.fields.iter().find_map(|Field { name, role, .. }| match dataset.column(name) {
        Err(_) if *role == Role::Dimension && knows_dimensions => {
            Some(format!("it adds the dimension {name}"))
        }
        Ok(column) if is_among(name, &options.texts) && column.data_type != Type::Text => {
            Some(format!("{name} would change from {} to text", column.data_type))
        }
        Ok(column) if is_among(name, &options.numbers) && !column.data_type.is_number() => {
            Some(format!("{name} would change from {} to numbers", column.data_type))
        }
        _ => None,
    })
}
