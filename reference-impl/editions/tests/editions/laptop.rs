//! A catalog in a scratch folder, with short ways to load, seal and read it.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use refcat_catalog::{Catalog, CatalogAdmin, Edition, NewEdition, Storage};
use refcat_editions::{EditionView, LoadOptions, LoadReport, Mode, Result, WorkingCopy};
use stocktake_spec::ProductId;
use stocktake_spec::manifest::FileRoot;
use stocktake_spec::operation::EditionRef;

pub struct Laptop {
    pub home: tempfile::TempDir,
    pub folder: PathBuf,
    pub storage: Storage,
}

pub fn id(product: &str) -> ProductId {
    product.parse().unwrap()
}

pub fn append() -> LoadOptions {
    LoadOptions { mode: Some(Mode::Append), ..LoadOptions::default() }
}

pub fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

/// Asserts that `result` is an error that says each of `words`.
#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, words: &[&str]) {
    let message = result.expect_err(&format!("it should have said {words:?}")).to_string();
    for word in words {
        assert!(message.contains(word), "{word:?} is not in: {message}");
    }
}

/// A query's rows, each as its values with `|` between them.
pub async fn lines(view: &EditionView<'_>, query: &str) -> Vec<String> {
    view.query(query).await.unwrap().texts().iter().map(|row| row.join("|")).collect()
}

/// Every file under `folder`.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            files.insert(path.clone(), std::fs::read(path).unwrap());
        }
    }
    files
}

/// A DuckDB of the test's own, for making inputs and for looking behind a view.
pub fn duckdb() -> duckdb::Connection {
    let config = duckdb::Config::default().enable_autoload_extension(false).unwrap();
    duckdb::Connection::open_in_memory_with_flags(config).unwrap()
}

/// All that the files under `folder` hold, with Parquet and DuckDB's files decoded.
pub fn everything_in(folder: &Path) -> String {
    let (duckdb, mut all) = (duckdb(), String::new());
    let dump = |from: &str| -> String {
        let query = format!("SELECT coalesce(string_agg(r::VARCHAR), '') FROM {from} r");
        duckdb.query_row(&query, [], |row| row.get(0)).unwrap()
    };
    for (path, bytes) in files_in(folder) {
        all += &String::from_utf8_lossy(&bytes);
        if bytes.starts_with(b"PAR1") {
            all += &dump(&format!("read_parquet('{}')", path.display()));
        } else if path.ends_with("metadata.duckdb") {
            duckdb.execute_batch(&format!("ATTACH '{}' AS m (READ_ONLY)", path.display())).unwrap();
            all += &dump("m.datasets");
            duckdb.execute_batch("DETACH m").unwrap();
        }
    }
    all
}

/// The paths of an edition's pool files.
pub fn pool_files(edition: &Edition) -> Vec<String> {
    let pool = edition.manifest().files.iter().filter(|file| file.root == FileRoot::Data);
    pool.map(|file| file.path.to_string()).collect()
}

impl Laptop {
    pub async fn new() -> Self {
        Self::in_folder("stats").await
    }

    pub async fn in_folder(name: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join(name);
        std::fs::create_dir(&folder).unwrap();
        let storage = Storage::local(&folder).unwrap();
        Catalog::create(&storage).await.unwrap();
        Self { home, folder, storage }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    pub fn admin(&self) -> CatalogAdmin {
        CatalogAdmin::new(&self.storage)
    }

    pub async fn begin(&self, product: &str) -> WorkingCopy {
        self.begin_as(product, NewEdition::default()).await
    }

    pub async fn begin_as(&self, product: &str, new: NewEdition) -> WorkingCopy {
        WorkingCopy::create(&self.storage, &self.folder, &id(product), new).await.unwrap()
    }

    /// Loads `bytes` as the file `in.csv`.
    pub async fn load(
        &self,
        copy: &mut WorkingCopy,
        bytes: impl AsRef<[u8]>,
        options: &LoadOptions,
    ) -> Result<LoadReport> {
        copy.bulk_load(&[self.write("in.csv", bytes)], options).await
    }

    /// Seals an edition of `product` with `text` loaded into it.
    pub async fn publish(&self, product: &str, text: &str, options: &LoadOptions) -> EditionRef {
        let mut copy = self.begin(product).await;
        self.load(&mut copy, text, options).await.unwrap();
        copy.seal(&Default::default()).await.unwrap().edition
    }

    pub async fn live(&self, product: &str) -> Edition {
        Catalog::open(&self.storage).await.unwrap().view(&id(product), None).await.unwrap()
    }

    pub async fn view(&self, product: &str) -> EditionView<'static> {
        EditionView::open(self.live(product).await, Some(&self.folder)).await.unwrap()
    }
}
