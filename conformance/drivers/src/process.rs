//! One running driver: its lines, its standard error and its death.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use stocktake_endpoint::Activity;
use stocktake_spec::operation::Operation;
use stocktake_spec::outcome::Outcome;
use stocktake_spec::{Instant, Version};

use crate::Problem;
use crate::protocol::{Answer, Hello, PROTOCOL, Request};

const LINE_BYTES_MAX: u64 = 64 << 20;
const STDERR_BYTES_SHOWN: u64 = 4096;
const LINE_CHARS_SHOWN: usize = 300;

/// The process groups of the drivers that are running.
static GROUPS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Kills every driver and removes their folders, as this program is about to exit. Each driver has
/// a process group of its own, which the terminal's interrupt does not reach.
pub fn clean_up() {
    GROUPS.lock().iter().copied().for_each(kill_group);
    crate::scratch::remove();
}

fn kill_group(id: u32) {
    if let Some(group) = i32::try_from(id).ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// How to start a driver.
#[derive(Debug, Clone, PartialEq)]
pub struct Driver {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How long it may take to answer, or to send its next storage request.
    pub patience_seconds: u64,
}

impl Driver {
    /// The driver that `command` starts, with 30 seconds of patience.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), patience_seconds: 30 }
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.patience_seconds)
    }

    /// A command to give to [`Process::start`], perhaps with more variables.
    pub fn to_command(&self) -> Command {
        let mut command = Command::new(self.command.first().map_or("", String::as_str));
        command.args(self.command.iter().skip(1));
        command
    }
}

/// A running driver. Dropping it sends SIGKILL to it and to the processes that it started.
///
/// Each request has a blocking method. [`Self::send`] and [`Self::answer`] are the two halves, for
/// a caller that has other work in between.
pub struct Process {
    child: Child,
    requests: Sender<Vec<u8>>,
    lines: Receiver<Vec<u8>>,
    /// Where the thread that carries the lines is, in `/proc`.
    carrier: Option<PathBuf>,
    stderr: File,
    patience: Duration,
    /// The request that has yet to be answered.
    due: Option<Due>,
    calls: u64,
}

struct Due {
    label: String,
    answer: &'static str,
}

impl Process {
    /// Starts `command` and sends `hello`, without waiting. `on_line` is called, on another
    /// thread, whenever [`Self::answer`] has something new to say.
    pub fn start(
        mut command: Command,
        patience: Duration,
        on_line: impl Fn() + Send + 'static,
    ) -> Result<Self, Problem> {
        let program = command.get_program().to_string_lossy().into_owned();
        let failed = |error| Problem::new(format!("cannot start {program:?}: {error}"));
        // A file never fills up and blocks the driver, as a pipe would.
        let stderr = tempfile::Builder::new().append(true).tempfile().map_err(failed)?.into_file();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut child =
            command.stderr(stderr.try_clone().map_err(failed)?).spawn().map_err(failed)?;
        GROUPS.lock().insert(child.id());
        let pipes = child.stdin.take().zip(child.stdout.take());
        let ((requests, to_write), (read, lines)) = (mpsc::channel(), mpsc::channel());
        let (tell, told) = mpsc::channel();
        let mut process =
            Self { child, requests, lines, carrier: None, stderr, patience, due: None, calls: 0 };
        let carrying = std::thread::Builder::new().spawn(move || {
            let _ = tell.send(Activity::this_thread());
            if let Some((stdin, stdout)) = pipes {
                carry(stdin, stdout, &to_write, &read, on_line);
            }
        });
        carrying.map_err(failed)?;
        process.carrier = told.recv().ok().flatten();
        process.send(Request::Hello { protocol: PROTOCOL });
        Ok(process)
    }

    /// The operating system's id for it, which is also its group's.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// A watch on its threads.
    pub fn activity(&self) -> Activity {
        Activity::of(self.id(), self.carrier.iter().cloned().collect())
    }

    /// Whether a request has yet to be answered.
    pub fn is_busy(&self) -> bool {
        self.due.is_some()
    }

    /// Waits for the answer to the `hello` that [`Self::start`] sent.
    pub fn hello(&mut self) -> Result<Hello, Problem> {
        let answer = self.wait()?;
        self.greeting(answer)
    }

    pub(crate) fn greeting(&self, answer: Answer) -> Result<Hello, Problem> {
        let Answer::Hello(hello) = answer else { return Err(self.out_of_turn()) };
        hello.flaw().map_or(Ok(hello), |flaw| Err(self.problem(flaw)))
    }

    /// Makes it a new actor. Only the low 53 bits of `seed` are sent.
    pub fn open(
        &mut self,
        actor: &str,
        catalog: &str,
        replica: &str,
        seed: u64,
    ) -> Result<(), Problem> {
        self.send_open(actor, catalog, replica, seed);
        self.wait().map(drop)
    }

    pub(crate) fn send_open(&mut self, actor: &str, catalog: &str, replica: &str, seed: u64) {
        let _ = self.stderr.set_len(0);
        self.send(Request::Open { actor, catalog, replica, seed: seed % (1 << 53) });
    }

    /// Makes a call, and waits for its outcome.
    pub fn call(
        &mut self,
        now: Instant,
        reason: &str,
        operation: &Operation,
    ) -> Result<Outcome, Problem> {
        self.send_call(now, reason, operation);
        let answer = self.wait()?;
        self.outcome(answer)
    }

    /// The retained versions above `after`.
    pub fn observe(&mut self, after: u64) -> Result<Vec<Version>, Problem> {
        self.send(Request::Observe { after });
        let answer = self.wait()?;
        self.versions(answer)
    }

    /// Sends a call under the next id.
    pub fn send_call(&mut self, now: Instant, reason: &str, operation: &Operation) {
        self.send(Request::Call { id: self.calls + 1, now, reason, operation });
    }

    /// Sends a request. This never blocks.
    pub fn send(&mut self, request: Request<'_>) {
        let answer = match request {
            Request::Hello { .. } => "hello",
            Request::Open { .. } => "ready",
            Request::Observe { .. } => "versions",
            Request::Call { id, .. } => {
                self.calls = id;
                "reply"
            }
        };
        self.due = Some(Due { label: request.label(), answer });
        let mut line = serde_json::to_vec(&request).unwrap_or_default();
        line.push(b'\n');
        let _ = self.requests.send(line);
    }

    /// The answer that is due, if it comes within `timeout`.
    pub fn answer(&mut self, timeout: Duration) -> Option<Result<Answer, Problem>> {
        let answer = match self.lines.recv_timeout(timeout) {
            Err(RecvTimeoutError::Timeout) => return None,
            Ok(line) if !line.is_empty() => self.parse(&line),
            _ => Err(self.ending()),
        };
        Some(answer.map_err(|what| self.problem(what)).inspect(|_| self.due = None))
    }

    /// The outcome in the answer to a call.
    pub fn outcome(&self, answer: Answer) -> Result<Outcome, Problem> {
        let Answer::Reply { result, .. } = answer else { return Err(self.out_of_turn()) };
        Ok(result)
    }

    /// The versions in the answer to `observe`.
    pub fn versions(&self, answer: Answer) -> Result<Vec<Version>, Problem> {
        let Answer::Versions { versions } = answer else { return Err(self.out_of_turn()) };
        Ok(versions)
    }

    /// A problem with this process, with the end of its standard error.
    pub fn problem(&self, what: impl ToString) -> Problem {
        let length = self.stderr.metadata().map_or(0, |file| file.len());
        let mut tail = vec![0; length.min(STDERR_BYTES_SHOWN) as usize];
        let _ = self.stderr.read_exact_at(&mut tail, length.saturating_sub(STDERR_BYTES_SHOWN));
        Problem {
            what: what.to_string(),
            during: self.due.as_ref().map(|due| due.label.clone()),
            stderr: String::from_utf8_lossy(&tail).trim_end().into(),
        }
    }

    /// The problem of a driver that has taken too long.
    pub fn silence(&self) -> Problem {
        self.problem(format!(
            "it was silent for {} s; flush standard output after each answer, or allow longer \
             with --patience",
            self.patience.as_secs()
        ))
    }

    fn out_of_turn(&self) -> Problem {
        self.problem("it was asked for the answer to a request that it had not been sent")
    }

    pub(crate) fn wait(&mut self) -> Result<Answer, Problem> {
        self.answer(self.patience).unwrap_or_else(|| Err(self.silence()))
    }

    fn parse(&self, line: &[u8]) -> Result<Answer, String> {
        if line.len() as u64 > LINE_BYTES_MAX {
            return Err(format!("it wrote a line of more than {} MiB", LINE_BYTES_MAX >> 20));
        }
        let shown = || {
            let text = String::from_utf8_lossy(line);
            let mut rest = text.trim_end().chars();
            let start: String = rest.by_ref().take(LINE_CHARS_SHOWN).collect();
            format!("\n  > {start}{}", if rest.next().is_some() { "…" } else { "" })
        };
        let due = self.due.as_ref().map_or("", |due| due.answer);
        let answer =
            serde_json::from_slice(line).map_err(|error| {
                match serde_json::from_slice::<serde_json::Value>(line) {
                    Ok(value) if value.get("type").is_some() => {
                        format!("its answer does not fit the protocol: {error}{}", shown())
                    }
                    _ => format!(
                        "it printed a stray line; print to standard error instead{}",
                        shown()
                    ),
                }
            })?;
        match (&answer, due) {
            (Answer::Error { message }, _) => Err(format!("it reported an error: {message}")),
            (Answer::Reply { id, .. }, "reply") if *id != self.calls => {
                Err(format!("it replied with id {id} to the call with id {}", self.calls))
            }
            (Answer::Hello(_), "hello")
            | (Answer::Ready, "ready")
            | (Answer::Reply { .. }, "reply")
            | (Answer::Versions { .. }, "versions") => Ok(answer),
            _ => Err(format!("the answer due has the type {due:?}, and it wrote{}", shown())),
        }
    }

    /// How it went. The pipe closes a moment before the exit status can be had.
    fn ending(&mut self) -> String {
        for _ in 0..200 {
            match self.child.try_wait() {
                Ok(Some(status)) => return format!("it ended by itself, with {status}"),
                _ => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        "it closed its standard output".into()
    }
}

/// Writes each request and reads one line. An empty line stands for the end of the output.
fn carry(
    mut stdin: ChildStdin,
    stdout: ChildStdout,
    requests: &Receiver<Vec<u8>>,
    lines: &Sender<Vec<u8>>,
    on_line: impl Fn(),
) {
    let mut stdout = BufReader::new(stdout);
    for request in requests {
        // If the driver has gone, what it last printed says more than the broken pipe does.
        let _ = stdin.write_all(&request);
        let mut line = Vec::new();
        let _ = stdout.by_ref().take(LINE_BYTES_MAX + 1).read_until(b'\n', &mut line);
        let _ = lines.send(line);
        on_line();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        kill_group(self.id());
        GROUPS.lock().remove(&self.id());
        let _ = self.child.wait();
    }
}
