//! Reading one edition.

mod answer;
mod files;
mod guard;
mod select;

use std::io::Write;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use refcat_catalog::{Edition, ReadError};
use stocktake_spec::manifest::FileRoot;
use tempfile::TempDir;

pub use self::answer::{Answer, Format, Value};
use self::files::Files;
pub use self::select::{Facet, Filter, Scope, Select};
use crate::contents::{Contents, FIRST_TABLE};
use crate::error::{About, not_found};
use crate::sdmx::{Artefact, Structure};
use crate::search::{self, Embedder, Hit, Words};
use crate::sql::{self, Engine};
use crate::working::Workshop;
use crate::{Column, Dataset, Error, Lineage, Result, Role, metadata};

/// What [`EditionView::get`] found.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Found<'a> {
    Dataset(&'a Dataset),
    Artefact(&'a Artefact),
}

/// Read-only access to one edition. Each view has a DuckDB of its own, which can open that
/// edition's files and no others. The lifetime is that of the WorkingCopy, for a view of one.
pub struct EditionView<'a> {
    contents: Contents,
    files: Files,
    engine: Mutex<Engine>,
    has_tables: OnceLock<Result<()>>,
    words: OnceLock<Words>,
    /// Copies of remote files, spills and results. Only this user can enter it.
    home: TempDir,
    copy: PhantomData<&'a ()>,
}

fn private_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("refcat-").tempdir().about("write in", &std::env::temp_dir())
}

impl EditionView<'static> {
    /// Opens an edition from [`Catalog::view`](refcat_catalog::Catalog::view) or an
    /// [`EmbargoReader`](refcat_catalog::EmbargoReader).
    ///
    /// Given the catalog's `folder`, it checks every file against the manifest and reads them in
    /// place. Otherwise it copies each file, checking it, when a call first needs it.
    pub async fn open(edition: Edition, folder: Option<&Path>) -> Result<Self> {
        let (home, product) = (private_folder()?, edition.name().product.clone());
        let files = match folder {
            Some(folder) => Files::in_place(edition, folder).await?,
            None => Files::copied(edition, home.path()),
        };
        let file = files.get(FileRoot::Edition, metadata::FILE).await?.ok_or_else(|| {
            not_found(format!(
                "this edition of {product} holds no tables. `refcat load` makes them."
            ))
        })?;
        Self::new(files, home, |engine| metadata::attach(engine, &file))
    }
}

impl<'a> EditionView<'a> {
    pub(crate) fn unsealed(workshop: &'a Workshop, contents: &Contents) -> Result<Self> {
        let files = Files::unsealed(&workshop.folder, &workshop.pool);
        let file = workshop.folder.join(metadata::FILE);
        let view = Self::new(files, private_folder()?, |engine| metadata::attach(engine, &file))?;
        // `search/` is the last seal's or `build_index`'s, and may be behind.
        let _ = view.words.set(Words::open(&search::index_words(&search::documents(contents))?)?);
        Ok(view)
    }

    fn new(
        files: Files,
        home: TempDir,
        read: impl FnOnce(&Engine) -> Result<Contents>,
    ) -> Result<Self> {
        let scratch = home.path().join("scratch");
        std::fs::create_dir(&scratch).about("create", &scratch)?;
        let engine = Engine::open(&scratch.join("spill"))?;
        let contents = read(&engine);
        files.check_unchanged()?;
        let (contents, engine) = (contents?, Mutex::new(engine));
        let (has_tables, words) = (OnceLock::new(), OnceLock::new());
        Ok(Self { contents, files, engine, has_tables, words, home, copy: PhantomData })
    }

    /// The edition, unless this is a view of a WorkingCopy.
    pub fn edition(&self) -> Option<&Edition> {
        self.files.edition()
    }

    /// Its tables.
    pub fn datasets(&self) -> &[Dataset] {
        &self.contents.datasets
    }

    /// Its SDMX structures.
    pub fn artefacts(&self) -> &[Artefact] {
        &self.contents.artefacts
    }

    /// Where its rows came from.
    pub fn lineage(&self) -> &[Lineage] {
        &self.contents.lineage
    }

    /// The table with this name or DCAT identifier, or the structure with this URN or
    /// `AGENCY:ID(VERSION)`.
    pub fn get(&self, id: &str) -> Option<Found<'_>> {
        let identified =
            || self.datasets().iter().find(|d| d.record.identifier.as_deref() == Some(id));
        let artefact = || self.artefacts().iter().find(|held| held.id == id || held.urn() == id);
        let dataset = self.contents.dataset(Some(id)).ok().or_else(identified);
        dataset.map(Found::Dataset).or_else(|| artefact().map(Found::Artefact))
    }

    /// Makes a view of each table, and then confines the engine to their files.
    async fn open_tables(&self) -> Result<()> {
        if let Some(opened) = self.has_tables.get() {
            return opened.clone();
        }
        let mut paths = Vec::new();
        for file in self.contents.files() {
            let unlisted =
                || ReadError::invalid(format!("products/data/{}", file.path), "it is not listed");
            paths.push(self.files.get(FileRoot::Data, &file.path).await?.ok_or_else(unlisted)?);
        }
        let open = || {
            let engine = self.engine.lock().unwrap_or_else(PoisonError::into_inner);
            for dataset in self.datasets() {
                let (name, columns) = (sql::name(&dataset.name), dataset.named_columns());
                let rows = dataset.scan(&self.files.pool, &dataset.files)?;
                engine.run(&format!("CREATE VIEW {name} AS SELECT {columns} FROM {rows}"))?;
            }
            if let [only] = self.datasets() {
                let name = sql::name(&only.name);
                engine.run(&format!("CREATE VIEW IF NOT EXISTS {FIRST_TABLE} AS FROM {name}"))?;
            }
            guard::confine(&engine, &paths, &self.home.path().join("scratch"))
        };
        self.files.check_unchanged()?;
        self.has_tables.get_or_init(open).clone()
    }

    /// DuckDB's guess at a misspelt table is as likely to be one of its own.
    fn with_table_names(&self, error: Error) -> Error {
        let message = error.to_string();
        let name = message.strip_prefix("Catalog Error: Table with name ");
        let name = name.and_then(|rest| rest.split_once(" does not exist"));
        name.and_then(|(name, _)| self.contents.position(Some(name)).err()).unwrap_or(error)
    }

    /// Runs `work`, whose result counts only if no file changed meanwhile.
    async fn with_tables<T>(&self, work: impl FnOnce(&Engine) -> Result<T>) -> Result<T> {
        self.open_tables().await?;
        let result = work(&self.engine.lock().unwrap_or_else(PoisonError::into_inner));
        self.files.check_unchanged().and(result.map_err(|error| self.with_table_names(error)))
    }

    /// Runs one SELECT in DuckDB's SQL, over the tables and the database `metadata`.
    pub async fn query(&self, query: &str) -> Result<Answer> {
        self.with_tables(|engine| answer::collect(engine, &guard::admit(engine, query)?)).await
    }

    /// The first `rows` rows of [`Self::query`].
    pub async fn query_first(&self, query: &str, rows: usize) -> Result<Answer> {
        self.with_tables(|engine| {
            answer::collect(
                engine,
                &format!("(FROM {} LIMIT {rows})", guard::admit(engine, query)?),
            )
        })
        .await
    }

    /// Writes the result of [`Self::query`] to `out`, however large it is.
    pub async fn export(&self, query: &str, format: Format, out: &mut dyn Write) -> Result<()> {
        let scratch = self.home.path().join("scratch");
        let folder = tempfile::tempdir_in(&scratch).about("write in", &scratch)?;
        let file = folder.path().join("result");
        let spool =
            |engine: &Engine| answer::spool(engine, &guard::admit(engine, query)?, format, &file);
        self.with_tables(spool).await?;
        answer::deliver(&file, out)
    }

    /// Writes a whole table as one Parquet file called `name`, which lasts as long as the view.
    pub(crate) async fn save_table(&self, dataset: &Dataset, name: &str) -> Result<PathBuf> {
        let file = self.home.path().join("scratch").join(name);
        let (table, path) = (sql::name(&dataset.name), sql::path(&file)?);
        let copy = format!("COPY {table} TO {path} (FORMAT parquet, USE_TMP_FILE false)");
        self.with_tables(|engine| engine.run(&copy)).await.map(|()| file)
    }

    /// The SQL that `select` stands for.
    pub fn sql(&self, select: &Select) -> Result<String> {
        select.sql(self.contents.dataset(select.table.as_deref())?)
    }

    /// Runs a typed query.
    pub async fn select(&self, select: &Select) -> Result<Answer> {
        self.query(&self.sql(select)?).await
    }

    /// Counts the selected rows by each value of `select.columns`, by default the dimensions. The
    /// commonest values come first, and `select.limit` applies to each column.
    pub async fn facets(&self, select: &Select) -> Result<Vec<Facet>> {
        let dataset = self.contents.dataset(select.table.as_deref())?;
        let structure = dataset.dataflow.as_ref().and_then(|id| Structure::of(&self.contents, id));
        let columns = match &select.columns[..] {
            [] => dimensions(dataset).collect(),
            names => names.iter().map(|name| dataset.column(name)).collect::<Result<Vec<_>>>()?,
        };
        let (rows, limit) = (select.rows(dataset)?, select.limit.unwrap_or(u32::MAX.into()));
        let mut facets = Vec::new();
        for column in columns {
            let name = sql::name(&column.name);
            let query = format!(
                "SELECT {name}, count(*) FROM {rows} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {limit}"
            );
            let labels = search::labels(column, structure.as_ref());
            for mut row in self.with_tables(|engine| engine.rows(&query)).await? {
                let (value, rows) = (row[0].take(), row[1].take().and_then(|n| n.parse().ok()));
                let label = value.as_deref().and_then(|code| labels.get(code)).map(|&l| l.into());
                facets.push(Facet {
                    column: column.name.clone(),
                    value,
                    label,
                    rows: rows.unwrap_or(0),
                });
            }
        }
        Ok(facets)
    }

    /// What each dimension of each table spans, such as its first and last period.
    pub async fn scopes(&self) -> Result<Vec<Scope>> {
        let mut scopes = Vec::new();
        for dataset in self.datasets() {
            for column in dimensions(dataset) {
                let (table, name) = (sql::name(&dataset.name), sql::name(&column.name));
                let query = format!(
                    "SELECT count(v), min(v), max(v) FROM (SELECT DISTINCT {name} AS v FROM {table})"
                );
                let mut row = self.with_tables(|engine| engine.rows(&query)).await?.concat();
                let values = row[0].take().and_then(|n| n.parse().ok()).unwrap_or(0);
                let (table, column) = (dataset.name.clone(), column.name.clone());
                scopes.push(Scope {
                    table,
                    column,
                    values,
                    first: row[1].take(),
                    last: row[2].take(),
                });
            }
        }
        Ok(scopes)
    }

    /// The tables, columns, members and structures that best match the words of `text`, by BM25.
    pub async fn search(&self, text: &str, limit: usize) -> Result<Vec<Hit>> {
        if let Some(words) = self.words.get() {
            return words.search(text, limit);
        }
        let index = match self.files.read(search::WORDS_FILE).await? {
            Some(index) => index,
            None => search::index_words(&search::documents(&self.contents))?,
        };
        let words = Words::open(&index)?;
        self.words.get_or_init(|| words).search(text, limit)
    }

    /// The same things, ranked by how close their embeddings are to that of `text`. Any that the
    /// edition lacks for this model are computed now.
    pub async fn search_by_meaning(
        &self,
        embedder: &dyn Embedder,
        text: &str,
        limit: usize,
    ) -> Result<Vec<Hit>> {
        let held = self.files.read(search::EMBEDDINGS_FILE).await?;
        search::nearest(search::documents(&self.contents), held.as_deref(), embedder, text, limit)
    }
}

fn dimensions(dataset: &Dataset) -> impl Iterator<Item = &Column> {
    dataset.columns.iter().filter(|column| matches!(column.role, Role::Dimension | Role::Time))
}
