//! HSA, through the programs of `tests/hsa` and AMD's own `rocminfo`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use anygpu_e2e::{Build, Outcome, Run, repository, words};
use serde_json::Value;

static SDK: LazyLock<String> = LazyLock::new(|| {
    let output = Command::new(repository("scripts/hsa-sdk")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
});

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let headers = format!("-isystem{}/include", *SDK);
    let libraries = format!("-L{}/lib/{}-linux-gnu", *SDK, env::consts::ARCH);
    let build = Build::new("tests/hsa/cases.hip").targets(["gfx942", "gfx1100"]).level(0);
    build.flags([&*headers, &*libraries, "-Wl,--no-as-needed,-lhsa-runtime64"]).compile()
});

fn code(target: &str) -> PathBuf {
    let flags = ["--cuda-device-only", "--no-gpu-bundle-output", "-c", "-g"];
    Build::new("tests/hsa/kernels.hip").targets([target]).level(2).flags(flags).compile()
}

fn on_instinct() -> Run {
    Run::on("mi300x:2").env("HSA_CODE", code("gfx942"))
}

fn case(run: Run, name: &str) -> Outcome {
    run.program(&*PROGRAM, [name])
}

fn every_case(run: Run) {
    run.flag("--strict").program(&*PROGRAM, words("E2E_CASES")).succeeded().printed(" passed, 0 failed");
}

#[test]
fn every_case_on_linked_cards_and_one_core() {
    every_case(on_instinct().one_core());
}

#[test]
fn every_case_on_radeons_with_no_finding() {
    every_case(Run::on("rx7900xtx:2").env("HSA_CODE", code("gfx1100")).flag("--check=default,host,leaks"));
}

#[test]
fn shutting_down_is_counted() {
    case(on_instinct(), "the_last_shut_down_frees_everything").succeeded();
}

#[test]
fn processes_share_memory_and_signals() {
    case(on_instinct(), "shared_with_another_process").succeeded();
    case(on_instinct().flag("--check"), "shared_with_another_process").succeeded();
}

#[test]
fn a_child_that_is_forked_after_shut_down_can_use_hip() {
    case(on_instinct().flag("--strict"), "forked_after_counting_agents").succeeded().reported("1 kernel ran");
}

#[test]
fn only_rocrs_mask_hides_agents() {
    case(on_instinct().env("ROCR_VISIBLE_DEVICES", "1"), "count_agents").printed("HIP has 1, HSA 1");
    case(on_instinct().env("HIP_VISIBLE_DEVICES", "-1"), "count_agents").printed("HIP has 0, HSA 2");
    let hidden = on_instinct().env("HIP_VISIBLE_DEVICES", "0").flag("--check");
    case(hidden, "a_kernel_runs_on_the_last_gpu_with_a_partial_workgroup").succeeded();
}

#[test]
fn failures_reach_the_programs_handlers() {
    case(on_instinct(), "trap").succeeded().reported("the kernel trap");
    case(on_instinct(), "null_write_with_a_handler").succeeded().reported("accessed unmapped memory at 0x0");
}

#[test]
fn what_faults_on_a_card_ends_the_process() {
    for (name, hint) in [
        ("copy_from_pageable_memory", "hsa_amd_memory_lock"),
        ("arguments_that_the_gpu_was_not_shown", "hsa_amd_agents_allow_access"),
    ] {
        let outcome = case(on_instinct(), name);
        assert_ne!(outcome.reported(hint).reported("memory access fault by GPU node 1").code, Some(0));
    }
    case(on_instinct().env("HSA_XNACK", "1"), "copy_from_pageable_memory").succeeded();
}

#[test]
fn check_names_the_lines_of_bugs() {
    let source = fs::read_to_string(repository("tests/hsa/kernels.hip")).unwrap();
    let line = source.lines().position(|line| line.ends_with("// <- overrun")).unwrap() + 1;
    let at = format!("kernels.hip:{line} in count_up");
    case(on_instinct().flag("--check"), "overrun").reported("4 bytes past a 4,000-byte allocation").reported(&at);
    case(on_instinct().flag("--check"), "host_memory_that_the_gpu_was_not_shown")
        .reported("to which device 0 has no such access")
        .reported(&at);
    for (name, second) in [("queues_with_no_order", "the kernel count_up"), ("copy_with_no_dependency", "a copy")] {
        let outcome = case(on_instinct().flag("--check"), name);
        outcome.reported("error: unordered: nothing orders ").reported(&format!("{second} in an HSA ")).reported(&at);
    }
}

#[test]
fn strict_counts_a_refused_call() {
    let outcome = on_instinct().flag("--strict").program(&*PROGRAM, ["unimplemented_call", "hip_and_hsa_*"]);
    assert_eq!(outcome.printed("2 passed").reported("hsa_amd_svm_attributes_get").code, Some(1));
}

#[test]
fn the_trace_has_calls_kernels_and_copies() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hsa trace.json");
    case(on_instinct().flag("--trace").flag(&path), "one_block_is_mapped_twice").succeeded();
    let events: Vec<Value> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    for (category, name) in [("call", "hsa_queue_create"), ("kernel", "count_up"), ("copy", "copy")] {
        assert!(events.iter().any(|event| event["cat"] == category && event["name"] == name), "no {name}");
    }
}

#[test]
fn amds_rocminfo_prints_all_that_ours_does() {
    let lines = |program: &str| -> Vec<String> {
        let outcome = Run::on("mi300x:2,strix-halo").env("ROCR_VISIBLE_DEVICES", "2,1").program(program, [""; 0]);
        let gpus = outcome.succeeded().stdout.split_once("Agent 2").unwrap().1;
        gpus.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    };
    let amds = lines(&format!("{}/bin/amd-rocminfo", *SDK));
    // That release of it does not print the properties of memory.
    for line in lines("rocminfo").iter().filter(|line| !line.starts_with("Memory Properties")) {
        assert!(amds.contains(line), "AMD's lacks `{line}`:\n{}", amds.join("\n"));
    }
}
