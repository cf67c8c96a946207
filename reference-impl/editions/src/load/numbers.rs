//! Reading numbers from text without losing a digit.
//!
//! A column is a DOUBLE while each of its values is the shortest text of one, and otherwise a
//! DECIMAL with as many places as its values need.

use std::sync::LazyLock;

use regex::Regex;

use super::files::Files;
use super::plan::Plan;
use crate::error::bad_input;
use crate::input::Table;
use crate::working::Workshop;
use crate::{DecimalMark, LoadOptions, Result, Type, sql};

/// Every number of this many digits or fewer survives as a DOUBLE.
const DOUBLE_DIGITS: usize = 15;
const DECIMAL_DIGITS: u8 = 38;

/// A number whose one mark could as well separate thousands.
static AMBIGUOUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$").expect("it is a constant"));

/// How one input writes its numbers.
pub struct Numbers {
    mark: DecimalMark,
    missing: Vec<String>,
}

/// The significant digits of the number written in `text`.
fn digits(text: &str) -> String {
    format!("trim(regexp_replace({text}, '[eE].*|[^0-9]', '', 'g'), '0')")
}

/// How many decimal places the number written in `text` needs.
fn places(text: &str) -> String {
    format!(
        "length(rtrim(regexp_extract({text}, '[.]([0-9]*)', 1), '0')) - \
         coalesce(try_cast(regexp_extract({text}, '[eE]([+-]?[0-9]+)', 1) AS INTEGER), 0)"
    )
}

/// True if the number written in `text` would not come back from a column of this type.
pub fn loses_digits(text: &str, data_type: Type) -> String {
    let stored = format!("try_cast({text} AS {data_type})::VARCHAR");
    let differs = format!("{} != coalesce({}, '')", digits(text), digits(&stored));
    match data_type {
        Type::Double => format!(
            "CASE WHEN strlen({text}) > {DOUBLE_DIGITS} OR contains({text}, 'e') \
             OR contains({text}, 'E') THEN {differs} ELSE false END"
        ),
        _ => differs,
    }
}

impl Numbers {
    /// Semicolons suggest decimal commas, and other separators points. The other mark is taken
    /// only when a value in the sample leaves no doubt.
    pub fn new(table: &Table, sources: &[usize], options: &LoadOptions) -> Result<Self> {
        let with = |mark| Ok(Self { mark, missing: options.missing.clone() });
        let (point, comma) = ((DecimalMark::Point, '.'), (DecimalMark::Comma, ','));
        let (usual, other) =
            if table.separator() == Some(b';') { (comma, point) } else { (point, comma) };
        let values = table.sample.iter().flat_map(|row| sources.iter().map(|at| row[*at].trim()));
        let values = values.filter(|value| value.ends_with(|c: char| c.is_ascii_digit()));
        let mut others = values.clone().filter(|value| value.matches(other.1).count() == 1);
        match (options.decimal_mark, others.clone().next()) {
            (Some(mark), _) => with(mark),
            (None, Some(example)) if !values.clone().any(|value| value.contains(usual.1)) => {
                if others.any(|value| !AMBIGUOUS.is_match(value)) {
                    return with(other.0);
                }
                let word = if other == comma { "comma" } else { "point" };
                let flaw = format!(
                    "the {word} in {example} could mark decimals or thousands. Pass --decimal {word} \
                     if it marks decimals, or save the file without thousands separators."
                );
                Err(bad_input(&table.source.origin, flaw))
            }
            _ => with(usual.0),
        }
    }

    fn unless_missing(&self, cell: &str) -> String {
        self.missing
            .iter()
            .fold(cell.into(), |cell, text| format!("nullif({cell}, {})", sql::text(text)))
    }

    /// The text in `cell` as DuckDB writes numbers.
    pub fn plain(&self, cell: &str) -> String {
        match self.mark {
            DecimalMark::Point => self.unless_missing(cell),
            DecimalMark::Comma => format!("replace({}, ',', '.')", self.unless_missing(cell)),
        }
    }

    /// True if `cell` is neither a number nor a way to say that there is none.
    pub fn is_bad(&self, cell: &str) -> String {
        let mark = if self.mark == DecimalMark::Comma { ',' } else { '.' };
        let number = format!("[+-]?(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?");
        let cell = self.unless_missing(cell);
        let is_bad = format!("NOT regexp_full_match({cell}, ' *(?:{number}|NaN|nan|NAN|#N/A)? *')");
        if self.mark == DecimalMark::Comma {
            return is_bad;
        }
        // A cast is quicker than the pattern, but it also takes 1_000, +-1 and inf.
        format!(
            "CASE WHEN isfinite(try_cast({cell} AS DOUBLE)) AND {cell} >= '-' \
             AND NOT contains({cell}, '_') THEN false ELSE {is_bad} END"
        )
    }

    /// How the mark is named in messages.
    pub fn word(&self) -> &'static str {
        if self.mark == DecimalMark::Comma { "comma" } else { "point" }
    }
}

/// Makes a DECIMAL of each column that would lose digits of `rows`, and rewrites the table's files.
pub fn widen(workshop: &Workshop, plan: &mut Plan, rows: &str) -> Result<()> {
    let (engine, before) = (&workshop.engine, plan.dataset.clone());
    let held = Files::new(workshop, &before).scan(&before.files)?;
    let mut casts: Vec<_> = (0..before.columns.len()).map(|at| format!("v{at}")).collect();
    for (at, column) in before.columns.iter().enumerate() {
        let Some(text) = plan.number_text(at) else { continue };
        let new =
            format!("(SELECT line, {text} AS text FROM {rows} WHERE {})", plan.stores_values());
        if engine.count(&format!("{new} WHERE {}", loses_digits("text", column.data_type)))? == 0 {
            continue;
        }
        let all = format!("(FROM {new} UNION ALL SELECT NULL, v{at}::VARCHAR FROM {held})");
        let scale = format!("least(greatest(max({}), 0), {DECIMAL_DIGITS})", places("text"));
        let scale = engine.row(&format!("SELECT {scale} FROM {all}"))?;
        let wider = Type::Decimal(scale[0].parse().unwrap_or_default());
        let lost = format!("{} OR (text SIMILAR TO '-?inf')", loses_digits("text", wider));
        if let [line, text] =
            &engine.row(&format!("FROM {all} WHERE {lost} ORDER BY line LIMIT 1"))?[..]
        {
            let place = if line.is_empty() {
                plan.table.source.origin.clone()
            } else {
                plan.table.place(line)
            };
            let flaw = format!(
                "to keep every digit of {text} and its other values, {0} would need more than \
                 {DECIMAL_DIGITS} digits. Load it into a new table with --text {0}.",
                column.name
            );
            return Err(bad_input(place, flaw));
        }
        plan.dataset.columns[at].data_type = wider;
        casts[at] = format!("v{at}::VARCHAR::{wider} AS v{at}");
    }
    if plan.dataset != before && !before.files.is_empty() {
        let recast = format!("SELECT {} FROM {held}", sql::list(casts));
        plan.dataset.files = vec![Files::new(workshop, &plan.dataset).write(&recast)?];
    }
    Ok(())
}
