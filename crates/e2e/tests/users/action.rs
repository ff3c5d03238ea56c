//! The GitHub Action's shell steps, as a runner would start them. Its steps for GitHub's cache are left out.

use std::collections::BTreeMap;
use std::fs;

use anygpu_e2e::{Outcome, anygpu, repository};

use crate::Job;

/// The values of the expressions that `action.yml` uses.
type Context = BTreeMap<String, String>;

/// Changes the job as the action does for its later steps. The error is the step that failed.
pub fn run_action(job: &mut Job, inputs: &[(&str, &str)]) -> Result<Context, Outcome> {
    let action = fs::read_to_string(repository("action.yml")).unwrap();
    let defaults = [("gpu", ""), ("options", ""), ("from", ""), ("sha256", ""), ("cache", "true")];
    let mut context: Context =
        defaults.iter().chain(inputs).map(|(name, value)| (format!("inputs.{name}"), value.to_string())).collect();
    fs::create_dir_all(job.path("runner's temp")).unwrap();
    job.set("RUNNER_TEMP", &job.path("runner's temp"));
    job.set("GITHUB_ACTION_PATH", repository(".").to_str().unwrap());
    job.set("GITHUB_WORKFLOW", "tests");
    job.set("GITHUB_JOB", "gpu");

    for step in action.split("\n    - ") {
        let Some(script) = step.lines().find_map(|line| line.trim().strip_prefix("run: ")) else { continue };
        assert!(!script.contains("${{"), "an expression would become code in {script}");
        if step.starts_with("if: inputs.gpu != ''") && context["inputs.gpu"].is_empty() {
            continue;
        }
        let mut command = job.command(script.trim_matches('\''));
        for (name, expression) in step.lines().filter_map(|line| line.trim().split_once(": ${{ ")) {
            command.env(name, &context[expression.trim_end_matches(" }}")]);
        }
        for file in ["GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH"] {
            job.write(file, "");
            command.env(file, job.path(file));
        }
        let outcome = Outcome::of(&mut command);
        if outcome.code != Some(0) {
            return Err(outcome);
        }
        for (name, value) in job.read("GITHUB_OUTPUT").lines().map(|line| line.split_once('=').unwrap()) {
            context.insert(format!("steps.prepare.outputs.{name}"), value.to_owned());
        }
        for (name, value) in job.read("GITHUB_ENV").lines().map(|line| line.split_once('=').unwrap()) {
            job.set(name, value);
        }
        for folder in job.read("GITHUB_PATH").lines() {
            job.add_to_path(folder);
        }
    }
    for expression in action.split("${{ ").skip(1).map(|rest| rest.split_once(" }}").unwrap().0) {
        assert!(expression.starts_with("github.") || context.contains_key(expression), "{expression} has no value");
    }
    Ok(context)
}

#[test]
fn later_steps_get_the_machine_and_fill_the_folder_that_is_cached() {
    let mut job = Job::without_anygpu("archive");
    job.set("XDG_CACHE_HOME", &job.path("cache"));
    let url = format!("file://{}", job.make_archive());
    let checksum = job.shell("sha256sum anygpu-1.tar.gz").stdout[..64].to_uppercase();
    let inputs =
        [("gpu", "rx7900xtx,780m"), ("from", &url), ("sha256", &checksum), ("options", "--memory 100MiB\n--guard")];
    let context = run_action(&mut job, &inputs).unwrap();
    job.shell("amdgpu-arch; ./app fill").succeeded().printed("gfx1100\ngfx1103\n90 MiB");
    job.shell("anygpu run --strict ./app").succeeded().reported("1 kernel ran");
    assert_ne!(fs::read_dir(&context["steps.prepare.outputs.kernels"]).unwrap().count(), 0);

    let key = |context: &Context| context["steps.prepare.outputs.kernels-key"].clone();
    assert!(!key(&context).contains(','));
    assert_eq!(key(&run_action(&mut job, &inputs).unwrap()), key(&context));
    assert_ne!(key(&run_action(&mut job, &[("gpu", "mi300x"), ("from", &url)]).unwrap()), key(&context));
    assert_eq!(job.shell("amdgpu-arch").stdout, "gfx942\n");
}

#[test]
fn inputs_stay_text() {
    let mut job = Job::without_anygpu("text");
    let archive = job.make_archive();
    let file = "-my $(touch made) `touch made`; 'box'.toml";
    job.write(file, "[[device]]\ngpu = '780m'");
    let options = "--suppress 'f(int*, $(touch made))' --suppress *";
    run_action(&mut job, &[("gpu", file), ("from", &archive), ("options", options)]).unwrap();
    assert_eq!(job.variables["ANYGPU_SUPPRESS"], "f(int*, $(touch made));*");
    job.shell("test ! -e made; amdgpu-arch").succeeded().printed("gfx1103");
}

#[test]
fn bad_inputs_fail_the_step_by_name() {
    let mut job = Job::without_anygpu("bad inputs");
    let archive = job.make_archive();
    job.shell("mkdir -p source/crates; tar czf source.tar.gz source").succeeded();
    for (inputs, cause) in [
        ([("gpu", "mi3000x"), ("options", "")], "unknown GPU `mi3000x`"),
        ([("gpu", "mi300x"), ("options", "--strict")], "unexpected argument '--strict'"),
        ([("gpu", "mi300x"), ("options", "--suppress 'open")], "unmatched single quote"),
        ([("gpu", ""), ("options", "--guard")], "`options` needs `gpu`"),
        ([("gpu", ""), ("cache", "no")], "not true or false"),
        ([("gpu", ""), ("sha256", "00")], "has the checksum"),
        ([("gpu", ""), ("from", "dist/anygpu-*.whl")], "without wildcards"),
        ([("gpu", ""), ("from", "missing.whl")], "cannot get 'missing.whl'"),
        ([("gpu", ""), ("from", "source.tar.gz")], "has no anygpu command"),
    ] {
        run_action(&mut job, &[("from", &archive), inputs[0], inputs[1]]).unwrap_err().reported(cause);
    }
    assert!(!job.variables.contains_key("LD_AUDIT"));
}

#[test]
fn a_wheel_gives_the_command_and_leaves_the_jobs_python_alone() {
    let mut job = Job::without_anygpu("wheel");
    job.write("anygpu-1.data/scripts/anygpu", &format!("#!/bin/sh\nexec '{}' \"$@\"", anygpu().display()));
    job.write("anygpu-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: anygpu\nVersion: 1\n");
    job.write("anygpu-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    job.write("anygpu-1.dist-info/RECORD", "");
    let python = job.shell("python3 -m zipfile -c anygpu-1-py3-none-any.whl anygpu-1.d*; command -v python3").stdout;
    run_action(&mut job, &[("from", "anygpu-1-py3-none-any.whl")]).unwrap();
    job.shell("anygpu matrix --gpu rx7900xtx ./app").succeeded();
    assert_eq!(job.shell("command -v python3").stdout, python);
    assert!(!job.variables.contains_key("LD_AUDIT"));
}

/// Scripts stand in for Cargo and rustc, since a build takes minutes.
#[test]
fn a_build_from_source_has_its_own_llvm_and_is_not_repeated() {
    let mut job = Job::without_anygpu("source");
    let (log, sysroot) = (job.path("builds"), job.path("rust"));
    let copy = format!("install -D '{}' \"$CARGO_TARGET_DIR/release/anygpu\"", anygpu().display());
    job.write("rust/bin/cargo", &format!("#!/bin/sh\necho \"$1\" >>'{log}'; {copy}"));
    job.write("rust/bin/rustc", &format!("#!/bin/sh\necho '{sysroot}'"));
    job.write("rust/lib/libLLVM.so.22.1-rust", "");
    job.add_to_path(&job.path("rust/bin"));
    run_action(&mut job, &[]).unwrap();
    let context = run_action(&mut job, &[("gpu", "780m")]).unwrap();
    assert_eq!(job.read("builds"), "build\n");
    assert!(job.variables["ANYGPU_LLVM"].starts_with(&context["steps.prepare.outputs.prefix"]));
    fs::remove_dir_all(&job.folder).unwrap();
}
