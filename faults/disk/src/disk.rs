//! A folder as a list of changes, each of which is safe or not yet.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Tree;

/// A file or a folder, whatever names it has. The top folder is 0.
pub(crate) type Node = usize;
/// A name in a folder.
pub(crate) type Name = (Node, OsString);

/// How many of the newest unsafe changes are singled out by [`Loss::SYSTEMATIC`].
const SINGLED_OUT: u32 = 8;

/// Which unsafe changes a power cut takes. Every number is a loss: the first few are the likeliest
/// to matter, and each later one is a pseudo-random mix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Loss(pub u32);

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    Lost,
    Torn,
}

impl Loss {
    /// The losses below this take everything, all data, or all names; and then for each of the
    /// newest changes in turn, only that, all but that, or half of that.
    pub const SYSTEMATIC: u32 = 3 + 3 * SINGLED_OUT;

    /// What becomes of an unsafe change, if `newer` others came after it.
    fn fate(self, newer: u32, is_data: bool) -> Fate {
        let lost_if = |is_lost| if is_lost { Fate::Lost } else { Fate::Kept };
        match self.0 {
            0 => Fate::Lost,
            1 => lost_if(is_data),
            2 => lost_if(!is_data),
            number if number < Self::SYSTEMATIC => match (number % 3, number / 3 - 1 == newer) {
                (0, is_this) => lost_if(is_this),
                (1, is_this) => lost_if(!is_this),
                (_, true) => Fate::Torn,
                (_, false) => Fate::Kept,
            },
            number => {
                let mixed = (u64::from(number) << 32 | u64::from(newer)).wrapping_mul(GOLDEN);
                let dice = (mixed ^ mixed >> 32).wrapping_mul(GOLDEN) >> 62;
                [Fate::Kept, Fate::Kept, Fate::Lost, Fate::Torn][dice as usize]
            }
        }
    }
}

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Debug, Clone)]
pub(crate) enum Change {
    /// A name is made, removed, or with both halves moved.
    Naming {
        node: Node,
        from: Option<Name>,
        to: Option<Name>,
    },
    Write {
        node: Node,
        offset: usize,
        bytes: Vec<u8>,
    },
    Resize {
        node: Node,
        length: usize,
    },
    /// Of one node, or of all.
    Sync(Option<Node>),
}

impl Change {
    fn is_covered_by(&self, synced: Option<Node>) -> bool {
        let Some(synced) = synced else { return true };
        match self {
            Self::Naming { from, to, .. } => from.iter().chain(to).any(|name| name.0 == synced),
            Self::Write { node, .. } | Self::Resize { node, .. } => *node == synced,
            Self::Sync(_) => false,
        }
    }
}

#[derive(Debug, Clone)]
struct Record {
    call: String,
    path: PathBuf,
    change: Change,
    /// The position of the sync that made it safe.
    safe_at: Option<usize>,
}

#[derive(Debug, Clone)]
enum Content {
    File(Vec<u8>),
    Folder(BTreeMap<OsString, Node>),
}

#[derive(Debug, Clone)]
struct Nodes(Vec<Content>);

impl Nodes {
    fn apply(&mut self, change: &Change, fate: Fate) {
        match change {
            _ if fate == Fate::Lost => {}
            Change::Naming { node, from, to } => {
                for ((folder, name), is_made) in
                    from.iter().map(|name| (name, false)).chain(to.iter().map(|name| (name, true)))
                {
                    match &mut self.0[*folder] {
                        Content::Folder(names) if is_made => names.insert(name.clone(), *node),
                        Content::Folder(names) => names.remove(name),
                        Content::File(_) => None,
                    };
                }
            }
            Change::Write { node, offset, bytes } => {
                let bytes = &bytes[..bytes.len() / if fate == Fate::Torn { 2 } else { 1 }];
                if let Content::File(file) = &mut self.0[*node] {
                    file.resize(file.len().max(offset + bytes.len()), 0);
                    file[*offset..][..bytes.len()].copy_from_slice(bytes);
                }
            }
            Change::Resize { node, length } => {
                if let Content::File(file) = &mut self.0[*node] {
                    file.resize(*length, 0);
                }
            }
            Change::Sync(_) => {}
        }
    }

    fn tree(&self) -> Tree {
        let (mut tree, mut is_listed) = (Tree::default(), vec![false; self.0.len()]);
        let mut unlisted = vec![(PathBuf::new(), 0)];
        while let Some((path, node)) = unlisted.pop() {
            // A lost rename can leave a folder with two names, or inside itself.
            let Content::Folder(names) = &self.0[node] else { continue };
            if std::mem::replace(&mut is_listed[node], true) {
                continue;
            }
            for (name, &inner) in names {
                let bytes = match &self.0[inner] {
                    Content::File(bytes) => Some(bytes.clone()),
                    Content::Folder(_) => None,
                };
                unlisted.extend(bytes.is_none().then(|| (path.join(name), inner)));
                tree.0.insert(path.join(name), bytes);
            }
        }
        tree
    }
}

/// One folder, and the system calls that have changed it. A *position* counts those calls.
#[derive(Debug, Clone)]
pub struct Disk {
    pub(crate) top: PathBuf,
    first: Nodes,
    now: Nodes,
    records: Vec<Record>,
}

impl Disk {
    /// The folder at `top`, a canonical path, which holds `tree` safely.
    pub fn new(top: &Path, tree: &Tree) -> Self {
        let empty = Nodes(vec![Content::Folder(BTreeMap::new())]);
        let mut disk = Self { top: top.into(), first: empty.clone(), now: empty, records: vec![] };
        for (path, bytes) in &tree.0 {
            let node = disk.new_node(bytes.clone());
            let change = Change::Naming { node, from: None, to: disk.name(path) };
            disk.now.apply(&change, Fate::Kept);
        }
        disk.first = disk.now.clone();
        disk
    }

    /// The position after the last call.
    pub fn end(&self) -> usize {
        self.records.len()
    }

    /// The name of the system call at `position`, and the relative path that it changed.
    pub fn call(&self, position: usize) -> Option<(&str, &Path)> {
        self.records.get(position).map(|record| (&*record.call, &*record.path))
    }

    /// The folder before the call at `position`: as a kill would leave it, or with a `loss` a
    /// power cut.
    pub fn tree(&self, position: usize, loss: Option<Loss>) -> Tree {
        let records = &self.records[..position.min(self.end())];
        let is_unsafe = |record: &Record| record.safe_at.is_none_or(|at| at >= position);
        let mut newer = records.iter().filter(|record| is_unsafe(record)).count() as u32;
        let mut nodes = self.first.clone();
        for record in records {
            let fate = loss.filter(|_| is_unsafe(record)).map_or(Fate::Kept, |loss| {
                newer -= 1;
                loss.fate(newer, !matches!(record.change, Change::Naming { .. }))
            });
            nodes.apply(&record.change, fate);
        }
        nodes.tree()
    }

    /// A file with `bytes`, or else an empty folder. It has no name yet.
    pub(crate) fn new_node(&mut self, bytes: Option<Vec<u8>>) -> Node {
        let content = bytes.map_or(Content::Folder(BTreeMap::new()), Content::File);
        self.first.0.push(content.clone());
        self.now.0.push(content);
        self.now.0.len() - 1
    }

    pub(crate) fn find(&self, path: &Path) -> Option<Node> {
        path.iter().try_fold(0, |folder, name| match &self.now.0[folder] {
            Content::Folder(names) => names.get(name).copied(),
            Content::File(_) => None,
        })
    }

    pub(crate) fn name(&self, path: &Path) -> Option<Name> {
        Some((self.find(path.parent()?)?, path.file_name()?.into()))
    }

    pub(crate) fn length(&self, node: Node) -> usize {
        match &self.now.0[node] {
            Content::File(bytes) => bytes.len(),
            Content::Folder(_) => 0,
        }
    }

    /// Adds a call. A sync with nothing to do is left out, since no state differs across it.
    pub(crate) fn record(&mut self, call: &str, path: &Path, change: Change) {
        let (position, mut safe_at) = (self.end(), None);
        if let Change::Sync(synced) = change {
            for record in self.records.iter_mut().filter(|record| record.safe_at.is_none()) {
                record.safe_at = record.change.is_covered_by(synced).then_some(position);
                safe_at = safe_at.or(record.safe_at);
            }
            if safe_at.is_none() {
                return;
            }
        }
        self.now.apply(&change, Fate::Kept);
        self.records.push(Record { call: call.into(), path: path.into(), change, safe_at });
    }
}
