//! One page of a listing, by text prefix as both clouds do it.

use std::collections::BTreeMap;
use std::ops::Bound;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::StreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore};

use crate::objects::{Failure, Target, failure};

pub(crate) struct Query<'a> {
    pub prefix: &'a str,
    pub delimiter: Option<&'a str>,
    pub from: Bound<&'a str>,
    /// The [`Page::next`] of the page before.
    pub token: Option<&'a str>,
    pub size: Option<&'a str>,
}

#[derive(Default)]
pub(crate) struct Page {
    pub objects: Vec<ObjectMeta>,
    pub folders: Vec<String>,
    pub next: Option<String>,
    /// The greatest name, for the protocol in which that is the token.
    pub last: String,
}

/// Takes one step, and lists the bucket as it is at that step.
pub(crate) async fn list(
    target: Target<'_>,
    query: Query<'_>,
    may_shuffle: bool,
) -> Result<Page, Failure> {
    let Query { prefix, from, .. } = query;
    let delimiter = query.delimiter.filter(|delimiter| !delimiter.is_empty());
    let after = query.token.filter(|token| !token.is_empty());
    let after = after.map(|token| position(token).ok_or(Failure::BadRequest)).transpose()?;
    let step = Path::parse(prefix).unwrap_or_default();
    target
        .world
        .store(target.bucket)
        .list(Some(&step))
        .next()
        .await
        .transpose()
        .map_err(failure)?;

    let quirks = target.world.quirks();
    // A client that names a starting point relies on the order, and Azure's names it only once.
    let is_shuffled = match &after {
        Some((is_shuffled, _)) => *is_shuffled,
        None => quirks.shuffled_listings && may_shuffle && from == Bound::Unbounded,
    };
    let entries: BTreeMap<(u64, String), Option<ObjectMeta>> =
        target.world.inspect(target.bucket, |bucket| {
            let objects = bucket.starting_with(prefix).filter(|(name, _)| match from {
                Bound::Included(first) => *name >= first,
                Bound::Excluded(before) => *name > before,
                Bound::Unbounded => true,
            });
            let entries = objects.map(|(name, object)| {
                let end = |mark: &str| Some(name[prefix.len()..].find(mark)? + mark.len());
                if let Some(end) = delimiter.and_then(end) {
                    return ((0, name[..prefix.len() + end].to_owned()), None);
                }
                let rank = object.born.wrapping_mul(0x9e37_79b9_7f4a_7c15);
                ((if is_shuffled { rank } else { 0 }, name.to_owned()), Some(object.meta()))
            });
            entries.filter(|(at, _)| after.as_ref().is_none_or(|(_, last)| at > last)).collect()
        });
    let asked = query.size.and_then(|size| size.parse().ok()).unwrap_or(1000);
    let size = quirks.page_size.map_or(asked, |size| asked.min(usize::from(size))).max(1);
    let has_more = entries.len() > size;
    let mut page = Page::default();
    for ((rank, name), object) in entries.into_iter().take(size) {
        page.next =
            has_more.then(|| URL_SAFE_NO_PAD.encode(format!("{is_shuffled} {rank} {name}")));
        match object {
            Some(object) => page.objects.push(object),
            None => page.folders.push(name.clone()),
        }
        page.last = name;
    }
    Ok(page)
}

/// The token that continues an ordered listing after `name`.
pub(crate) fn token_after(name: &str) -> String {
    URL_SAFE_NO_PAD.encode(format!("false 0 {name}"))
}

fn position(token: &str) -> Option<(bool, (u64, String))> {
    let text = String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let mut words = text.splitn(3, ' ');
    Some((words.next()?.parse().ok()?, (words.next()?.parse().ok()?, words.next()?.into())))
}
