//! A run saved so that it can be made again.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stocktake_faults::{Guided, Step};

use super::{Detail, Problem, Run, Suite, Violation};

const FORMAT: u32 = 1;
const BYTES_MAX: u64 = 64 << 20;

/// A scenario with every step that it took. It needs no seed, so it outlives the generator.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub trace_format: u32,
    pub suite: String,
    /// The backend's [recipe](Suite::recipe).
    pub backend: Value,
    /// What the run found when it was saved.
    pub violation: Option<Violation>,
    pub scenario: Value,
    pub steps: Vec<Step>,
}

/// Why a file cannot be replayed.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("cannot read it: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("it is over the limit of 64 MiB, so it is not a trace that `stocktake check` saved")]
    TooLarge,
    #[error("it is not a trace ({0}). Give a file that `stocktake check` saved")]
    Malformed(#[from] serde_json::Error),
    #[error("it has trace format {0}, and this release reads {FORMAT}. Upgrade stocktake")]
    Later(u32),
}

impl Trace {
    /// The trace of `run`.
    pub fn of<S: Suite>(suite: &S, scenario: &S::Scenario, run: &Run) -> Self {
        Self {
            trace_format: FORMAT,
            suite: S::NAME.into(),
            backend: suite.recipe(),
            violation: run.violation.clone(),
            scenario: serde_json::to_value(scenario).expect("scenarios have string keys only"),
            steps: run.steps(),
        }
    }

    /// Reads a saved trace.
    pub fn read(path: &Path) -> Result<Self, TraceError> {
        if std::fs::metadata(path)?.len() > BYTES_MAX {
            return Err(TraceError::TooLarge);
        }
        std::fs::read_to_string(path)?.parse()
    }

    /// The text to save: JSON, with each step on a line of its own.
    pub fn to_text(&self) -> String {
        let text = |value: Result<String, _>| value.expect("traces have string keys only");
        let head = text(serde_json::to_string_pretty(&Self { steps: Vec::new(), ..self.clone() }));
        let steps = self.steps.iter().map(|step| text(serde_json::to_string(step)));
        let steps = steps.collect::<Vec<_>>().join(",\n    ");
        format!("{}[\n    {steps}\n  ]\n}}\n", head.trim_end_matches("[]\n}"))
    }

    /// Follows its steps on `suite`, as closely as the backend now allows.
    pub fn replay<S: Suite>(&self, suite: &S) -> Result<Run, Problem> {
        let scenario = S::Scenario::deserialize(&self.scenario).map_err(|error| {
            Problem(format!("the trace's scenario is not one of the {} suite: {error}", S::NAME))
        })?;
        suite.run(&scenario, &mut Guided::new(&self.steps), Detail::Story)
    }
}

impl std::str::FromStr for Trace {
    type Err = TraceError;

    fn from_str(text: &str) -> Result<Self, TraceError> {
        #[derive(Deserialize)]
        struct Versioned {
            trace_format: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Versioned>(text)?.trace_format {
            FORMAT => Ok(serde_json::from_str(text)?),
            other => Err(TraceError::Later(other)),
        }
    }
}
