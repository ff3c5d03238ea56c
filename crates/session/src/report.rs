//! What processes tell `anygpu run`: the kernels that they run, and what went wrong.
//!
//! Each process owns some files in the folder that [`env::REPORT`] names:
//!
//! - `.status` holds the process id, the number of kernels started, and the names of those running, each ended by a
//!   NUL. It changes whenever a kernel starts or ends, so it is mapped into memory, where that costs no system call.
//! - `.unimplemented` gains a line, a JSON string, for each call or instruction that was reached and refused.
//! - `.finding` holds one [`Finding`], and is replaced as its count grows.
//! - `.failure` holds one [`Failure`], and is replaced when the program learns of it.
//! - `.costs` holds [what each kernel has cost](crate::costs).

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::DerefMut;
use std::path::{Path, PathBuf};

use anygpu_device::env;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::costs::{self, Cost};
use crate::finding::{self, Finding};
use crate::stem::new_stem;

/// Room for the names of many kernels. Any beyond it are cut off.
const STATUS_BYTES: usize = 16 << 10;

/// A file's bytes, such that writing them writes the file.
pub type Mapped = Box<dyn DerefMut<Target = [u8]> + Send>;

/// A kernel that faulted, or code that could not be loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: String,
    /// Whether a call has returned its error to the program.
    pub reported: bool,
}

#[derive(Default)]
struct Status {
    process: u32,
    started: u64,
    running: Vec<String>,
}

impl Status {
    fn write(&self, mut bytes: &mut [u8]) -> io::Result<()> {
        bytes.write_all(&self.process.to_le_bytes())?;
        bytes.write_all(&self.started.to_le_bytes())?;
        for name in &self.running {
            bytes.write_all(name.as_bytes())?;
            bytes.write_all(&[0])?;
        }
        bytes.write_all(&[0])
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let (&process, bytes) = bytes.split_first_chunk()?;
        let (&started, names) = bytes.split_first_chunk()?;
        let names = names.split(|&byte| byte == 0).take_while(|name| !name.is_empty());
        let running = names.map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        let status = Self { process: u32::from_le_bytes(process), started: u64::from_le_bytes(started), running };
        (status.process != 0).then_some(status)
    }
}

/// A process's side. Outside `anygpu run` it does nothing, and a failure to write never disturbs the program.
#[derive(Default)]
pub struct Reporter(Option<Mutex<Files>>);

struct Files {
    /// Their path, without an extension.
    stem: PathBuf,
    unimplemented: BTreeSet<String>,
    status_bytes: Mapped,
    status: Status,
}

/// Counts as a running kernel until dropped.
pub struct Running<'a> {
    reporter: &'a Reporter,
    name: &'a str,
}

impl Reporter {
    pub fn from_env(map: fn(&File) -> io::Result<Mapped>) -> Self {
        std::env::var_os(env::REPORT).and_then(|folder| Self::open(Path::new(&folder), map).ok()).unwrap_or_default()
    }

    /// The caller supplies the mapping, which takes `unsafe`.
    pub fn open(folder: &Path, map: fn(&File) -> io::Result<Mapped>) -> io::Result<Self> {
        let process = std::process::id();
        let stem = new_stem(folder);
        let mut status_file = File::create_new(stem.with_extension("status"))?;
        // A full disk fails here, and not as a signal at a later store.
        status_file.write_all(&[0; STATUS_BYTES])?;
        let reporter = Self(Some(Mutex::new(Files {
            stem,
            unimplemented: BTreeSet::new(),
            status_bytes: map(&status_file)?,
            status: Status { process, ..Status::default() },
        })));
        reporter.update(|_| ());
        Ok(reporter)
    }

    fn files(&self) -> Option<MutexGuard<'_, Files>> {
        self.0.as_ref().map(|files| files.lock())
    }

    /// Records that a call or instruction was reached and is not implemented, unless this process already has.
    pub fn unimplemented(&self, name: &str) {
        let Some(mut files) = self.files() else { return };
        if files.unimplemented.insert(name.to_owned()) {
            append_unimplemented(&files.stem, name);
        }
    }

    /// Records the process's finding with that number, or its new count.
    pub fn finding(&self, number: usize, finding: &Finding) {
        self.replace(number, "finding", finding);
    }

    /// Records the process's failure with that number, or its new state.
    pub fn failure(&self, number: usize, failure: &Failure) {
        self.replace(number, "failure", failure);
    }

    fn replace(&self, number: usize, kind: &str, value: &impl Serialize) {
        let Some(files) = self.files() else { return };
        let [draft, path] = ["draft", kind].map(|end| files.stem.with_extension(format!("{number:08}.{end}")));
        let _ = fs::write(&draft, json_line(value)).and_then(|()| fs::rename(draft, path));
    }

    /// Call it when a kernel begins to execute, not when it is queued.
    #[must_use]
    pub fn kernel<'a>(&'a self, name: &'a str) -> Running<'a> {
        self.update(|status| {
            status.started += 1;
            status.running.push(name.to_owned());
        });
        Running { reporter: self, name }
    }

    fn update(&self, change: impl FnOnce(&mut Status)) {
        let Some(mut files) = self.files() else { return };
        let Files { status, status_bytes, .. } = &mut *files;
        change(status);
        let _ = status.write(status_bytes);
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.reporter.update(|status| {
            if let Some(position) = status.running.iter().position(|name| name == self.name) {
                status.running.remove(position);
            }
        });
    }
}

/// As [`Reporter::unimplemented`], for a process that may have no reporter because it uses no device.
pub fn unimplemented(name: &str) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_new = REPORTED.lock().insert(name.to_owned());
    if is_new && let Some(folder) = std::env::var_os(env::REPORT) {
        append_unimplemented(&Path::new(&folder).join(std::process::id().to_string()), name);
    }
}

fn append_unimplemented(stem: &Path, name: &str) {
    let file = File::options().create(true).append(true).open(stem.with_extension("unimplemented"));
    let _ = file.and_then(|mut file| file.write_all(&json_line(&name)));
}

fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).unwrap_or_default();
    line.push(b'\n');
    line
}

/// What all processes have reported so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The ids of the processes that started the runtime.
    pub processes: BTreeSet<u32>,
    pub kernels: u64,
    /// The process id and name of each kernel that has started and not ended.
    pub running: Vec<(u32, String)>,
    pub unimplemented: BTreeSet<String>,
    pub failures: Vec<Failure>,
    /// One for each site, with the count over all processes.
    pub findings: Vec<Finding>,
    /// Under `--profile`, by each kernel's name.
    pub costs: BTreeMap<String, Cost>,
}

impl Summary {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let mut summary = Self::default();
        summary.add(folder)?;
        summary.running.sort();
        summary.findings = finding::merged(summary.findings);
        Ok(summary)
    }

    fn add(&mut self, folder: &Path) -> io::Result<()> {
        let paths: io::Result<BTreeSet<_>> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect();
        for path in paths? {
            let is = |extension: &str| path.extension().is_some_and(|found| found == extension);
            if path.is_dir() {
                self.add(&path)?;
                continue;
            }
            if is("draft") {
                continue;
            }
            let bytes = fs::read(&path)?;
            if is("finding") {
                self.findings.push(serde_json::from_slice(&bytes)?);
            } else if is("failure") {
                self.failures.push(serde_json::from_slice(&bytes)?);
            } else if is(costs::EXTENSION) {
                costs::add_up(&bytes, &mut self.costs);
            } else if is("unimplemented") {
                let lines = bytes.split(|&byte| byte == b'\n');
                self.unimplemented.extend(lines.filter_map(|line| serde_json::from_slice(line).ok()));
            } else if let Some(status) = Status::read(&bytes) {
                self.processes.insert(status.process);
                self.kernels += status.started;
                self.running.extend(status.running.into_iter().map(|name| (status.process, name)));
            }
        }
        Ok(())
    }
}
