//! Whether a client has finished sending.
//!
//! A client may send several requests at once. If the scheduler chose among those that happened
//! to have arrived, no run could be repeated. So it waits until every thread of the client is
//! asleep, which Linux reports in `/proc`.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where threads cannot be watched, silence for this long has to do.
const QUIET: Duration = Duration::from_millis(3);
/// A thread that runs this long while a request waits is probably never going to sleep.
const BUSY_MAX: Duration = Duration::from_secs(2);

/// The threads whose work can lead to a request. The default watches none, and goes by silence.
#[derive(Debug, Default)]
pub struct Activity {
    process: Option<PathBuf>,
    others: Vec<PathBuf>,
    /// The thread last seen running, which is the cheapest one to ask again.
    busy: Option<PathBuf>,
}

impl Activity {
    /// Watches a process and its descendants, and also the `others`, each a [`Self::this_thread`].
    pub fn of(process_id: u32, others: Vec<PathBuf>) -> Self {
        let process = PathBuf::from(format!("/proc/{process_id}"));
        Self { process: process.join("schedstat").exists().then_some(process), others, busy: None }
    }

    /// Names the calling thread, where threads can be watched.
    pub fn this_thread() -> Option<PathBuf> {
        fs::canonicalize("/proc/thread-self").ok()
    }

    /// Whether the client will send nothing more until it hears. `quiet` is the time since a byte
    /// last moved.
    pub(crate) fn is_idle(&mut self, quiet: Duration) -> bool {
        if quiet > BUSY_MAX && self.busy.is_some() {
            self.process = None;
        }
        let Some(process) = &self.process else { return quiet >= QUIET };
        if self.busy.as_deref().is_some_and(is_running) {
            return false;
        }
        let mut threads = self.others.clone();
        collect_threads(process, &mut threads);
        // The threads are read one by one, so one may wake another that has been passed and then
        // sleep. It would have used processor time, so that is compared before and after.
        let times = || threads.iter().map(|t| read(t, "schedstat")).collect::<Vec<_>>();
        let before = times();
        self.busy = threads.iter().find(|thread| is_running(thread)).cloned();
        if self.busy.is_some() || before != times() {
            return false;
        }
        // Or it may have started a new thread just before its time was first read.
        let mut again = self.others.clone();
        collect_threads(process, &mut again);
        again == threads
    }
}

fn collect_threads(process: &Path, threads: &mut Vec<PathBuf>) {
    for thread in fs::read_dir(process.join("task")).into_iter().flatten().flatten() {
        for child in read(&thread.path(), "children").split_whitespace() {
            collect_threads(&Path::new("/proc").join(child), threads);
        }
        threads.push(thread.path());
    }
}

/// Runnable, or waiting for a disk. The state follows the name, which may hold anything.
fn is_running(thread: &Path) -> bool {
    read(thread, "stat").rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
}

/// Empty if the thread has gone. One `read` gives a whole file of this size.
fn read(thread: &Path, file: &str) -> String {
    let mut buffer = [0; 1024];
    let length = fs::File::open(thread.join(file)).and_then(|mut file| file.read(&mut buffer));
    String::from_utf8_lossy(&buffer[..length.unwrap_or(0)]).into_owned()
}
