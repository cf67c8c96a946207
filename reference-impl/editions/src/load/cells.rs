//! The SQL that turns an input's cells into a table's values, and finds the rows that it cannot.

use super::numbers::loses_digits;
use super::plan::Plan;
use crate::error::bad_input;
use crate::input::dialect::{Dialect, LABELLED, Part};
use crate::sql::{self, Engine, text};
use crate::{Result, Role, Type};

/// Something that can be wrong with a row.
struct Flaw {
    condition: String,
    /// The text to quote, which takes the place of `{}` in the message.
    culprit: String,
    message: String,
}

impl Plan<'_> {
    fn is_sdmx(&self) -> bool {
        self.layout.dialect == Dialect::Sdmx
    }

    /// The cell of the column at `at`, as text.
    pub fn cell(&self, at: usize) -> String {
        let Some(field) = self.fields[at] else { return "NULL::VARCHAR".into() };
        let cell = format!("c{}::VARCHAR", field.source);
        let has_label = format!("regexp_matches({cell}, {})", text(LABELLED));
        match field.part {
            Part::Whole => cell,
            Part::Coordinate => format!("replace({cell}, ',', '.')"),
            Part::Code => format!("if({has_label}, split_part({cell}, ': ', 1), {cell})"),
            Part::Label => {
                format!("if({has_label}, substr({cell}, instr({cell}, ': ') + 2), NULL)")
            }
        }
    }

    /// Whether the column's cells have to be read from their text.
    fn is_parsed(&self, at: usize) -> bool {
        let wanted = self.dataset.columns[at].data_type;
        wanted != Type::Text
            && self.fields[at].is_some_and(|f| self.table.types[f.source] != wanted)
    }

    /// The text of a number that has to be read.
    pub fn number_text(&self, at: usize) -> Option<String> {
        let is_number = self.is_parsed(at) && self.dataset.columns[at].data_type.is_number();
        is_number.then(|| self.numbers.plain(&self.cell(at)))
    }

    pub fn value(&self, at: usize) -> String {
        let data_type = self.dataset.columns[at].data_type;
        let value = match self.fields[at] {
            _ if data_type == Type::Text => return self.cell(at),
            Some(field) if !self.is_parsed(at) => format!("c{}", field.source),
            _ => {
                let text = self.number_text(at).unwrap_or_else(|| self.cell(at));
                format!("try_cast({text} AS {data_type})")
            }
        };
        if data_type == Type::Double { format!("nullif({value}, 'NaN'::DOUBLE)") } else { value }
    }

    /// The row's SDMX action, as a capital letter.
    pub fn action(&self) -> String {
        let given = self.layout.action.map(|at| format!("upper(left(c{at}::VARCHAR, 1))"));
        format!("coalesce({}, 'M')", given.as_deref().unwrap_or("NULL"))
    }

    /// False for a deletion, whose cells only mark what to delete.
    pub fn stores_values(&self) -> String {
        format!("{} != 'D'", self.action())
    }

    /// True if the row gives any column outside the key that has one of `roles`.
    pub fn gives(&self, roles: &[Role]) -> String {
        let (key, columns) =
            (self.dataset.key_positions(), self.dataset.columns.iter().enumerate());
        let given =
            columns.filter(|(at, column)| roles.contains(&column.role) && !key.contains(at));
        sql::any(given.map(|(at, _)| format!("{} IS NOT NULL", self.cell(at))))
    }

    /// True if the row sets or deletes attributes of a whole series or group.
    pub fn is_for_group(&self) -> String {
        if !self.is_sdmx() {
            return "false".into();
        }
        let open = self.dataset.key_positions().into_iter().map(|at| self.cell(at));
        let open = sql::any(open.map(|cell| format!("coalesce({cell} = '~', true)")));
        let (measure, attribute) = (self.gives(&[Role::Measure]), self.gives(&[Role::Attribute]));
        format!("CASE WHEN {measure} THEN false ELSE {open} AND {attribute} END")
    }

    fn is_action(&self) -> String {
        format!("(NOT {} OR {})", self.stores_values(), self.is_for_group())
    }

    fn flaws(&self) -> Vec<Flaw> {
        let mut flaws = Vec::new();
        let mut add =
            |condition, culprit, message| flaws.push(Flaw { condition, culprit, message });
        for at in &self.layout.blank {
            let message = format!("column {} holds {{}} and has no name. Give it one.", at + 1);
            add(format!("c{at} IS NOT NULL"), format!("c{at}"), message);
        }
        if let Some(at) = self.layout.action {
            let message = "{} is not an action. Use I, A, M, R or D.".into();
            add(format!("NOT contains('IAMRD', {})", self.action()), format!("c{at}"), message);
        }
        if let Some(flow) = &self.layout.flow {
            let (cell, id) = (format!("c{}", flow.source), &flow.id);
            let is_it = format!(
                "{cell} = {} OR starts_with({cell}, {})",
                text(id),
                text(&format!("{id}: "))
            );
            let message = format!(
                "the dataflow is {{}} here, and {id} in the first row. Load each dataflow from a \
                 file of its own."
            );
            add(format!("NOT coalesce({is_it}, false)"), cell, message);
        }
        for at in self.dataset.key_positions() {
            let message = format!(
                "the row has no {}, which is part of the key. Correct the row, or name the key with \
                 --key.",
                self.dataset.columns[at].name
            );
            let is_blank = format!("{} IS NULL", self.cell(at));
            add(
                format!("CASE WHEN {is_blank} THEN NOT {} END", self.is_action()),
                "''".into(),
                message,
            );
        }
        for (at, list, codes) in &self.codes {
            let (cell, name) = (self.cell(*at), &self.dataset.columns[*at].name);
            let codes = sql::list(codes.iter().map(|code| text(code)).chain([text("~")]));
            let message = format!(
                "{name} is {{}}, which is not in the codelist {list}. Correct it, or load the \
                 current structures first."
            );
            add(format!("{} AND {cell} NOT IN ({codes})", self.stores_values()), cell, message);
        }
        for (at, column) in
            self.dataset.columns.iter().enumerate().filter(|(at, _)| self.is_parsed(*at))
        {
            let (cell, name, data_type) = (self.cell(at), &column.name, column.data_type);
            let (condition, message) = if data_type.is_number() {
                let message = format!(
                    "{name} is {{}}, which is not a number with a decimal {} and no thousands \
                     separator. Correct it, or see --decimal, --missing and --text.",
                    self.numbers.word()
                );
                (self.numbers.is_bad(&cell), message)
            } else {
                let stored = format!("try_cast({cell} AS {data_type})::VARCHAR");
                // A cast to DATE drops a time of day without complaint.
                let lost = if data_type == Type::Date {
                    format!("IS DISTINCT FROM {cell}")
                } else {
                    "IS NULL".into()
                };
                let message = format!("{name} is {{}}, and the table has it as {data_type}.");
                (format!("{cell} IS NOT NULL AND {stored} {lost}"), message)
            };
            add(format!("{} AND {condition}", self.stores_values()), cell, message);
        }
        flaws
    }

    /// The table's values for each of `rows`.
    pub fn typed(&self, rows: &str) -> String {
        let values = (0..self.fields.len()).map(|at| format!("{} AS v{at}", self.value(at)));
        format!("SELECT {} FROM {rows}", sql::list(values))
    }

    /// [`Self::typed`], failing at any row that [`Self::survey`] or a wider type must deal with.
    pub fn checked(&self, rows: &str) -> String {
        let lossy = self.dataset.columns.iter().enumerate();
        let lossy =
            lossy.filter_map(|(at, c)| Some(loses_digits(&self.number_text(at)?, c.data_type)));
        let stops = self.flaws().into_iter().map(|flaw| flaw.condition).chain(lossy);
        let stops = sql::any(stops.chain([self.is_action()]).map(|stop| format!("({stop})")));
        format!("{} WHERE CASE WHEN {stops} THEN error('survey') ELSE true END", self.typed(rows))
    }

    /// Refuses the first bad row. Otherwise says whether any row is a deletion or is for a group.
    pub fn survey(&self, engine: &Engine, rows: &str) -> Result<bool> {
        let flaws = self.flaws();
        let cases = flaws.iter().enumerate().map(|(at, Flaw { condition, culprit, .. })| {
            format!("WHEN {condition} THEN '{at} ' || left(coalesce({culprit}::VARCHAR, ''), 80)")
        });
        let flaw = format!("CASE WHEN false THEN '' {} END", sql::join(" ", cases));
        let found = engine.row(&format!(
            "SELECT min(line) FILTER (flaw IS NOT NULL), arg_min(flaw, line), count(flaw), \
             bool_or(is_action) FROM (SELECT line, {flaw} AS flaw, {} AS is_action FROM {rows})",
            self.is_action()
        ))?;
        let Some((at, culprit)) = found[1].split_once(' ') else { return Ok(found[3] == "true") };
        let message = &flaws[at.parse::<usize>().unwrap_or_default()].message;
        let mut message = message.replacen("{}", &format!("\"{culprit}\""), 1);
        if found[2] != "1" {
            message += &format!(" This is the first of {} bad rows.", found[2]);
        }
        Err(bad_input(self.table.place(&found[0]), message))
    }

    /// Refuses if two of `rows` are the same observation.
    pub fn refuse_repeated_keys(&self, engine: &Engine, rows: &str) -> Result<()> {
        if self.dataset.key.is_empty() {
            return Ok(());
        }
        let key = sql::list(self.dataset.key_positions().into_iter().map(|at| self.value(at)));
        let found = engine.row(&format!(
            "SELECT min(line), max(line), concat_ws(', ', {key}) FROM {rows} WHERE NOT {} \
             GROUP BY {key} HAVING count(*) > 1 ORDER BY 2 LIMIT 1",
            self.is_action()
        ))?;
        let [first, again, values] = &found[..] else { return Ok(()) };
        let flaw = format!(
            "{} {first} has the same key ({} = {values}). Remove one of them, or if they are \
             different observations, name the key with --key.",
            self.table.unit(),
            self.dataset.key.join(", ")
        );
        Err(bad_input(self.table.place(again), flaw))
    }
}
