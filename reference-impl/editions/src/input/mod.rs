//! Telling what each input is from its contents, and unpacking archives.

mod csv;
mod delta;
pub mod dialect;
mod parquet;
mod records;
pub mod statcan;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{About, bad_input, bad_request};
use crate::sdmx::{self, Artefact};
use crate::working::Workshop;
use crate::{LoadOptions, Result, Type};

/// How many rows are looked at to tell how a file is written.
const SAMPLE_ROWS: usize = 1000;
/// The most that one archive member may unpack to.
const UNPACKED_BYTES_MAX: u64 = 256 << 30;
const MEMBERS_MAX: usize = 10_000;

/// A file, and what messages and lineage call it.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub origin: String,
}

impl Source {
    pub fn file(path: &Path) -> Self {
        let name = path.file_name().unwrap_or(path.as_os_str());
        Self { path: path.into(), origin: name.to_string_lossy().into() }
    }

    fn open(&self) -> Result<File> {
        File::open(&self.path).about("read", &self.path)
    }

    fn first_bytes(&self) -> Result<Vec<u8>> {
        let mut first = Vec::new();
        self.open()?.take(4).read_to_end(&mut first).about("read", &self.path)?;
        Ok(first)
    }

    /// Its text as UTF-8. A byte-order mark outranks `encoding`.
    fn text(&self, encoding: Option<&'static Encoding>) -> Result<BufReader<impl Read + use<>>> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(true);
        Ok(BufReader::with_capacity(1 << 16, decoder.build(self.open()?)))
    }
}

enum Reader {
    Csv(csv::Format),
    Parquet,
}

/// An input that has rows. As a relation, its columns are `line`, `c0`, `c1`…
pub struct Table {
    pub source: Source,
    pub header: Vec<String>,
    pub types: Vec<Type>,
    /// The first rows.
    pub sample: Vec<Vec<String>>,
    reader: Reader,
}

impl Table {
    /// The fastest relation, if there is one. Its `line` means nothing, and it may fail on a file
    /// that [`Self::numbered`] can read.
    pub fn direct(&self) -> Result<Option<String>> {
        match &self.reader {
            Reader::Csv(format) => csv::direct(self, format),
            Reader::Parquet => parquet::relation(self, "0").map(Some),
        }
    }

    /// The relation with true line numbers. A line that is not a row of this table is refused.
    pub fn numbered(&self, workshop: &Workshop) -> Result<String> {
        match &self.reader {
            Reader::Csv(format) => csv::numbered(self, format, &workshop.scratch_file()),
            Reader::Parquet => parquet::relation(self, "row_number() OVER ()"),
        }
    }

    /// What `line` counts.
    pub fn unit(&self) -> &'static str {
        if self.separator().is_some() { "line" } else { "row" }
    }

    pub fn place(&self, line: &str) -> String {
        format!("{}, {} {line}", self.source.origin, self.unit())
    }

    pub fn separator(&self) -> Option<u8> {
        match &self.reader {
            Reader::Csv(format) => Some(format.separator),
            Reader::Parquet => None,
        }
    }
}

/// Everything that some sources hold.
#[derive(Default)]
pub struct Inputs {
    pub structures: Vec<Artefact>,
    pub tables: Vec<Table>,
    pub cubes: Vec<statcan::Cube>,
    /// What was passed over, and why.
    pub notes: Vec<String>,
}

impl Inputs {
    pub fn read(workshop: &Workshop, sources: &[Source], options: &LoadOptions) -> Result<Self> {
        let mut inputs = Self::default();
        for source in sources {
            if source.path.is_dir() {
                let copy = delta::as_parquet(source, workshop.scratch_file())?;
                inputs.tables.push(parquet::table(&workshop.engine, copy)?);
                continue;
            }
            // A pipe can be read only once, and every reader here goes back to the start.
            let source = &match source.path.is_file() {
                true => source.clone(),
                false => unpack(workshop, source.open()?, source.origin.clone())?,
            };
            match source.first_bytes()?[..] {
                [b'P', b'K', 3, 4] => {
                    for member in inputs.unzip(workshop, source)? {
                        inputs.add(workshop, member, options)?;
                    }
                }
                [0x1f, 0x8b, ..] => {
                    let packed = flate2::read::MultiGzDecoder::new(source.open()?);
                    inputs.add(
                        workshop,
                        unpack(workshop, packed, source.origin.clone())?,
                        options,
                    )?;
                }
                _ => inputs.add(workshop, source.clone(), options)?,
            }
        }
        Ok(inputs)
    }

    fn unzip(&mut self, workshop: &Workshop, source: &Source) -> Result<Vec<Source>> {
        let damaged = |cause| {
            bad_input(&source.origin, format!("the zip cannot be read ({cause}). Get it again."))
        };
        let mut zip = zip::ZipArchive::new(source.open()?).map_err(damaged)?;
        if zip.file_names().any(|name| matches!(name, "[Content_Types].xml" | "mimetype")) {
            return Err(bad_input(&source.origin, "it is a workbook. Save the sheet as CSV."));
        }
        if zip.len() > MEMBERS_MAX {
            return Err(bad_input(&source.origin, format!("it has over {MEMBERS_MAX} members.")));
        }
        let mut members = Vec::new();
        for index in 0..zip.len() {
            let member = zip.by_index(index).map_err(damaged)?;
            let origin = format!("{}/{}", source.origin, member.name());
            let name = member.name().rsplit('/').next().unwrap_or_default().to_lowercase();
            if name.is_empty() || name.starts_with('.') {
                continue;
            }
            if ![".csv", ".tsv", ".parquet", ".xml", ".json"].iter().any(|e| name.ends_with(e)) {
                self.notes
                    .push(format!("{origin} was passed over: it is not a table or structure."));
            } else if member.size() > UNPACKED_BYTES_MAX {
                return Err(too_large(&origin));
            } else {
                members.push(unpack(workshop, member, origin)?);
            }
        }
        if members.is_empty() {
            return Err(bad_input(&source.origin, "the zip holds no CSV, Parquet, XML or JSON."));
        }
        Ok(members)
    }

    fn add(&mut self, workshop: &Workshop, source: Source, options: &LoadOptions) -> Result<()> {
        if source.first_bytes()? == b"PAR1" {
            self.tables.push(parquet::table(&workshop.engine, source)?);
            return Ok(());
        }
        let encoding = options.encoding.as_ref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                bad_request(format!("{label} is not an encoding. Try windows-1252 or utf-16le."))
            })
        });
        let encoding = encoding.transpose()?;
        let mut opening = source.text(encoding)?.take(4096).bytes().map_while(Result::ok);
        if matches!(opening.find(|byte| !byte.is_ascii_whitespace()), Some(b'<' | b'{')) {
            self.structures.extend(sdmx::read(source.text(encoding)?, &source.origin)?);
            return Ok(());
        }
        let table = csv::table(source, encoding, &mut self.notes)?;
        match &table.reader {
            Reader::Csv(format) if statcan::is_metadata(&table.header) => {
                self.cubes.push(statcan::Cube::read(&table.source, format)?);
            }
            _ => self.tables.push(table),
        }
        Ok(())
    }
}

fn too_large(origin: &str) -> crate::Error {
    bad_input(origin, "it unpacks to more than 256 GiB. Unpack it yourself and load the file.")
}

fn unpack(workshop: &Workshop, packed: impl Read, origin: String) -> Result<Source> {
    let path = workshop.scratch_file();
    let mut file = File::create(&path).about("write", &path)?;
    let mut packed = BufReader::with_capacity(1 << 20, packed.take(UNPACKED_BYTES_MAX + 1));
    match std::io::copy(&mut packed, &mut file) {
        Ok(bytes) if bytes > UNPACKED_BYTES_MAX => Err(too_large(&origin)),
        Ok(_) => Ok(Source { path, origin }),
        Err(cause) => Err(bad_input(origin, format!("it cannot be unpacked: {cause}."))),
    }
}
