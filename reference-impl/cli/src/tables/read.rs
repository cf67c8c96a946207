//! Reading an edition's tables.

use clap::{Args, ValueEnum};
use refcat_catalog::EmbargoReader;
use refcat_editions::{Dataset, EditionView, Filter, Format, Select, Subject, WorkingCopy};
use serde_json::{Value, json};
use stocktake_spec::operation::EditionRef;
use stocktake_spec::{EditionId, ProductId};

use super::{local_folder, model};
use crate::failure::{Failure, Result};
use crate::open::CatalogArg;
use crate::output::{self, Report, count, table, table_of};
use crate::public::HeadArgs;

/// A table is for looking at. CSV and JSON have no limit.
const TABLE_ROWS_MAX: usize = 1000;

/// The live edition of a product, or its WorkingCopy.
#[derive(Args)]
struct ViewArgs {
    #[command(flatten)]
    head: HeadArgs,
    /// Read the product's WorkingCopy, not its live edition
    #[arg(long, conflicts_with = "schema_version")]
    working: bool,
}

impl ViewArgs {
    async fn read(&self, read: impl AsyncFnOnce(&EditionView) -> Result<Report>) -> Result<Report> {
        let HeadArgs { catalog, product, .. } = &self.head;
        if self.working {
            let (folder, storage) = (local_folder(catalog)?, catalog.storage().await?);
            let copy = refcat_catalog::WorkingCopy::peek(&storage, product).await?;
            return read(&WorkingCopy::open(copy, &folder).await?.view()?).await;
        }
        read(&EditionView::open(self.head.view().await?, catalog.location()?.folder()).await?).await
    }
}

/// Describe the tables and structures of a product's live edition
#[derive(Args)]
pub struct Tables {
    #[command(flatten)]
    view: ViewArgs,
}

fn describe(dataset: &Dataset) -> Value {
    let columns = dataset.columns.iter().map(|column| {
        json!({
            "name": column.name, "type": column.data_type, "role": column.role,
            "key": dataset.key.iter().any(|name| dataset.column(name).is_ok_and(|key| key == column)),
            "members": column.members.as_ref().map(Vec::len), "title": column.title,
        })
    });
    json!({
        "name": dataset.name, "rows": dataset.rows(), "dataflow": dataset.dataflow,
        "record": dataset.record, "columns": columns.collect::<Vec<_>>(),
    })
}

impl Tables {
    pub async fn run(self) -> Result<Report> {
        let list = async |view: &EditionView| {
            let tables: Vec<_> = view.datasets().iter().map(describe).collect();
            let artefacts = view.artefacts().iter().map(|artefact| {
                let (urn, items) = (artefact.urn(), artefact.items.len());
                json!({ "urn": urn, "items": items, "fingerprint": artefact.fingerprint() })
            });
            let (artefacts, mut parts): (Vec<_>, _) = (artefacts.collect(), Vec::new());
            for (dataset, described) in view.datasets().iter().zip(&tables) {
                let title = dataset.record.title.as_ref().map(|title| format!(": {title}"));
                let columns = described["columns"].as_array().map_or(&[][..], Vec::as_slice);
                let columns =
                    table_of(columns, &["name", "type", "role", "key", "members", "title"]);
                let rows = count(dataset.rows() as usize, "row");
                parts.push(format!(
                    "{}, {rows}{}\n{columns}",
                    dataset.name,
                    title.unwrap_or_default()
                ));
            }
            parts.extend((!artefacts.is_empty()).then(|| table_of(&artefacts, &["urn", "items"])));
            let json =
                json!({ "tables": tables, "artefacts": artefacts, "lineage": view.lineage() });
            Ok(Report::new(
                json,
                if parts.is_empty() { "It has no tables.".into() } else { parts.join("\n\n") },
            ))
        };
        self.view.read(list).await
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Style {
    Table,
    Csv,
    Json,
}

#[derive(Args)]
struct SqlArgs {
    /// One SELECT in DuckDB's SQL. A product's first table is `observations`
    sql: String,
    /// A table shows the first 1,000 rows
    #[arg(long, default_value = "table")]
    format: Style,
}

impl SqlArgs {
    async fn answer(&self, view: &EditionView<'_>) -> Result<Report> {
        let format = match self.format {
            Style::Csv if output::is_json() => {
                return Err(Failure::usage("choose --json or --format csv."));
            }
            Style::Csv => Format::Csv,
            Style::Table if !output::is_json() => {
                let answer = view.query_first(&self.sql, TABLE_ROWS_MAX + 1).await?;
                if answer.rows.len() > TABLE_ROWS_MAX {
                    output::warn(
                        "these are the first 1,000 rows. --format csv or --json gives all.",
                    );
                }
                let rows = answer.texts().into_iter().take(TABLE_ROWS_MAX);
                return Ok(Report::new(Value::Null, table(answer.columns, rows)));
            }
            _ => Format::Json,
        };
        view.export(&self.sql, format, &mut std::io::stdout().lock()).await?;
        Ok(Report::printed())
    }
}

/// Run SQL on a product's live edition
#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    sql: SqlArgs,
}

impl Query {
    pub async fn run(self) -> Result<Report> {
        self.view.read(async |view| self.sql.answer(view).await).await
    }
}

/// Run SQL on a recorded edition, whatever its state
#[derive(Args)]
pub struct AdminQuery {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
    edition: EditionId,
    #[command(flatten)]
    sql: SqlArgs,
}

impl AdminQuery {
    pub async fn run(self) -> Result<Report> {
        let reader = EmbargoReader::new(&self.catalog.storage().await?);
        let edition = reader.open_edition(&EditionRef::new(&self.product, self.edition)).await?;
        self.sql.answer(&EditionView::open(edition, self.catalog.location()?.folder()).await?).await
    }
}

/// Count a table's rows by each value of its dimensions
#[derive(Args)]
pub struct Facets {
    #[command(flatten)]
    view: ViewArgs,
    /// [default: every dimension]
    #[arg(value_name = "COLUMN")]
    columns: Vec<String>,
    /// [default: the only table]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Count only the rows with this value; repeat it for other columns
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    filters: Vec<String>,
    /// The most values to show for each column
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
}

impl Facets {
    pub async fn run(self) -> Result<Report> {
        let filter = |text: &String| {
            let parts = text.split_once('=').map(|(column, value)| Filter::is(column, value));
            parts.ok_or_else(|| Failure::usage(format!("--where takes COLUMN=VALUE, not {text}.")))
        };
        let select = Select {
            table: self.table,
            columns: self.columns,
            filters: self.filters.iter().map(filter).collect::<Result<_>>()?,
            order_by: Vec::new(),
            limit: Some(self.limit.into()),
        };
        let count = async |view: &EditionView| {
            let rows = view.facets(&select).await?.iter().map(|facet| json!(facet)).collect();
            Ok(Report::rows(rows, &["column", "value", "rows", "label"], "No row matches."))
        };
        self.view.read(count).await
    }
}

/// Find tables, columns, members and codes in a product's live edition
#[derive(Args)]
pub struct Search {
    #[command(flatten)]
    view: ViewArgs,
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    /// The most results to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// Rank by meaning, with the sentence model in this folder or of this Hugging Face name
    #[arg(long)]
    model: Option<String>,
}

impl Search {
    pub async fn run(self) -> Result<Report> {
        let search = async |view: &EditionView| {
            let (text, limit) = (self.words.join(" "), self.limit);
            let hits = match &self.model {
                Some(name) => view.search_by_meaning(&*model(name).await?, &text, limit).await?,
                None => view.search(&text, limit).await?,
            };
            let rows = hits.iter().map(|hit| {
                let place = match &hit.subject {
                    Subject::Dataset { table } => format!("table {table}"),
                    Subject::Column { table, column } => format!("column {column} of {table}"),
                    Subject::Member { table, column, code } => {
                        format!("{column} = {code} in {table}")
                    }
                    Subject::Artefact { urn } => urn.clone(),
                    Subject::Item { urn, code } => format!("{code} in {urn}"),
                };
                vec![format!("{:.2}", hit.score), hit.title.clone(), place]
            });
            let text = table(["SCORE", "TITLE", "WHERE"].map(Into::into).into(), rows);
            Ok(Report::new(&hits, if hits.is_empty() { "Nothing matches.".into() } else { text }))
        };
        self.view.read(search).await
    }
}
