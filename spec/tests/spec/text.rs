//! The pages say what the data and the types say.

use std::collections::BTreeSet;

use stocktake_spec::model::{Guard, Table};
use stocktake_spec::operation::Profile;
use stocktake_spec::outcome::Code;
use stocktake_spec::rules::{self, Rule};

use crate::{in_spec, page};

/// The cells of the first table under `heading`, without its header or any backticks.
pub fn rows(name: &str, heading: &str) -> Vec<Vec<String>> {
    let text = page(name);
    let section = text.lines().skip_while(|line| *line != heading).skip(1);
    let table = section.take_while(|line| !line.starts_with('#'));
    let table = table.skip_while(|line| !line.starts_with("|---")).skip(1);
    let rows = table.take_while(|line| line.starts_with('|'));
    let cells = |row: &str| {
        let cells = row[1..row.len() - 1].split('|');
        cells.map(|cell| cell.trim().replace('`', "")).collect()
    };
    rows.map(cells).collect()
}

pub fn names(name: &str, heading: &str) -> Vec<String> {
    rows(name, heading).into_iter().map(|mut row| row.remove(0)).collect()
}

pub fn words<T: ToString>(all: &[T]) -> Vec<String> {
    all.iter().map(T::to_string).collect()
}

#[test]
fn the_rules_in_the_text_are_the_rules_in_the_code() {
    let stated: Vec<_> = rules::statements(rules::TEXT).iter().map(|rule| rule.id).collect();
    assert_eq!(stated, words(Rule::ALL));
    let profiles: BTreeSet<_> = Rule::ALL.iter().map(|rule| rule.profile()).collect();
    assert_eq!(Vec::from_iter(profiles), Profile::ALL);
    assert_eq!(names("README.md", "## Profiles"), words(Profile::ALL));
}

#[test]
fn the_transitions_in_the_text_are_those_that_the_model_runs() {
    let from_data = Table::current().transitions.iter().map(|row| {
        let guards = words(&row.guards).join(", ");
        vec![row.operation.to_string(), row.from.to_string(), row.to.to_string(), guards]
    });
    assert_eq!(rows("transitions.md", "# Transitions"), Vec::from_iter(from_data));
}

#[test]
fn the_guards_in_the_text_are_those_that_the_model_runs() {
    let from_data = Table::current().guards.iter().map(|guard| {
        vec![guard.name.to_string(), guard.holds_when.replace('`', ""), guard.rule.to_string()]
    });
    assert_eq!(rows("transitions.md", "## Guards"), Vec::from_iter(from_data));
    assert_eq!(names("transitions.md", "## Guards"), words(Guard::ALL));
}

#[test]
fn the_refusal_codes_in_the_text_are_those_in_the_code() {
    let stated = BTreeSet::from_iter(names("operations.md", "## Refusal codes"));
    assert_eq!(stated, BTreeSet::from_iter(words(Code::ALL)));
}

#[test]
fn every_amendment_that_is_cited_exists() {
    let amendments = page("amendments.md");
    let headings = amendments.lines().filter_map(|line| line.strip_prefix("## ")?.split_once('.'));
    let numbers: Vec<usize> = headings.map(|(number, _)| number.parse().unwrap()).collect();
    assert_eq!(numbers, Vec::from_iter(1..=numbers.len()));

    let protocol = page("protocol.md");
    let in_brackets = protocol.split('[').filter_map(|rest| Some(rest.split_once(']')?.0));
    let in_rules = Rule::ALL.iter().filter_map(|r| r.statement().source.split("Amendment").nth(1));
    let cited: Vec<usize> = (in_brackets.chain(in_rules))
        .flat_map(|text| text.split([' ', ',']).filter_map(|word| word.parse().ok()))
        .collect();
    assert!(cited.len() > numbers.len());
    assert_eq!(cited.iter().find(|number| !numbers.contains(number)), None);
}

#[test]
fn every_link_leads_somewhere() {
    let files = std::fs::read_dir(in_spec("")).unwrap();
    let files = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    for name in files.filter(|name| name.ends_with(".md")) {
        let text = page(&name);
        for link in text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { &name } else { file };
            assert!(in_spec(file).exists(), "{name} links to {link}");
            let is_anchor = |line: &str| {
                let title = line.trim_start_matches('#').trim().to_lowercase();
                line.starts_with('#') && title.replace('`', "").replace(' ', "-") == anchor
            };
            assert!(anchor.is_empty() || page(file).lines().any(is_anchor), "{name}: {link}");
        }
    }
}
