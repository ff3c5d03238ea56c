//! Runs programs under `anygpu run`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fmt, fs};

use crate::{lock, repository, words};

/// The `anygpu` under test: the one that `E2E_ANYGPU` names, or else one built now, in this test's profile.
pub fn anygpu() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(named) = env::var_os("E2E_ANYGPU") {
            return repository(named);
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--package", "anygpu"]).current_dir(repository("."));
        if !cfg!(debug_assertions) {
            cargo.arg("--release");
        }
        // Build scripts watch these, and would run again for every change between this build and a person's.
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO_PKG_")) {
            cargo.env_remove(name);
        }
        assert!(cargo.status().unwrap().success(), "anygpu does not build");
        profile_folder().join("anygpu")
    });
    &BINARY
}

/// `target/debug` or `target/release`.
fn profile_folder() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// A cache for translations that is emptied whenever the binary changes, so that no stale one can pass a test.
fn translation_cache() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let all = profile_folder().join("e2e-cache");
        let built = fs::metadata(anygpu()).and_then(|binary| binary.modified()).expect("the anygpu binary");
        let folder = all.join(built.duration_since(std::time::UNIX_EPOCH).unwrap().as_nanos().to_string());
        let _only_cleaner = lock(&all.with_extension("lock"));
        if !folder.exists() {
            fs::remove_dir_all(&all).ok();
            fs::create_dir_all(&folder).unwrap();
        }
        folder
    });
    &FOLDER
}

/// The values of `ANYGPU_CPU` that this host can run, widest first; or just the one that is set.
pub fn vector_paths() -> Vec<String> {
    #[cfg(target_arch = "x86_64")]
    let paths = [("avx512", is_x86_feature_detected!("avx512bw")), ("avx2", is_x86_feature_detected!("avx2"))];
    #[cfg(not(target_arch = "x86_64"))]
    let paths = [("neon", true)];
    let chosen = words("ANYGPU_CPU");
    if !chosen.is_empty() {
        return chosen;
    }
    let runnable: Vec<_> = paths.iter().filter(|(_, runs)| *runs).map(|(name, _)| name.to_string()).collect();
    assert!(!runnable.is_empty(), "this host has neither AVX2 nor NEON");
    runnable
}

/// Which tiers run the kernels. A card has only one, and takes no notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tiers {
    Interpreted,
    Compiled,
    /// As users have it.
    Both,
}

/// How to run a program: on which machine, with which flags and environment. `E2E_FLAGS` adds flags to every run.
#[derive(Clone, Debug)]
pub struct Run {
    flags: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    one_core: bool,
}

impl Run {
    /// Runs on a machine, written as for `--gpu`.
    pub fn on(machine: impl AsRef<OsStr>) -> Self {
        let flags = words("E2E_FLAGS").into_iter().map(OsString::from).collect();
        Self { flags, environment: Vec::new(), one_core: false }.flag("--gpu").flag(machine)
    }

    /// Adds one word to `anygpu run`'s own arguments.
    pub fn flag(mut self, flag: impl AsRef<OsStr>) -> Self {
        self.flags.push(flag.as_ref().into());
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn tiers(self, tiers: Tiers) -> Self {
        let effort = match tiers {
            Tiers::Interpreted => "quick",
            Tiers::Compiled => "full",
            Tiers::Both => "",
        };
        self.env("ANYGPU_EFFORT", effort)
    }

    /// Pins anygpu and the program to a single core.
    pub fn one_core(mut self) -> Self {
        self.one_core = true;
        self
    }

    /// Runs `program` to its end, or for at most half an hour times `E2E_SLOWDOWN`.
    pub fn program(&self, program: impl AsRef<OsStr>, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Outcome {
        let slowdown =
            words("E2E_SLOWDOWN").first().map_or(1, |factor| factor.parse().expect("E2E_SLOWDOWN is a number"));
        let mut command = Command::new("timeout");
        command.args(["--kill-after=10", &format!("{}m", 30_u32 * slowdown)]);
        if self.one_core {
            command.args(["taskset", "--cpu-list", &first_allowed_core()]);
        }
        command.arg(anygpu()).arg("run").args(&self.flags).arg("--").arg(program).args(arguments);
        command.env("XDG_CACHE_HOME", translation_cache()).envs(self.environment.iter().cloned());
        Outcome::of(&mut command)
    }
}

fn first_allowed_core() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    cores.trim().split(['-', ',']).next().unwrap().to_owned()
}

/// How a run ended. Each assertion shows the command and its output when it fails.
#[derive(Clone, Debug)]
pub struct Outcome {
    command: String,
    /// The exit status, or `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the command should start");
        Self {
            command: format!("{command:?}").replace('"', ""),
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn succeeded(&self) -> &Self {
        assert!(self.code == Some(0), "expected success from {self}");
        self
    }

    #[track_caller]
    pub fn printed(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout of {self}");
        self
    }

    #[track_caller]
    pub fn reported(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr of {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}\nexit status: {:?}", self.command, self.code)?;
        // Cases that passed would bury those that did not.
        let notable = self.stdout.lines().filter(|line| !line.starts_with("ok "));
        notable.chain(self.stderr.lines()).try_for_each(|line| writeln!(f, "{line}"))
    }
}
