//! Random scenarios. Each switches off a random part of the operations and faults, so that the
//! rest meet far more often than they would in an even mix.

mod dice;
mod sequels;
mod weather;

use dice::{Dice, Weighted, thinned};
use proptest::bool::weighted;
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use sequels::is_sequel;
use stocktake_faults::{ClockFault, Quirks, TaskId};
use stocktake_spec::{Place, Retention};
use weather::{Weather, overtake};

use super::flaws::{self, FILE_NAMES, FORGERIES, LITTER};
use super::scenario::actor_name;
use super::{Abilities, Act, Action, Draft, Harm, IfBusy, Pick, Scenario};
use crate::harness::Case;

const PRODUCTS: &[&str] = &["prices", "GDP", "jobs.v2"];
const STRUCTURE: &str = "codes";
const ACTORS: &[&str] = &["sealer", "sealer-2", "admin", "admin-2", "reader"];

/// The features that one scenario uses.
#[derive(Debug, Clone, Copy)]
struct Swarm {
    products: usize,
    odd_names: bool,
    schemas: bool,
    structures: bool,
    finals: bool,
    awkward_names: bool,
    embargo: bool,
    publishing: bool,
    retention: bool,
    recovery: bool,
    tampering: bool,
    /// Calls are held up until the rest of the scenario has overtaken them.
    sluggish: bool,
    /// Editions that are sent in were mostly built on one that has been replaced since.
    stale_bases: bool,
    /// Calls are held up, taken for dead, and run again by someone else.
    reruns: bool,
}

fn sometimes(is_on: bool, probability: f64) -> proptest::bool::Weighted {
    weighted(if is_on { probability } else { 0.0 })
}

impl Swarm {
    fn product(self) -> impl Strategy<Value = String> + use<> {
        let usual = select(&PRODUCTS[..self.products]);
        (usual, sometimes(self.structures, 0.3)).prop_map(|(usual, is_structure)| {
            if is_structure { STRUCTURE } else { usual }.to_string()
        })
    }

    fn draft(self) -> impl Strategy<Value = Draft> + use<> {
        let name =
            (self.product(), sometimes(self.odd_names, 0.25), select(&flaws::PRODUCT_NAMES[..]));
        let traits = (sometimes(self.schemas, 0.35), sometimes(self.finals, 0.1), any::<bool>());
        let extra = (sometimes(self.awkward_names, 0.15), select(FILE_NAMES));
        let files = (weighted(0.6), sometimes(self.awkward_names, 0.7), extra);
        let codes = (sometimes(self.structures, 0.8), 0..2u8, any::<bool>());
        (name, traits, files, codes).prop_map(move |(name, traits, files, codes)| {
            let product = if name.1 { name.2 } else { name.0 };
            let is_structure = product == STRUCTURE;
            let is_final = (self.finals && product == PRODUCTS[0]) != traits.1;
            Draft {
                product,
                new_schema: traits.0,
                is_structure,
                is_final,
                is_correction: is_final && traits.2,
                inherits: files.0,
                is_large: false,
                awkward_names: files.1,
                extra_file: files.2.0.then(|| files.2.1.into()),
                code_list: codes.0.then_some(codes.1),
                is_partial: codes.0 && codes.2 && !is_structure,
            }
        })
    }

    /// Mostly an edition at one of the `usual` places, and now and then one at any.
    fn pick(self, usual: &'static [Place]) -> impl Strategy<Value = Pick> + use<> {
        let place = prop_oneof![6 => select(usual), 1 => select(Place::ALL)];
        (self.product(), place, select(&[0, 0, 1, 2][..]), sometimes(self.odd_names, 0.25))
            .prop_map(|(product, place, nth, is_mistyped)| Pick {
                product,
                place,
                nth,
                is_mistyped,
            })
    }

    fn release_in(self, probability: f64) -> impl Strategy<Value = Option<i32>> + use<> {
        let millis = select(&[-2000, 0, 40, 700, 2500, 4000, 60_000, 3_000_000][..]);
        (sometimes(self.embargo, probability), millis).prop_map(|(has, at)| has.then_some(at))
    }

    fn send(self, inbox: bool) -> BoxedStrategy<Act> {
        let base = option::weighted(
            if self.stale_bases { 0.8 } else { 0.1 },
            self.pick(&[Place::Superseded, Place::Embargoed, Place::Retired, Place::Retired]),
        );
        let age = select(&[0, 0, 0, 0, 30, 100_000][..]);
        (self.draft(), base, self.release_in(0.8), age)
            .prop_map(move |(draft, base, release_in, age_seconds)| Act::Send {
                draft,
                base,
                release_in,
                age_seconds,
                inbox,
            })
            .boxed()
    }

    /// What someone does who takes `act` for dead.
    fn rerun(self, dice: &mut Dice, act: &Act) -> Option<Act> {
        use Act::*;
        let release_in = dice.draw(self.release_in(0.5));
        Some(match act {
            Publish { drafts, .. } => Finish { product: drafts[0].product.clone(), release_in },
            Finish { product, .. } => Finish { product: product.clone(), release_in },
            Send { inbox, .. } => Resend { nth: 0, release_in, inbox: *inbox },
            Discard { .. } | Rollback { .. } | Expunge { .. } | ReleaseJob | Prune { .. } => {
                act.clone()
            }
            _ => return None,
        })
    }

    /// Each kind of act with its weight, which is 0 if its feature is off.
    fn acts(self) -> Vec<Weighted<Act>> {
        use Place::*;
        let Self { embargo, publishing, retention, recovery, tampering, .. } = self;
        let when = |is_on: bool, weight: u32| if is_on { weight } else { 0 };
        let (flag, harm) = (any::<bool>, select(&[Harm::Emptied, Harm::CutShort][..]));
        let hint_harm =
            select(&[Harm::Emptied, Harm::CutShort, Harm::Deleted, Harm::Stale, Harm::Altered][..]);
        let if_busy =
            select(&[IfBusy::GiveUp, IfBusy::Resume, IfBusy::Resume, IfBusy::Discard][..]);
        let drafts = prop_oneof![4 => vec(self.draft(), 1), 1 => vec(self.draft(), 2..4)];
        macro_rules! acts {
            ($($weight:expr, $act:ident $({ $($field:ident: $strategy:expr),+ })?;)+) => {
                vec![$(($weight, (Just(()), $($($strategy,)+)?)
                    .prop_map(|((), $($($field,)+)?)| Act::$act $({ $($field),+ })?)
                    .boxed())),+]
            };
        }
        let mut acts = acts! {
            24, Publish { drafts: drafts, release_in: self.release_in(0.2), if_busy: if_busy };
            2, Begin { draft: self.draft() };
            4, Finish { product: self.product(), release_in: self.release_in(0.2) };
            3, Discard { pick: self.pick(&[Unrecorded]) };
            3, Repair { product: self.product() };
            7, Read;
            2, ReadFull;
            2, Fetch { product: self.product(), new_schema: sometimes(self.schemas, 0.3) };
            3, Describe;
            8, Rollback { target: self.pick(&[Superseded]), names_target: flag(), names_head: flag() };
            4, Withdraw { pick: self.pick(&[Live, Superseded]) };
            when(recovery, 5), Correct { back: 0..4u8, acknowledge: weighted(0.85) };
            when(embargo, 9), SetEmbargo { on: flag() };
            when(embargo, 2), Resend { nth: 0..3u8, release_in: self.release_in(0.2), inbox: sometimes(publishing, 0.7) };
            when(embargo, 6), Release { picks: vec(self.pick(&[Embargoed]), 1..4) };
            when(embargo, 6), ReleaseDue;
            when(embargo, 5), Cancel { pick: self.pick(&[Embargoed]) };
            when(embargo, 3), SupersedePending { pick: self.pick(&[Embargoed]) };
            when(publishing, 12), ReleaseJob;
            when(publishing, 1), Preflight;
            when(publishing, 3), Export;
            when(publishing, 3), ReplayRegistration { nth: 0..3u8 };
            when(retention, 2), SetRetention { windows: prop_oneof![windows(), select(&flaws::EDGE_WINDOWS[..])] };
            when(retention, 14), Prune { dry_run: weighted(0.08) };
            when(retention, 5), Expunge { pick: self.pick(&[Superseded, Superseded, Withdrawn, Withdrawn, Embargoed, Retired, Unrecorded]), descendants: flag() };
            when(recovery, 4), Reinstate { pick: self.pick(&[Withdrawn, Retired]) };
            when(recovery, 5), Restore { lose: 0..3u8, back: 0..3u8, acknowledge: weighted(0.9) };
            when(recovery, 2), Rebuild { lose_roots: weighted(0.85), lose_leaves: flag(), names_heads: flag() };
            when(tampering, 5), DamageHint { harm: hint_harm };
            when(tampering, 4), DamageVersion { back: select(&[0, 0, 0, 1][..]), harm: harm };
            when(tampering, 4), LaterMinor;
            when(tampering, 1), LaterMajor;
            when(tampering, 2), Forge { forgery: select(FORGERIES) };
            when(tampering, 1), Foreign { layout: 0..6u8 };
        };
        acts.extend([
            (when(embargo, 7), self.send(false)),
            (when(publishing, 11), self.send(true)),
            (
                when(tampering, 8),
                (self.product(), select(flaws::TRIALS), any::<u8>())
                    .prop_map(|(product, trial, nth)| trial.on(&product, nth.into()))
                    .boxed(),
            ),
        ]);
        acts
    }
}

/// Short windows, so that a scenario's pauses outlast them.
fn windows() -> impl Strategy<Value = Retention> {
    let seconds = || select(&[0, 0, 2, 30u64][..]);
    (seconds(), seconds(), seconds(), select(&[1, 1, 30u64][..]), 1..3u64).prop_map(
        |(superseded_seconds, data_seconds, longer, inventory_seconds, keep_versions)| Retention {
            backup_seconds: 0,
            data_seconds,
            superseded_seconds,
            tombstone_seconds: data_seconds + longer,
            inventory_seconds,
            poll_seconds: 0,
            keep_versions,
        },
    )
}

fn quirks() -> impl Strategy<Value = Quirks> {
    (any::<[bool; 3]>(), weighted(0.2), option::weighted(0.25, 2..8u16)).prop_map(
        |([exists_is_412, strict_delete, shuffled_listings], no_conditional_update, page_size)| {
            Quirks {
                exists_is_412,
                strict_delete,
                no_conditional_update,
                shuffled_listings,
                page_size,
            }
        },
    )
}

fn clock() -> impl Strategy<Value = ClockFault> {
    let skew = select(&[0, 0, 3, 5, 8, -3, 90, -90][..]);
    (skew, weighted(0.3), select(&[0, -300, 330, 600][..])).prop_map(
        |(skew_seconds, frozen, zone_minutes)| ClockFault { skew_seconds, frozen, zone_minutes },
    )
}

fn acts(dice: &mut Dice, swarm: Swarm, backend: &Abilities) -> Vec<Act> {
    let (share, kinds) = (dice.draw(select(&[0.35, 0.6, 0.9][..])), swarm.acts());
    let usual = thinned(dice, &kinds, share);
    let sequel_rate = dice.draw(select(&[0.0, 0.5, 0.85][..]));
    let kinds = kinds.iter().filter(|(weight, _)| *weight > 0 && sequel_rate > 0.0);
    let samples: Vec<_> = kinds.map(|kind| (dice.draw(&kind.1), kind)).collect();
    let mut acts = Vec::new();
    if dice.chance(0.12) {
        acts.extend(dice.draw(vec(Just(Act::Create), 1..3)));
    }
    if swarm.retention && dice.chance(0.95) {
        acts.push(Act::SetRetention { windows: dice.draw(windows()) });
    }
    if swarm.embargo && dice.chance(0.25) {
        acts.push(Act::SetEmbargo { on: true });
    }
    let most = backend.operations_max.max(4);
    let count = dice.draw(most / 3..=most);
    // Operators mend a damaged head soon, and until they do nothing else can commit.
    let mut mend_at = None;
    for _ in 0..4 * count {
        if acts.len() >= count {
            break;
        }
        let last = acts.last().filter(|_| dice.chance(sequel_rate));
        let sequels = samples.iter().filter(|(next, _)| last.is_some_and(|l| is_sequel(l, next)));
        let act = dice.among(sequels.map(|(_, kind)| *kind)).or_else(|| dice.among(usual.iter()));
        let Some(act) = act.filter(|act| act.suits(backend)) else { continue };
        if matches!(act, Act::DamageVersion { .. }) {
            mend_at = Some(acts.len() + dice.draw(1..4usize));
        }
        acts.push(act);
        if mend_at == Some(acts.len()) {
            acts.push(Act::Correct { back: dice.draw(1..3u8), acknowledge: dice.chance(0.9) });
        }
    }
    // Retention is what a call that was held up has most to fear.
    if swarm.retention && swarm.sluggish {
        acts.truncate(most - 1);
        acts.push(Act::Prune { dry_run: false });
    }
    acts.retain(|act| act.suits(backend));
    acts
}

/// The case of `seed`, with only what `backend` can take.
pub(super) fn case(seed: u64, backend: &Abilities) -> Case<Scenario> {
    let dice = &mut Dice::new(seed);
    let embargo = dice.chance(0.55) && Act::ReleaseDue.suits(backend);
    let retention = dice.chance(0.4);
    let swarm = Swarm {
        products: dice.draw(1..=PRODUCTS.len()),
        odd_names: dice.chance(0.12),
        schemas: dice.chance(0.15),
        structures: dice.chance(0.15) && Act::ReleaseJob.suits(backend),
        finals: dice.chance(0.12) && Act::ReleaseJob.suits(backend),
        awkward_names: dice.chance(0.25),
        embargo,
        publishing: embargo && dice.chance(0.6),
        retention,
        recovery: dice.chance(0.25),
        tampering: dice.chance(0.25),
        sluggish: dice.chance(if retention { 0.3 } else { 0.05 }),
        stale_bases: dice.chance(if retention { 0.35 } else { 0.1 }),
        reruns: dice.chance(0.12),
    };
    let weather = Weather::new(dice, swarm.sluggish);
    // Calls that take turns get further than those that race, but would wait out a long stall.
    let patience = if swarm.sluggish { 0.0 } else { dice.draw(select(&[0.0, 0.6, 0.95][..])) };
    let (mut actions, mut troubles, mut follows_rerun) = (Vec::new(), Vec::new(), false);
    let acts = acts(dice, swarm, backend);
    let mut room = if swarm.reruns { backend.operations_max.saturating_sub(acts.len()) } else { 0 };
    for act in acts {
        let task = actions.len() as TaskId;
        let rerun = (room > 0 && dice.chance(0.7)).then(|| swarm.rerun(dice, &act)).flatten();
        match &rerun {
            Some(rerun) => overtake(dice, task, &act, rerun, &mut troubles),
            None => weather.strike(dice, task, &act, &mut troubles),
        }
        let actor = match dice.chance(0.1) {
            true => dice.draw(select(ACTORS)).to_string(),
            false => actor_name(act.usual_actor(), dice.draw(0..2usize)),
        };
        let minds_time =
            matches!(act.proper(), Act::Prune { .. } | Act::ReleaseDue | Act::ReleaseJob);
        let pauses = dice.chance(if minds_time { 0.7 } else { 0.04 });
        let pause_seconds = if pauses { dice.draw(select(&[1, 3, 3, 40, 200][..])) } else { 0 };
        let (cold, waits) = (dice.chance(0.15), dice.chance(patience) || follows_rerun);
        let rerun = rerun.map(|act| {
            let actor = actor_name(act.usual_actor(), usize::from(actor == act.usual_actor()));
            Action { task: task + 1, actor, cold: false, waits: false, pause_seconds: 0, act }
        });
        follows_rerun = rerun.is_some();
        room -= usize::from(follows_rerun);
        actions.push(Action { task, actor, cold, waits, pause_seconds, act });
        actions.extend(rerun);
    }
    let wrong_clocks = if backend.takes_clock_faults && dice.chance(0.4) { 1..5 } else { 0..1 };
    let clocks = dice.draw(btree_map(select(ACTORS).prop_map(String::from), clock(), wrong_clocks));
    let litter = dice.chance(0.04).then(|| dice.draw(select(LITTER)).into());
    let scenario =
        Scenario { seed: seed as u32, quirks: dice.draw(quirks()), clocks, litter, actions };
    Case { name: None, scenario, troubles, seed }
}
