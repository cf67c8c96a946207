//! Delta tables that are not an Inventory: reading any, and making one from Parquet files.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use delta_kernel::Snapshot;
use delta_kernel::arrow::array::RecordBatch;
use delta_kernel::arrow::datatypes::Schema;
use delta_kernel::engine::arrow_conversion::{TryFromArrow, TryIntoArrow};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::{reader_options, writer_options};
use delta_kernel::parquet::arrow::ArrowWriter;
use delta_kernel::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::schema::StructType;
use delta_kernel_default_engine::DefaultEngineBuilder;
use object_store::ObjectStore;
use refcat_catalog::Host;
use serde_json::json;
use url::Url;

use crate::actions::{Definition, uuid};
use crate::kernel::{Change, NewFile, untrusting};

/// Where [`first_commit`]'s bytes go, within the table's folder.
pub const FIRST_COMMIT: &str = "_delta_log/00000000000000000000.json";

/// Writes the newest rows of the Delta table at the top of `store` to `out` as one Parquet file,
/// and counts them. Partitions, deletion vectors and column mapping are resolved. This blocks, and
/// reads on a thread of its own.
pub fn to_parquet(store: Arc<dyn ObjectStore>, out: impl Write + Send) -> Result<u64, String> {
    untrusting(|| -> Result<u64, Box<dyn Error>> {
        let engine = Arc::new(DefaultEngineBuilder::new(store).build());
        // The path is within `store`. Only under this scheme does the engine sort its listings.
        let scan = Snapshot::builder_for("file:///").build(&*engine)?.scan_builder().build()?;
        for files in scan.scan_metadata(&*engine)? {
            let is_elsewhere =
                |any: &mut bool, file: ScanFile| *any |= Url::parse(&file.path).is_ok();
            if files?.visit_scan_files(false, is_elsewhere)? {
                return Err("it names files outside its own folder. Make a deep copy of it".into());
            }
        }
        let schema: Schema = scan.logical_schema().as_ref().try_into_arrow()?;
        let mut writer = ArrowWriter::try_new_with_options(out, schema.into(), writer_options())?;
        for data in scan.execute(engine)? {
            let batch: RecordBatch = (*ArrowEngineData::try_from_engine_data(data?)?).into();
            writer.write(&batch)?;
        }
        Ok(writer.close()?.file_metadata().num_rows().unsigned_abs())
    })
}

/// The commit that makes a table of `parts`, which are local Parquet files with the same columns.
/// They belong in the table's folder, under the same names. The commit holds none of their values,
/// and shows `note` in the table's history.
pub fn first_commit(parts: &[PathBuf], note: &str, host: &dyn Host) -> Result<Vec<u8>, String> {
    let (mut columns, mut adds) = (None, Vec::new());
    for part in parts {
        let (its_columns, file) = untrusting(|| describe(part))
            .map_err(|why| format!("cannot use {}: {why}", part.display()))?;
        if *columns.get_or_insert_with(|| its_columns.clone()) != its_columns {
            return Err(format!("{} has other columns than the first file", part.display()));
        }
        adds.push(file);
    }
    let columns = columns.ok_or("a table needs a Parquet file to take its columns from")?;
    let change = Change {
        definition: &Definition::new(uuid(host), &columns, json!({}), host.now().millis()),
        defines: true,
        engine_info: concat!("refcat/", env!("CARGO_PKG_VERSION")),
        adds,
        sorted_by: None,
        removes: Vec::new(),
        info: vec![("userMetadata", note.into())],
    };
    change.encode(host).map_err(|error| error.to_string())
}

fn describe(part: &std::path::Path) -> Result<(StructType, NewFile), Box<dyn Error>> {
    let name = part.file_name().and_then(|name| name.to_str()).ok_or("its name is not UTF-8")?;
    // An action names its file by a URL.
    let name = url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>();
    let file = File::open(part)?;
    let footer = ArrowReaderMetadata::load(&file, reader_options())?;
    let rows = footer.metadata().file_metadata().num_rows().unsigned_abs();
    let added =
        NewFile { name: name.replace('+', "%20"), size: file.metadata()?.len(), rows, range: None };
    Ok((StructType::try_from_arrow(footer.schema().as_ref())?, added))
}
