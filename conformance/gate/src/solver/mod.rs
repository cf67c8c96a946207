//! Finds a JSON value that satisfies some schemas and breaks others, or proves that none exists.
//!
//! [`Answer::Nothing`] is a proof. [`Answer::Found`] is a candidate, which the caller confirms
//! with a real validator. The validator's own schema algebra is no substitute: it compares
//! patterns by their text, and gives no document to show.

mod arrays;
mod formula;
mod numbers;
mod objects;
mod strings;
#[cfg(test)]
mod tests;
mod translate;

use jsonschema::Validator;
use rustc_hash::FxHashMap;
use serde_json::Value;

pub use self::formula::Formula;
use self::formula::{Node, Type};
use self::strings::Pattern;
pub use self::translate::Constraint;

/// Work allowed for one question, and for all of one solver's. A step is a case that is tried, an
/// automaton state that is visited, or a value that is copied.
const STEPS_PER_QUESTION: usize = 1_000_000;
const STEPS_IN_ALL: usize = 5_000_000;
const STEPS_PER_CASE: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub enum Answer<T = Value> {
    Found(T),
    Nothing,
    Unknown,
}

impl<T> Answer<T> {
    fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }

    fn and_then<U>(self, next: impl FnOnce(T) -> Answer<U>) -> Answer<U> {
        match self {
            Self::Found(found) => next(found),
            Self::Nothing => Answer::Nothing,
            Self::Unknown => Answer::Unknown,
        }
    }

    /// The first thing found. It is `Nothing` only if every case is.
    fn first<C>(cases: impl IntoIterator<Item = C>, mut attempt: impl FnMut(C) -> Self) -> Self {
        let mut failure = Self::Nothing;
        for case in cases {
            match attempt(case) {
                Self::Nothing => {}
                Self::Unknown => failure = Self::Unknown,
                found => return found,
            }
        }
        failure
    }

    /// For a search that made a choice it cannot take back, so that failing proves nothing.
    fn unproven(self) -> Self {
        if self.is_nothing() { Self::Unknown } else { self }
    }
}

#[derive(Default)]
pub struct Solver {
    nodes: Vec<Node>,
    ids: FxHashMap<Node, Formula>,
    narrowed: FxHashMap<(Type, Formula), Formula>,
    answers: FxHashMap<(Type, Formula), Answer>,
    patterns: Vec<Pattern>,
    /// Each with the text that identifies it.
    opaque: Vec<(String, Option<Validator>)>,
    /// Values to try where a constraint is opaque.
    hints: Vec<Value>,
    steps: usize,
    steps_max: usize,
}

impl Solver {
    pub fn new(hints: Vec<Value>) -> Self {
        let mut solver = Self { hints, ..Self::default() };
        solver.atom(Node::All(Vec::new()));
        solver
    }

    /// A small value of which `formula` is true.
    pub fn solve(&mut self, formula: Formula) -> Answer {
        self.steps_max = (self.steps + STEPS_PER_QUESTION).min(STEPS_IN_ALL);
        self.value(formula)
    }

    /// Counts some work, and says whether it was within the limit.
    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps).min(self.steps_max);
        self.steps < self.steps_max
    }

    fn value(&mut self, formula: Formula) -> Answer {
        Answer::first(Type::ALL, |known| self.typed(known, formula))
    }

    fn typed(&mut self, known: Type, formula: Formula) -> Answer {
        let formula = self.given(known, formula);
        if formula == Formula::FALSE {
            return Answer::Nothing;
        }
        let answer = match self.answers.get(&(known, formula)).cloned() {
            Some(answer) => answer,
            None if self.spend(STEPS_PER_CASE) => self.split(known, formula),
            None => return Answer::Unknown,
        };
        let size = if let Answer::Found(value) = &answer { weight(value) } else { 0 };
        if !self.spend(size) && !answer.is_nothing() {
            return Answer::Unknown;
        }
        self.answers.entry((known, formula)).or_insert_with(|| answer.clone());
        answer
    }

    /// Tries the cases of each "or" until only plain facts are left.
    fn split(&mut self, known: Type, formula: Formula) -> Answer {
        let parts = self.parts(formula);
        self.spend(parts.len());
        let is_stated = |part: Formula| parts.binary_search(&part).is_ok();
        let (mut facts, mut choices) = (Vec::new(), Vec::new());
        for &part in &parts {
            match self.node(part) {
                Node::All(denied) if denied.iter().any(|&one| is_stated(!one)) => {}
                Node::All(denied) => {
                    let cases = denied.iter().filter(|&&one| !is_stated(one)).map(|&one| !one);
                    choices.push((part, cases.collect::<Vec<_>>()));
                }
                _ => facts.push(part),
            }
        }
        if choices.is_empty() {
            return self.satisfy(known, &facts);
        }
        let facts = self.all(facts);
        // Ruling cases out first keeps unrelated choices from multiplying.
        if choices.len() > 1 {
            for (_, cases) in &mut choices {
                cases.retain(|&case| {
                    let case = self.all([facts, case]);
                    !self.typed(known, case).is_nothing()
                });
                if cases.len() < 2 {
                    break;
                }
            }
        }
        choices.sort_by_key(|(_, cases)| cases.len());
        let (_, cases) = choices.remove(0);
        let rest = self.all(choices.iter().map(|(part, _)| *part).chain([facts]));
        Answer::first(cases, |case| {
            let case = self.all([rest, case]);
            self.typed(known, case)
        })
    }

    fn satisfy(&mut self, known: Type, facts: &[Formula]) -> Answer {
        let (opaque, plain): (Vec<Formula>, Vec<Formula>) =
            facts.iter().partition(|fact| matches!(self.node(**fact), Node::Opaque(..)));
        let answer = match known {
            Type::Null => Answer::Found(Value::Null),
            Type::Boolean => Answer::Found(plain.iter().any(|fact| fact.is_positive()).into()),
            Type::Number => self.number(&plain),
            Type::String => self.string(&plain),
            Type::Array => self.array(&plain),
            Type::Object => self.object(&plain),
        };
        let passes = |solver: &Self, value: &Value| opaque.iter().all(|&f| solver.test(f, value));
        answer.and_then(|value| {
            if passes(self, &value) {
                return Answer::Found(value);
            }
            let hints = self.hints.iter().filter(|h| Type::of(h) == known && passes(self, h));
            let hints: Vec<_> = hints.cloned().collect();
            let answer = Answer::first(hints, |hint| {
                let hint = self.constant(&hint);
                let case = self.all(plain.iter().copied().chain([hint]));
                self.typed(known, case)
            });
            answer.unproven()
        })
    }

    /// Whether `value` may satisfy an opaque fact.
    fn test(&self, fact: Formula, value: &Value) -> bool {
        let Node::Opaque(_, at) = self.node(fact) else { return true };
        self.opaque[*at].1.as_ref().is_none_or(|test| test.is_valid(value) == fact.is_positive())
    }

    /// A constraint known only by `identity`. Two that share it are the same constraint.
    fn opaque(&mut self, home: Type, identity: String, test: Option<&Value>) -> Formula {
        let at =
            self.opaque.iter().position(|(known, _)| *known == identity).unwrap_or_else(|| {
                let options = jsonschema::options().offline().should_validate_formats(true);
                self.opaque.push((identity, test.and_then(|schema| options.build(schema).ok())));
                self.opaque.len() - 1
            });
        self.atom(Node::Opaque(home, at))
    }

    fn opaque_schema(&mut self, home: Type, schema: &Value) -> Formula {
        self.opaque(home, schema.to_string(), Some(schema))
    }

    /// The least and greatest size that `facts` allow.
    fn sizes(&self, facts: &[Formula]) -> Option<(usize, usize)> {
        let (mut least, mut most) = (0, usize::MAX);
        for &fact in facts {
            match self.node(fact) {
                Node::MinSize(_, size) if fact.is_positive() => least = least.max(*size),
                Node::MinSize(_, size) => most = most.min(size.checked_sub(1)?),
                _ => {}
            }
        }
        (least <= most).then_some((least, most))
    }

    /// A value for each formula. One that has none outweighs one that is undecided.
    fn values(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Answer<Vec<Value>> {
        let (mut values, mut is_complete) = (Vec::new(), true);
        for formula in formulas {
            match self.value(formula) {
                Answer::Found(value) => values.push(value),
                Answer::Nothing => return Answer::Nothing,
                Answer::Unknown => is_complete = false,
            }
        }
        if is_complete { Answer::Found(values) } else { Answer::Unknown }
    }
}

fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members.values().map(weight).sum(),
        _ => 0,
    }
}
