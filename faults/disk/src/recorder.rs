//! Running a command under `strace`, and turning its system calls into changes.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::NamedTempFile;

use crate::Disk;
use crate::disk::{Change, Node};
use crate::line::{Descriptor, Line, path_of};

/// A `?` marks a call that some processors lack.
const TRACED: &str = "trace=?open,?creat,openat,?openat2,?mkdir,mkdirat,?link,linkat,?rename,\
    ?renameat,renameat2,?unlink,unlinkat,?rmdir,write,writev,pwrite64,pwritev,lseek,truncate,\
    ftruncate,fsync,fdatasync,sync,syncfs";
/// Only the model needs a sync, and a real one takes milliseconds.
const SKIPPED: &str = "inject=fsync,fdatasync,sync,syncfs:retval=0";
const WRITE_BYTES_MAX: &str = "16777216";

/// Whether commands can be recorded here, or why not.
pub fn strace_works() -> Result<(), String> {
    let tried = Recorder::new()
        .and_then(|recorder| recorder.wrap(&Command::new("true")).stdin(Stdio::null()).output());
    match tried {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!(
            "it needs strace 5.3 or later, with leave to trace its own child, and strace said: {}",
            String::from_utf8_lossy(&output.stderr).trim_end()
        )),
        Err(error) => Err(format!("it needs Linux, with strace installed ({error})")),
    }
}

#[derive(Clone, Copy)]
struct Open {
    node: Node,
    offset: usize,
    appends: bool,
    syncs: bool,
}

/// The record of one command, with its threads and children.
pub struct Recorder {
    log: NamedTempFile,
    /// The start of a line whose end has yet to be written.
    unread: String,
    working_folder: PathBuf,
    open: BTreeMap<u32, Open>,
}

impl Recorder {
    /// A recorder for a command that will run in this process's working folder.
    pub fn new() -> io::Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    /// The same, with its log in `folder`.
    pub fn within(folder: &Path) -> io::Result<Self> {
        let (log, working_folder) = (NamedTempFile::new_in(folder)?, std::env::current_dir()?);
        Ok(Self { log, unread: String::new(), working_folder, open: BTreeMap::new() })
    }

    /// A command that runs the program and arguments of `command`, and records them here. Their
    /// syncs are recorded and not carried out.
    pub fn wrap(&self, command: &Command) -> Command {
        let mut strace = Command::new("strace");
        strace.args(["-f", "-y", "-xx", "-z", "-qq", "-A", "--seccomp-bpf", "-s", WRITE_BYTES_MAX]);
        strace.args(["-e", "signal=none", "-e", TRACED, "-e", SKIPPED, "-o"]).arg(self.log.path());
        strace.arg("--").arg(command.get_program()).args(command.get_args());
        strace
    }

    /// Forgets what has been recorded, before the command moves to another [`Disk`].
    pub fn clear(&mut self) -> io::Result<()> {
        self.open.clear();
        self.unread.clear();
        self.log.as_file().set_len(0)?;
        self.log.rewind()
    }

    /// Adds to `disk` the calls that have returned since the last time, where they concern it.
    pub fn play_into(&mut self, disk: &mut Disk) -> io::Result<()> {
        let mut text = std::mem::take(&mut self.unread);
        self.log.read_to_string(&mut text)?;
        self.unread = text.split_off(text.rfind('\n').map_or(0, |at| at + 1));
        for line in text.lines().filter_map(Line::parse) {
            self.play(&line, disk);
        }
        Ok(())
    }

    /// `None` is a call that does not concern `disk`.
    fn play(&mut self, line: &Line, disk: &mut Disk) -> Option<()> {
        let Line { call, .. } = *line;
        // A call whose name has `at` puts a folder before each path.
        let has_folders = call.ends_with("at") || call.ends_with("at2");
        let place = |nth: usize| match has_folders {
            true => Some(Descriptor::parse(line.argument(2 * nth))?.path)
                .map(|folder| folder.join(path_of(line.argument(2 * nth + 1)))),
            false => Some(self.working_folder.join(path_of(line.argument(nth)))),
        };
        let inside = |nth: usize| relative(&place(nth)?, disk);
        let (path, change) = match call {
            "open" | "creat" | "openat" | "openat2" => return self.opened(line, disk),
            "mkdir" | "mkdirat" => {
                let path = inside(0)?;
                let to = Some(disk.name(&path)?);
                (path, Change::Naming { node: disk.new_node(None), from: None, to })
            }
            "link" | "linkat" => {
                let (source, path) = (place(0)?, inside(1)?);
                let number = match source.strip_prefix("/proc/self/fd") {
                    Ok(number) => number.to_str()?.parse().ok(),
                    Err(_) if !line.has_flag("AT_EMPTY_PATH") => None,
                    Err(_) => Descriptor::parse(line.argument(0))?.number,
                };
                let node = match number {
                    Some(number) => self.open.get(&number)?.node,
                    None => disk.find(&inside(0)?)?,
                };
                let to = Some(disk.name(&path)?);
                (path, Change::Naming { node, from: None, to })
            }
            "rename" | "renameat" | "renameat2" => {
                let (source, target) = (inside(0)?, inside(1));
                let (from, to) = (disk.name(&source), target.as_ref().and_then(|p| disk.name(p)));
                let node = disk.find(&source)?;
                (target.unwrap_or(source), Change::Naming { node, from, to })
            }
            "unlink" | "unlinkat" | "rmdir" => {
                let path = inside(0)?;
                let (node, from) = (disk.find(&path)?, disk.name(&path));
                (path, Change::Naming { node, from, to: None })
            }
            "truncate" => {
                let path = inside(0)?;
                let (node, length) = (disk.find(&path)?, line.counted_back(0).parse().ok()?);
                (path, Change::Resize { node, length })
            }
            "sync" | "syncfs" => (PathBuf::new(), Change::Sync(None)),
            _ => return self.used(line, disk),
        };
        disk.record(call, &path, change);
        Some(())
    }

    fn opened(&mut self, line: &Line, disk: &mut Disk) -> Option<()> {
        let descriptor = Descriptor::parse(line.result)?;
        let path = relative(&descriptor.path, disk)?;
        let is_creat = line.call == "creat";
        let node = match disk.find(&path) {
            _ if line.has_flag("O_TMPFILE") => disk.new_node(Some(Vec::new())),
            Some(node) => node,
            None if is_creat || line.has_flag("O_CREAT") => {
                let (to, node) = (Some(disk.name(&path)?), disk.new_node(Some(Vec::new())));
                disk.record("open", &path, Change::Naming { node, from: None, to });
                node
            }
            None => return None,
        };
        if (is_creat || line.has_flag("O_TRUNC")) && disk.length(node) > 0 {
            disk.record("open", &path, Change::Resize { node, length: 0 });
        }
        let syncs = line.has_flag("O_SYNC") || line.has_flag("O_DSYNC");
        let open = Open { node, offset: 0, appends: line.has_flag("O_APPEND"), syncs };
        self.open.insert(descriptor.number?, open);
        Some(())
    }

    /// A call whose first argument is an open file.
    fn used(&mut self, line: &Line, disk: &mut Disk) -> Option<()> {
        let Descriptor { number, path, is_nameless } = Descriptor::parse(line.argument(0))?;
        let (number, path) = (number?, relative(&path, disk)?);
        let known = self.open.get(&number).copied();
        let node = if is_nameless { known?.node } else { disk.find(&path)? };
        // A descriptor that was duplicated or inherited is taken to stand at the end.
        let copy = Open { node, offset: disk.length(node), appends: false, syncs: false };
        let mut open = known.filter(|open| open.node == node).unwrap_or(copy);
        let result = || line.result.split(' ').next()?.parse::<usize>().ok();
        let change = match line.call {
            "lseek" => {
                open.offset = result()?;
                None
            }
            "ftruncate" => {
                Some(Change::Resize { node, length: line.counted_back(0).parse().ok()? })
            }
            "fsync" | "fdatasync" => Some(Change::Sync(Some(node))),
            call => {
                let (mut bytes, is_placed) = (line.bytes(), call.starts_with('p'));
                bytes.truncate(result()?);
                let offset = match is_placed {
                    _ if open.appends => disk.length(node),
                    true => line.counted_back(0).parse().ok()?,
                    false => open.offset,
                };
                open.offset = if is_placed { open.offset } else { offset + bytes.len() };
                Some(Change::Write { node, offset, bytes })
            }
        };
        self.open.insert(number, open);
        disk.record(line.call, &path, change?);
        if open.syncs {
            disk.record(line.call, &path, Change::Sync(Some(node)));
        }
        Some(())
    }
}

/// `path` from the top of `disk`, if it is there.
fn relative(path: &Path, disk: &Disk) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain.strip_prefix(&disk.top).ok().map(Into::into)
}
