//! Tests that a WorkingCopy must pass before it is sealed.

use async_trait::async_trait;

use crate::contents::same;
use crate::{EditionView, Role, sql};

/// A publisher's test of what is about to be sealed.
#[async_trait(?Send)]
pub trait Check: Send + Sync {
    /// Says what is wrong, if anything is.
    async fn check(&self, view: &EditionView<'_>) -> Result<(), String>;
}

/// Passes if its query returns no rows.
pub struct NoRows(pub String);

#[async_trait(?Send)]
impl Check for NoRows {
    async fn check(&self, view: &EditionView<'_>) -> Result<(), String> {
        let found = view.query_first(&self.0, 1).await;
        let found = found.map_err(|error| format!("the check `{}` cannot run: {error}", self.0))?;
        match found.texts().first() {
            None => Ok(()),
            Some(row) => {
                Err(format!("the check `{}` returned rows, first: {}.", self.0, row.join(", ")))
            }
        }
    }
}

/// Passes if no observation that is flagged as restricted has a value. It fails a table that has
/// no flags, since it cannot vouch for that one.
pub struct Confidentiality;

const FLAG_COLUMNS: [&str; 2] = ["CONF_STATUS", "OBS_CONF"];
/// The codes of SDMX's CL_CONF_STATUS that forbid publication, perhaps with a label after them.
const RESTRICTED: &str = r"(?is)\s*[NCDS]\s*(:.*)?";

#[async_trait(?Send)]
impl Check for Confidentiality {
    async fn check(&self, view: &EditionView<'_>) -> Result<(), String> {
        for dataset in view.datasets() {
            let names = |keep: &dyn Fn(&crate::Column) -> bool| -> Vec<_> {
                dataset.columns.iter().filter(|c| keep(c)).map(|c| sql::name(&c.name)).collect()
            };
            let (table, id) =
                (&dataset.name, |name: &str| name.split(':').next().map(str::to_owned));
            let flags =
                names(&|c| id(&c.name).is_some_and(|id| FLAG_COLUMNS.iter().any(|f| same(f, &id))));
            if flags.is_empty() {
                return Err(format!(
                    "the table {table} has no CONF_STATUS or OBS_CONF column, so the \
                     confidentiality check has nothing to go on. Add one, or seal without the check."
                ));
            }
            let flagged =
                flags.iter().map(|f| format!("regexp_full_match({f}::VARCHAR, '{RESTRICTED}')"));
            let measures = names(&|column| column.role == Role::Measure);
            let has_value = match &measures[..] {
                [] => "true".into(),
                _ => sql::any(measures.iter().map(|measure| format!("{measure} IS NOT NULL"))),
            };
            // The message may reach a log, so it names the observation and never its value.
            let key =
                sql::list(dataset.key.iter().map(|name| sql::name(name)).chain(flags.clone()));
            let query = format!(
                "SELECT count(*), min(concat_ws(', ', {key})) FROM {} WHERE {} AND {has_value}",
                sql::name(table),
                sql::any(flagged)
            );
            let found = view.query(&query).await.map_err(|error| error.to_string())?.texts();
            if found[0][0] != "0" {
                return Err(format!(
                    "the table {table} has values flagged as not for publication (N, C, D or S): \
                     {} in all, the first at {}. Empty those values and load it again.",
                    found[0][0], found[0][1]
                ));
            }
        }
        Ok(())
    }
}
