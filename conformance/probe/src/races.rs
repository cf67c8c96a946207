//! Conditional writes, many at once.

use bytes::Bytes;
use futures::future::join_all;
use object_store::PutMode;

use crate::Settings;
use crate::subject::{Stop, Subject, require};

/// A store that errs this many rounds in a row is left alone.
const UNCLEAR_MAX: u32 = 10;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    Create,
    Update,
}

pub(crate) async fn run(
    subject: &Subject,
    settings: &Settings,
    kind: Kind,
) -> Result<String, Stop> {
    let Settings { races, writers, .. } = *settings;
    let (mut clear, mut unclear_in_a_row, mut last_error) = (0, 0, String::new());
    for round in 1..=races {
        match race(subject, writers, kind, round).await {
            Ok(()) => (clear, unclear_in_a_row) = (clear + 1, 0),
            Err(Stop::Unclear(why)) => (last_error, unclear_in_a_row) = (why, unclear_in_a_row + 1),
            Err(Stop::Violation(what)) => {
                return Err(Stop::Violation(format!("in race {round}, {what}")));
            }
            Err(stop) => return Err(stop),
        }
        if unclear_in_a_row == UNCLEAR_MAX {
            break;
        }
    }
    if clear <= races / 2 {
        return Err(Stop::Unclear(format!("only {clear} of {races} races ended: {last_error}")));
    }
    Ok(format!("no violation in {clear} races of {writers} writers"))
}

async fn race(subject: &Subject, writers: u16, kind: Kind, round: u32) -> Result<(), Stop> {
    let key = format!("race/{kind:?}-{round}");
    let (mode, before) = match kind {
        Kind::Create => (PutMode::Create, None),
        Kind::Update => {
            (PutMode::Update(subject.write(&key, "before").await?), Some(Bytes::from("before")))
        }
    };
    // Bodies of several sizes take different times, which moves the writes past each other.
    let body = |writer: u16| {
        let lines = 1 << ((round + u32::from(writer)) % 4 * 3);
        Bytes::from(format!("writer {writer}\n").repeat(lines))
    };
    let attempts = (0..writers).map(|writer| subject.attempt(&key, body(writer), mode.clone()));
    let (mut winners, mut unsure, mut error) = (Vec::new(), Vec::new(), None);
    for (writer, answer) in (0..).zip(join_all(attempts).await) {
        match answer {
            Ok(true) => winners.push(writer),
            Ok(false) => {}
            Err(Stop::Unclear(why)) => {
                unsure.push(writer);
                error = Some(why);
            }
            Err(stop) => return Err(stop),
        }
    }
    require(
        winners.len() <= 1,
        format!("{} of {writers} writers were told they won", winners.len()),
    )?;
    let stored = subject.read(&key).await?;
    if let [winner] = winners[..] {
        return require(stored == Some(body(winner)), "the stored bytes are not the winner's");
    }
    // With no winner, only a write whose answer was an error may have landed.
    let is_explained = stored == before || unsure.iter().any(|&w| stored == Some(body(w)));
    require(is_explained, "a write that was refused took effect")?;
    Err(Stop::Unclear(error.unwrap_or_else(|| "every writer was refused".into())))
}
