//! The HTML page. It has no script and loads nothing.

use anyhow::Result;
use minijinja::{Environment, Value, context};
use serde::Serialize;
use stocktake_faults::{Answer, Fault, Verb};
use stocktake_suite::harness::{Beat, Milestone, Story, grouped, unlinked};

use super::Findings;

/// What the timelines of all failures may show between them, in bytes of text. Escaping makes
/// text up to six times as long, and the page stays under 1 MB.
const TIMELINE_BYTES_MAX: usize = 100_000;
/// What a step's markup counts for, on that scale.
const STEP_BYTES: usize = 60;

/// Consecutive steps of one call.
#[derive(Serialize)]
struct Turn<'a> {
    actor: &'a str,
    lane: usize,
    call: &'a str,
    steps: Vec<Step<'a>>,
    is_notable: bool,
    /// What its last step made.
    milestones: Vec<&'a Milestone>,
}

#[derive(Serialize)]
struct Step<'a> {
    number: usize,
    verb: Verb,
    path: &'a str,
    answer: &'static str,
    fault: Option<&'static str>,
    is_write: bool,
    is_last: bool,
}

#[derive(Default, Serialize)]
struct Timeline<'a> {
    lanes: Vec<&'a str>,
    turns: Vec<Turn<'a>>,
    omitted: usize,
}

fn fault_in_words(beat: &Beat) -> Option<&'static str> {
    Some(match beat.fault {
        None => return beat.late.then_some("lands late"),
        Some(Fault::CrashBefore) => "crash before",
        Some(Fault::CrashDuring(_)) => "crash halfway",
        Some(Fault::CrashAfter) => "crash after",
        Some(Fault::CrashInFlight) => "crash, request in flight",
        Some(Fault::Error) => "503",
        Some(Fault::LostReply) => "reply lost",
        Some(Fault::Late) => "timeout, request in flight",
        Some(Fault::Resent) => "sent twice",
        Some(Fault::Conflict) => "false 409",
    })
}

/// The end of `story`, as much as `bytes_max` allows.
fn timeline(story: &Story, bytes_max: usize) -> Timeline<'_> {
    let mut bytes = 0;
    let fits = |beat: &&Beat| {
        bytes += STEP_BYTES + beat.path.len() + (beat.call.len() + beat.actor.len()) / 2;
        bytes <= bytes_max
    };
    let omitted = story.beats.len() - story.beats.iter().rev().take_while(fits).count();
    let mut timeline = Timeline { omitted, ..Timeline::default() };
    for (at, beat) in story.beats.iter().enumerate().skip(omitted) {
        let is_last = at + 1 == story.beats.len();
        let milestones: Vec<_> = story.milestones.iter().filter(|m| m.beat == at).collect();
        if !beat.verb.is_storage() && !is_last && milestones.is_empty() {
            continue;
        }
        let (actor, call) = (&*beat.actor, &*beat.call);
        if !timeline.lanes.contains(&actor) {
            timeline.lanes.push(actor);
        }
        let goes_on =
            |turn: &Turn| (turn.actor, turn.call) == (actor, call) && turn.milestones.is_empty();
        if !timeline.turns.last().is_some_and(goes_on) {
            let lane = 1 + timeline.lanes.iter().take_while(|lane| **lane != actor).count();
            let (steps, milestones) = (Vec::new(), Vec::new());
            timeline.turns.push(Turn { actor, lane, call, steps, is_notable: false, milestones });
        }
        let answer = match beat.answer {
            Answer::Ok | Answer::Failed => "",
            Answer::NotFound => "absent",
            Answer::Refused => "refused",
        };
        let (verb, path, fault) = (beat.verb, &*beat.path, fault_in_words(beat));
        if let Some(turn) = timeline.turns.last_mut() {
            turn.is_notable |= is_last || fault.is_some() || beat.answer == Answer::Refused;
            turn.steps.push(Step {
                number: at + 1,
                verb,
                path,
                answer,
                fault,
                is_write: verb.is_write(),
                is_last,
            });
            turn.milestones = milestones;
        }
    }
    timeline
}

/// The frame and the filters that every page has.
pub fn templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.add_filter("grouped", grouped);
    templates.add_filter("unlinked", |text: &str| unlinked(text));
    templates.add_filter("clipped", |text: &str| match text.char_indices().nth(400) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    });
    // Rules quote names in backticks, so every second piece is code.
    templates.add_filter("pieces", |text: &str| Vec::from_iter(text.split('`').map(Value::from)));
    templates.add_template("frame.html", include_str!("frame.html"))?;
    Ok(templates)
}

pub fn render(findings: &Findings) -> Result<String> {
    let mut templates = templates()?;
    templates.add_template("check.html", include_str!("check.html"))?;
    let failures = findings.backends.iter().map(|report| report.failure.as_ref());
    let share = TIMELINE_BYTES_MAX / failures.clone().flatten().count().max(1);
    let timelines: Vec<_> =
        failures.map(|failure| failure.map(|f| timeline(&f.story, share))).collect();
    Ok(templates.get_template("check.html")?.render(context! { findings, timelines })?)
}
