//! Putting tables and structures into a WorkingCopy.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use refcat_catalog::NewEdition;
use refcat_editions::sdmx::{FlowRef, Registry};
use refcat_editions::{
    DatasetRecord, DecimalMark, LoadOptions, LoadReport, Mode, Record, Transaction, WorkingCopy,
};
use serde_json::json;
use stocktake_spec::ProductId;
use stocktake_spec::outcome::Code;

use super::local_folder;
use crate::failure::{Failure, Result};
use crate::open::CatalogArg;
use crate::output::{Report, count};
use crate::progress;
use crate::working::NewEditionArgs;

/// Makes `change` in the product's WorkingCopy. One that is begun for it is discarded if it fails.
async fn change(
    catalog: &CatalogArg,
    product: &ProductId,
    new: NewEdition,
    change: impl AsyncFnOnce(&mut Transaction) -> Result<Report>,
) -> Result<Report> {
    let (folder, storage) = (local_folder(catalog)?, catalog.storage().await?);
    let (copy, is_new) = match refcat_catalog::WorkingCopy::resume(&storage, product).await {
        Err(error) if error.code() == Some(Code::NotFound) => {
            (refcat_catalog::WorkingCopy::create(&storage, product, new).await?, true)
        }
        Ok(copy) if is_another_kind(&new, &copy) => {
            return Err(Failure::usage(format!(
                "{product} has a WorkingCopy, and options such as --from-scratch and --kind are \
                 for beginning one. Leave them out, or run `refcat discard` first."
            )));
        }
        resumed => (resumed?, false),
    };
    let edition = copy.name().edition;
    let mut copy = WorkingCopy::open(copy, &folder).await?;
    let mut transaction = copy.transaction();
    let report = match change(&mut transaction).await {
        Ok(report) => report,
        Err(failure) => {
            drop(transaction);
            // Under the lock still, so that no other process's load can be in it.
            if is_new && copy.is_untouched() {
                let _ = copy.discard().await;
            }
            return Err(failure);
        }
    };
    transaction.commit().await?;
    let line = format!("`refcat seal` makes WorkingCopy {edition} of {product} an edition.");
    Ok(report.field("product_id", product).field("edition_id", edition).line(line))
}

/// Whether `new` asks for something that `copy` was not begun with.
fn is_another_kind(new: &NewEdition, copy: &refcat_catalog::WorkingCopy) -> bool {
    let (asked, has, usual) = (&new.details, copy.details(), NewEdition::default());
    (new.from_scratch && !copy.is_from_scratch())
        || new.kind.is_some_and(|kind| kind != copy.traits().kind)
        || new.lifecycle.is_some_and(|lifecycle| lifecycle != copy.traits().lifecycle)
        || ![&usual.schema_version, copy.schema_version()].contains(&&new.schema_version)
        || (asked.correction.is_some() && asked.correction != has.correction)
        || (*asked != usual.details && asked.correction.is_none())
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

/// How rows are read, and where they go.
#[derive(Args)]
#[command(next_help_heading = "Rows")]
struct RowArgs {
    /// Keep the table's rows. A row with a known key revises the one it matches
    #[arg(long)]
    append: bool,
    /// Drop the table's rows. This is the default, except for SDMX-CSV with delete actions
    #[arg(long, conflicts_with = "append")]
    replace: bool,
    /// [default: the table of the file's dataflow, or `observations`]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// A column that identifies a row; repeat it for each [default: the format's dimensions]
    #[arg(long, value_name = "COLUMN")]
    key: Vec<String>,
    /// Store this column as numbers [default: VALUE and OBS_VALUE]
    #[arg(long, value_name = "COLUMN")]
    number: Vec<String>,
    /// Store this column as text
    #[arg(long, value_name = "COLUMN")]
    text: Vec<String>,
    /// What stands for no value in a number column, such as NA or ..
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The decimal mark [default: told from the first rows]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,
    /// For a file that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

impl From<RowArgs> for LoadOptions {
    fn from(rows: RowArgs) -> Self {
        Self {
            mode: rows.append.then_some(Mode::Append).or(rows.replace.then_some(Mode::Replace)),
            table: rows.table,
            key: rows.key,
            numbers: rows.number,
            texts: rows.text,
            missing: rows.missing,
            decimal_mark: rows.decimal.map(|mark| match mark {
                Mark::Point => DecimalMark::Point,
                Mark::Comma => DecimalMark::Comma,
            }),
            encoding: rows.encoding,
        }
    }
}

fn report(loaded: &LoadReport) -> Report {
    let mut report = Report::new(loaded, loaded.notes.join("\n"));
    if !loaded.artefacts.is_empty() {
        report = report.line(format!("Read {}.", count(loaded.artefacts.len(), "SDMX structure")));
    }
    for table in &loaded.tables {
        let (read, source, name) =
            (count(table.rows_read as usize, "row"), &table.source, &table.table);
        report = report.line(match table.appended {
            true => format!("Applied {read} of {source} to {name}, which now has {}.", table.rows),
            false => format!("Loaded {read} of {source} as {name}."),
        });
    }
    report
}

/// Load tables and SDMX structures into a product's WorkingCopy, beginning one if need be
///
/// A FILE is CSV (Statistics Canada's, SDMX-CSV or plain), a zip or gzip of it, Parquet, the folder
/// of a Delta table, or an SDMX-ML or SDMX-JSON structure message. If any cannot be loaded, nothing
/// changes.
#[derive(Args)]
pub struct Load {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The table's title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The table's description
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten, next_help_heading = "A new WorkingCopy")]
    new: NewEditionArgs,
}

impl Load {
    pub async fn run(self) -> Result<Report> {
        for file in &self.files {
            file.metadata().map_err(|error| Failure::file("read", file, error))?;
        }
        let (options, _spinner) = (LoadOptions::from(self.rows), progress::spinner("Loading"));
        let record = DatasetRecord {
            title: self.title,
            description: self.description,
            ..Default::default()
        };
        change(&self.catalog, &self.product, self.new.read()?, async |transaction| {
            let loaded = transaction.bulk_load(&self.files, &options)?;
            if record != DatasetRecord::default() {
                let table = loaded.tables.first().map(|loaded| loaded.table.clone());
                transaction.put(Record::Dataset { table: table.or(options.table), record })?;
            }
            Ok(report(&loaded))
        })
        .await
    }
}

/// Load a dataflow's structures and observations from an SDMX REST service
#[derive(Args)]
pub struct Pull {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
    /// The service's base URL. One that ends in /v2 speaks version 2 of the API
    registry: String,
    /// As ECB:EXR(1.0), or ECB:EXR for the latest version
    dataflow: FlowRef,
    /// Fetch no observations, as from a registry that has none
    #[arg(long)]
    structures_only: bool,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten, next_help_heading = "A new WorkingCopy")]
    new: NewEditionArgs,
}

impl Pull {
    pub async fn run(self) -> Result<Report> {
        let (registry, _spinner) = (Registry::new(&self.registry)?, progress::spinner("Fetching"));
        let data = Some(LoadOptions::from(self.rows)).filter(|_| !self.structures_only);
        change(&self.catalog, &self.product, self.new.read()?, async |transaction| {
            Ok(report(&transaction.pull(&registry, &self.dataflow, data.as_ref()).await?))
        })
        .await
    }
}

/// Leave a table out of a product's next edition
#[derive(Args)]
pub struct DropTable {
    #[command(flatten)]
    catalog: CatalogArg,
    product: ProductId,
    table: String,
}

impl DropTable {
    pub async fn run(self) -> Result<Report> {
        change(&self.catalog, &self.product, NewEdition::default(), async |transaction| {
            transaction.drop_table(&self.table)?;
            Ok(Report::new(json!({ "dropped": self.table }), format!("Dropped {}.", self.table)))
        })
        .await
    }
}
