//! The SQL for each query and change. Only names from the mappings are ever written into it.

use std::sync::LazyLock;

use refschema_engine::storage::{Change, Mode, Query, Record, Row, Snapshot, Table, Tally};
use refschema_engine::{Id, Result};

use crate::columns::{Column, Mapping, Parameter, get, mapping};

pub(crate) type Decode = fn(&tokio_postgres::Row) -> Result<Row>;

/// Something to send to the server.
pub(crate) enum Statement {
    Script(&'static str),
    Prepared(String, Vec<Parameter>),
}

macro_rules! prepared {
    ($sql:expr $(, $parameter:expr)*) => {
        Statement::Prepared($sql.into(), vec![$(Box::new($parameter) as Parameter),*])
    };
}

const SCAN: &str = "
    SELECT id, revision, CASE WHEN bytes <= $5 THEN data END AS data
    FROM (
        SELECT *, sum(CASE WHEN bytes <= $5 THEN bytes ELSE 0 END)
            OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS total
        FROM (
            SELECT id, revision, data, octet_length(data) AS bytes FROM objects
            WHERE class_id = $1 AND id > $2 AND id <= $3 ORDER BY id LIMIT $4
        ) page
    ) measured
    WHERE total <= $6 ORDER BY id";

const LAST_OBJECT: &str = "
    SELECT id, revision, NULL::text AS data FROM objects WHERE class_id = $1 ORDER BY id DESC LIMIT 1";

const TALLY: &str = "
    SELECT count(*) AS objects, count(*) FILTER (WHERE e.valid) AS valid,
        count(*) FILTER (WHERE NOT e.valid) AS invalid
    FROM objects o LEFT JOIN object_schema_evidence e
        ON e.class_id = $1 AND e.object_id = o.id
        AND e.schema_revision = $2 AND e.object_revision = o.revision
    WHERE o.class_id = $1";

fn of(table: Table) -> &'static Mapping {
    static ALL: LazyLock<Vec<Mapping>> =
        LazyLock::new(|| Table::ALL.iter().copied().map(mapping).collect());
    &ALL[table as usize]
}

impl Mapping {
    fn names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|(name, _)| *name).collect()
    }

    /// The table, limited to the parent `$1` if it has parents.
    fn within(&self) -> String {
        format!("FROM {} WHERE {} = $1::bigint", self.table, self.parent.unwrap_or("0"))
    }

    fn insert(&self, values: &str) -> String {
        let arrays: Vec<_> =
            (1..).zip(&self.columns).map(|(n, (_, ty))| format!("${n}::{ty}[]")).collect();
        let (table, names, arrays) = (self.table, self.names().join(", "), arrays.join(", "));
        format!(
            "INSERT INTO {table} ({names}) SELECT {values} FROM unnest({arrays}) AS new ({names})"
        )
    }
}

pub(crate) fn begin(mode: Mode) -> Statement {
    Statement::Script(match mode {
        Mode::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        Mode::Write => {
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SELECT pg_advisory_xact_lock_shared(hashtext(current_schema()), 1)"
        }
        Mode::Exclusive => {
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SELECT pg_advisory_xact_lock(hashtext(current_schema()), 1)"
        }
    })
}

pub(crate) fn allocate(table: Table, count: usize) -> Statement {
    let sql = format!(
        "SELECT nextval('{}_id') AS id FROM generate_series(1, $1::bigint)",
        of(table).table
    );
    prepared!(sql, big(count))
}

pub(crate) fn query(query: Query<'_>) -> Result<(Statement, Decode)> {
    let select = |table, rest: &dyn Fn(&Mapping) -> String| {
        format!("SELECT {} {}", of(table).names().join(", "), rest(of(table)))
    };
    Ok(match query {
        Query::Get { table, parent, id, lock } => {
            let lock = if lock { "FOR NO KEY UPDATE" } else { "" };
            let sql = select(table, &|m| format!("{} AND {} = $2 {lock}", m.within(), m.id));
            (prepared!(sql, parent, id), of(table).decode)
        }
        Query::Page { table, parent, after, limit } => {
            let sql = select(table, &|m| {
                format!("{} AND {1} > $2 ORDER BY {1} LIMIT $3", m.within(), m.id)
            });
            (prepared!(sql, parent, after, big(limit)), of(table).decode)
        }
        Query::Owned { table, owner, after, limit } => {
            let sql = select(table, &|m| {
                format!("FROM {} WHERE {} = $1 AND id > $2 ORDER BY id LIMIT $3", m.table, m.owner)
            });
            (prepared!(sql, owner, after, big(limit)), of(table).decode)
        }
        Query::Named { table, parent, names } => {
            // The sum keeps the planner from walking the parent's rows in place of the names.
            let sql = select(table, &|Mapping { table, parent, name, .. }| {
                format!(
                    "FROM {table} WHERE {} + 0 = $1::bigint AND {name} = ANY ($2)",
                    parent.unwrap_or("0")
                )
            });
            (prepared!(sql, parent, names.to_vec()), of(table).decode)
        }
        Query::Running { class_id } => {
            let rest = "FROM tasks WHERE status = 'running' AND class_id = $1 ORDER BY id";
            (prepared!(select(Table::Task, &|_| rest.into()), class_id), of(Table::Task).decode)
        }
        Query::Unclaimed { now, limit } => {
            let rest = "FROM tasks WHERE status = 'running' AND checkpoint IS NOT NULL
                AND (lease_expires_at IS NULL OR lease_expires_at <= $1) ORDER BY id LIMIT $2";
            let sql = select(Table::Task, &|_| rest.into());
            (prepared!(sql, now.encode()?, big(limit)), of(Table::Task).decode)
        }
        Query::Scan(scan) => {
            let each = i32::try_from(scan.object_bytes).unwrap_or(i32::MAX);
            let (rows, total) = (big(scan.rows), big(scan.total_bytes));
            (prepared!(SCAN, scan.class_id, scan.after, scan.through, rows, each, total), snapshot)
        }
        Query::LastObject { class_id } => (prepared!(LAST_OBJECT, class_id), snapshot),
        Query::Tally { class_id, schema_revision } => {
            (prepared!(TALLY, class_id, schema_revision), tally)
        }
    })
}

pub(crate) fn change(change: Change) -> Result<Vec<Statement>> {
    Ok(match change {
        Change::Put(table, rows) => {
            let mapping = of(table);
            let mut sql = mapping.insert("*");
            if !matches!(table, Table::StoredFinding | Table::History | Table::Event) {
                let key: Vec<_> = mapping.parent.into_iter().chain([mapping.id]).collect();
                let changes: Vec<_> = (mapping.names().into_iter())
                    .filter(|name| !key.contains(name) && *name != "object_epoch")
                    .map(|name| format!("{name} = excluded.{name}"))
                    .collect();
                sql += &format!(
                    " ON CONFLICT ({}) DO UPDATE SET {}",
                    key.join(", "),
                    changes.join(", ")
                );
            }
            vec![Statement::Prepared(sql, (mapping.encode)(rows)?)]
        }
        Change::Delete { table, parent, ids } => {
            let sql = format!("DELETE {} AND {} = ANY ($2)", of(table).within(), of(table).id);
            vec![prepared!(sql, parent, ids)]
        }
        Change::DeleteChildren { table, parent } => {
            vec![prepared!(format!("DELETE {}", of(table).within()), parent)]
        }
        Change::Append(events) => {
            let mapping = of(Table::Event);
            let values = format!("nextval('events_id'), {}", mapping.names()[1..].join(", "));
            let rows = events.into_iter().map(Record::into_row).collect();
            // Held until the commit, so that ids rise in commit order.
            let turn = prepared!("SELECT pg_advisory_xact_lock(hashtext(current_schema()), 2)");
            vec![turn, Statement::Prepared(mapping.insert(&values), (mapping.encode)(rows)?)]
        }
        Change::Clear => {
            // TRUNCATE would empty the tables under readers that hold an older snapshot.
            let tables = Table::ALL.iter().rev().filter(|&&table| table != Table::Event);
            let deletes =
                tables.map(|&table| prepared!(format!("DELETE FROM {}", of(table).table)));
            [Statement::Script("SET LOCAL refschema.restoring = 'on'")]
                .into_iter()
                .chain(deletes)
                .collect()
        }
        Change::Reserve { table, through } => {
            let sequence = format!("{}_id", of(table).table);
            let sql =
                format!("SELECT setval('{sequence}', $1) FROM {sequence} WHERE last_value <= $1");
            vec![prepared!(sql, through)]
        }
    })
}

fn big(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

fn snapshot(row: &tokio_postgres::Row) -> Result<Row> {
    let (id, revision, data) = (get(row, "id")?, get(row, "revision")?, get(row, "data")?);
    Ok(Row::Snapshot(Snapshot { id, revision, data }))
}

fn tally(row: &tokio_postgres::Row) -> Result<Row> {
    let count = |name| get::<Id>(row, name).map(Id::unsigned_abs);
    let (objects, valid, invalid) = (count("objects")?, count("valid")?, count("invalid")?);
    Ok(Row::Tally(Tally { objects, valid, invalid }))
}
