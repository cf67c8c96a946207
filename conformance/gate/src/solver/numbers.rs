//! Numbers between bounds, in exact arithmetic.

use serde_json::{Value, json};

use super::formula::{Node, Type};
use super::{Answer, Formula, Solver};

/// A number in units of 10^-12. Schemas may use nine decimals, so any two of their numbers have
/// others between them.
pub(super) type Decimal = i128;

pub(super) const ONE: Decimal = 1_000_000_000_000;
const TRIES: Decimal = 2_000;

fn decimal(value: &Value) -> Option<Decimal> {
    let number = value.as_number()?;
    let text = if number.is_f64() { number.as_f64()?.to_string() } else { number.to_string() };
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    if whole.len() > 22 || fraction.len() > 9 {
        return None;
    }
    format!("{whole}{fraction:0<12}").parse().ok()
}

fn json_of(number: Decimal) -> Answer {
    let (sign, size) = (if number < 0 { "-" } else { "" }, number.abs());
    let text = match size % ONE {
        0 => (number / ONE).to_string(),
        fraction => format!("{sign}{}.{fraction:012}", size / ONE),
    };
    serde_json::from_str(&text).map_or(Answer::Unknown, Answer::Found)
}

fn common_multiple(one: Decimal, other: Decimal) -> Option<Decimal> {
    let (mut divisor, mut rest) = (one, other);
    while rest != 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (one / divisor).checked_mul(other).filter(|multiple| *multiple < ONE.pow(2) * 10_000_000_000)
}

impl Solver {
    /// The statement `node` about `number`, which means what `keyword` does in a schema.
    pub(super) fn numeric(
        &mut self,
        node: fn(Decimal) -> Node,
        keyword: &str,
        number: &Value,
    ) -> Formula {
        match decimal(number) {
            Some(number) => self.atom(node(number)),
            None => self.opaque_schema(Type::Number, &json!({ keyword: number })),
        }
    }

    pub(super) fn number(&mut self, facts: &[Formula]) -> Answer {
        let (mut low, mut high, mut step) = (Decimal::MIN / 4, Decimal::MAX / 4, 1);
        let (mut excluded, mut non_divisors) = (Vec::new(), Vec::new());
        for &fact in facts {
            match (self.node(fact), fact.is_positive()) {
                (&Node::Equals(it), true) => (low, high) = (low.max(it), high.min(it)),
                (&Node::Equals(it), false) => excluded.push(it),
                (&Node::AtLeast(it), true) => low = low.max(it),
                (&Node::AtLeast(it), false) => high = high.min(it - 1),
                (&Node::Above(it), true) => low = low.max(it + 1),
                (&Node::Above(it), false) => high = high.min(it),
                (&Node::MultipleOf(it), true) => match common_multiple(step, it) {
                    Some(multiple) => step = multiple,
                    None => return Answer::Unknown,
                },
                (&Node::MultipleOf(it), false) => non_divisors.push(it),
                _ => {}
            }
        }
        // Whole numbers are tried first, then halves, then ever finer ones.
        let grains = [ONE, ONE / 2].into_iter().chain((0..12).rev().map(|at| 10_i128.pow(at)));
        let mut answer = Answer::Unknown;
        for step in grains.filter_map(|grain| common_multiple(step, grain)) {
            let (first, last) = (-(-low).div_euclid(step), high.div_euclid(step));
            if first > last || non_divisors.iter().any(|other| step % other == 0) {
                answer = Answer::Nothing;
                continue;
            }
            let nearest = 0.clamp(first, last);
            let found = (0..TRIES)
                .flat_map(|distance| [nearest + distance, nearest - distance])
                .filter(|times| (first..=last).contains(times))
                .map(|times| times * step)
                .find(|it| !excluded.contains(it) && non_divisors.iter().all(|d| it % d != 0));
            answer = match found {
                Some(number) => return json_of(number),
                None if last - first < TRIES => Answer::Nothing,
                None => Answer::Unknown,
            };
        }
        answer
    }
}
