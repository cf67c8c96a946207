//! The conditions under which bugs show, and how each is taken out of a generated case.

use stocktake_faults::{Fault, Trouble};
use stocktake_suite::catalog::{Act, Draft, IfBusy, Scenario};
use stocktake_suite::harness::Case;

/// What a scenario must have for a bug to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Crashes,
    /// Temporary files, from a crash or there from the start.
    Litter,
    /// A request that fails or times out.
    Errors,
    /// A put that lands after its caller has given up.
    LatePuts,
    /// A put that takes effect and is then sent again.
    RepeatedPuts,
    /// Calls that overlap, or that a fault leaves half done.
    Races,
    /// Those, or a `CURRENT` that is damaged or left from before a restore.
    StaleHints,
    DamagedHints,
    DamagedRoots,
    Status412,
    ShuffledListings,
    /// A clock that is skewed or frozen, or an id with an old time in it.
    WrongClocks,
    OtherZones,
    LaterMinors,
    ForeignLayouts,
    AwkwardFileNames,
    UpperCaseIds,
    SeveralProducts,
    SchemaVersions,
    Structures,
    FinalProducts,
    Batches,
    /// Anything that leaves an edition embargoed.
    Embargoes,
    ReleaseTimes,
    Uploads,
    Exports,
    Fetches,
    Rollbacks,
    Discards,
    Prunes,
    Expunges,
    /// A prune or an expunge.
    Retirements,
    Corrections,
    /// A restore or a rebuild.
    NewEpochs,
}

macro_rules! without {
    ($case:ident, $pattern:pat) => {{
        use Act::*;
        $case.scenario.actions.retain(|action| !matches!(action.act.proper(), $pattern))
    }};
}

fn without_faults(case: &mut Case<Scenario>, is_off: fn(Fault) -> bool) {
    case.troubles.retain(|planned| match planned.trouble {
        Trouble::Fault(fault) => !is_off(fault),
        Trouble::Burst(_) | Trouble::Flaky(_) => !is_off(Fault::Error),
        Trouble::Stall(_) => true,
    });
}

fn each_act(case: &mut Case<Scenario>, edit: impl Fn(&mut Act)) {
    for action in &mut case.scenario.actions {
        match &mut action.act {
            Act::DamageFile { during, .. } => edit(during),
            act => edit(act),
        }
    }
}

fn each_draft(case: &mut Case<Scenario>, edit: fn(&mut Draft)) {
    each_act(case, |act| match act {
        Act::Publish { drafts, .. } => drafts.iter_mut().for_each(edit),
        Act::Begin { draft } | Act::Send { draft, .. } => edit(draft),
        _ => {}
    });
}

impl Need {
    /// Takes this condition out of `case`.
    pub fn switch_off(self, case: &mut Case<Scenario>) {
        use Fault::{Late, LostReply, Resent};
        let clocks = case.scenario.clocks.values_mut();
        match self {
            Self::Crashes => without_faults(case, Fault::is_crash),
            Self::Litter => {
                Self::Crashes.switch_off(case);
                case.scenario.litter = None;
            }
            Self::Errors => without_faults(case, |fault| !fault.is_crash() && fault != Resent),
            Self::LatePuts => without_faults(case, |fault| fault == Late),
            Self::RepeatedPuts => without_faults(case, |f| matches!(f, Late | LostReply | Resent)),
            Self::Races => {
                case.troubles.clear();
                case.scenario.actions.iter_mut().for_each(|action| action.waits = true);
                case.scenario.leave_out_extra_sealers();
            }
            Self::StaleHints => {
                for need in [Self::Races, Self::DamagedHints, Self::NewEpochs, Self::LaterMinors] {
                    need.switch_off(case);
                }
            }
            Self::DamagedHints => without!(case, DamageHint { .. }),
            Self::DamagedRoots => without!(case, DamageVersion { .. } | Forge { .. }),
            Self::Status412 => case.scenario.quirks.exists_is_412 = false,
            Self::ShuffledListings => case.scenario.quirks.shuffled_listings = false,
            Self::WrongClocks => {
                clocks.for_each(|clock| (clock.skew_seconds, clock.frozen) = (0, false));
                without!(case, Send { age_seconds: 1.., .. });
            }
            Self::OtherZones => clocks.for_each(|clock| clock.zone_minutes = 0),
            Self::LaterMinors => without!(case, LaterMinor | LaterMajor),
            Self::ForeignLayouts => without!(case, Foreign { .. }),
            Self::AwkwardFileNames => {
                each_draft(case, |draft| (draft.awkward_names, draft.extra_file) = (false, None))
            }
            Self::UpperCaseIds => each_draft(case, |draft| draft.product.make_ascii_lowercase()),
            Self::SeveralProducts => {
                each_draft(case, |draft| draft.product = "prices".into());
                without_faults(case, |_| true);
                case.scenario.leave_out_extra_sealers();
            }
            Self::SchemaVersions => each_draft(case, |draft| draft.new_schema = false),
            Self::Structures => each_draft(case, |draft| draft.is_structure = false),
            Self::FinalProducts => each_draft(case, |draft| draft.is_final = false),
            Self::Batches => each_act(case, |act| {
                if let Act::Publish { drafts, .. } = act {
                    drafts.truncate(1);
                }
            }),
            Self::Embargoes => {
                without!(case, SetEmbargo { .. } | Send { .. });
                // A WorkingCopy that is sealed twice may be embargoed for it.
                without!(case, Finish { .. } | Publish { if_busy: IfBusy::Resume, .. });
                for need in
                    [Self::ReleaseTimes, Self::Structures, Self::NewEpochs, Self::DamagedRoots]
                {
                    need.switch_off(case);
                }
            }
            Self::ReleaseTimes => {
                use Act::{Finish, Publish, Resend, Send};
                each_act(case, |act| {
                    if let Publish { release_in, .. }
                    | Finish { release_in, .. }
                    | Send { release_in, .. }
                    | Resend { release_in, .. } = act
                    {
                        *release_in = None;
                    }
                });
            }
            Self::Uploads => without!(case, Send { inbox: true, .. } | Resend { inbox: true, .. }),
            Self::Exports => without!(case, Export),
            Self::Fetches => without!(case, Fetch { .. }),
            Self::Rollbacks => without!(case, Rollback { .. }),
            Self::Discards => {
                without!(case, Discard { .. } | Publish { if_busy: IfBusy::Discard, .. })
            }
            Self::Prunes => without!(case, Prune { .. }),
            Self::Expunges => without!(case, Expunge { .. }),
            Self::Retirements => without!(case, Prune { .. } | Expunge { .. }),
            Self::Corrections => without!(case, Correct { .. } | DamageVersion { .. }),
            Self::NewEpochs => {
                without!(case, Restore { .. } | Rebuild { .. });
            }
        }
    }
}
