//! A DuckDB instance, and the quoting that keeps users' text out of SQL's grammar.

use std::path::Path;

use duckdb::arrow::array::AsArray;
use duckdb::{Config, Connection};

use crate::error::{bad_request, unavailable};
use crate::{Error, Result};

/// What DuckDB may hold before it spills to disk.
const MEMORY_MAX: &str = "1GB";
/// Each thread needs buffers of its own, and those must fit in [`MEMORY_MAX`].
const THREADS_MAX: usize = 8;

/// A quoted identifier.
pub fn name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string literal.
pub fn text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The items, with `separator` between them.
pub fn join(separator: &str, items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(separator)
}

/// The items, with commas between them.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    join(", ", items)
}

/// True if any condition is.
pub fn any(conditions: impl IntoIterator<Item = String>) -> String {
    format!("({})", join(" OR ", conditions.into_iter().chain(["false".into()])))
}

/// True if every condition is.
pub fn all(conditions: impl IntoIterator<Item = String>) -> String {
    format!("({})", join(" AND ", conditions.into_iter().chain(["true".into()])))
}

fn path_text(path: &Path) -> Result<String> {
    // DuckDB would take a relative name such as `~a` or `md:a` for something else.
    let absolute = std::path::absolute(path).map_err(unavailable)?;
    absolute
        .into_os_string()
        .into_string()
        .map_err(|_| bad_request(format!("the path {} is not Unicode. Rename it.", path.display())))
}

/// A path as a literal.
pub fn path(path: &Path) -> Result<String> {
    Ok(text(&path_text(path)?))
}

/// A path as a literal for a reading function, which takes its argument as a glob.
pub fn pattern(path: &Path) -> Result<String> {
    Ok(text(&path_text(path)?.replace('[', "[[]").replace('*', "[*]").replace('?', "[?]")))
}

pub fn failed(error: duckdb::Error) -> Error {
    unavailable(error)
}

/// A row with every value as text.
pub type Texts = Vec<Option<String>>;

/// An in-memory DuckDB that never installs or loads an extension.
pub struct Engine(Connection);

impl Engine {
    pub fn open(spill_folder: &Path) -> Result<Self> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX);
        let settings = [
            ("autoinstall_known_extensions", "false"),
            ("autoload_known_extensions", "false"),
            ("enable_external_file_cache", "false"),
            ("memory_limit", MEMORY_MAX),
            ("threads", &threads.to_string()),
            ("temp_directory", &path_text(spill_folder)?),
        ];
        let config = settings.iter().try_fold(Config::default(), |all, (k, v)| all.with(k, v));
        config.and_then(Connection::open_in_memory_with_flags).map(Self).map_err(failed)
    }

    pub fn run(&self, sql: &str) -> Result<()> {
        self.0.execute_batch(sql).map_err(failed)
    }

    /// Runs one statement, and returns how many rows it wrote.
    pub fn write(&self, sql: &str, parameters: &[&str]) -> Result<u64> {
        let written = self.0.execute(sql, duckdb::params_from_iter(parameters));
        written.map(|rows| rows as u64).map_err(failed)
    }

    pub fn rows(&self, query: &str) -> Result<Vec<Texts>> {
        let query = format!("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ({query})");
        let mut statement = self.0.prepare(&query).map_err(failed)?;
        let mut rows = Vec::new();
        for batch in statement.query_arrow([]).map_err(failed)? {
            let columns: Vec<_> = batch.columns().iter().map(|c| c.as_string::<i32>()).collect();
            let mut cursors: Vec<_> = columns.iter().map(|column| column.iter()).collect();
            for _ in 0..batch.num_rows() {
                rows.push(cursors.iter_mut().map(|c| c.next().flatten().map(Into::into)).collect());
            }
        }
        Ok(rows)
    }

    /// The rows, with empty text for each null.
    pub fn texts(&self, query: &str) -> Result<Vec<Vec<String>>> {
        let filled = |row: Texts| row.into_iter().map(Option::unwrap_or_default).collect();
        Ok(self.rows(query)?.into_iter().map(filled).collect())
    }

    /// The first row, or no values if there is none.
    pub fn row(&self, query: &str) -> Result<Vec<String>> {
        Ok(self.texts(query)?.into_iter().next().unwrap_or_default())
    }

    /// The number of rows in `from`, which may end in a `WHERE` clause.
    pub fn count(&self, from: &str) -> Result<u64> {
        self.0.query_row(&format!("SELECT count(*) FROM {from}"), [], |r| r.get(0)).map_err(failed)
    }

    /// Fills a new database file in one transaction. It is the default database meanwhile.
    pub fn create_file(&self, file: &Path, fill: impl FnOnce() -> Result<()>) -> Result<()> {
        // The smallest block, since most of these tables hold a few rows or none.
        self.run(&format!("ATTACH {} AS fresh (BLOCK_SIZE 16384); USE fresh; BEGIN", path(file)?))?;
        let filled = fill().and_then(|()| self.run("COMMIT; CHECKPOINT fresh"));
        if filled.is_err() {
            let _ = self.run("ROLLBACK");
        }
        filled.and(self.run("USE memory; DETACH fresh"))
    }
}
