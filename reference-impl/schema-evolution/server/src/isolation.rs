//! Runs stored layouts in a child process, so that one that eats memory takes only itself down.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use refschema_engine::report::{Layout, Renderer};
use refschema_engine::{ErrorKind, Result};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

const TIME_MAX: Duration = Duration::from_secs(20);
const CHILDREN_MAX: usize = 2;

/// Renders each layout with `PROGRAM render-layout`.
pub struct Isolated {
    program: PathBuf,
    turns: Semaphore,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Html(String),
    Invalid(String),
    OverBudget(String),
}

impl Isolated {
    /// `program` is the `refschema` binary.
    pub fn new(program: PathBuf) -> Self {
        Self { program, turns: Semaphore::new(CHILDREN_MAX) }
    }

    /// `None` if the child died or ran out of time.
    async fn ask(&self, layout: &Layout) -> io::Result<Option<Reply>> {
        let _turn = self.turns.acquire().await;
        let mut command = Command::new(&self.program);
        command.arg("render-layout").env_clear().kill_on_drop(true);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        if let Some(mut input) = child.stdin.take() {
            input.write_all(&serde_json::to_vec(layout)?).await?;
        }
        let Ok(output) = tokio::time::timeout(TIME_MAX, child.wait_with_output()).await else {
            return Ok(None);
        };
        Ok(serde_json::from_slice(&output?.stdout).ok())
    }
}

#[async_trait]
impl Renderer for Isolated {
    async fn render(&self, layout: Layout) -> Result<String> {
        let (kind, message) = match self.ask(&layout).await {
            Ok(Some(Reply::Html(html))) => return Ok(html),
            Ok(Some(Reply::Invalid(message))) => (ErrorKind::Invalid, message),
            Ok(Some(Reply::OverBudget(message))) => (ErrorKind::OverBudget, message),
            Ok(None) => {
                (ErrorKind::Invalid, "the layout ran out of memory or time; simplify it".into())
            }
            Err(error) => {
                (ErrorKind::Storage, format!("cannot run {}: {error}", self.program.display()))
            }
        };
        Err(kind.because(message))
    }
}

/// The child's side: renders the layout on standard input.
pub fn render_layout() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    for (resource, bytes) in
        [(rustix::process::Resource::Data, 1 << 30), (rustix::process::Resource::Core, 0)]
    {
        let ceiling = rustix::process::getrlimit(resource).maximum;
        let limit = Some(ceiling.map_or(bytes, |ceiling| ceiling.min(bytes)));
        rustix::process::setrlimit(
            resource,
            rustix::process::Rlimit { current: limit, maximum: limit },
        )?;
    }
    let layout: Layout = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let reply = match layout.run() {
        Ok(html) => Reply::Html(html),
        Err(error) if error.kind == ErrorKind::OverBudget => Reply::OverBudget(error.message),
        Err(error) => Reply::Invalid(error.message),
    };
    io::stdout().write_all(&serde_json::to_vec(&reply)?)
}
