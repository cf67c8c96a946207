//! The broken backends that only disk mode can catch: the reference, on a folder that lacks a sync.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use serde_json::Value;
use stocktake_broken::{About, Broken};
use stocktake_drivers::{Candidate, Driver, Mode};
use stocktake_suite::harness::Problem;

/// The rule that they break.
pub const RULE: &str = "durable-commit";

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Unsynced {
    NoFileFsync,
    NoDirectoryFsync,
}

pub fn broken() -> impl Iterator<Item = Broken> {
    Unsynced::value_variants().iter().map(|&bug| {
        Broken::suite(bug.about(), move |trial| trial(&bug.candidate()?.suite(Mode::Disk)?))
    })
}

impl Unsynced {
    fn about(self) -> About {
        let (name, mistake) = match self {
            Self::NoFileFsync => ("no-file-fsync", "It names a file without syncing its bytes"),
            Self::NoDirectoryFsync => {
                ("no-directory-fsync", "It syncs each file, but not the folder that names it")
            }
        };
        About { name, mistake, source: "apache/arrow-rs-object-store#643", rule: RULE }
    }

    pub fn name(self) -> &'static str {
        self.about().name
    }

    /// The one that a trace was saved from, if any.
    pub fn of_recipe(recipe: &Value) -> Option<Self> {
        Self::from_str(recipe.get("driver")?.as_str()?, false).ok()
    }

    /// This program, as its driver.
    pub fn candidate(self) -> Result<Candidate, Problem> {
        let program = std::env::current_exe().map_err(Problem::new)?;
        let driver = Driver::new([&program.to_string_lossy(), "driver", "--broken", self.name()]);
        crate::driver::greet(&driver).map_err(Problem::new)
    }

    /// A put under `top` that is right but for the one sync. Its caller makes one at a time.
    pub fn put(self, top: &Path, path: &str, bytes: &[u8], replaces: bool) -> io::Result<()> {
        let target = top.join(path);
        let temporary = target.with_file_name(format!(".{}.tmp", std::process::id()));
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::create(&temporary)?;
        file.write_all(bytes)?;
        if self != Self::NoFileFsync {
            file.sync_all()?;
        }
        if replaces {
            fs::rename(&temporary, &target)?;
        } else {
            let linked = fs::hard_link(&temporary, &target);
            fs::remove_file(&temporary).and(linked)?;
        }
        if self != Self::NoDirectoryFsync {
            for folder in target.ancestors().skip(1).take_while(|folder| folder.starts_with(top)) {
                File::open(folder)?.sync_all()?;
            }
        }
        Ok(())
    }
}
