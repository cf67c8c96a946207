//! Arrays, by giving each item that must exist a position.

use std::ops::Range;

use serde_json::Value;

use super::formula::Node;
use super::{Answer, Formula, Solver};

#[derive(Default)]
struct Demands {
    /// Of every item in the range.
    every: Vec<(Range<usize>, Formula)>,
    /// Of some item in the range.
    some: Vec<(Range<usize>, Formula)>,
    unique: Option<bool>,
    least: usize,
    most: usize,
    /// Positions from here on are interchangeable.
    prefix: usize,
}

impl Solver {
    pub(super) fn array(&mut self, facts: &[Formula]) -> Answer {
        let Some((least, most)) = self.sizes(facts) else { return Answer::Nothing };
        let mut demands = Demands { least, most, ..Demands::default() };
        for &fact in facts {
            match *self.node(fact) {
                Node::Items { from, to, each } => {
                    demands.prefix = demands.prefix.max(if to == usize::MAX { from } else { to });
                    match fact.is_positive() {
                        true => demands.every.push((from..to, each)),
                        false => demands.some.push((from..to, !each)),
                    }
                }
                Node::Unique => demands.unique = Some(fact.is_positive()),
                _ => {}
            }
        }
        self.place(&demands, &demands.some, &[])
    }

    /// The items of `slots`, with as many more as make `length`.
    fn extended(&mut self, demands: &Demands, slots: &[Formula], length: usize) -> Vec<Formula> {
        let mut slots = slots.to_vec();
        for at in slots.len()..length {
            let due = demands.every.iter().filter(|(range, _)| range.contains(&at));
            slots.push(self.all(due.map(|(_, each)| *each)));
        }
        slots
    }

    fn place(
        &mut self,
        demands: &Demands,
        unplaced: &[(Range<usize>, Formula)],
        slots: &[Formula],
    ) -> Answer {
        if !self.spend(1) {
            return Answer::Unknown;
        }
        if self.values(slots.iter().copied()).is_nothing() {
            return Answer::Nothing;
        }
        let Some(((range, wanted), unplaced)) = unplaced.split_first() else {
            return self.fill(demands, slots);
        };
        let end = range.end.min(demands.most).min(demands.prefix.max(slots.len()) + 1);
        Answer::first(range.start..end, |at| {
            let mut slots = self.extended(demands, slots, at + 1);
            slots[at] = self.all([slots[at], *wanted]);
            self.place(demands, unplaced, &slots)
        })
    }

    fn fill(&mut self, demands: &Demands, slots: &[Formula]) -> Answer {
        if !self.spend(demands.least) {
            return Answer::Unknown;
        }
        let slots = self.extended(demands, slots, demands.least);
        match demands.unique {
            None => self.values(slots).and_then(|items| Answer::Found(items.into())),
            Some(true) => self.distinct(&slots),
            Some(false) => {
                let end = demands.most.min(demands.prefix.max(slots.len()) + 2);
                if !self.spend(end * end) {
                    return Answer::Unknown;
                }
                let pairs = (1..end).flat_map(|second| (0..second).map(move |it| (it, second)));
                Answer::first(pairs, |(first, second)| {
                    let mut slots = self.extended(demands, &slots, second + 1);
                    slots[first] = self.all([slots[first], slots[second]]);
                    slots[second] = slots[first];
                    self.values(slots).and_then(|items| Answer::Found(items.into()))
                })
            }
        }
    }

    fn distinct(&mut self, slots: &[Formula]) -> Answer {
        let (mut items, mut unused) = (Vec::<Value>::new(), Formula::TRUE);
        for (at, &slot) in slots.iter().enumerate() {
            let wanted = self.all([slot, unused]);
            let item = match self.value(wanted) {
                Answer::Found(item) => item,
                // No other choice of the earlier items would have left more to choose from.
                failure if slots[..at].iter().all(|it| *it == slot) => return failure,
                _ if self.value(slot).is_nothing() => return Answer::Nothing,
                _ => return Answer::Unknown,
            };
            let taken = self.constant(&item);
            unused = self.all([unused, !taken]);
            items.push(item);
        }
        Answer::Found(items.into())
    }
}
