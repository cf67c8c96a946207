//! Calls, outcomes, versions and requests in plain words.

use stocktake_faults::{Answer, Event, Fault, Verb, normalised};
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::outcome::{Fate, Outcome};
use stocktake_spec::{Change, Instant, Place};

use super::check::history::{Call, History, mistyped};
use super::check::{listed, seq_of};
use super::{FOREIGN, REPLICA, Sight};

impl History {
    /// `text` with a letter for each edition, and `*` for any other id or hash.
    pub(super) fn lettered(&self, text: &str) -> String {
        let mut text = text.replace(&mistyped().to_string(), "a mistyped id");
        for (at, known) in self.editions.iter().enumerate() {
            let letter = char::from(b'A' + (at % 26) as u8).to_string().repeat(at / 26 + 1);
            text = text.replace(&known.name.edition.to_string(), &letter);
        }
        // Zero-padded numbers are worth keeping, and would otherwise pass for ids.
        normalised(&text.replace("/0000000000000000", "/").replace("/00000000", "/"))
    }

    /// What a call does: a verb, and the rest.
    pub(super) fn deed(&self, call: &Call) -> (&'static str, String) {
        use Operation::*;
        let ids = |names: &[EditionRef]| listed(names.iter().map(|name| name.edition));
        let timed = |at: &Option<Instant>| match at
            .map(|at| (at.micros() - call.began_at.micros()) as f64 / 1e6)
        {
            Some(seconds) if seconds > 0.0 => format!(" for release in {seconds:.1} s"),
            Some(_) => " with a release time that has passed".into(),
            None => String::new(),
        };
        let working = match call.outcome {
            Some(Outcome::Working { edition, .. }) => edition.to_string(),
            _ => "an edition".into(),
        };
        let unless = |acknowledged: &bool| if *acknowledged { "" } else { ", unacknowledged" };
        let (verb, rest) = match &call.operation {
            Create => ("create", "the catalog".into()),
            Begin { product, contents } if contents.schema_version.as_str() != "1" => (
                "build",
                format!("{working} for {product} at schema version {}", contents.schema_version),
            ),
            Begin { product, .. } => ("build", format!("{working} for {product}")),
            Resume { product } => ("resume", format!("{working} of {product}")),
            Seal { editions, release_at } => ("seal", ids(editions) + &timed(release_at)),
            Discard { edition, .. } => ("discard", edition.to_string()),
            Repair { product } => ("repair", product.to_string()),
            Read => ("read", "the live view".into()),
            Fetch { product, .. } => ("get", format!("the files of {product}")),
            ReadFull => ("read", "the full Inventory".into()),
            Describe { .. } => ("change", "the description".into()),
            Rollback { product, to, if_live } => {
                let to = to.map(|to| format!(" to {to}")).unwrap_or_default();
                let guard = if_live.map(|live| format!(" if {live} is live")).unwrap_or_default();
                ("roll", format!("{product} back{to}{guard}"))
            }
            Withdraw { edition, .. } => ("withdraw", edition.to_string()),
            Correct { from_seq, acknowledge } => {
                ("correct", format!("from v{from_seq}{}", unless(acknowledge)))
            }
            SetEmbargo { on } => ("turn", format!("embargo {}", if *on { "on" } else { "off" })),
            Register { sealed, release_at } => (
                "register",
                format!("{} of {}{}", sealed.edition, sealed.product, timed(release_at)),
            ),
            Upload { sealed, release_at } => {
                ("upload", format!("{} of {}{}", sealed.edition, sealed.product, timed(release_at)))
            }
            Release { editions } => ("release", ids(editions)),
            ReleaseDue => ("release", "what is due".into()),
            Cancel { edition, .. } => ("cancel", edition.to_string()),
            SupersedePending { by, .. } => ("cancel", format!("the siblings of {by}")),
            ReleaseJob => ("run", "the release job".into()),
            Preflight => ("run", "the pre-flight".into()),
            Export => ("export", "the replica".into()),
            SetRetention { windows: w } => (
                "set",
                format!(
                    "the windows (superseded {} s, data {} s, tombstone {} s, Inventory {} s)",
                    w.superseded_seconds, w.data_seconds, w.tombstone_seconds, w.inventory_seconds
                ),
            ),
            Prune { dry_run } => {
                ("run", if *dry_run { "a dry run of prune" } else { "prune" }.into())
            }
            Expunge { editions, .. } => ("expunge", listed(editions)),
            Reinstate { edition, .. } => ("reinstate", edition.to_string()),
            Restore { from_seq, acknowledge } => {
                ("restore", format!("from v{from_seq}{}", unless(acknowledge)))
            }
            Rebuild { .. } => ("rebuild", "the Inventory".into()),
        };
        let place = match call.bucket {
            FOREIGN => " at the other location",
            REPLICA => " from the replica",
            _ => "",
        };
        (verb, rest + place)
    }

    /// How the version at `at` differs from the one before.
    pub(super) fn differences(&self, at: usize) -> Vec<String> {
        let (before, after) = (&self.seen[at - 1].version, &self.seen[at].version);
        let mut changes = before.changes_to(after);
        changes.sort_by_key(|change| change.to);
        let moved = changes.into_iter().map(|Change { edition, from, to, .. }| match (from, to) {
            (Place::Retired, Place::Unrecorded) => format!("tombstone of {edition} expired"),
            (_, Place::Unrecorded) => format!("{edition} gone"),
            _ => format!("{edition} {to}"),
        });
        let embargo = (before.embargo != after.embargo)
            .then(|| format!("embargo {}", if after.embargo { "on" } else { "off" }));
        let epoch = (before.restore_epoch != after.restore_epoch).then(|| "new epoch".into());
        epoch.into_iter().chain(embargo).chain(moved).collect()
    }

    /// What a request is for.
    pub(super) fn object(&self, event: &Event) -> String {
        let path = event.path.as_ref();
        let owner = self
            .editions
            .iter()
            .map(|known| known.name.edition)
            .find(|id| path.contains(&id.to_string()));
        let commit = self.seen.iter().find(|seen| seen.path.as_ref() == Some(&event.path));
        let what = match path.split('/').collect::<Vec<_>>()[..] {
            _ if event.verb == Verb::List => return format!("{path}/"),
            _ if let Some(seq) = seq_of(path).or(commit.map(|seen| seen.version.seq)) => {
                return format!("v{seq}");
            }
            ["inventory", "leaves", _] => return "a leaf".into(),
            ["pending", ..] => "the registration",
            ["products", _, "journal", _] => "the journal",
            ["products", _, "working", _] => "the claim",
            ["products", _, "decided", _] => "the seal-or-discard decision",
            ["products", _, "uploading", _] => "the upload note",
            ["products", _, _, "manifest.json"] => "the manifest",
            ["products", ..] => "a file",
            _ => return path.into(),
        };
        owner.map_or(what.into(), |owner| format!("{what} of {owner}"))
    }

    /// "writing v5", "finding no v6".
    pub(super) fn doing(&self, event: &Event) -> String {
        let doing = match (event.verb, event.answer) {
            (Verb::Get | Verb::Head, Answer::NotFound) => "finding no",
            (Verb::Head, _) => "finding",
            (Verb::Get, _) => "reading",
            (Verb::List, _) => "listing",
            (Verb::Delete, _) => "deleting",
            _ => "writing",
        };
        let object = self.object(event);
        let bare = object
            .strip_prefix("the ")
            .or(object.strip_prefix("a "))
            .filter(|_| doing == "finding no");
        format!("{doing} {}", bare.unwrap_or(&object))
    }

    /// What a fault does to the caller of `event`.
    pub(super) fn mishap(&self, event: &Event, fault: Fault) -> String {
        if self.sight == Sight::BlackBox {
            return "dies".into();
        }
        let doing = if event.verb == Verb::Head {
            format!("looking for {}", self.object(event))
        } else {
            self.doing(event)
        };
        match fault {
            Fault::CrashBefore => format!("crashes before {doing}"),
            Fault::CrashDuring(_) => format!("crashes halfway through {doing}"),
            Fault::CrashAfter => format!("crashes just after {doing}"),
            Fault::CrashInFlight => format!("crashes {doing}, with the request still on its way"),
            Fault::Error => format!("gets a 503 {doing}"),
            Fault::LostReply => format!("times out {doing}, though the request arrives"),
            Fault::Late => format!("times out {doing}, with the request still on its way"),
            Fault::Resent => format!("sends the request twice in {doing}"),
            Fault::Conflict => format!("gets a 409 {doing}, though nothing is there"),
        }
    }
}

/// What a caller was told, if that is more than that all went well.
pub(super) fn news(outcome: &Outcome) -> Option<String> {
    Some(match outcome {
        Outcome::Refused(refusal) => format!("is refused ({})", refusal.code),
        Outcome::Unknown { .. } => "cannot tell the outcome".into(),
        Outcome::View { rows, .. } => format!(
            "sees {}",
            listed(rows.iter().map(|row| format!("{} {}", row.edition, row.state)))
        ),
        Outcome::Files { edition, .. } => format!("gets {edition}"),
        Outcome::Committed { members, .. } => {
            let refused = members.iter().filter_map(|member| match &member.fate {
                Fate::Refused(refusal) => Some(format!("{} ({})", member.edition, refusal.code)),
                Fate::State(_) => None,
            });
            refused.clone().next()?;
            format!("is refused {}", listed(refused))
        }
        Outcome::Done | Outcome::Working { .. } => return None,
    })
}
