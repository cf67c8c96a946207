//! `compatibility.json`: each kind's version, and the migrators and waivers that cover a break.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde::Deserialize;
use stocktake_spec::document::FormatVersion;

use crate::finding::Remedy;
use crate::side::Side;
use crate::{Check, Finding, Kind, Level, Result};

const FILE: &str = "compatibility.json";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stated {
    format: u32,
    #[serde(default)]
    versions: BTreeMap<String, FormatVersion>,
    #[serde(default)]
    migrators: Vec<Migrator>,
    #[serde(default)]
    waivers: Vec<Waiver>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Migrator {
    kind: String,
    from: u32,
    to: u32,
    /// From the top of the repository.
    path: String,
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Waiver {
    finding: String,
    reason: String,
    reviewed_by: String,
}

pub struct Compatibility<'a> {
    side: &'a Side,
    base: Stated,
    new: Stated,
}

impl Stated {
    fn read(side: &Side) -> Result<Self> {
        #[derive(Deserialize)]
        struct Numbered {
            format: u32,
        }
        if let Some(Numbered { format: other @ (0 | 2..) }) = side.json(FILE)? {
            return Err(
                side.unusable(FILE, format!("it has format {other}, and this release reads 1"))
            );
        }
        let stated: Self = side.json(FILE)?.unwrap_or_default();
        let is_blank =
            |it: &&Waiver| it.reason.trim().is_empty() || it.reviewed_by.trim().is_empty();
        if let Some(Waiver { finding, .. }) = stated.waivers.iter().find(is_blank) {
            let why = format!("the waiver of {finding:?} needs both a reason and reviewed_by");
            return Err(side.unusable(FILE, why));
        }
        Ok(stated)
    }
}

impl<'a> Compatibility<'a> {
    pub fn read(base: &Side, new: &'a Side) -> Result<Self> {
        Ok(Self { side: new, new: Stated::read(new)?, base: Stated::read(base)? })
    }

    /// Adds the findings about versions, and accepts those that a migrator or a waiver covers.
    pub fn judge(&self, kinds: &[Kind], findings: &mut Vec<Finding>) {
        let file = self.side.full(FILE);
        for kind in kinds {
            self.judge_version(kind, findings);
        }
        for finding in findings.iter_mut().filter(|finding| finding.level < Level::Accepted) {
            match (finding.remedy, self.waiver(&finding.id)) {
                (Remedy::Waiver, Some(cover)) => accept(finding, &cover),
                (Remedy::Waiver, None) => {
                    finding.advice += &format!(" Or waive {:?} in {file}.", finding.id);
                }
                (Remedy::MajorVersion, _) => {
                    finding.advice += &format!(" Or raise the major version in {file}.");
                }
                (Remedy::None, _) => {}
            }
        }
        for (at, waiver) in self.new_waivers() {
            let id = &waiver.finding;
            let message = match findings.iter().find(|finding| finding.id == *id) {
                Some(finding) if finding.remedy == Remedy::Waiver => continue,
                Some(_) => format!("The waiver of {id:?} has no effect: it cannot be waived."),
                None => format!("The waiver of {id:?} matches no finding."),
            };
            let position = self.side.position(FILE, &format!("/waivers/{at}"));
            let finding = Finding::new(
                (Level::Reminder, Check::Version),
                &format!("waiver:{at}"),
                position,
                message,
            );
            findings.push(finding.advising(Remedy::None, "Correct or remove it."));
        }
    }

    /// A waiver covers only the change that adds it, so it cannot hide a later one.
    fn new_waivers(&self) -> impl Iterator<Item = (usize, &Waiver)> {
        self.new
            .waivers
            .iter()
            .enumerate()
            .filter(|(_, waiver)| !self.base.waivers.contains(waiver))
    }

    fn waiver(&self, id: &str) -> Option<String> {
        let (_, Waiver { reason, reviewed_by, .. }) =
            self.new_waivers().find(|it| it.1.finding == id)?;
        Some(format!("Waived, reviewed by {reviewed_by}: {reason}"))
    }

    fn judge_version(&self, kind: &Kind, findings: &mut Vec<Finding>) {
        let (name, file) = (&kind.name, self.side.full(FILE));
        let [before, after] = [&self.base, &self.new].map(|side| side.versions.get(name).copied());
        let finding = |level, subject: &str, message, advice: &str| {
            let position = match self.new.format {
                0 => kind.position.clone(),
                _ => self.side.position(FILE, &crate::pointer::child("/versions", name)),
            };
            Finding::new((level, Check::Version), &format!("{name}:{subject}"), position, message)
                .about(name)
                .advising(Remedy::None, advice)
        };
        let is_break =
            |it: &Finding| it.remedy == Remedy::MajorVersion && it.kind.as_ref() == Some(name);
        let breaks = findings.iter().any(is_break);
        match (before, after) {
            (Some(before), _) if after < Some(before) => {
                let after = after.map_or("none".into(), |after| after.to_string());
                let message = format!("The {name} version goes back from {before} to {after}.");
                findings.push(finding(Level::Fail, "lowered", message, "Restore it, or rebase."));
            }
            (Some(before), Some(after)) if after.major > before.major => {
                let message =
                    format!("The {name} version goes from {before} to {after}, a new major one.");
                let advice = format!("Name a migrator from {} to {}.", before.major, after.major);
                let mut major = finding(Level::Fail, "major", message, &advice);
                major.remedy = Remedy::Waiver;
                let migrator = self.migrator(name, before.major, after.major, &mut major.details);
                if let Some(cover) = migrator.or_else(|| self.waiver(&major.id)) {
                    accept(&mut major, &cover);
                    findings.iter_mut().filter(|it| is_break(it)).for_each(|it| accept(it, &cover));
                }
                findings
                    .iter_mut()
                    .filter(|it| is_break(it))
                    .for_each(|it| it.remedy = Remedy::None);
                findings.push(major);
                if kind.overlaps {
                    let message = format!(
                        "Old readers cannot tell every {after} {name} document from a {before} one."
                    );
                    let advice = "Require a version field that the base's schema refuses.";
                    findings.push(finding(Level::Reminder, "unmarked", message, advice));
                }
            }
            (Some(before), Some(after)) if after > before && breaks => {
                let message = format!(
                    "The {name} version {after} is a minor one, but it does more than add optional fields."
                );
                findings.push(finding(
                    Level::Fail,
                    "minor",
                    message,
                    "Undo the rest, or raise the major version.",
                ));
            }
            _ if !breaks
                && !kind.added_fields.is_empty()
                && (after.is_none() || after == before) =>
            {
                let fields = kind.added_fields.join(", ");
                let message = format!(
                    "The {name} schema gains {fields}, and its minor version was not raised."
                );
                let advice = match after {
                    Some(FormatVersion { major, minor }) => {
                        format!("Make it {major}.{} in {file}.", u64::from(minor) + 1)
                    }
                    None => format!("State it in {file}."),
                };
                findings.push(finding(Level::Reminder, "not-raised", message, &advice));
            }
            _ => {}
        }
    }

    fn migrator(
        &self,
        kind: &str,
        from: u32,
        to: u32,
        problems: &mut Vec<String>,
    ) -> Option<String> {
        let fits = |it: &&Migrator| (it.kind.as_str(), it.from, it.to) == (kind, from, to);
        let Migrator { path, .. } = self.new.migrators.iter().find(fits)?;
        let is_inside = Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if is_inside && self.side.top.join(path).is_file() {
            return Some(format!("Migrated by {path}."));
        }
        problems.push(format!("the migrator {path:?} is not a file in the repository"));
        None
    }
}

fn accept(finding: &mut Finding, cover: &str) {
    finding.level = Level::Accepted;
    finding.advice = cover.into();
}
