//! The class as a reader of the engine's API sees it between two transactions.

use std::collections::BTreeMap;

use refschema_engine::*;

/// The class under test, and the one that objects are moved to. Storage starts empty.
pub(crate) const CLASS: Id = 1;
pub(crate) const ELSEWHERE: Id = 2;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct View {
    pub class: Class,
    pub revisions: Vec<Revision>,
    pub objects: BTreeMap<Id, Object>,
    pub moved_out: BTreeMap<Id, Object>,
    pub standings: BTreeMap<Id, Compliance>,
    pub counts: ComplianceCounts,
    pub computed: BTreeMap<Id, Computed>,
    /// Every scan, rebuilds included.
    pub tasks: BTreeMap<Id, TaskView>,
    /// Analyses and revalidations.
    pub works: BTreeMap<Id, Work>,
}

/// Every item of a listing above `after`.
async fn all<T>(
    mut after: Id,
    id: fn(&T) -> Id,
    page: impl AsyncFn(Paging) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let (mut items, limit) = (Vec::new(), 100);
    loop {
        let more = page(Paging { after, limit }).await?;
        let next = more.get(limit - 1).map(id).filter(|&next| next > after);
        items.extend(more);
        let Some(next) = next else { return Ok(items) };
        after = next;
    }
}

async fn objects(engine: &Engine, class: Id) -> Result<BTreeMap<Id, Object>> {
    let page = async |paging| engine.objects(&Caller::system(), class, paging).await;
    Ok(all(0, |object: &Object| object.id, page).await?.into_iter().map(|o| (o.id, o)).collect())
}

pub(crate) async fn events_after(engine: &Engine, id: Id) -> Result<Vec<Event>> {
    let page = async |paging| engine.events(&Caller::system(), paging).await;
    all(id, |event: &Event| event.id, page).await
}

impl View {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let admin = &Caller::system();
        let standings =
            async |paging| Ok(engine.compliance(admin, CLASS, paging, None).await?.items);
        let standings = all(0, |standing: &Compliance| standing.object_id, standings).await?;
        let revisions = async |paging| engine.revisions(admin, CLASS, paging).await;
        let tasks =
            all(0, |task: &TaskView| task.id, async |p| engine.tasks(admin, p).await).await?;
        let tasks = tasks.into_iter().filter(|task| task.class_id == Some(CLASS));
        let mut view = Self {
            class: engine.class(admin, CLASS).await?,
            revisions: all(0, |revision: &Revision| revision.revision, revisions).await?,
            objects: objects(engine, CLASS).await?,
            moved_out: objects(engine, ELSEWHERE).await?,
            standings: standings.into_iter().map(|s| (s.object_id, s)).collect(),
            counts: engine.state(admin, CLASS).await?.counts,
            computed: BTreeMap::new(),
            tasks: tasks.map(|task| (task.id, task)).collect(),
            works: BTreeMap::new(),
        };
        for &id in view.objects.keys().filter(|_| !view.class.computed_fields.is_empty()) {
            view.computed.insert(id, engine.computed(admin, CLASS, id).await?);
        }
        for task in view.tasks.values().filter(|task| task.kind == TaskKind::SchemaValidation) {
            view.works.insert(task.id, engine.work(admin, CLASS, task.id).await?);
        }
        Ok(view)
    }

    pub fn active(&self) -> i64 {
        self.class.active_revision
    }

    pub fn revision(&self, number: i64) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.revision == number)
    }

    pub fn status(&self, number: i64) -> Option<RevisionStatus> {
        self.revision(number).map(|revision| revision.status)
    }

    pub fn running(&self, kind: WorkKind, revision: i64) -> impl Iterator<Item = &Work> {
        let wanted = (WorkStatus::Running, kind, revision);
        self.works
            .values()
            .filter(move |work| (work.status, work.kind, work.target.revision) == wanted)
    }
}

pub(crate) fn findings(work: &Work) -> &[Finding] {
    work.impact.as_ref().map_or(&[], |impact| &impact.findings)
}
