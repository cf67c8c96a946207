//! The contents of one store, and what each request does to them when nothing goes wrong.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use chrono::DateTime;
use object_store::path::Path;
use object_store::{Attributes, Error, GetOptions, ObjectMeta, PutMode, PutResult};

use crate::request::{Body, Reply, Request, Status, Success};
use crate::step::fnv;
use crate::{Effect, Quirks};

/// One stored object.
#[derive(Debug, Clone)]
pub struct Object {
    pub bytes: Bytes,
    /// When it was written, in microseconds on the store's clock.
    pub written_at_micros: i64,
    /// Its place in the order in which objects were first written. Unlike a path that holds a
    /// random id, it is the same in every run.
    pub born: u64,
    path: Path,
    generation: u64,
    attributes: Attributes,
}

impl Object {
    fn e_tag(&self) -> String {
        self.generation.to_string()
    }

    /// What a listing says of it.
    pub fn meta(&self) -> ObjectMeta {
        ObjectMeta {
            location: self.path.clone(),
            last_modified: DateTime::from_timestamp_micros(self.written_at_micros)
                .unwrap_or_default(),
            size: self.bytes.len() as u64,
            e_tag: Some(self.e_tag()),
            version: None,
        }
    }
}

/// The objects of one store, by path.
#[derive(Debug, Clone, Default)]
pub struct Bucket {
    objects: BTreeMap<Box<str>, Object>,
    generation: u64,
}

impl Bucket {
    /// The object at `path`.
    pub fn get(&self, path: &str) -> Option<&Object> {
        self.objects.get(path)
    }

    /// The objects whose paths start with the text `prefix`, in order.
    pub fn starting_with<'a>(
        &'a self,
        prefix: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Object)> {
        self.objects
            .range::<str, _>((Bound::Included(prefix), Bound::Unbounded))
            .map(|(path, object)| (&**path, object))
            .take_while(move |(path, _)| path.starts_with(prefix))
    }

    /// The reply to a request. A successful write is then made by [`Self::record`].
    pub(crate) fn reply(&self, request: &Request, quirks: Quirks) -> Reply {
        let path = &request.path;
        let found = || self.get(path.as_ref());
        match &request.body {
            Body::Pause(..) => Ok(Success::Done),
            Body::Get(options) => read(found().ok_or_else(|| Status::NotFound.at(path))?, options),
            Body::List { offset, cursor } => {
                Ok(self.page(path, offset.as_ref(), cursor.as_ref(), quirks))
            }
            Body::Delete if quirks.strict_delete && found().is_none() => {
                Err(Status::NotFound.at(path))
            }
            Body::Delete => Ok(Success::Done),
            Body::Put { mode, .. } => match (mode, found()) {
                (PutMode::Create, Some(_)) if quirks.exists_is_412 => {
                    Err(Status::Precondition.at(path))
                }
                (PutMode::Create, Some(_)) => Err(Status::Conflict.at(path)),
                (PutMode::Update(_), _) if quirks.no_conditional_update => {
                    Err(Error::NotImplemented {
                        operation: "conditional update".into(),
                        implementer: "the simulated store".into(),
                    })
                }
                (PutMode::Update(seen), now)
                    if now.is_none() || now.map(Object::e_tag) != seen.e_tag =>
                {
                    Err(Status::Precondition.at(path))
                }
                _ => Ok(Success::Stored(PutResult {
                    e_tag: Some((self.generation + 1).to_string()),
                    version: None,
                    extensions: Default::default(),
                })),
            },
        }
    }

    /// Makes the change that a successful request asks for.
    pub(crate) fn record(&mut self, request: &Request, now_micros: i64) -> Option<Effect> {
        let key: &str = request.path.as_ref();
        match &request.body {
            Body::Put { bytes, attributes, .. } => {
                self.generation += 1;
                let object = Object {
                    bytes: bytes.clone(),
                    written_at_micros: now_micros,
                    born: self.objects.get(key).map_or(self.generation, |old| old.born),
                    path: request.path.clone(),
                    generation: self.generation,
                    attributes: attributes.clone(),
                };
                let before = self.objects.insert(key.into(), object).map(|old| old.bytes);
                Some(Effect { before, after: Some(bytes.clone()) })
            }
            Body::Delete => {
                self.objects.remove(key).map(|old| Effect { before: Some(old.bytes), after: None })
            }
            _ => None,
        }
    }

    fn page(
        &self,
        prefix: &Path,
        offset: Option<&Path>,
        cursor: Option<&Path>,
        quirks: Quirks,
    ) -> Success {
        let prefix: &str = prefix.as_ref();
        let rank = |path: &Path| {
            if quirks.shuffled_listings { fnv(1, path.as_ref().as_bytes()) } else { 0 }
        };
        let mut objects: Vec<_> = self
            .starting_with(prefix)
            .filter(|(path, _)| prefix.is_empty() || path[prefix.len()..].starts_with('/'))
            .filter(|(_, object)| offset.is_none_or(|offset| object.path > *offset))
            .map(|(_, object)| (rank(&object.path), object))
            .filter(|(at, object)| {
                cursor.is_none_or(|last| (*at, &object.path) > (rank(last), last))
            })
            .collect();
        objects.sort_by_key(|(rank, _)| *rank);
        let size = quirks.page_size.map_or(usize::MAX, |size| usize::from(size).max(1));
        let more = objects.len() > size;
        Success::Page { objects: objects.iter().take(size).map(|(_, o)| o.meta()).collect(), more }
    }
}

fn read(object: &Object, options: &GetOptions) -> Reply {
    let meta = object.meta();
    options.check_preconditions(&meta)?;
    let range = match &options.range {
        Some(range) => range
            .as_range(meta.size)
            .map_err(|error| Error::Generic { store: "simulated", source: error.into() })?,
        None => 0..meta.size,
    };
    let bytes = object.bytes.slice(range.start as usize..range.end as usize);
    Ok(Success::Got { bytes, meta, range, attributes: object.attributes.clone() })
}
