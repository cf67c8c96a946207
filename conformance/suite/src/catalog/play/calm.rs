//! Once faults have stopped: the documented operations must get the catalog working again.

use std::collections::BTreeSet;
use std::time::Duration;

use stocktake_spec::document::{Kind, Lifecycle, State};
use stocktake_spec::operation::{Operation, Profile};
use stocktake_spec::outcome::{Code, Outcome, Row};
use stocktake_spec::rules::Rule;
use stocktake_spec::{ProductId, model};

use super::stage::{Line, Stage, Stop};
use crate::catalog::check::history::{Call, History};
use crate::catalog::check::listed;
use crate::catalog::{Draft, IfBusy, REPLICA};

/// Longer than any window or any clock's error in a scenario.
const LONG: Duration = Duration::from_secs(1000);

impl History {
    fn has_call(&self, wanted: impl Fn(&Operation) -> bool) -> bool {
        self.calls.iter().any(|call| wanted(&call.operation))
    }

    /// The newest version that can be read, from `first_seq` up.
    fn newest_good(&self, first_seq: u64) -> Option<u64> {
        let good = self.seen.iter().rfind(|seen| !seen.is_damaged && !seen.is_deleted)?;
        Some(good.version.seq).filter(|seq| *seq >= first_seq)
    }
}

pub async fn create(line: Line<'_>) -> Result<(), Stop> {
    line.stage.drop_litter("");
    // An earlier create may have succeeded meanwhile, and then this one is refused.
    line.call(Operation::Create).await?;
    line.stage.history.borrow_mut().is_created = true;
    Ok(())
}

/// Finishes an interrupted restore, and gets past a damaged head.
pub async fn mend(line: Line<'_>) -> Result<(), Stop> {
    let stage = line.stage;
    let (impaired, first_seq) = {
        let history = stage.history.borrow();
        (history.impaired, history.layout.first_seq().unwrap_or(1))
    };
    let operation = if impaired.outage || impaired.restoring {
        stage.heal();
        let good = stage.history.borrow().newest_good(1);
        good.map(|from_seq| Operation::Restore { from_seq, acknowledge: true }).or_else(|| {
            // With every product named, and no leaf left, a rebuild has nothing to object to.
            if impaired.outage {
                stage.delete_inventory(true);
            }
            let history = stage.history.borrow();
            let heads =
                history.editions.iter().map(|known| (known.name.product.clone(), Vec::new()));
            Some(Operation::Rebuild { heads: heads.collect() })
        })
    } else if impaired.damaged_head {
        let good = stage.history.borrow().newest_good(first_seq);
        good.map(|from_seq| Operation::Correct { from_seq, acknowledge: true })
    } else {
        return Ok(());
    };
    let Some(operation) = operation.filter(|operation| stage.abilities.takes(operation)) else {
        stage.heal();
        return Ok(());
    };
    stage.history.borrow().raise(Rule::Recovers);
    if let Outcome::Refused(refusal) = line.call(operation).await? {
        let message = refusal.message;
        fail!(Rule::Recovers, "the operator can mend the catalog", "that is refused: {message}");
    }
    Ok(())
}

/// The products whose sealers met with trouble, and now and then others to race with them.
pub fn products_to_try(stage: &Stage) -> BTreeSet<ProductId> {
    let history = stage.history.borrow();
    let faulted = history.calls.iter().filter(|call| call.was_faulted);
    let mut products: BTreeSet<ProductId> = faulted
        .flat_map(|call| match &call.operation {
            Operation::Begin { product, .. } => product.parse().into_iter().collect(),
            Operation::Seal { editions, .. } => {
                editions.iter().map(|name| name.product.clone()).collect()
            }
            Operation::Discard { product, .. } | Operation::Repair { product } => {
                vec![product.clone()]
            }
            _ => Vec::new(),
        })
        .filter(|product| model::may_be_created(history.head(), product.as_str()))
        .collect();
    let racers = stage.scenario.extra_sealers();
    let others = ["trade", "housing", "energy"].into_iter().filter_map(|name| name.parse().ok());
    products.extend(others.take(usize::saturating_sub(racers, products.len())).collect::<Vec<_>>());
    products
}

/// Publishes `product`, first finishing or discarding whatever was left of it.
pub async fn publish(line: Line<'_>, product: ProductId) -> Result<(), Stop> {
    let stage = line.stage;
    let leaf = stage.history.borrow().head().products.get(&product).cloned();
    let is_final = leaf.as_ref().is_some_and(|leaf| leaf.lifecycle == Lifecycle::Final);
    let is_structure = leaf.is_some_and(|leaf| leaf.kind == Kind::Structure);
    let draft =
        Draft { is_final, is_correction: is_final, is_structure, ..Draft::of(product.as_str()) };
    let mut granted = None;
    if stage.scenario.seed & 4 == 0 {
        granted = line.begin(&draft, 0, IfBusy::Resume).await?;
    }
    if granted.is_none() {
        granted = line.begin(&draft, 1, IfBusy::Discard).await?;
    }
    ensure!(
        granted.is_some()
            || !model::may_be_created(stage.history.borrow().head(), product.as_str()),
        Rule::Recovers,
        "{product} gets a WorkingCopy once the claims that the refusal named are discarded",
        "it is still refused"
    );
    let Some(name) = granted else { return Ok(()) };
    line.seal(vec![name], None).await?;
    let history = stage.history.borrow();
    if history.calls.iter().any(|call| call.outcome.is_none() && !call.is_running) {
        history.raise(Rule::Recovers);
    }
    if history
        .calls
        .iter()
        .rfind(|call| call.task == line.task)
        .is_some_and(|call| call.was_disturbed)
    {
        history.raise(Rule::ContendersCommit);
    }
    if stage.abilities.has(Profile::Publishing) {
        history.check_tidied(&format!("products/{product}/journal/"), "/journal")?;
    }
    Ok(())
}

/// Runs each job that the scenario gave work to, then lets each reader catch up.
pub async fn finish(line: Line<'_>) -> Result<(), Stop> {
    let past = |result| match result {
        Err(Stop::Lacked) => Ok(()),
        other => other,
    };
    past(release(&line).await)?;
    past(prune(&line).await)?;
    past(export(&line).await)?;
    let readers: Vec<_> = line
        .stage
        .players
        .borrow()
        .iter()
        .filter(|p| p.role.name.starts_with("reader"))
        .cloned()
        .collect();
    for player in readers {
        Line { player, ..line.clone() }.call(Operation::Read).await?;
    }
    Ok(())
}

async fn release(line: &Line<'_>) -> Result<(), Stop> {
    let history = &line.stage.history;
    let has_uploads =
        history.borrow().has_call(|operation| matches!(operation, Operation::Upload { .. }));
    if !has_uploads
        && history.borrow().head().all_entries().all(|(_, entry)| entry.release_at.is_none())
    {
        return Ok(());
    }
    line.stage.world.sleep(Duration::from_secs(6)).await;
    line.call(if has_uploads { Operation::ReleaseJob } else { Operation::ReleaseDue }).await?;
    let history = history.borrow();
    let is_accepted = |call: &Call| {
        matches!((&call.operation, &call.outcome), (Operation::Upload { .. }, Some(Outcome::Done)))
    };
    for known in history.editions.iter().filter(|known| history.standing(known).any(is_accepted)) {
        history.raise(Rule::InboxDrains);
        let edition = known.name.edition;
        ensure!(
            history.is_settled(&known.name) || history.tainted.contains(&known.name.product),
            Rule::InboxDrains,
            "the upload of {edition} has an entry or a tombstone after the release job",
            "it has neither"
        );
    }
    Ok(history.check_tidied("pending/", "pending")?)
}

async fn prune(line: &Line<'_>) -> Result<(), Stop> {
    let history = &line.stage.history;
    let was_pruned =
        history.borrow().has_call(|operation| matches!(operation, Operation::Prune { .. }));
    if !was_pruned || history.borrow().head().retention().is_none() {
        return Ok(());
    }
    let mut aged = 0;
    for _ in 0..2 {
        aged = history.borrow().head().seq;
        line.stage.world.sleep(LONG).await;
        line.stage.aside("Every window passes".into());
        line.call(Operation::Prune { dry_run: false }).await?;
    }
    history.borrow().check_pruned()?;
    Ok(history.borrow().check_expired(aged)?)
}

async fn export(line: &Line<'_>) -> Result<(), Stop> {
    let (history, rule) = (&line.stage.history, Rule::ReplicaConverges);
    if !history.borrow().has_call(|operation| *operation == Operation::Export)
        || line.call(Operation::Export).await? != Outcome::Done
    {
        return Ok(());
    }
    history.borrow().raise(rule);
    let head = history.borrow().head().clone();
    let live = head.all_entries().filter(|(_, entry)| entry.state == State::Live);
    let live: Vec<_> = live.map(|(product, entry)| Row::of(product, entry)).collect();
    let reader = line.elsewhere("replica-reader", REPLICA);
    let Outcome::View { mut rows, .. } = reader.call(Operation::ReadFull).await? else {
        fail!(rule, "the replica can be read after an export", "it cannot");
    };
    rows.sort();
    if rows != live {
        let [live, rows] = [live, rows].map(|rows| listed(rows.iter().map(|row| row.edition)));
        fail!(rule, "the replica has the live view: {live}", "it has {rows}");
    }
    for Row { product, edition, schema_version, .. } in live {
        let Outcome::Files { texts, .. } =
            reader.call(Operation::Fetch { product, schema_version }).await?
        else {
            fail!(rule, "the files of {edition} can be read from the replica", "they cannot");
        };
        history.borrow().check_texts(edition, &texts)?;
    }
    history.borrow().check_replica_files()?;
    let title = "Title of the replica".into();
    ensure!(
        matches!(reader.call(Operation::Describe { title }).await?, Outcome::Refused(r) if r.code == Code::ReadOnly),
        rule,
        "a change to the replica is refused as read-only",
        "it is not"
    );
    Ok(())
}
