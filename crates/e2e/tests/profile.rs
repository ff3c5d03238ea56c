//! `run --profile`.

use std::fs;
use std::path::{Path, PathBuf};

use anygpu_e2e::{Build, Outcome, Run, Tiers};
use serde_json::Value;

const KERNEL: &str = "add_one(int*)";

/// Its case `later_zeros_from_host` launches that kernel 3 times, and another 6.
fn program() -> PathBuf {
    Build::new("tests/check/effects.hip").targets(["gfx942"]).compile()
}

/// The cells of a kernel's row.
fn row<'a>(outcome: &'a Outcome, kernel: &str) -> Vec<&'a str> {
    let line = outcome.stderr.lines().find(|line| line.ends_with(kernel));
    let line = line.unwrap_or_else(|| panic!("no row for {kernel} in {outcome}"));
    line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect()
}

#[test]
fn the_table_adds_up_all_children_and_names_the_tier() {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("profile.json");
    let script = r#""$0" later_zeros_from_host; "$0" later_zeros_from_host"#;
    let run = Run::on("mi300x").flag("--profile").flag("--summary").flag(&file).tiers(Tiers::Interpreted);
    let outcome = run.program("sh", ["-c", script, program().to_str().unwrap()]);
    for (kernel, launches) in [(KERNEL, "6"), ("store(int*)", "12")] {
        let cells = row(outcome.succeeded(), kernel);
        assert_eq!((cells[2], cells[4]), (launches, "interpreted"));
    }
    let summary: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    for time in ["running_nanos", "translating_nanos"] {
        assert!(summary["profile"][KERNEL][time].as_u64().unwrap() > 0, "{summary}");
    }
}

#[test]
fn compiled_code_is_sampled_and_has_its_name_in_perfs_map() {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("samples.json");
    let script = r#"echo $$; exec "$0" long_kernel"#;
    let run = Run::on("mi300x").flag("--profile").flag("--summary").flag(&file).tiers(Tiers::Compiled);
    let outcome = run.program("sh", ["-c", script, program().to_str().unwrap()]);
    assert_eq!(row(outcome.succeeded(), "watch_clock()")[4], "compiled");
    let path = format!("/tmp/perf-{}.map", outcome.stdout.trim());
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let words: Vec<_> = map.lines().last().unwrap().split(' ').collect();
    assert!(words[..2].iter().all(|word| u64::from_str_radix(word, 16).unwrap() > 0), "{map}");
    assert_eq!(words[2..], ["watch_clock()"]);

    // Reading the clock takes a helper.
    let summary: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let cost = &summary["profile"]["watch_clock()"];
    assert!(cost["helper_samples"].as_u64().unwrap() > 0 && cost["interpreter_samples"] == 0, "{cost}");
}

#[test]
fn a_run_without_kernels_says_so_and_one_without_the_flag_nothing() {
    Run::on("mi300x").flag("--profile").program("true", [""; 0]).succeeded().reported("--profile: no kernel ran");
    assert_eq!(Run::on("mi300x").program(program(), ["later_zeros_from_host"]).succeeded().stderr, "");
}
