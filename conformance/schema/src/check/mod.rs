//! The rules, applied to the class before and after each transaction.
//!
//! The checker sees only what the engine's API shows. It keeps its own account of leases and of
//! changes to the population, and decides validity with its own [`oracle`].

mod calls;
mod events;
mod objects;
mod oracle;
mod revisions;
mod scans;

use std::collections::BTreeMap;
use std::rc::Rc;

use refschema_engine::{Event, Id};
use stocktake_faults::TaskId;
use stocktake_suite::harness::Violation;

use crate::actor::Fate;
use crate::call::Call;
use crate::rules::Rule;
use crate::view::View;

pub(crate) type Checked<T = ()> = Result<T, Violation>;

/// One transaction that could write.
pub(crate) struct Change<'a> {
    pub actor: TaskId,
    pub call: &'a Call,
    pub fate: Fate,
    pub now_micros: i64,
    pub before: &'a View,
    pub after: &'a View,
    /// Those that it committed.
    pub events: &'a [Event],
}

/// What the checker remembers of one actor.
#[derive(Default)]
struct Memory {
    /// The class at its first read, and at the latest since it last wrote.
    first_read: Option<Rc<View>>,
    last_read: Option<Rc<View>>,
    /// The task that it claimed last.
    claimed: Option<Id>,
    judgement: Option<calls::Judgement>,
}

struct Lease {
    holder: TaskId,
    until_micros: i64,
}

/// How things stood when a scan was queued.
struct Queued {
    population: u64,
    baseline: i64,
}

#[derive(Default)]
pub(crate) struct Checker {
    pub exercised: [u64; Rule::COUNT],
    /// An activation or a batch was refused because something else came first.
    pub lost_race: bool,
    /// Counts the transactions that changed the class's objects.
    population: u64,
    queued: BTreeMap<Id, Queued>,
    leases: BTreeMap<Id, Lease>,
    actors: BTreeMap<TaskId, Memory>,
}

/// Unless `holds`, returns a violation of the rule with what was expected and what was found.
macro_rules! ensure {
    ($rule:ident, $holds:expr, $expected:literal, $($found:tt)+) => {
        if !$holds {
            return Err($crate::check::broken(Rule::$rule, format!($expected), format!($($found)+)));
        }
    };
}
use ensure;

pub(crate) fn broken(
    rule: Rule,
    expected: impl Into<String>,
    found: impl Into<String>,
) -> Violation {
    Violation { rule: rule.id().into(), expected: expected.into(), found: found.into() }
}

impl Checker {
    /// Counts a rule as exercised, if its premise has `arisen`.
    fn count(&mut self, rule: Rule, arisen: bool) {
        self.exercised[rule as usize] += u64::from(arisen);
    }

    fn memory(&mut self, actor: TaskId) -> &mut Memory {
        self.actors.entry(actor).or_default()
    }

    /// Notes what an actor could see in a transaction that only reads.
    pub fn read(&mut self, actor: TaskId, view: &Rc<View>) {
        let memory = self.memory(actor);
        memory.first_read.get_or_insert_with(|| view.clone());
        memory.last_read = Some(view.clone());
    }

    pub fn change(&mut self, change: &Change<'_>) -> Checked {
        let Change { before, after, .. } = *change;
        if change.fate == Fate::CutShort {
            // It may have been refused before it came to that.
            if let Some((_, why)) = self.forbids(change.call, before) {
                self.memory(change.actor).judgement = Some(calls::Judgement::Forbidden(why));
            }
            return self.nothing_changed(change, "a transaction that never committed");
        }
        self.redaction(change)?;
        if matches!(change.call, Call::Restore) {
            self.restore(change)?;
        } else {
            self.lifecycle(change)?;
            self.effect(change)?;
            self.activation_queues(change)?;
            let inspected = self.scans(change)?;
            self.untouched(change, &inspected)?;
            self.events(change, &inspected)?;
        }
        self.memory(change.actor).last_read = None;
        self.population += u64::from(before.objects != after.objects);
        for id in after.tasks.keys() {
            let (population, baseline) = (self.population, after.active());
            self.queued.entry(*id).or_insert(Queued { population, baseline });
        }
        self.state(after)
    }

    /// The rules that any one view must keep.
    pub fn state(&mut self, view: &View) -> Checked {
        self.one_active(view)?;
        self.true_status(view)?;
        self.fresh_computed(view)?;
        self.reports(view)
    }

    fn nothing_changed(&mut self, change: &Change<'_>, after_what: &str) -> Checked {
        let left = crate::story::changes(change.before, change.after);
        let events = change.events.iter().filter(|event| event.class_id.is_some()).count();
        self.count(Rule::AllOrNothing, true);
        ensure!(
            AllOrNothing,
            change.before == change.after && events == 0,
            "no trace of {after_what}",
            "{events} events and these changes: {}",
            if left.is_empty() { "none that is listed".into() } else { left.join("; ") }
        );
        Ok(())
    }
}
