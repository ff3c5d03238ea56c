//! The options of `anygpu run`, with a real HIP program under them.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use anygpu_e2e::{Build, Outcome, Run, anygpu, repository};

const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;

static APP: LazyLock<PathBuf> = LazyLock::new(|| Build::new("tests/command/app.hip").targets(["gfx1100"]).compile());

fn with(flags: &[&str]) -> Run {
    flags.iter().fold(Run::on("rx7900xtx:2"), Run::flag)
}

#[track_caller]
fn failed(outcome: Outcome) -> Outcome {
    assert!(outcome.code == Some(1), "expected status 1 from {outcome}");
    outcome
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[test]
fn strict_counts_the_kernels_of_every_process_however_it_ends() {
    let script = r#""$0" & "$0" killed; wait; "$1" run --gpu gfx1100 -- "$0""#;
    let outcome = with(&["--strict"]).program("sh", [Path::new("-c"), Path::new(script), &APP, anygpu()]);
    let last_line = outcome.succeeded().stderr.lines().last();
    assert_eq!(last_line, Some("anygpu: --strict passed: 3 kernels ran; nothing unimplemented was reached"));
}

#[test]
fn strict_fails_on_an_unimplemented_call_that_the_program_ignores() {
    with(&[]).program(&*APP, ["external"]).succeeded();
    failed(with(&["--strict"]).program(&*APP, ["external"]))
        .reported("1 kernel ran; unimplemented: hipDestroyExternalMemory");
}

#[test]
fn a_fault_that_no_call_reported_fails_the_run_unless_it_is_suppressed() {
    failed(with(&[]).program(&*APP, ["fault"])).reported("no call reported this fault to the program");
    with(&[]).program(&*APP, ["noticed-fault"]).succeeded();
    with(&["--strict", "--suppress=square"]).program(&*APP, ["fault"]).succeeded().reported("--strict passed");
}

#[test]
fn strict_fails_on_a_fault_or_rejected_code_that_the_program_ignores() {
    for (action, named) in [("noticed-fault", "square"), ("rejected", "hipModuleLoadData")] {
        let outcome = failed(with(&["--strict"]).program(&*APP, [action]));
        let verdict = outcome.stderr.lines().last().unwrap();
        assert!(verdict.contains("--strict failed") && verdict.contains(named), "{outcome}");
    }
}

#[test]
fn strict_fails_a_run_that_a_signal_stopped() {
    let script = |script: &str| with(&["--strict"]).program("sh", [Path::new("-c"), Path::new(script), &APP]);
    script(r#""$0"; kill -TERM $$"#).reported("--strict failed").reported("SIGTERM");
    failed(script(r#""$0"; trap 'exit 0' TERM; kill -TERM $PPID; while :; do sleep 0.01; done"#)).reported("SIGTERM");
}

/// The code is that of the logs in ROCm/hip issue 3794.
#[test]
fn without_pcie_atomics_a_kernel_that_prints_cannot_be_launched() {
    let machine = scratch("no atomics.toml");
    std::fs::write(&machine, "[[device]]\ngpu = 'rx7900xtx'\natomics = false").unwrap();
    let outcome = Run::on(machine).program(&*APP, ["greet"]);
    assert_eq!(outcome.succeeded().stdout, "right\nlaunch 401\n");
    with(&[]).program(&*APP, ["greet"]).printed("hello").printed("launch 0");
}

#[test]
fn run_says_once_that_a_bare_target_has_default_properties() {
    let notices = |gpus| Run::on(gpus).program("true", [""; 0]).stderr.matches("by default").count();
    assert_eq!(["gfx1100:2", "RX 7800 XT", "760m"].map(notices), [1, 0, 0]);
}

#[test]
fn a_fork_before_the_first_call_leaves_both_processes_a_runtime() {
    with(&["--strict"]).program(&*APP, ["fork"]).succeeded().printed("right\nright").reported("2 kernels ran");
}

#[test]
fn the_programs_own_fault_handler_gets_its_faults_during_and_after_a_kernel() {
    with(&[]).program(&*APP, ["handler"]).succeeded().printed("2 faults handled");
}

#[test]
fn memory_and_guard_decide_where_allocations_fail() {
    for (guard, allowed) in [(None, "100 MiB"), (Some("--guard"), "90 MiB"), (Some("--guard=0.25"), "25 MiB")] {
        let run = guard.into_iter().fold(with(&["--memory=100MiB"]), Run::flag);
        assert_eq!(run.program(&*APP, ["fill"]).succeeded().stdout.trim(), allowed);
    }
}

#[test]
fn injected_faults_fail_a_program_that_otherwise_passes() {
    with(&["--fail=alloc=3,launch=2"]).program(&*APP, ["peer"]).succeeded().printed("right");
    for (fault, symptom) in
        [("alloc=2", "hipErrorOutOfMemory"), ("launch=1", "hipErrorLaunchFailure"), ("peer-copy", "wrong")]
    {
        failed(with(&["--fail", fault]).program(&*APP, ["peer"])).printed(symptom);
    }
}

#[test]
fn a_trace_has_calls_copies_and_kernels() {
    let path = scratch("trace of app.json");
    with(&["--trace"]).flag(&path).program(&*APP, ["peer"]).succeeded();
    let events: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    for (category, name) in [("call", "hipMalloc"), ("copy", ""), ("kernel", "square")] {
        let matches =
            |event: &serde_json::Value| event["cat"] == category && event["name"].as_str().unwrap().contains(name);
        assert!(events.iter().any(matches), "no {category} in {events:#?}");
    }
}

#[test]
fn an_endless_kernel_is_stopped_and_named_by_the_timeout() {
    failed(with(&["--kernel-timeout=500ms"]).program(&*APP, ["hang"])).reported("wait_forever");
}

/// Starts the app, waits until its kernel is running, and interrupts it.
fn interrupted(action: &str) -> (Child, BufReader<impl Read + use<>>) {
    // A shell's background jobs, as these tests may be, start with the signal ignored.
    let mut command = Command::new("env");
    command.arg("--default-signal=INT").arg(anygpu()).args(["run", "--gpu", "rx7900xtx"]).arg(&*APP).arg(action);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "hanging");
    interrupt(&child);
    let stderr = BufReader::new(child.stderr.take().unwrap());
    (child, stderr)
}

fn interrupt(child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
}

#[test]
fn ctrl_c_stops_and_names_an_endless_kernel() {
    let (mut child, stderr) = interrupted("hang");
    let messages = std::io::read_to_string(stderr).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(SIGINT));
    assert!(messages.contains("kernel `wait_forever") && messages.contains("was running"), "{messages}");
}

#[test]
fn a_second_ctrl_c_kills_a_program_that_goes_on_waiting() {
    let (mut child, stderr) = interrupted("stubborn");
    assert!(stderr.lines().any(|line| line.unwrap().contains("press Ctrl-C again")));
    interrupt(&child);
    assert_eq!(child.wait().unwrap().signal(), Some(SIGKILL));
}

/// The toolchain is in the user's own cache, which `Run` would hide.
fn building_on(machine: &str) -> Run {
    Run::on(machine).env("XDG_CACHE_HOME", std::env::var_os("XDG_CACHE_HOME").unwrap_or_default())
}

#[test]
fn clang_builds_for_the_native_target() {
    let (source, program) = (repository("tests/command/app.hip"), scratch("native"));
    let arguments = [Path::new("--offload-arch=native"), &source, Path::new("-o"), &program];
    building_on("strix-halo").program(repository("scripts/hipcc"), arguments).succeeded();
    Run::on("strix-halo").program(&program, ["compute"]).succeeded().printed("right");
}

#[test]
fn a_cmake_project_builds_and_passes_with_no_architecture_given() {
    let outcome = building_on("mi300x,rx7900xtx")
        .flag("--strict")
        .program(repository("tests/command/cmake-test"), [scratch("cmake")]);
    outcome.succeeded().printed("Targets: gfx942;gfx1100").printed("100% tests passed").reported("2 kernels ran");
}
