//! One analysis of documents that are not stored anywhere.

use futures::executor::block_on;

use crate::{
    ActivationRequest, Budgets, Caller, Engine, Json, NewClass, NewCollection, NewObject, Policy,
    Result, Work,
};

/// Compares `candidate` with `baseline` over `documents`, on a new engine in memory. Documents may
/// fail the baseline too. The one at index `n` gets the object id `n + 1`.
///
/// ```
/// use refschema_engine::{Budgets, Json, Policy, Readiness, compare};
/// use serde_json::json;
///
/// let (old, new) = (json!({"type": "object"}), json!({"required": ["id"]}));
/// let documents = [Json::parse(r#"{"id": 1}"#)?, Json::parse("{}")?];
/// let work = compare(Policy::enforced(&old), Policy::enforced(&new), documents, Budgets::generous())?;
/// assert_eq!(work.readiness, Some(Readiness::Incompatible));
/// assert_eq!(work.impact.unwrap().failures[0].samples, [2]);
/// # Ok::<(), refschema_engine::Error>(())
/// ```
pub fn compare(
    baseline: Policy,
    candidate: Policy,
    documents: impl IntoIterator<Item = Json>,
    budgets: Budgets,
) -> Result<Work> {
    let (engine, admin) = (Engine::in_memory(budgets)?, Caller::system());
    let objects =
        (1..).zip(documents).map(|(id, data): (u64, _)| NewObject::new(&id.to_string(), data));
    block_on(async {
        let home = engine.create_collection(&admin, NewCollection::named("trial")).await?;
        let class =
            engine.create_class(&admin, NewClass::new(home.id, "trial", Policy::none())).await?;
        engine.create_objects(&admin, class.id, objects.collect()).await?;
        let baseline = engine.stage(&admin, class.id, baseline).await?.reference();
        if baseline != class.active() {
            let request = ActivationRequest::allow_pending(class.active_revision);
            let revalidation = engine.activate(&admin, baseline, request).await?.task_id;
            engine.cancel(&admin, class.id, revalidation).await?;
        }
        let candidate = engine.stage(&admin, class.id, candidate).await?.reference();
        let task_id = engine.request_impact(&admin, candidate).await?.task_id;
        engine.run_until_idle().await?;
        engine.work(&admin, class.id, task_id).await
    })
}
