//! The plainer scenarios that the shrinker tries.

use stocktake_faults::{ClockFault, Quirks};

use super::{Act, Action, Draft, IfBusy, Scenario};

/// Each value that one of `edits` makes of `value`, where that changes it.
fn edited<T: Clone + PartialEq>(value: &T, edits: &[fn(&mut T)]) -> Vec<T> {
    let results = edits.iter().map(|edit| {
        let mut copy = value.clone();
        edit(&mut copy);
        copy
    });
    results.filter(|result| result != value).collect()
}

fn drafts(draft: &Draft) -> Vec<Draft> {
    edited(
        draft,
        &[
            |d| *d = Draft::of(&d.product),
            |d| d.new_schema = false,
            |d| (d.is_final, d.is_correction) = (false, false),
            |d| d.inherits = false,
            |d| d.awkward_names = false,
            |d| d.extra_file = None,
            |d| d.is_large = false,
            |d| (d.code_list, d.is_partial) = (None, false),
        ],
    )
}

/// Each list with one item left out, unless that empties it.
fn shorter<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    let count = if items.len() > 1 { items.len() } else { 0 };
    (0..count).map(|at| [&items[..at], &items[at + 1..]].concat())
}

fn acts(act: &Act) -> Vec<Act> {
    use Act::*;
    let mut plainer = edited(
        act,
        &[
            |act| match act {
                Publish { release_in, .. }
                | Finish { release_in, .. }
                | Send { release_in, .. }
                | Resend { release_in, .. } => *release_in = None,
                Expunge { descendants, .. } => *descendants = false,
                Restore { lose, .. } => *lose = 0,
                _ => {}
            },
            |act| match act {
                Publish { if_busy, .. } => *if_busy = IfBusy::GiveUp,
                Send { base, age_seconds, .. } => (*base, *age_seconds) = (None, 0),
                _ => {}
            },
        ],
    );
    match act.clone() {
        Publish { drafts: all, release_in, if_busy } => {
            let changed = all.iter().enumerate().flat_map(|(at, draft)| {
                let all = &all;
                drafts(draft).into_iter().map(move |d| [&all[..at], &[d], &all[at + 1..]].concat())
            });
            let lists = shorter(&all).chain(changed);
            plainer.extend(lists.map(|drafts| Publish { drafts, release_in, if_busy }));
        }
        Begin { draft } => plainer.extend(drafts(&draft).into_iter().map(|draft| Begin { draft })),
        Send { draft, base, release_in, age_seconds, inbox } => {
            let send = |draft| Send { draft, base: base.clone(), release_in, age_seconds, inbox };
            plainer.extend(drafts(&draft).into_iter().map(send));
        }
        DamageFile { during, .. } => plainer.push(*during),
        Release { picks } => plainer.extend(shorter(&picks).map(|picks| Release { picks })),
        _ => {}
    }
    plainer
}

fn actions(action: &Action) -> Vec<Action> {
    let mut plainer = edited(
        action,
        &[|a| a.cold = false, |a| a.pause_seconds = 0, |a| a.actor = a.act.usual_actor().into()],
    );
    plainer.extend(acts(&action.act).into_iter().map(|act| Action { act, ..action.clone() }));
    plainer
}

pub(super) fn scenarios(scenario: &Scenario) -> Vec<Scenario> {
    let mut plainer = edited(
        scenario,
        &[
            |s| s.clocks.clear(),
            |s| s.litter = None,
            Scenario::leave_out_extra_sealers,
            |s| s.quirks = Quirks::default(),
            |s| s.quirks.exists_is_412 = false,
            |s| s.quirks.strict_delete = false,
            |s| s.quirks.no_conditional_update = false,
            |s| s.quirks.shuffled_listings = false,
            |s| s.quirks.page_size = None,
        ],
    );
    for (actor, fault) in &scenario.clocks {
        let edits: [fn(&mut ClockFault); 3] =
            [|c| c.frozen = false, |c| c.skew_seconds = 0, |c| c.zone_minutes = 0];
        plainer.extend(edited(fault, &edits).into_iter().map(|fault| {
            let mut copy = scenario.clone();
            copy.clocks.insert(actor.clone(), fault);
            copy
        }));
    }
    for (at, action) in scenario.actions.iter().enumerate() {
        for mut action in actions(action) {
            // Two actors of one kind stay apart, since a race between them is plainer to read.
            let old = &scenario.actions[at].actor;
            if old.starts_with(action.act.usual_actor()) {
                action.actor.clone_from(old);
            }
            if action != scenario.actions[at] {
                let mut copy = scenario.clone();
                copy.actions[at] = action;
                plainer.push(copy);
            }
        }
    }
    plainer
}
