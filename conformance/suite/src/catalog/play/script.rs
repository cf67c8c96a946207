//! Turning each action into calls, on the catalog as it stands when the action starts.

use std::collections::BTreeMap;
use std::time::Duration;

use stocktake_spec::document::State;
use stocktake_spec::operation::{EditionRef, Operation};
use stocktake_spec::outcome::{Code, Outcome};
use stocktake_spec::rules::Rule;
use stocktake_spec::{EditionId, Instant, Place, ProductId, model};

use super::editions::{contents, schema, seal_elsewhere};
use super::stage::{Line, Stop};
use crate::catalog::check::history::{History, Known, mistyped};
use crate::catalog::{Act, Action, CATALOG, Draft, FOREIGN, IfBusy, Pick, Sight};
use crate::harness::scenario_seed;

impl History {
    pub(super) fn pick(&self, pick: &Pick) -> Option<EditionRef> {
        let is_there = |known: &&Known| {
            let is_gone = known.was_discarded || known.retired_at_micros.is_some();
            self.head().place(&known.name.product, known.name.edition) == pick.place
                && !(pick.place == Place::Unrecorded && is_gone && pick.nth == 0)
        };
        let mut found: Vec<_> =
            self.editions.iter().rev().filter(is_there).map(|known| &known.name).collect();
        if found.iter().any(|name| name.product.as_str() == pick.product) {
            found.retain(|name| name.product.as_str() == pick.product);
        }
        let found = found.get(usize::from(pick.nth) % found.len().max(1))?;
        Some(EditionRef::new(
            &found.product,
            if pick.is_mistyped { mistyped() } else { found.edition },
        ))
    }

    /// `product`, unless only another one has an unfinished edition that is `wanted`.
    fn unfinished(&self, product: &str, wanted: fn(&Known) -> bool) -> Option<ProductId> {
        let open = self
            .editions
            .iter()
            .filter(|k| k.sent.is_none() && !k.was_discarded && !self.is_settled(&k.name));
        let best = open
            .filter(|known| wanted(known))
            .max_by_key(|known| known.name.product.as_str() == product);
        best.map(|known| known.name.product.clone()).or_else(|| product.parse().ok())
    }

    /// The seq `back` before the newest that is stored.
    fn seq_before(&self, back: u8) -> Option<u64> {
        let newest = self.seen.iter().rfind(|seen| !seen.is_deleted)?.version.seq;
        (newest > 0).then(|| newest.saturating_sub(back.into()).max(1))
    }
}

pub async fn perform(line: Line<'_>, action: &Action) -> Result<(), Stop> {
    let stage = line.stage;
    if action.pause_seconds > 0 {
        stage.world.sleep(Duration::from_secs(action.pause_seconds.into())).await;
        stage.aside(format!("{} s pass", action.pause_seconds));
    }
    let now = stage.history.borrow().now();
    let at = |millis: &Option<i32>| {
        millis.map(|millis| Instant::from_micros((now.millis() + i64::from(millis)) * 1000))
    };
    match &action.act {
        Act::Publish { drafts, release_in, if_busy } => {
            let mut editions: Vec<EditionRef> = Vec::new();
            for (nth, draft) in drafts.iter().enumerate() {
                if editions.iter().all(|name| name.product.as_str() != draft.product) {
                    editions.extend(line.begin(draft, nth, *if_busy).await?);
                }
            }
            line.seal(editions, at(release_in)).await
        }
        Act::Begin { draft } => line.begin(draft, 0, IfBusy::GiveUp).await.map(drop),
        Act::Finish { product, release_in } => {
            let product = stage.history.borrow().unfinished(product, |_| true);
            let Some(product) = product else { return Ok(()) };
            let resumed = line.resume(product).await?;
            line.seal(resumed.into_iter().collect(), at(release_in)).await
        }
        Act::Fetch { product, new_schema } => line.fetch(product, *new_schema).await,
        Act::Restore { lose, back, acknowledge } => {
            stage.lose_newest(*lose);
            let from_seq = stage.history.borrow().seq_before(*back);
            let Some(from_seq) = from_seq else { return Ok(()) };
            line.start_epoch(Operation::Restore { from_seq, acknowledge: *acknowledge }).await
        }
        Act::Rebuild { lose_roots, lose_leaves, names_heads } => {
            let mut heads = BTreeMap::<_, Vec<_>>::new();
            for (product, entry) in stage.history.borrow().head().all_entries() {
                if *names_heads && entry.state == State::Live {
                    heads.entry(product.clone()).or_default().push(entry.edition_id);
                }
            }
            if *lose_roots {
                stage.lose_inventory(*lose_leaves);
            }
            // A new writer must not take it for an empty catalog.
            if stage.is_visibly_lost() {
                let describe = Operation::Describe { title: format!("Title {}", line.task) };
                line.elsewhere(&action.actor, CATALOG).call(describe).await?;
            }
            line.start_epoch(Operation::Rebuild { heads }).await
        }
        Act::DamageHint { harm } => {
            stage.damage_hint(*harm);
            Ok(())
        }
        Act::DamageVersion { back, harm } if stage.abilities.sight == Sight::Layout => {
            stage.damage_version(*back, *harm);
            Ok(())
        }
        // `correct` is not asked of other logs, so their damage is undone after a trial.
        Act::DamageVersion { harm, .. } => {
            stage.damage_version(0, *harm);
            line.try_bad_head().await
        }
        Act::LaterMajor => {
            stage.write_later_major();
            line.try_bad_head().await
        }
        Act::Forge { forgery } => {
            stage.forge(*forgery);
            line.try_bad_head().await
        }
        Act::DamageFile { pick, part, harm, during } => {
            let action = Action { act: Act::clone(during), pause_seconds: 0, ..action.clone() };
            stage.damage_file(pick, *part, *harm, during);
            let tried = Box::pin(perform(line.clone(), &action)).await;
            line.conclude(tried)
        }
        Act::LaterMinor => Ok(stage.write_later_minor()?),
        Act::ReplayRegistration { nth } => {
            stage.replay_registration(*nth);
            Ok(())
        }
        Act::Foreign { layout } => {
            stage.lay_out_foreign(*layout);
            let stranger = line.elsewhere(&action.actor, FOREIGN);
            let begin = Operation::Begin {
                product: "prices".into(),
                contents: contents(&Draft::default(), ""),
            };
            for operation in [Operation::Create, Operation::Read, begin] {
                stranger.call(operation).await?;
            }
            Ok(())
        }
        act => {
            let operation = line.single_call(act, &at);
            match operation {
                Some(operation) => line.call(operation).await.map(drop),
                None => Ok(()),
            }
        }
    }
}

impl Line<'_> {
    /// The one call that `act` makes, if there is anything for it to act on.
    fn single_call(
        &self,
        act: &Act,
        at: &dyn Fn(&Option<i32>) -> Option<Instant>,
    ) -> Option<Operation> {
        use Operation::*;
        let mut history = self.stage.history.borrow_mut();
        let pick =
            |pick| history.pick(pick).map(|EditionRef { product, edition }| (product, edition));
        let send = |inbox: bool, sealed, release_at| {
            if inbox { Upload { sealed, release_at } } else { Register { sealed, release_at } }
        };
        Some(match act {
            Act::Create => Create,
            Act::Read => Read,
            Act::ReadFull => ReadFull,
            Act::ReleaseDue => ReleaseDue,
            Act::ReleaseJob => ReleaseJob,
            Act::Preflight => Preflight,
            Act::Export => Export,
            Act::Describe => Describe { title: format!("Title {}", self.task) },
            Act::SetEmbargo { on } => SetEmbargo { on: *on },
            Act::SetRetention { windows } => SetRetention { windows: *windows },
            Act::Prune { dry_run } => Prune { dry_run: *dry_run },
            Act::Repair { product } => {
                Repair { product: history.unfinished(product, |k| !k.carriers.is_empty())? }
            }
            Act::Correct { back, acknowledge } => {
                Correct { from_seq: history.seq_before(*back)?, acknowledge: *acknowledge }
            }
            Act::Discard { pick: p } => {
                pick(p).map(|(product, edition)| Discard { product, edition })?
            }
            Act::Withdraw { pick: p } => {
                pick(p).map(|(product, edition)| Withdraw { product, edition })?
            }
            Act::Cancel { pick: p } => {
                pick(p).map(|(product, edition)| Cancel { product, edition })?
            }
            Act::Reinstate { pick: p } => {
                pick(p).map(|(product, edition)| Reinstate { product, edition })?
            }
            Act::SupersedePending { pick: p } => {
                pick(p).map(|(product, by)| SupersedePending { product, by })?
            }
            Act::Rollback { target, names_target, names_head } => {
                let (product, to) = pick(target)?;
                let entry = history.head().entry(&product, to);
                let head = entry
                    .and_then(|entry| model::head(history.head(), &product, &entry.schema_version));
                let if_live = head.filter(|_| *names_head).map(|head| head.edition_id);
                Rollback { product, to: names_target.then_some(to), if_live }
            }
            Act::Release { picks } => {
                let mut editions: Vec<_> =
                    picks.iter().filter_map(|pick| history.pick(pick)).collect();
                editions.sort();
                editions.dedup();
                (!editions.is_empty()).then_some(Release { editions })?
            }
            Act::Expunge { pick: p, descendants } => {
                let (product, first) = pick(p)?;
                let later = history.head().entries(&product).iter();
                let later = later
                    .filter(|e| *descendants && e.edition_id > first && e.state != State::Live);
                let editions =
                    [first].into_iter().chain(later.map(|entry| entry.edition_id)).collect();
                Expunge { product, editions }
            }
            Act::Send { draft, base, release_in, age_seconds, inbox } => {
                let product: ProductId = draft.product.parse().ok()?;
                let base =
                    base.as_ref().and_then(pick).filter(|(of, _)| *of == product).map(|(_, id)| id);
                let random = scenario_seed(self.stage.scenario.seed.into(), self.task.into());
                let id = EditionId::new(
                    history.now().minus_seconds((*age_seconds).into()),
                    random.into(),
                );
                let (name, contents) =
                    (EditionRef::new(&product, id), contents(draft, &self.task.to_string()));
                send(*inbox, seal_elsewhere(&mut history, name, contents, base)?, at(release_in))
            }
            Act::Resend { nth, release_in, inbox } => {
                let sent: Vec<_> =
                    history.editions.iter().rev().filter(|known| known.sent.is_some()).collect();
                let known = sent.get(usize::from(*nth) % sent.len().max(1))?;
                let first_time = history.calls[*known.carriers.first()?].release_at();
                send(*inbox, known.sent.clone()?, at(release_in).or(first_time))
            }
            _ => return None,
        })
    }

    /// Gets a WorkingCopy for `draft`, the `nth` of this task's.
    pub async fn begin(
        &self,
        draft: &Draft,
        nth: usize,
        if_busy: IfBusy,
    ) -> Result<Option<EditionRef>, Stop> {
        let begin = |attempt: &str| {
            let contents = contents(draft, &format!("{}.{nth}{attempt}", self.task));
            self.call(Operation::Begin { product: draft.product.clone(), contents })
        };
        let mut outcome = begin("").await?;
        let Ok(product) = draft.product.parse::<ProductId>() else { return Ok(None) };
        if let Outcome::Refused(refusal) = &outcome
            && refusal.code == Code::WorkingCopyExists
        {
            match if_busy {
                IfBusy::GiveUp => {}
                IfBusy::Resume => return self.resume(product).await,
                IfBusy::Discard => {
                    for &edition in &refusal.editions {
                        self.call(Operation::Discard { product: product.clone(), edition }).await?;
                    }
                    outcome = begin("b").await?;
                }
            }
        }
        let granted = granted(product, &outcome);
        if let Some(EditionRef { product, edition }) = &granted {
            self.stage.drop_litter(&format!("products/{product}/{edition}/"));
        }
        Ok(granted)
    }

    async fn resume(&self, product: ProductId) -> Result<Option<EditionRef>, Stop> {
        let outcome = self.call(Operation::Resume { product: product.clone() }).await?;
        Ok(granted(product, &outcome))
    }

    pub async fn seal(
        &self,
        editions: Vec<EditionRef>,
        release_at: Option<Instant>,
    ) -> Result<(), Stop> {
        if !editions.is_empty() {
            self.call(Operation::Seal { editions, release_at }).await?;
        }
        Ok(())
    }

    /// Fetches a product. If it has entries but no head, its error must be an absent product's.
    async fn fetch(&self, name: &str, new_schema: bool) -> Result<(), Stop> {
        const ABSENT: &str = "never-made";
        let not_found = async |name: &str| -> Result<_, Stop> {
            let Ok(product) = name.parse() else { return Ok(None) };
            Ok(
                match self
                    .call(Operation::Fetch { product, schema_version: schema(new_schema) })
                    .await?
                {
                    Outcome::Refused(refusal) if refusal.code == Code::NotFound => {
                        Some(refusal.message)
                    }
                    _ => None,
                },
            )
        };
        let Some(hidden) = not_found(name).await? else { return Ok(()) };
        let is_hidden = {
            let history = self.stage.history.borrow();
            let mut editions =
                history.editions.iter().filter(|known| known.name.product.as_str() == name);
            editions.clone().any(|known| known.first_entry.is_some())
                && editions.all(|known| !known.was_live)
        };
        if is_hidden && let Some(absent) = not_found(ABSENT).await? {
            self.stage.history.borrow().raise(Rule::EmbargoInvisible);
            ensure!(
                hidden == absent.replace(ABSENT, name),
                Rule::EmbargoInvisible,
                "{name}, which has nothing live, gets the error that an absent product gets: {absent:?}",
                "it gets {hidden:?}"
            );
        }
        Ok(())
    }

    pub async fn start_epoch(&self, operation: Operation) -> Result<(), Stop> {
        let was_restoring = self.stage.history.borrow().impaired.restoring;
        if let Outcome::Refused(_) = self.call(operation).await? {
            self.stage.history.borrow_mut().impaired.restoring = was_restoring;
        }
        Ok(())
    }
}

fn granted(product: ProductId, outcome: &Outcome) -> Option<EditionRef> {
    match *outcome {
        Outcome::Working { edition, .. } => Some(EditionRef { product, edition }),
        _ => None,
    }
}
