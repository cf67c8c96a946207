//! A root's text, cut into members so that only those that changed need be decoded.
//!
//! A root names every product, and most versions change few. Decoding and validating each whole
//! would take most of an audit's time.

use std::ops::Range;

use rustc_hash::FxHashSet;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

pub(crate) struct RootText {
    text: String,
    /// Each `"name": value` of the root, but for `products` and `retired`.
    header: Vec<Range<usize>>,
    /// Each `"product": {…}`.
    products: Vec<Range<usize>>,
    retired: Range<usize>,
}

/// How a root differs from an earlier one.
pub(crate) struct Difference {
    /// The root, with only the products that differ, and with tombstones only if they do.
    pub root: String,
    pub has_same_tombstones: bool,
    /// The earlier root's products that are gone or differ.
    pub dropped: Vec<String>,
}

impl RootText {
    /// Gives the bytes back if they do not have a root's outline.
    pub fn split(bytes: Vec<u8>) -> Result<Self, Vec<u8>> {
        let text = String::from_utf8(bytes).map_err(|error| error.into_bytes())?;
        let offset = |part: &RawValue| part.get().as_ptr().addr() - text.as_ptr().addr();
        let span = |(name, value): &Member| offset(name)..offset(value) + value.get().len();
        let spans = |members: &[Member]| members.iter().map(span).collect();
        match serde_json::from_str::<Outline>(text.trim_start_matches('\u{feff}')) {
            Ok(Outline { members, products: Some(products), retired: Some(retired) }) => {
                let (header, products) = (spans(&members), spans(&products.members));
                let retired = span(&(retired, retired));
                Ok(Self { text, header, products, retired })
            }
            _ => Err(text.into_bytes()),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub fn product_count(&self) -> usize {
        self.products.len()
    }

    fn texts<'a>(&'a self, spans: &'a [Range<usize>]) -> impl Iterator<Item = &'a str> {
        spans.iter().map(|span| &self.text[span.clone()])
    }

    fn retired(&self) -> &str {
        &self.text[self.retired.clone()]
    }

    pub fn since(&self, earlier: Option<&Self>) -> Difference {
        let mut old: FxHashSet<_> =
            earlier.map(|e| e.texts(&e.products).collect()).unwrap_or_default();
        let changed: Vec<_> = self.texts(&self.products).filter(|new| !old.remove(new)).collect();
        let has_same_tombstones = earlier.is_some_and(|e| e.retired() == self.retired());
        let header: String = self.texts(&self.header).flat_map(|member| [member, ","]).collect();
        let retired = if has_same_tombstones { "[]" } else { self.retired() };
        let root =
            format!(r#"{{{header}"retired":{retired},"products":{{{}}}}}"#, changed.join(","));
        let name = |member| serde_json::Deserializer::from_str(member).into_iter().next()?.ok();
        Difference {
            root,
            has_same_tombstones,
            dropped: old.into_iter().filter_map(name).collect(),
        }
    }
}

type Member<'a> = (&'a RawValue, &'a RawValue);

/// An object's members. At the top of a root, two are set apart.
#[derive(Default)]
struct Outline<'a, const IS_TOP: bool = true> {
    members: Vec<Member<'a>>,
    products: Option<Box<Outline<'a, false>>>,
    retired: Option<&'a RawValue>,
}

impl<'a, const IS_TOP: bool> Deserialize<'a> for Outline<'a, IS_TOP> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'a, const IS_TOP: bool> Visitor<'a> for Outline<'a, IS_TOP> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<&RawValue>()? {
            let word = IS_TOP.then(|| serde_json::from_str::<String>(name.get()).ok()).flatten();
            // A second member of either name stays in the header, where decoding refuses it.
            match word.as_deref() {
                Some("products") if self.products.is_none() => {
                    self.products = Some(map.next_value()?)
                }
                Some("retired") if self.retired.is_none() => self.retired = Some(map.next_value()?),
                _ => self.members.push((name, map.next_value()?)),
            }
        }
        Ok(self)
    }
}
