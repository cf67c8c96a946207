//! What storage refuses even when the engine is bypassed.

use refschema_engine::storage::{Change, Mode, Query, Record, Storage, TOP, Table};
use refschema_engine::*;
use serde_json::json;

use crate::world::*;

on_both_adapters!(storage_refuses_what_the_engine_never_asks_for);

async fn read<R: Record>(w: &World, parent: Id, id: Id) -> R {
    let mut tx = w.spy.begin(Mode::Read, "test").await.unwrap();
    let rows = tx.read(Query::Get { table: R::TABLE, parent, id, lock: false }).await.unwrap();
    rows.into_iter().find_map(R::from_row).unwrap()
}

fn put<R: Record>(record: R) -> Change {
    Change::Put(R::TABLE, vec![record.into_row()])
}

async fn storage_refuses_what_the_engine_never_asks_for(w: World) {
    use RevisionStatus::{Active, Retired, Staged};
    w.class("c", requires("a"), &[json!({"a": 1})]).await;
    let task = number(&w.analyse(1, requires("b")).await["task_id"]);
    let (class, task): (Class, Task) = (read(&w, TOP, 1).await, read(&w, TOP, task).await);
    let (active, staged): (Revision, Revision) = (read(&w, 1, 1).await, read(&w, 1, 2).await);
    let evidence: Evidence = read(&w, 1, 1).await;
    let (other, activated_at) = (Some(Json::trusted("{}")), active.activated_at);
    let before = w.backup().await;
    for change in [
        put(Revision { json_schema: other.clone(), ..staged.clone() }),
        put(Revision { validate_schema: false, ..active.clone() }),
        put(Revision { created_by: None, status: RevisionStatus::Abandoned, ..staged.clone() }),
        put(Revision { status: Retired, activated_at, ..staged.clone() }),
        put(Revision { status: Active, activated_at, ..staged.clone() }),
        put(Revision { status: Staged, activated_at: None, ..active.clone() }),
        put(Revision { status: Retired, ..active.clone() }),
        put(Revision { revision: 3, status: Retired, ..active.clone() }),
        put(Class { json_schema: other, ..class.clone() }),
        put(Class { validate_schema: false, ..class.clone() }),
        put(Class { active_revision: 2, json_schema: staged.json_schema.clone(), ..class }),
        put(Evidence { schema_revision: 2, ..evidence.clone() }),
        put(Evidence { object_revision: 2, ..evidence }),
        put(Task { status: WorkStatus::Running, ..task.clone() }),
        put(StoredFinding { task_id: task.id, object_id: 1, body: Json::trusted("{}") }),
        Change::Delete { table: Table::Revision, parent: 1, ids: vec![2] },
        Change::Delete { table: Table::History, parent: TOP, ids: vec![1] },
        Change::Delete { table: Table::Event, parent: TOP, ids: vec![1] },
    ] {
        let mut tx = w.spy.begin(Mode::Write, "test").await.unwrap();
        let outcome = async {
            tx.write(change.clone()).await?;
            tx.commit().await
        }
        .await;
        assert_eq!(outcome.map_err(|error| error.kind), Err(ErrorKind::Conflict), "{change:?}");
    }
    assert_eq!(w.backup().await, before);
}
