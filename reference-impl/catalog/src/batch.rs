//! What became of each edition in a call that takes many.

use stocktake_spec::document::State;
use stocktake_spec::operation::EditionRef;
use stocktake_spec::outcome::{Fate, Member, Refusal};

/// One member of a batch.
#[derive(Debug, Clone, PartialEq)]
pub struct Settled {
    pub edition: EditionRef,
    /// Its state once the batch was in, or why it was left out.
    pub state: Result<State, Refusal>,
    /// Why a seal recorded it as embargoed and not live.
    pub held_because: Option<String>,
}

impl Settled {
    pub(crate) fn new(edition: &EditionRef, state: Result<State, Refusal>) -> Self {
        Self { edition: edition.clone(), state, held_because: None }
    }
}

impl From<Settled> for Member {
    fn from(settled: Settled) -> Self {
        let EditionRef { product, edition } = settled.edition;
        Self { product, edition, fate: settled.state.map_or_else(Fate::Refused, Fate::State) }
    }
}

/// The result of a call that takes what it can and refuses the rest.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    /// The version that shows every accepted member.
    pub seq: u64,
    pub members: Vec<Settled>,
}

impl Batch {
    /// The members that were accepted.
    pub fn accepted(&self) -> impl Iterator<Item = &Settled> {
        self.members.iter().filter(|member| member.state.is_ok())
    }

    /// The members that were left out, each with the reason.
    pub fn refused(&self) -> impl Iterator<Item = (&EditionRef, &Refusal)> {
        self.members.iter().filter_map(|m| Some((&m.edition, m.state.as_ref().err()?)))
    }
}
