//! What a user's own scripts do with the command: `matrix`, the recipes for CI, and what older releases documented.

mod action;
mod compatibility;
mod matrix;
mod recipes;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anygpu_e2e::{Build, Outcome, anygpu, repository};

/// A CI job's working folder and variables. The folder has `app`, built for gfx1100.
struct Job {
    folder: PathBuf,
    variables: BTreeMap<String, String>,
}

impl Job {
    fn without_anygpu(name: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jobs").join(name);
        fs::remove_dir_all(&folder).ok();
        fs::create_dir_all(&folder).unwrap();
        symlink(Build::new("tests/command/app.hip").targets(["gfx1100"]).compile(), folder.join("app")).unwrap();
        Self { folder, variables: [("PATH".to_owned(), std::env::var("PATH").unwrap())].into() }
    }

    fn new(name: &str) -> Self {
        let mut job = Self::without_anygpu(name);
        fs::create_dir(job.path("bin")).unwrap();
        symlink(anygpu(), job.path("bin/anygpu")).unwrap();
        job.add_to_path(&job.path("bin"));
        job.set("XDG_CACHE_HOME", &job.path("cache"));
        job
    }

    fn path(&self, name: &str) -> String {
        self.folder.join(name).to_str().unwrap().to_owned()
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), value.to_owned());
    }

    fn add_to_path(&mut self, folder: &str) {
        self.set("PATH", &format!("{folder}:{}", self.variables["PATH"]));
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-eo", "pipefail", "-c", script]).current_dir(&self.folder).envs(&self.variables);
        // CMake would put colours amid the lines that tests look for.
        command.env_remove("CLICOLOR_FORCE");
        command
    }

    fn shell(&self, script: &str) -> Outcome {
        Outcome::of(&mut self.command(script))
    }

    /// A release's archive, with a link in place of the command.
    fn make_archive(&self) -> String {
        let mut command = self.command(r#"mkdir -p top/bin; ln -s "$0" top/bin/anygpu; tar czf anygpu-1.tar.gz top"#);
        Outcome::of(command.arg(anygpu())).succeeded();
        self.path("anygpu-1.tar.gz")
    }
}

/// The part of a file of the repository that lies between two marks.
fn excerpt(file: &str, start: &str, end: &str) -> String {
    let text = fs::read_to_string(repository(file)).unwrap();
    text.split_once(start).unwrap().1.split_once(end).unwrap().0.to_owned()
}
