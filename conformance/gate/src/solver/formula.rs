//! Statements about a JSON value. Each is stored once, so equal statements have equal ids.

use std::ops::Not;

use serde_json::Value;

use super::Solver;
use super::numbers::Decimal;

/// A statement's id. The lowest bit negates it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Formula(usize);

impl Formula {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    pub(super) fn is_positive(self) -> bool {
        self.0 & 1 == 0
    }

    /// The statement if `truth`, or else its negation.
    pub(super) fn being(self, truth: bool) -> Self {
        if truth { self } else { !self }
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Type {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl Type {
    /// Simplest first, which keeps the values that are found small.
    pub const ALL: [Self; 6] =
        [Self::Null, Self::Boolean, Self::Number, Self::String, Self::Array, Self::Object];

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }
}

/// As in JSON Schema, a statement about one type is true of every value of another.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Node {
    All(Vec<Formula>),
    Is(Type),
    IsTrue,
    Equals(Decimal),
    AtLeast(Decimal),
    Above(Decimal),
    MultipleOf(Decimal),
    Text(String),
    /// An index into the solver's patterns.
    Matches(usize),
    /// The least number of characters, items or members.
    MinSize(Type, usize),
    /// Every item at an index in `from..to` satisfies `each`.
    Items {
        from: usize,
        to: usize,
        each: Formula,
    },
    Unique,
    /// Every member whose name satisfies `names` has a value that satisfies `each`.
    Members {
        names: Formula,
        each: Formula,
    },
    /// A constraint that can be tested but not reasoned about, by its index in the solver.
    Opaque(Type, usize),
}

impl Node {
    fn home(&self) -> Option<Type> {
        use Node::*;
        match self {
            All(_) | Is(_) => None,
            IsTrue => Some(Type::Boolean),
            Equals(_) | AtLeast(_) | Above(_) | MultipleOf(_) => Some(Type::Number),
            Text(_) | Matches(_) => Some(Type::String),
            Items { .. } | Unique => Some(Type::Array),
            Members { .. } => Some(Type::Object),
            MinSize(home, _) | Opaque(home, _) => Some(*home),
        }
    }
}

impl Solver {
    pub(super) fn node(&self, formula: Formula) -> &Node {
        &self.nodes[formula.0 >> 1]
    }

    pub(super) fn atom(&mut self, node: Node) -> Formula {
        *self.ids.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            Formula((self.nodes.len() - 1) << 1)
        })
    }

    /// The statements that `formula` joins with "and".
    pub(super) fn parts(&self, formula: Formula) -> Vec<Formula> {
        match self.node(formula) {
            Node::All(parts) if formula.is_positive() => parts.clone(),
            _ => vec![formula],
        }
    }

    pub fn all(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Formula {
        let mut parts: Vec<_> = formulas.into_iter().flat_map(|part| self.parts(part)).collect();
        parts.sort_unstable();
        parts.dedup();
        // A statement and its negation sort next to each other.
        if parts.contains(&Formula::FALSE) || parts.windows(2).any(|pair| pair[0] == !pair[1]) {
            return Formula::FALSE;
        }
        match parts[..] {
            [only] => only,
            _ => self.atom(Node::All(parts)),
        }
    }

    pub fn any(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Formula {
        !self.all(formulas.into_iter().map(Not::not))
    }

    /// The string is one of `names`.
    pub fn one_of<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Formula {
        let texts: Vec<_> = names.into_iter().map(|n| self.atom(Node::Text(n.into()))).collect();
        self.any(texts)
    }

    pub fn members(&mut self, names: Formula, each: Formula) -> Formula {
        if names == Formula::FALSE || each == Formula::TRUE {
            return Formula::TRUE;
        }
        self.atom(Node::Members { names, each })
    }

    /// If the object has this member, its value satisfies `each`.
    pub fn member(&mut self, name: &str, each: Formula) -> Formula {
        let names = self.one_of([name]);
        self.members(names, each)
    }

    pub fn items(&mut self, from: usize, to: usize, each: Formula) -> Formula {
        if each == Formula::TRUE {
            return each;
        }
        self.atom(Node::Items { from, to, each })
    }

    /// Like `formula` for a value of type `home`, and true of any other.
    pub(super) fn only_for(&mut self, home: Type, formula: Formula) -> Formula {
        let is = self.atom(Node::Is(home));
        self.any([!is, formula])
    }

    /// What is left of `formula` once the value's type is known.
    pub(super) fn given(&mut self, known: Type, formula: Formula) -> Formula {
        if let Some(rest) = self.narrowed.get(&(known, formula)) {
            return *rest;
        }
        let rest = match self.node(formula) {
            Node::Is(wanted) => Formula::TRUE.being((*wanted == known) == formula.is_positive()),
            Node::All(parts) => {
                let parts: Vec<_> =
                    parts.clone().into_iter().map(|part| self.given(known, part)).collect();
                self.all(parts).being(formula.is_positive())
            }
            node if node.home() == Some(known) => formula,
            _ => Formula::TRUE.being(formula.is_positive()),
        };
        self.narrowed.insert((known, formula), rest);
        rest
    }

    /// The value is exactly `value`.
    pub(super) fn constant(&mut self, value: &Value) -> Formula {
        let home = Type::of(value);
        let mut parts = vec![self.atom(Node::Is(home))];
        match value {
            Value::Null => {}
            Value::Bool(truth) => parts.push(self.atom(Node::IsTrue).being(*truth)),
            Value::Number(_) => parts.push(self.numeric(Node::Equals, "const", value)),
            Value::String(text) => parts.push(self.one_of([text.as_str()])),
            Value::Array(items) => {
                parts.push(self.atom(Node::MinSize(home, items.len())));
                parts.push(self.items(items.len(), usize::MAX, Formula::FALSE));
                for (at, item) in items.iter().enumerate() {
                    let item = self.constant(item);
                    parts.push(self.items(at, at + 1, item));
                }
            }
            Value::Object(members) => {
                let names = self.one_of(members.keys().map(String::as_str));
                parts.push(self.members(!names, Formula::FALSE));
                for (name, member) in members {
                    let member = self.constant(member);
                    parts.push(!self.member(name, !member));
                }
            }
        }
        self.all(parts)
    }
}
