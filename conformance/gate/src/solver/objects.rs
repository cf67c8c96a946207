//! Objects, by giving each member that must exist a name.

use std::collections::BTreeMap;

use serde_json::Value;

use super::formula::{Node, Type};
use super::{Answer, Formula, Solver};

/// Each name with what its value must satisfy.
type Members = BTreeMap<String, Formula>;

#[derive(Default)]
struct Demands {
    /// Of the member with this name, if there is one.
    named: Members,
    /// Of every member whose name fits.
    every: BTreeMap<Formula, Formula>,
    least: usize,
    most: usize,
}

fn plain_name(taken: &Members) -> Option<String> {
    Some(format!("x{}", taken.len())).filter(|name| !taken.contains_key(name))
}

impl Solver {
    pub(super) fn object(&mut self, facts: &[Formula]) -> Answer {
        let Some((least, most)) = self.sizes(facts) else { return Answer::Nothing };
        let mut demands = Demands { least, most, ..Demands::default() };
        let (mut members, mut unnamed) = (Members::new(), Vec::new());
        for &fact in facts {
            let Node::Members { names, each } = *self.node(fact) else { continue };
            let name = match self.node(names) {
                Node::Text(name) if names.is_positive() => Some(name.clone()),
                _ => None,
            };
            let so_far = match (name, fact.is_positive()) {
                (Some(name), true) => demands.named.entry(name).or_insert(Formula::TRUE),
                (Some(name), false) => members.entry(name).or_insert(Formula::TRUE),
                (None, true) => demands.every.entry(names).or_insert(Formula::TRUE),
                (None, false) => {
                    unnamed.push((names, !each));
                    continue;
                }
            };
            *so_far = self.all([*so_far, each.being(fact.is_positive())]);
        }
        for (name, wanted) in &mut members {
            let Some(due) = self.due(&demands, name) else { return Answer::Unknown };
            *wanted = self.all([*wanted, due]);
        }
        let answer = self.name_members(&demands, &unnamed, members.clone());
        if unnamed.len() < 2 || !answer.is_nothing() {
            return answer;
        }
        // A name that was picked for one demand might have been picked to suit two.
        let is_proven = (unnamed.iter())
            .any(|one| self.name_members(&demands, &[*one], members.clone()).is_nothing());
        if is_proven { Answer::Nothing } else { Answer::Unknown }
    }

    /// What the value of a member called `name` must satisfy.
    fn due(&mut self, demands: &Demands, name: &str) -> Option<Formula> {
        let mut due = Vec::from_iter(demands.named.get(name).copied());
        for (&names, &each) in &demands.every {
            due.extend(self.holds_for(names, name)?.then_some(each));
        }
        Some(self.all(due))
    }

    fn name_members(
        &mut self,
        demands: &Demands,
        unnamed: &[(Formula, Formula)],
        members: Members,
    ) -> Answer {
        if members.len() > demands.most || self.values(members.values().copied()).is_nothing() {
            return Answer::Nothing;
        }
        if !self.spend(1) {
            return Answer::Unknown;
        }
        let Some((&(names, wanted), unnamed)) = unnamed.split_first() else {
            return self.complete(demands, members);
        };
        // The demand is met by a new member, or else by one that is there anyway.
        let cases = std::iter::once(None).chain(members.iter().map(Some));
        Answer::first(cases, |case| {
            let member = match case {
                None => self.new_member(demands, names, wanted, &members),
                Some((name, value)) => match self.holds_for(names, name) {
                    Some(true) => Answer::Found((name.clone(), self.all([*value, wanted]))),
                    Some(false) => Answer::Nothing,
                    None => Answer::Unknown,
                },
            };
            member.and_then(|(name, value)| {
                let mut members = members.clone();
                members.insert(name, value);
                self.name_members(demands, unnamed, members)
            })
        })
    }

    fn complete(&mut self, demands: &Demands, mut members: Members) -> Answer {
        if !self.spend(demands.least) {
            return Answer::Unknown;
        }
        let mut last = None;
        while members.len() < demands.least {
            // Where a plain name will do as the last one did, there is nothing to search for.
            let plain = plain_name(&members).filter(|name| self.due(demands, name) == last);
            let member = match plain.zip(last) {
                Some(member) => Answer::Found(member),
                None => self.new_member(demands, Formula::TRUE, Formula::TRUE, &members),
            };
            let (name, value) = match member {
                Answer::Found(member) => member,
                Answer::Nothing => return Answer::Nothing,
                Answer::Unknown => return Answer::Unknown,
            };
            members.insert(name, value);
            last = Some(value);
        }
        let values = self.values(members.values().copied());
        values.and_then(|values| Answer::Found(members.into_keys().zip(values).collect()))
    }

    /// A name that fits `names` and is not taken, with what its value must satisfy.
    fn new_member(
        &mut self,
        demands: &Demands,
        names: Formula,
        wanted: Formula,
        taken: &Members,
    ) -> Answer<(String, Formula)> {
        let cases = std::iter::once(None).chain(demands.named.keys().map(Some));
        Answer::first(cases, |case| match case {
            None => {
                let declared = self.one_of(demands.named.keys().map(String::as_str));
                let names = self.all([names, !declared]);
                let every: Vec<_> = demands.every.iter().map(|(n, each)| (*n, *each)).collect();
                self.undeclared_member(&every, names, wanted, taken)
            }
            Some(name) => match (self.holds_for(names, name), self.due(demands, name)) {
                (Some(true), Some(due)) if !taken.contains_key(name) => {
                    let value = self.all([wanted, due]);
                    self.value(value).and_then(|_| Answer::Found((name.clone(), value)))
                }
                (Some(_), Some(_)) => Answer::Nothing,
                _ => Answer::Unknown,
            },
        })
    }

    /// Tries the name outside and inside each group of names in `every`.
    fn undeclared_member(
        &mut self,
        every: &[(Formula, Formula)],
        names: Formula,
        wanted: Formula,
        taken: &Members,
    ) -> Answer<(String, Formula)> {
        let value = self.value(wanted);
        if value.is_nothing() || self.typed(Type::String, names).is_nothing() {
            return Answer::Nothing;
        }
        if !self.spend(1) {
            return Answer::Unknown;
        }
        if let Some((&(group, each), every)) = every.split_first() {
            return Answer::first([(!group, Formula::TRUE), (group, each)], |(group, each)| {
                let (names, wanted) = (self.all([names, group]), self.all([wanted, each]));
                self.undeclared_member(every, names, wanted, taken)
            });
        }
        let plain = plain_name(taken).filter(|name| self.holds_for(names, name) == Some(true));
        let name = if let Some(plain) = plain {
            Answer::Found(Value::String(plain))
        } else {
            let used = self.one_of(taken.keys().map(String::as_str));
            let names = self.all([names, !used]);
            self.typed(Type::String, names)
        };
        name.and_then(|name| {
            value.and_then(|_| Answer::Found((name.as_str().unwrap_or_default().into(), wanted)))
        })
    }
}
