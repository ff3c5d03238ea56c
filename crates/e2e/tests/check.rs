//! `run --check`, on the planted bugs of `tests/check` and on correct programs.

use std::fs;
use std::path::{Path, PathBuf};

use anygpu_e2e::{Build, Outcome, Run, Tiers, repository, words};
use serde_json::{Value, json};

const EVERYTHING: &str = "--check=default,host,leaks,barriers,shuffles";

fn with_lines(source: &str, targets: [&str; 2]) -> PathBuf {
    // A tail call would take its line out of the host's stack.
    Build::new(source).targets(targets).level(2).flags(["-g", "-fno-optimize-sibling-calls"]).compile()
}

fn planted() -> PathBuf {
    with_lines("tests/check/planted.hip", ["gfx942", "gfx1100"])
}

fn effects() -> PathBuf {
    Build::new("tests/check/effects.hip").targets(["gfx942"]).compile()
}

fn checked() -> Run {
    Run::on("rx7900xtx").flag("--check")
}

#[track_caller]
fn assert_silent(outcome: &Outcome) {
    assert!(!outcome.succeeded().stderr.contains("--check found"), "a false finding in {outcome}");
}

/// Each `file:line` that a comment marks for the case.
fn marked_lines(case: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(repository("tests/check/planted")).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(entry.path()).unwrap();
        let marked = text.lines().zip(1..).filter(|(line, _)| line.ends_with(&format!("// <- {case}")));
        lines.extend(marked.map(|(_, number)| format!("{}:{number} ", entry.file_name().display())));
    }
    assert!(!lines.is_empty(), "no line is marked for {case}");
    lines
}

/// Gives the number of cases. `E2E_RUNS` repeats each.
fn assert_bugs_are_named_and_twins_silent(program: &Path, machine: &str, tiers: Tiers) -> usize {
    let run = Run::on(machine).tiers(tiers).flag(EVERYTHING);
    let listing = run.program(program, ["--list"]);
    let cases: Vec<_> = listing.stdout.lines().map(|line| line.split_once(' ').unwrap()).collect();
    let runs = std::env::var("E2E_RUNS").map_or(1, |runs| runs.parse().unwrap());
    for (case, kind) in cases.repeat(runs) {
        let outcome = run.program(program, [case, "bug"]);
        if outcome.stdout.starts_with("harmless on this card") {
            assert_silent(&outcome);
        } else {
            assert_eq!(outcome.code, Some(1), "{outcome}");
            outcome.reported(&format!("error: {kind}: "));
            for line in marked_lines(case) {
                outcome.reported(&line);
            }
        }
        let twin = run.program(program, [case, "fixed"]);
        assert_eq!((twin.code, &*twin.stdout.replace("0\n", "")), (Some(0), ""), "{twin}");
        assert_silent(&twin);
    }
    cases.len()
}

#[test]
fn planted_bugs_in_wave32() {
    for tiers in [Tiers::Interpreted, Tiers::Compiled] {
        assert!(assert_bugs_are_named_and_twins_silent(&planted(), "rx7900xtx:2", tiers) >= 90);
    }
}

#[test]
fn planted_bugs_in_wave64() {
    for tiers in [Tiers::Interpreted, Tiers::Compiled] {
        assert!(assert_bugs_are_named_and_twins_silent(&planted(), "mi300x:2", tiers) >= 90);
    }
}

#[test]
fn missing_waits_with_other_families_counters() {
    let program = with_lines("tests/check/waits.hip", ["gfx1030", "gfx1201"]);
    for gpu in ["gfx1030", "gfx1201"] {
        assert_eq!(assert_bugs_are_named_and_twins_silent(&program, gpu, Tiers::Interpreted), 4);
    }
}

#[test]
fn the_manual_shows_a_real_report() {
    let program = Build::new("examples/off_by_one.hip").targets(["gfx1100"]).level(2).flags(["-g"]).compile();
    let report = checked().program(program, [""; 0]).stderr.replace(repository("").to_str().unwrap(), "");
    for page in ["README.md", "docs/check.md"] {
        let text = fs::read_to_string(repository(page)).unwrap();
        let (before, rest) = report.split_once(" at 0x").unwrap();
        let after = rest.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
        assert!(text.contains(before) && text.contains(after), "{page} should show:\n{report}");
    }
}

#[test]
fn without_line_tables_the_instruction_is_named() {
    let outcome = Run::on("mi300x").flag("--check").program(effects(), ["refused_write"]);
    outcome.reported("kernel store(int*)").reported("(global_store_dword ");
}

#[test]
fn a_bad_write_is_not_carried_out() {
    Run::on("mi300x").flag("--check").program(effects(), ["refused_write"]).printed("holds 7");
}

#[test]
fn with_xnack_plain_host_memory_is_legal() {
    let outcome = Run::on("mi300x").flag("--check").env("HSA_XNACK", "1").program(effects(), ["refused_write"]);
    assert_silent(outcome.printed("holds 42"));
}

#[test]
fn shadow_memory_follows_the_bytes_touched() {
    let outcome = Run::on("mi300x").flag("--check").program(effects(), ["little_of_much"]);
    assert_silent(&outcome);
    let peak_mib: u32 = outcome.stdout.trim().parse().unwrap();
    assert!(peak_mib < 1024, "64 GiB of device memory took {peak_mib} MiB");
}

#[test]
fn memory_stays_flat_over_allocations_and_launches() {
    // Freed addresses rest for fewer allocations than this.
    let run = Run::on("mi300x").flag("--check").tiers(Tiers::Interpreted).env("TURNS", "5000");
    let outcome = run.program(effects(), ["churn"]);
    assert_silent(&outcome);
    let peaks_mib: Vec<u32> = outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert!(peaks_mib[0] < 512 && peaks_mib[1] <= peaks_mib[0] + 4, "the peaks were {peaks_mib:?} MiB");
}

#[test]
fn zeros_that_no_device_wrote_and_atomics_on_bytes_are_no_findings() {
    for case in ["zeros_from_host", "later_zeros_from_host", "zeros_from_beyond_shared", "byte_atomics"] {
        assert_silent(&Run::on("mi300x").flag("--check").program(effects(), [case]));
    }
    let outcome = Run::on("mi300x").flag("--check").program(effects(), ["host_only_reads"]);
    outcome.printed("read 42").reported("error: uninitialised");
}

#[test]
fn a_root_that_amds_runtime_starts_early_is_a_warning_where_that_matters() {
    let case = |name| Run::on("mi300x").flag("--check").program(effects(), [name]);
    case("roots_after_their_input").succeeded().reported("warning: early-start").reported("before the kernel store");
    assert_silent(&case("roots_after_a_wait"));
    assert_silent(&case("roots_after_other_work"));
}

#[test]
fn sarif_has_the_line_and_what_explains_it() {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("findings.sarif");
    checked().flag("--findings").flag(&file).program(planted(), ["read_after_free", "bug"]);
    let log: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let result = &log["runs"][0]["results"][0];
    assert_eq!((&log["version"], &result["ruleId"]), (&json!("2.1.0"), &json!("use-after-free")));
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(format!("lifetimes.h:{} ", place["region"]["startLine"]), marked_lines("read_after_free")[0]);
    assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("tests/check/planted/lifetimes.h"));
    assert!(result["relatedLocations"][0]["message"]["text"].as_str().unwrap().starts_with("freed by"));
}

/// The cases of `effects.hip` as a library, at that path.
fn library(path: &str) -> PathBuf {
    let built = Build::new("tests/check/effects.hip").targets(["gfx942"]).flags(["-shared", "-fPIC"]).compile();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(built, &path).unwrap();
    path
}

fn from_python(checks: &str, python: &str, library: &Path, case: &str) -> Outcome {
    let script = repository("tests/check/calls_library.py");
    Run::on("mi300x").flag(checks).program(python, [script.to_str().unwrap(), library.to_str().unwrap(), case])
}

/// `E2E_PYTHONS` names other interpreters.
#[test]
fn a_finding_names_the_python_lines_that_led_to_it() {
    let text = fs::read_to_string(repository("tests/check/calls_library.py")).unwrap();
    let line = |code| text.lines().position(|line| line.trim_start().starts_with(code)).unwrap() + 1;
    let library = library("libeffects.so");
    for python in words("E2E_PYTHONS").iter().map(String::as_str).chain(["python3"]) {
        let outcome = from_python("--check", python, &library, "refused_write");
        outcome.reported("launched by").reported(&format!("calls_library.py:{} in Δοκιμή\n", line("function()")));
        outcome.reported(&format!("calls_library.py:{} in <module>\n", line("Δοκιμή(")));
        assert!(!outcome.stderr.contains("_PyEval"), "{outcome}");
    }
}

#[test]
fn a_frameworks_allocator_is_mentioned_and_what_it_keeps_is_no_leak() {
    let (framework, own) = (library("site-packages/libc10_hip.so"), library("libown.so"));
    let leak = |checks, library| from_python(checks, "python3", library, "zeros_from_host");
    let plain = leak("--check", &framework);
    assert_silent(plain.reported("note: PyTorch's caching allocator").printed("caching is on"));
    let uncached = leak("--check=default,allocators", &framework);
    assert!(!uncached.printed("caching is off").stderr.contains("note:"), "{uncached}");
    leak("--check=default,leaks", &framework).reported("error: leak");
    leak("--check", &own).reported("warning: leak");
}

#[test]
fn a_site_is_reported_once_with_its_count_over_all_children() {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("findings.json");
    let script = r#""$0" wrong_pitch bug; "$0" wrong_pitch bug; exit 0"#;
    let outcome = checked().flag("--findings").flag(&file).program("sh", ["-c", script, planted().to_str().unwrap()]);
    assert_eq!(outcome.code, Some(1), "{outcome}");
    let findings: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let [finding] = findings.as_array().unwrap().as_slice() else { panic!("expected one finding in {findings}") };
    // With a pitch of 17, the last row's columns 1 to 15 lie past 256 elements.
    assert_eq!((&finding["kind"], &finding["count"]), (&json!("out-of-bounds"), &json!(2 * 15)));
    assert_eq!(finding["thread"], json!([1, 15, 0]));
    assert!(finding["stacks"][0]["frames"][0]["function"].as_str().unwrap().starts_with("element("));
}

#[test]
fn only_what_is_chosen_is_found() {
    let with = |checks: &str, case| Run::on("rx7900xtx").flag(checks).program(planted(), [case, "bug"]);
    assert_silent(&with("--check=bounds", "lucky_order"));
    assert_silent(&with("--check=races", "accumulated"));
    assert_silent(&with("--check", "host_reads_device"));
    with("--check=bounds,races", "lucky_order").reported("error: race");
    assert_silent(&with("--check=races", "event_forgotten"));
    assert_silent(&with("--check=order", "plain_total"));
    with("--check=order", "event_forgotten").reported("error: unordered");
    with("--check", "uneven_loop").succeeded().reported("warning: divergent-barrier");
    with("--check", "sum_after_return").succeeded().reported("warning: inactive-lane");
    with("--check", "minimum_after_return").reported("error: inactive-lane");
    with("--check=shuffles", "partial_wave").reported("error: inactive-lane");
    assert_silent(&with("--check=uninitialised", "partial_wave"));
    with("--check", "leaked_device_memory").succeeded().reported("warning: leak");
}

#[test]
fn a_kernel_can_be_suppressed_by_name() {
    let without = |name: &str| checked().flag("--suppress").flag(name).program(planted(), ["lucky_order", "bug"]);
    assert_silent(&without("lucky_*"));
    without("unlucky_*").reported("error: race");
}

#[test]
fn bad_options_are_refused_before_the_program_starts() {
    for (run, text) in [
        (Run::on("mi300x").flag("--check=bonds"), "unknown check `bonds`"),
        (Run::on("mi300x").flag("--findings=/dev/null"), "--findings needs --check"),
        (checked().flag("--backend=cuda"), "--check"),
    ] {
        let outcome = run.program("echo", ["started"]);
        assert_eq!((outcome.reported(text).code, &*outcome.stdout), (Some(2), ""));
    }
}

/// `E2E_FLAGS=--check` does this for the whole matrix.
#[test]
fn correct_programs_are_silent() {
    for (program, gpu) in [("threads", "gfx1100"), ("groups", "gfx942"), ("system", "gfx1100")] {
        // One case tests what DPP reads from inactive lanes.
        let run = Run::on(gpu).flag("--check").flag("--suppress=*dpp_rows_with_inactive*").tiers(Tiers::Interpreted);
        assert_silent(run.program(Build::differential(program).compile(), words("E2E_CASES")).printed(" 0 failed"));
    }
}
