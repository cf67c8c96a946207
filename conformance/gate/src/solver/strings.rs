//! Strings, by running the automata of all their patterns side by side.

use std::collections::BTreeSet;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::start;
use regex_syntax::hir::{Class, Hir, HirKind};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::formula::{Node, Type};
use super::{Answer, Formula, Solver};

/// The characters to build examples from, where they will do.
const READABLE: &str = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-_.:/+ é";

/// Sorted ranges of characters that a pattern treats alike at some point.
type Characters = Vec<(char, char)>;

pub(super) struct Pattern {
    source: String,
    automaton: DFA,
    cache: Cache,
    sets: BTreeSet<Characters>,
}

/// A pattern matches anywhere in a string, so a match is final.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Progress {
    At(LazyStateID),
    Settled(bool),
}

impl Pattern {
    fn new(source: &str) -> Option<Self> {
        let translated = jsonschema_regex::to_standard_regex(source).ok()?;
        let tree = regex_syntax::parse(&translated).ok()?;
        let mut sets = BTreeSet::new();
        collect_sets(&tree, &mut sets);
        if tree.properties().look_set().contains_word() {
            sets.insert(vec![('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')]);
        }
        sets.extend([vec![('\n', '\n')], vec![('\r', '\r')]]);
        // Clearing the cache would invalidate the states that a search holds, so it fails instead.
        let config = DFA::config().cache_capacity(64 << 20).minimum_cache_clear_count(Some(0));
        let automaton = DFA::builder().configure(config).build(&translated).ok()?;
        Some(Self { source: source.into(), cache: automaton.create_cache(), automaton, sets })
    }

    fn start(&mut self) -> Option<Progress> {
        self.automaton.start_state(&mut self.cache, &start::Config::new()).ok().map(Progress::At)
    }

    fn advance(&mut self, from: Progress, character: char) -> Option<Progress> {
        let Progress::At(mut state) = from else { return Some(from) };
        for byte in character.encode_utf8(&mut [0; 4]).bytes() {
            state = self.automaton.next_state(&mut self.cache, state, byte).ok()?;
            if state.is_match() || state.is_dead() {
                return Some(Progress::Settled(state.is_match()));
            }
        }
        Some(Progress::At(state))
    }

    fn matches_at_end(&mut self, progress: Progress) -> Option<bool> {
        match progress {
            Progress::Settled(matches) => Some(matches),
            Progress::At(state) => {
                Some(self.automaton.next_eoi_state(&mut self.cache, state).ok()?.is_match())
            }
        }
    }

    fn matches(&mut self, text: &str) -> Option<bool> {
        let start = self.start()?;
        let end = text.chars().try_fold(start, |at, character| self.advance(at, character))?;
        self.matches_at_end(end)
    }
}

fn collect_sets(tree: &Hir, sets: &mut BTreeSet<Characters>) {
    match tree.kind() {
        HirKind::Literal(literal) => {
            sets.extend(String::from_utf8_lossy(&literal.0).chars().map(|it| vec![(it, it)]));
        }
        HirKind::Class(Class::Unicode(class)) => {
            sets.insert(class.iter().map(|range| (range.start(), range.end())).collect());
        }
        HirKind::Class(Class::Bytes(class)) => {
            sets.insert(class.iter().map(|r| (r.start().into(), r.end().into())).collect());
        }
        other => other.subs().iter().for_each(|part| collect_sets(part, sets)),
    }
}

/// One character from each group that no set tells apart.
fn alphabet(sets: &BTreeSet<Characters>) -> Vec<char> {
    let edges =
        sets.iter().flatten().flat_map(|&(first, last)| (last..=char::MAX).take(2).chain([first]));
    let holds = |set: &Characters, it: char| {
        set.get(set.partition_point(|range| range.1 < it)).is_some_and(|range| range.0 <= it)
    };
    let mut groups = FxHashSet::default();
    let candidates = READABLE.chars().chain('!'..='~').chain(edges).chain(['\0']);
    candidates
        .filter(|&it| groups.insert(sets.iter().map(|set| holds(set, it)).collect::<Vec<_>>()))
        .collect()
}

/// All that matters about the characters so far.
#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    progress: Vec<Progress>,
    /// Counted only up to the least length.
    length: usize,
    /// The text, while it is the start of an excluded string.
    text: Option<String>,
}

impl Solver {
    pub(super) fn pattern(&mut self, source: &str) -> Formula {
        let known = self.patterns.iter().position(|pattern| pattern.source == source);
        let at = known.or_else(|| {
            self.patterns.push(Pattern::new(source)?);
            Some(self.patterns.len() - 1)
        });
        match at {
            Some(at) => self.atom(Node::Matches(at)),
            None => self.opaque_schema(Type::String, &json!({ "pattern": source })),
        }
    }

    /// Whether `formula` is true of `text`. `None` if an automaton outgrew its memory.
    pub(super) fn holds_for(&mut self, formula: Formula, text: &str) -> Option<bool> {
        let formula = self.given(Type::String, formula);
        let truth = match self.node(formula) {
            Node::All(parts) => (parts.clone().into_iter())
                .try_fold(true, |all, part| Some(all && self.holds_for(part, text)?))?,
            Node::Text(it) => it == text,
            Node::MinSize(_, least) => text.chars().count() >= *least,
            &Node::Matches(at) => self.patterns[at].matches(text)?,
            _ => return Some(self.test(formula, &text.into())),
        };
        Some(truth == formula.is_positive())
    }

    pub(super) fn string(&mut self, facts: &[Formula]) -> Answer {
        let Some(sizes) = self.sizes(facts) else { return Answer::Nothing };
        let (mut patterns, mut excluded) = (Vec::new(), BTreeSet::new());
        for &fact in facts {
            match self.node(fact) {
                Node::Text(text) if fact.is_positive() => {
                    let (text, all) = (text.clone(), self.all(facts.iter().copied()));
                    return match self.holds_for(all, &text) {
                        Some(true) => Answer::Found(text.into()),
                        Some(false) => Answer::Nothing,
                        None => Answer::Unknown,
                    };
                }
                Node::Text(text) => drop(excluded.insert(text.clone())),
                Node::Matches(at) => patterns.push((*at, fact.is_positive())),
                _ => {}
            }
        }
        self.shortest(&patterns, &excluded, sizes).unwrap_or(Answer::Unknown)
    }

    /// A breadth-first search. Each pattern comes with whether it must match or must not.
    fn shortest(
        &mut self,
        patterns: &[(usize, bool)],
        excluded: &BTreeSet<String>,
        (least, most): (usize, usize),
    ) -> Option<Answer> {
        let mut sets: BTreeSet<_> =
            excluded.iter().flat_map(|text| text.chars()).map(|it| vec![(it, it)]).collect();
        sets.extend(patterns.iter().flat_map(|(at, _)| self.patterns[*at].sets.iter().cloned()));
        let alphabet = alphabet(&sets);
        let is_prefix = |text: &String| {
            excluded.range::<String, _>(text..).next().is_some_and(|it| it.starts_with(text))
        };
        let progress =
            patterns.iter().map(|(at, _)| self.patterns[*at].start()).collect::<Option<_>>()?;
        let start = State { progress, length: 0, text: Some(String::new()) };
        let mut seen = FxHashSet::from_iter([start.clone()]);
        // Each state with its true length, the state before it and the character between them.
        let mut queue = vec![(start, 0, 0, '\0')];
        let mut visited = 0;
        while let Some((state, length, ..)) = queue.get(visited).cloned() {
            self.spend(alphabet.len()).then_some(())?;
            let mut fits =
                length >= least && !state.text.as_ref().is_some_and(|it| excluded.contains(it));
            for (&(at, wanted), &progress) in patterns.iter().zip(&state.progress) {
                fits = fits && self.patterns[at].matches_at_end(progress)? == wanted;
            }
            if fits {
                let path = std::iter::successors(Some(visited), |&at| Some(queue[at].2));
                let backwards: Vec<_> = path.take(length).map(|at| queue[at].3).collect();
                return Some(Answer::Found(Value::String(backwards.iter().rev().collect())));
            }
            'characters: for &character in alphabet.iter().filter(|_| length < most) {
                let mut progress = Vec::new();
                for (&(at, wanted), &from) in patterns.iter().zip(&state.progress) {
                    match self.patterns[at].advance(from, character)? {
                        Progress::Settled(matches) if matches != wanted => continue 'characters,
                        next => progress.push(next),
                    }
                }
                let text = state.text.as_ref().map(|it| format!("{it}{character}"));
                let next =
                    State { progress, length: least.min(length + 1), text: text.filter(is_prefix) };
                if seen.insert(next.clone()) {
                    queue.push((next, length + 1, visited, character));
                }
            }
            visited += 1;
        }
        Some(Answer::Nothing)
    }
}
