//! What each commit means for the Inventory, and the table that a run of commits leaves.

use std::collections::BTreeMap;
use std::sync::Arc;

use refcat_catalog::log::SEQ_MAX;
use refcat_catalog::{Objects, ReadError};
use serde_json::Value;
use stocktake_spec::document::Document;

use crate::actions::{Actions, Add, Definition};
use crate::header::{Header, Sum};
use crate::layout;

/// Either of these marks a commit as a version, so no one damaged byte can hide one.
pub const ENGINE: &str = "refcat-delta";
pub const SEQ_PARAMETER: &str = "inventorySeq";

pub enum Meaning {
    /// A version of the Inventory.
    Version(Arc<Header>),
    /// Another tool's commit that changes no row, such as a compaction. It takes no seq.
    Upkeep,
    /// Another tool's change to the rows, or a version in a later format. It takes a seq.
    Foreign(ReadError),
    /// It cannot be read. It takes a seq, since it may have been a version.
    Damaged(ReadError),
}

/// One file of the Delta log.
pub struct Entry {
    pub number: u64,
    pub e_tag: Option<String>,
    pub meaning: Meaning,
    pub actions: Actions,
}

impl Entry {
    pub async fn read(io: &Objects, number: u64) -> Result<Option<Self>, ReadError> {
        match io.get(&layout::commit(number)).await {
            Ok(stored) => Ok(stored.map(|s| Self::parse(number, &s.bytes, s.version.e_tag))),
            Err(invalid @ ReadError::Invalid { .. }) => Ok(Some(Self::damaged(number, invalid))),
            Err(unreadable) => Err(unreadable),
        }
    }

    fn damaged(number: u64, why: ReadError) -> Self {
        Self { number, e_tag: None, meaning: Meaning::Damaged(why), actions: Actions::default() }
    }

    pub fn parse(number: u64, bytes: &[u8], e_tag: Option<String>) -> Self {
        match Actions::parse(bytes) {
            Ok(actions) => Self { number, e_tag, meaning: meaning_of(number, &actions), actions },
            Err(why) => Self::damaged(number, ReadError::invalid(layout::commit(number), why)),
        }
    }

    pub fn header(&self) -> Option<&Arc<Header>> {
        match &self.meaning {
            Meaning::Version(header) => Some(header),
            _ => None,
        }
    }
}

fn meaning_of(number: u64, actions: &Actions) -> Meaning {
    let invalid = |why: &str| ReadError::invalid(layout::commit(number), why);
    let ours = actions.info.as_ref().filter(|info| {
        info.engine_info.as_str().is_some_and(|engine| engine.starts_with(ENGINE))
            || info.operation_parameters.get(SEQ_PARAMETER).is_some()
    });
    let Some(info) = ours else {
        if !actions.change_rows() {
            return Meaning::Upkeep;
        }
        let operation = actions.info.as_ref().and_then(|info| info.operation.as_str());
        let operation = operation.unwrap_or("a write");
        return Meaning::Foreign(invalid(&format!("another tool changed rows, with {operation}")));
    };
    match Header::decode(info.user_metadata.as_str().unwrap_or_default().as_bytes()) {
        Ok(header) if (1..=SEQ_MAX).contains(&header.seq) => Meaning::Version(Arc::new(header)),
        Ok(_) => Meaning::Damaged(invalid("its seq is out of range")),
        Err(error) => match ReadError::undecodable(&layout::commit(number), error) {
            later @ ReadError::Unsupported { .. } => Meaning::Foreign(later),
            invalid => Meaning::Damaged(invalid),
        },
    }
}

/// The table after every commit below `next`. The default value is no table at all.
#[derive(Clone, Default)]
pub struct Table {
    pub next: u64,
    pub seq: u64,
    /// That of the last version passed.
    pub header: Option<Arc<Header>>,
    pub definition: Definition,
    pub files: BTreeMap<Arc<str>, Arc<Add>>,
    pub files_sum: Sum,
    /// Other tools' `txn` actions by application, which a checkpoint must keep.
    pub transactions: BTreeMap<String, Arc<Value>>,
    /// Why the files cannot be trusted. Only a whole commit clears it.
    pub flaw: Option<ReadError>,
    /// The entity tag of the last commit.
    pub e_tag: Option<String>,
    /// The last whole commit that was passed.
    pub whole_at: u64,
}

impl Table {
    /// The table in a checkpoint. `entry` is the commit that has the checkpoint's number.
    pub fn from_checkpoint(number: u64, actions: &Actions, entry: Option<&Entry>) -> Self {
        let mut table = Self { next: number + 1, ..Self::default() };
        table.take(actions);
        if let Some((entry, header)) = entry.and_then(|entry| Some((entry, entry.header()?))) {
            table.e_tag.clone_from(&entry.e_tag);
            table.adopt(number, header);
        }
        table
    }

    pub fn apply(&mut self, entry: &Entry) {
        self.skip_to(entry.number);
        if entry.header().is_some_and(|header| header.whole) {
            let transactions = std::mem::take(&mut self.transactions);
            *self = Self { whole_at: entry.number, transactions, ..Self::default() };
        }
        self.take(&entry.actions);
        (self.next, self.e_tag) = (entry.number + 1, entry.e_tag.clone());
        match &entry.meaning {
            Meaning::Version(header) => self.adopt(entry.number, header),
            Meaning::Upkeep => {}
            Meaning::Foreign(why) | Meaning::Damaged(why) => {
                (self.seq, self.flaw) = (self.seq + 1, Some(why.clone()));
            }
        }
    }

    /// Passes over commits that are missing, each of which may have been a version.
    pub fn skip_to(&mut self, number: u64) {
        if number > self.next {
            self.flaw = Some(ReadError::invalid(layout::commit(self.next), "it is missing"));
            (self.seq, self.next) = (self.seq + (number - self.next), number);
        }
    }

    fn adopt(&mut self, number: u64, header: &Arc<Header>) {
        (self.seq, self.header) = (header.seq, Some(header.clone()));
        if self.flaw.is_none() && header.files_sum != self.files_sum {
            let why = "the log up to it does not give the files that it was written with";
            self.flaw = Some(ReadError::invalid(layout::commit(number), why));
        }
    }

    fn take(&mut self, actions: &Actions) {
        if let Some(protocol) = &actions.protocol {
            self.definition.protocol = protocol.clone();
        }
        if let Some(metadata) = &actions.metadata {
            self.definition.metadata = metadata.clone();
        }
        for remove in &actions.removes {
            if self.files.remove(remove.path.as_str()).is_some() {
                self.files_sum = self.files_sum.minus(Sum::of(remove.path.as_bytes()));
            }
        }
        for add in &actions.adds {
            if self.files.insert(add.path.clone(), add.clone()).is_none() {
                self.files_sum = self.files_sum.plus(Sum::of(add.path.as_bytes()));
            }
        }
        for transaction in &actions.transactions {
            self.transactions.insert(transaction["appId"].to_string(), transaction.clone());
        }
    }

    /// The header of the version that the table holds, unless it holds none that can be read.
    pub fn sound_header(&self) -> Result<&Arc<Header>, ReadError> {
        let last = || layout::commit(self.next.saturating_sub(1));
        if let Some(flaw) = &self.flaw {
            return Err(flaw.clone());
        }
        if let Some(detail) = self.definition.obstacle_to_reading() {
            return Err(ReadError::Unsupported { path: last().to_string(), detail });
        }
        let no_version =
            || ReadError::invalid(last(), "no commit up to it is an Inventory version");
        self.header.as_ref().ok_or_else(no_version)
    }
}
