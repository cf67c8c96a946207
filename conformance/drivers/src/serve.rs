//! The driver's side of the protocol, for a backend written in Rust.

use std::io::{self, Write};

use serde::Deserialize;
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::{Instant, Version};

use crate::protocol::{Answer, Hello};

/// The fields of an `open` request.
#[derive(Debug, Deserialize)]
pub struct Opening {
    pub actor: String,
    pub catalog: String,
    pub replica: String,
    pub seed: u64,
}

/// One actor of a driver. An error is the driver's own, and ends the run.
pub trait Served {
    /// Carries out `operation`, with its clock at `now`.
    fn call(
        &mut self,
        now: Instant,
        reason: &str,
        operation: &Operation,
    ) -> Result<Outcome, String>;

    /// Every retained version above `after`.
    fn observe(&mut self, after: u64) -> Result<Vec<Version>, String>;
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Received {
    Hello {},
    Open(Opening),
    Call { id: u64, now: Instant, reason: String, operation: Operation },
    Observe { after: u64 },
}

/// Answers the requests on standard input until it ends. `open` makes each new actor.
pub fn serve<S: Served>(
    hello: &Hello,
    mut open: impl FnMut(Opening) -> Result<S, String>,
) -> io::Result<()> {
    let mut actor = None;
    let mut answer = |line: &str| {
        let request = serde_json::from_str(line).map_err(|error| error.to_string())?;
        Ok(match (request, &mut actor) {
            (Received::Hello {}, _) => Answer::Hello(hello.clone()),
            (Received::Open(opening), actor) => {
                *actor = Some(open(opening)?);
                Answer::Ready
            }
            (Received::Call { id, now, reason, operation }, Some(actor)) => {
                Answer::Reply { id, result: actor.call(now, &reason, &operation)? }
            }
            (Received::Observe { after }, Some(actor)) => {
                Answer::Versions { versions: actor.observe(after)? }
            }
            (_, None) => return Err("open must come first".into()),
        })
    };
    for line in io::stdin().lines() {
        let answer = answer(&line?).unwrap_or_else(|message| Answer::Error { message });
        io::stdout().write_all((serde_json::to_string(&answer)? + "\n").as_bytes())?;
    }
    Ok(())
}
