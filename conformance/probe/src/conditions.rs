//! Conditional writes, one at a time.

use object_store::{ObjectStoreExt, PutMode};

use crate::subject::{Stop, Subject, require};

pub(crate) async fn second_create(subject: &Subject) -> Result<String, Stop> {
    let create = |text| subject.attempt("created", text, PutMode::Create);
    require(create("first").await?, "a create of a new name was refused")?;
    require(!create("second").await?, "a second create of one name was accepted")?;
    require(subject.holds("created", "first").await?, "a refused create changed the object")?;
    Ok("refused, and the first bytes stayed".into())
}

pub(crate) async fn stale_if_match(subject: &Subject) -> Result<String, Stop> {
    let seen = subject.write("updated", "first").await?;
    let update = |text| subject.attempt("updated", text, PutMode::Update(seen.clone()));
    require(update("second").await?, "a write with the current ETag was refused")?;
    require(!update("third").await?, "a write with a stale ETag was accepted")?;
    require(subject.holds("updated", "second").await?, "a refused write changed the object")?;
    Ok("refused, and the newer bytes stayed".into())
}

pub(crate) async fn missing_if_match(subject: &Subject) -> Result<String, Stop> {
    let seen = subject.write("deleted", "first").await?;
    subject.objects.delete(&"deleted".into()).await?;
    let accepted = subject.attempt("deleted", "second", PutMode::Update(seen)).await?;
    require(!accepted, "If-Match on a deleted object was accepted")?;
    require(subject.read("deleted").await?.is_none(), "a refused write made the object")?;
    Ok("refused, and nothing was stored".into())
}
