//! Searches, breadth first, for a shortest history on which two tables disagree about one row.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashSet;
use stocktake_spec::model::{Cause, Guard, Objection, Table, Transition};
use stocktake_spec::{Place, Version};

use super::story::{Step, Story, Twist};

/// Moves tried for one row, and for all of them.
const MOVES_PER_ROW: usize = 40_000;
const MOVES_IN_ALL: usize = 400_000;

/// A row that the two tables state differently.
pub struct Target {
    row: (Cause, Place, Place),
    /// The guards that only one side has. Empty if only one side has the row.
    guards: Vec<Guard>,
}

impl Target {
    /// `rows` is the row as each side that has it states it.
    pub fn of(rows: &[Transition]) -> Self {
        let is_shared = |guard: &Guard| rows.iter().all(|row| row.guards.contains(guard));
        let guards = rows.iter().flat_map(|row| &row.guards).filter(|it| !is_shared(it));
        Self {
            row: (rows[0].operation, rows[0].from, rows[0].to),
            guards: guards.copied().collect(),
        }
    }

    /// Whether this row is why one side objects to a step that takes the other side to `next`.
    fn explains(&self, objection: Objection, story: &Story, step: &Step, next: &Version) -> bool {
        let (wanted, (cause, from, to)) = (&step.wanted, self.row);
        let own = (story.version.place(&wanted.product, wanted.edition), wanted.to);
        let mut changes = story.version.changes_to(next).into_iter().map(|it| (it.from, it.to));
        wanted.cause == cause
            && match objection {
                Objection::NoRow { .. } => objection == Objection::NoRow { from, to },
                Objection::Guard(guard) => {
                    self.guards.contains(&guard)
                        && (own == (from, to) || changes.any(|it| it == (from, to)))
                }
            }
    }
}

pub struct Search {
    /// The base's, then the new one.
    tables: [Table; 2],
    moves_left: usize,
}

impl Search {
    pub fn new(tables: [Table; 2]) -> Self {
        Self { tables, moves_left: MOVES_IN_ALL }
    }

    /// Both tables allow every step but the last.
    pub fn shortest(&mut self, target: &Target) -> Option<Vec<String>> {
        let rows = self.tables.iter().flat_map(|table| &table.transitions);
        let mut moves = Vec::new();
        for row in rows.filter(|row| !is_consequence(row)) {
            let wanted = (row.operation, row.from, row.to);
            moves.extend((!moves.contains(&wanted)).then_some(wanted));
        }
        let twists = target.guards.iter().map(|guard| Twist::against(*guard));
        let twists: BTreeSet<_> = twists.chain([Twist::None]).collect();
        let floor = self.moves_left.saturating_sub(MOVES_PER_ROW);
        let (mut queue, mut seen) = (VecDeque::from([Story::empty()]), FxHashSet::default());
        while let Some(story) = queue.pop_front() {
            for (&twist, &(cause, from, to)) in
                twists.iter().flat_map(|t| moves.iter().map(move |m| (t, m)))
            {
                for edition in story.choices().filter(|edition| story.place(*edition) == from) {
                    let Some(step) = story.step(cause, edition, to, twist) else { continue };
                    self.moves_left =
                        self.moves_left.checked_sub(1).filter(|left| *left >= floor)?;
                    let [base, new] = (self.tables.each_ref()).map(|table| {
                        table.step(&story.version, std::slice::from_ref(&step.wanted))
                    });
                    let (next, objection, sides) = match (base.objections[0], new.objections[0]) {
                        (None, None) => {
                            let next = story.then(&step, base.next);
                            queue.extend(seen.insert(next.key()).then_some(next));
                            continue;
                        }
                        (Some(objection), None) => {
                            (new.next, objection, ["The new table", "the base"])
                        }
                        (None, Some(objection)) => {
                            (base.next, objection, ["The base", "the new table"])
                        }
                        (Some(_), Some(_)) => continue,
                    };
                    if target.explains(objection, &story, &step, &next) {
                        return Some(told(story.then(&step, next), objection, sides));
                    }
                }
            }
        }
        None
    }
}

/// Whether a row says what becomes of another edition, so that no caller can ask for it.
fn is_consequence(row: &Transition) -> bool {
    use Cause::{Release, ReleaseDue, Rollback, Seal, SupersedePending};
    matches!(
        (row.operation, row.from, row.to),
        (Seal | Release | ReleaseDue, Place::Live, Place::Superseded)
            | (Rollback, Place::Live, Place::Withdrawn)
            | (SupersedePending, Place::Embargoed, Place::Withdrawn)
    )
}

fn told(mut story: Story, objection: Objection, [allows, refuses]: [&str; 2]) -> Vec<String> {
    let why = match objection {
        Objection::NoRow { from, to } => format!("it has no row for {from} → {to}"),
        Objection::Guard(guard) => format!("`{guard}` does not hold"),
    };
    if let Some(last) = story.lines.last_mut() {
        *last += &format!(". {allows} allows this, and {refuses} refuses: {why}.");
    }
    story.lines
}
