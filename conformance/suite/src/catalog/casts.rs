//! The small casts whose every interleaving is run.

use stocktake_faults::TaskId;
use stocktake_spec::Place;

use super::{Act, CatalogSuite, Draft, Pick, Scenario};
use crate::harness::Cast;

/// `before` runs first, in order, and then `racing` all at once. Each act names its actor, whose
/// handle is warm if it has acted before.
fn cast(name: &'static str, before: Vec<(&str, Act)>, racing: Vec<(&str, Act)>) -> Cast<Scenario> {
    let racers = (before.len()..before.len() + racing.len()).map(|task| task as TaskId).collect();
    let count = racing.len();
    let (actors, acts): (Vec<_>, Vec<_>) = before.into_iter().chain(racing).unzip();
    let mut scenario = Scenario { seed: 1, ..Scenario::scripted(acts, count) };
    for (action, actor) in scenario.actions.iter_mut().zip(actors) {
        action.actor = actor.into();
        action.pause_seconds = if matches!(action.act, Act::Prune { .. }) { 3 } else { 0 };
    }
    Cast { name, scenario, racers }
}

impl CatalogSuite<'_> {
    /// The casts that the backend can play.
    pub fn casts(&self) -> Vec<Cast<Scenario>> {
        use Act::*;
        let begin = |product| Begin { draft: Draft::of(product) };
        let seal = |product: &str| Finish { product: product.into(), release_in: None };
        let (publish, pick) = (|| Act::publish("prices"), |place| Pick::of("prices", place));
        let toggle = |name, on: bool| {
            let repair = Repair { product: "prices".into() };
            cast(
                name,
                vec![
                    ("admin", SetEmbargo { on: !on }),
                    ("sealer", begin("prices")),
                    ("sealer-2", ReadFull),
                ],
                vec![
                    ("sealer", seal("prices")),
                    ("admin", SetEmbargo { on }),
                    ("sealer-2", repair),
                ],
            )
        };
        let mut casts = vec![
            cast(
                "two seals and a reader",
                vec![
                    ("admin", Describe),
                    ("sealer", begin("prices")),
                    ("sealer-2", begin("GDP")),
                    ("reader", Read),
                ],
                vec![("sealer", seal("prices")), ("sealer-2", seal("GDP")), ("reader", Read)],
            ),
            toggle("a seal, embargo going on, and a repair", true),
            toggle("a seal, embargo going off, and a repair", false),
            cast(
                "a release, a rollback and a prune",
                vec![
                    ("admin-3", Act::short_windows()),
                    ("sealer", publish()),
                    ("sealer", publish()),
                    ("admin", Act::send_due("prices", false)),
                    ("admin-2", ReadFull),
                    ("admin-3", ReadFull),
                ],
                vec![
                    ("admin", Release { picks: vec![pick(Place::Embargoed)] }),
                    (
                        "admin-2",
                        Rollback {
                            target: pick(Place::Superseded),
                            names_target: false,
                            names_head: false,
                        },
                    ),
                    ("admin-3", Prune { dry_run: false }),
                ],
            ),
            cast(
                "a fold, a cancel and a release",
                vec![
                    ("admin", Describe),
                    ("admin-2", Act::send_due("prices", true)),
                    ("admin-3", ReadFull),
                ],
                vec![
                    ("admin", ReleaseJob),
                    ("admin-2", Cancel { pick: pick(Place::Unrecorded) }),
                    ("admin-3", Release { picks: vec![pick(Place::Unrecorded)] }),
                ],
            ),
        ];
        casts.retain(|cast| {
            cast.scenario.actions.iter().all(|action| action.act.suits(&self.abilities))
        });
        casts
    }
}
