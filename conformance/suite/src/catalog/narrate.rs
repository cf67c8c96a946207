//! Telling a run as a short story: a sentence for each stretch in which one call had the floor.

use stocktake_faults::{ClockFault, Event, Fault, Quirks};
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;

use super::check::history::{Call, CallId, History, Moment};
use super::check::listed;
use super::words::news;
use super::{OWN_TASKS, Scenario, Sight};
use crate::harness::{Beat, Milestone, Story};

enum Item<'a> {
    Moment(&'a Moment),
    Mishap(&'a Event, Fault),
    LostRace(u64),
    /// A request changed storage after its caller had stopped waiting.
    Landed(&'a Event),
}

/// An item, the call that it belongs to, and how many steps had been taken by then.
struct Told<'a> {
    item: Item<'a>,
    call: Option<CallId>,
    steps: usize,
}

pub(super) fn story(history: &History, scenario: &Scenario, events: &[Event]) -> Story {
    let items = items(history, events);
    let stretches: Vec<_> =
        items.chunk_by(|one, next| one.call.is_some() && one.call == next.call).collect();
    let (mut lines, mut joinable) = (Vec::<String>::new(), None);
    for (at, stretch) in stretches.iter().enumerate() {
        let Some(id) = stretch[0].call else {
            if let Item::Moment(Moment::Aside(text)) = stretch[0].item {
                lines.push(text.clone());
                joinable = None;
            }
            continue;
        };
        let until = stretches.get(at + 1).map(|next| next[0].steps);
        let call = &history.calls[id];
        let Some((text, is_plain)) =
            sentence(history, id, stretch, &events[..until.unwrap_or(events.len())])
        else {
            continue;
        };
        match lines.last_mut().filter(|_| joinable == Some(call.task)) {
            Some(line) => *line = format!("{line}, then {text}"),
            None if matches!(stretch[0].item, Item::Landed(_)) => lines.push(text),
            None => lines.push(format!("{} {text}", speaker(history, id))),
        }
        joinable = (is_plain && matches!(call.outcome, Some(Outcome::Working { .. })))
            .then_some(call.task);
    }
    Story {
        setting: setting(scenario),
        lines: lines.iter().map(|line| history.lettered(line) + ".").collect(),
        beats: events.iter().map(|event| beat(history, scenario, event)).collect(),
        milestones: milestones(history),
    }
}

/// Who made a call. Where one actor does two things at once, the later gets a name of its own.
fn speaker(history: &History, id: CallId) -> String {
    let call = &history.calls[id];
    let first = history.calls.iter().position(|other| other.task == call.task).unwrap_or(id);
    let began =
        history.moments.iter().position(|(_, m)| matches!(m, Moment::Began(c) if *c == first));
    let is_ahead = |earlier: &&Call| {
        let mut later = history.moments[began.unwrap_or(0)..].iter();
        let goes_on = |(_, m): &(_, Moment)| matches!(m, Moment::Began(c) | Moment::Ended(c) if history.calls[*c].task == earlier.task);
        earlier.actor == call.actor && (earlier.is_running || later.any(goes_on))
    };
    let mut ahead: Vec<_> = history.calls[..first].iter().filter(is_ahead).collect();
    ahead.sort_by_key(|earlier| earlier.task);
    ahead.dedup_by_key(|earlier| earlier.task);
    let kind =
        if ahead.iter().any(|other| other.process == call.process) { "thread" } else { "process" };
    match ahead.len() {
        0 => call.actor.clone(),
        count => format!("{} ({kind} {})", call.actor, count + 1),
    }
}

fn items<'a>(history: &'a History, events: &'a [Event]) -> Vec<Told<'a>> {
    let mut items = Vec::new();
    for (at, event) in events.iter().enumerate() {
        let call = history.call_of(event);
        let race = history
            .race_lost_in(event)
            .map(|winner| Item::LostRace(history.seen[winner].version.seq));
        let landed = (event.late && event.effect.is_some()).then_some(Item::Landed(event));
        let found = event
            .fault
            .map(|fault| Item::Mishap(event, fault))
            .into_iter()
            .chain(race)
            .chain(landed);
        items.extend(found.map(|item| Told { item, call, steps: at + 1 }));
    }
    for (steps, moment) in &history.moments {
        let call = match *moment {
            Moment::Began(id) | Moment::Ended(id) => Some(id),
            Moment::Version(at) => history.seen[at].by,
            Moment::Aside(_) => None,
        };
        items.push(Told { item: Item::Moment(moment), call, steps: *steps });
    }
    items.sort_by_key(|told| told.steps);
    // The suite's own calls matter only if they wrote a version, or led up to the end.
    let last_task = events.last().map(|event| event.task);
    items.retain(|told| {
        told.call.map(|id| &history.calls[id]).is_none_or(|call| {
            let is_routine =
                call.operation == Operation::Create && call.outcome == Some(Outcome::Done);
            call.task < OWN_TASKS
                || !call.wrote.is_empty()
                || (Some(call.task) == last_task && !is_routine)
        })
    });
    items
}

/// What one call did in `stretch`, and whether that was all of it, with no trouble.
fn sentence(
    history: &History,
    id: CallId,
    stretch: &[Told],
    so_far: &[Event],
) -> Option<(String, bool)> {
    let call = &history.calls[id];
    let (verb, rest) = history.deed(call);
    let version = |at: usize| {
        let (seq, changes) = (history.seen[at].version.seq, history.differences(at).join(", "));
        let is_obvious = changes.is_empty() || changes == rest;
        if is_obvious { format!("v{seq}") } else { format!("v{seq}: {changes}") }
    };
    let has = |wanted: fn(&Moment) -> bool| {
        stretch.iter().any(|told| matches!(told.item, Item::Moment(m) if wanted(m)))
    };
    let (begins, ends) =
        (has(|m| matches!(m, Moment::Began(_))), has(|m| matches!(m, Moment::Ended(_))));
    let is_last = stretch.last().is_some_and(|told| told.steps <= so_far.len())
        && so_far.len() == history.steps
        && call.is_running;
    let is_calm = stretch.iter().all(|told| matches!(told.item, Item::Moment(_)));
    let latest = so_far.iter().rfind(|event| history.call_of(event) == Some(id));
    if begins && is_calm && (call.outcome.is_some() && ends || is_last && !call.wrote.is_empty()) {
        let written: Vec<_> = call.wrote.iter().map(|at| version(*at)).collect();
        let written =
            if written.is_empty() { String::new() } else { format!(" ({})", written.join("; ")) };
        return Some(match (&call.outcome, call.outcome.as_ref().and_then(news)) {
            (Some(Outcome::Refused(_)), Some(news)) => {
                (format!("tries to {verb} {rest}{written}, and {news}"), false)
            }
            (_, Some(news)) => (format!("{verb}s {rest}{written}, and {news}"), false),
            (_, None) => (format!("{verb}s {rest}{written}"), true),
        });
    }
    let mut clauses: Vec<String> = Vec::new();
    for told in stretch {
        let clause = match told.item {
            Item::Moment(Moment::Began(_)) => format!("starts to {verb} {rest}"),
            Item::Moment(Moment::Version(at))
                if clauses.last().is_some_and(|last| last.ends_with("lands now")) =>
            {
                let landed = clauses.pop().unwrap_or_default();
                format!("{landed} ({})", version(*at))
            }
            Item::Moment(Moment::Version(at)) => format!("writes {}", version(*at)),
            Item::Moment(Moment::Ended(_)) => match &call.outcome {
                Some(outcome) => news(outcome).unwrap_or_else(|| match outcome {
                    Outcome::Committed { seq, .. } => format!("reports v{seq} committed"),
                    Outcome::Working { edition, .. } => format!("gets the WorkingCopy {edition}"),
                    _ => "finishes".into(),
                }),
                None if stretch
                    .iter()
                    .any(|t| matches!(t.item, Item::Mishap(_, fault) if fault.is_crash())) =>
                {
                    continue;
                }
                None => "dies with its process".into(),
            },
            Item::Moment(Moment::Aside(_)) => continue,
            Item::Mishap(event, fault) => history.mishap(event, fault),
            Item::LostRace(seq) => format!("loses the race for v{seq}"),
            Item::Landed(event) => {
                format!(
                    "{}'s delayed request, {}, lands now",
                    speaker(history, id),
                    history.doing(event)
                )
            }
        };
        match clauses.last_mut() {
            Some(last) if last.trim_end_matches(" again and again") == clause => {
                *last = clause + " again and again"
            }
            _ => clauses.push(clause),
        }
    }
    let is_told = stretch.last().is_some_and(|told| {
        !matches!(told.item, Item::Moment(Moment::Began(_)))
            && latest.is_some_and(|event| std::ptr::eq(event, &so_far[told.steps - 1]))
    });
    // A black box's steps are not its requests.
    let latest = latest.filter(|_| history.sight > Sight::BlackBox);
    if let Some(event) = latest.filter(|event| !ends && !is_told && !event.late) {
        clauses.push(format!(
            "{} {}",
            if is_last { "gets as far as" } else { "pauses after" },
            history.doing(event)
        ));
    }
    (!clauses.is_empty()).then(|| (listed(clauses), false))
}

fn setting(scenario: &Scenario) -> Vec<String> {
    let Quirks {
        exists_is_412,
        strict_delete,
        no_conditional_update,
        shuffled_listings,
        page_size,
    } = scenario.quirks;
    let quirks = [
        (exists_is_412, "the store answers 412 when a name is taken"),
        (strict_delete, "deleting an absent object is an error"),
        (no_conditional_update, "the store has no conditional update"),
        (shuffled_listings, "listings are in no order"),
        (page_size.is_some(), "listings come in pages"),
    ];
    let mut facts: Vec<String> =
        quirks.into_iter().filter(|(is_on, _)| *is_on).map(|(_, fact)| fact.into()).collect();
    for (actor, ClockFault { skew_seconds, frozen, zone_minutes }) in &scenario.clocks {
        let way = if *skew_seconds > 0 { "ahead" } else { "behind" };
        facts.extend(
            (*skew_seconds != 0)
                .then(|| format!("{actor}'s clock is {} s {way}", skew_seconds.abs())),
        );
        facts.extend(frozen.then(|| format!("{actor}'s clock is frozen")));
        facts.extend(
            (*zone_minutes != 0)
                .then(|| format!("{actor}'s zone is UTC{:+}", f64::from(*zone_minutes) / 60.0)),
        );
    }
    facts
}

fn beat(history: &History, scenario: &Scenario, event: &Event) -> Beat {
    let call = (event.tag as usize).checked_sub(1).map(|id| &history.calls[id]);
    let first =
        || history.calls.iter().find(|call| call.task == event.task).map(|call| &call.actor);
    let planned = || {
        scenario.actions.iter().find(|action| action.task == event.task).map(|action| &action.actor)
    };
    let deed = call.map(|call| history.deed(call)).map(|(verb, rest)| format!("{verb} {rest}"));
    Beat {
        actor: call
            .map(|call| &call.actor)
            .or_else(first)
            .or_else(planned)
            .map_or("operator", String::as_str)
            .into(),
        call: history.lettered(&deed.unwrap_or_default()),
        verb: event.verb,
        path: history.lettered(event.path.as_ref()),
        answer: event.answer,
        fault: event.fault,
        late: event.late,
    }
}

fn milestones(history: &History) -> Vec<Milestone> {
    let versions = history.moments.iter().filter_map(|(steps, moment)| match *moment {
        Moment::Version(at) => Some(Milestone {
            label: format!("v{}", history.seen[at].version.seq),
            beat: steps.saturating_sub(1),
            changes: history
                .differences(at)
                .iter()
                .map(|change| history.lettered(change))
                .collect(),
        }),
        _ => None,
    });
    versions.collect()
}
