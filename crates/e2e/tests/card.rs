//! The tests that need an NVIDIA card, which `scripts/test-card` runs, and what can be asked of its code without one.

use std::path::Path;
use std::process::Command;

use anygpu_e2e::{Build, DIFFERENTIAL_PROGRAMS, Outcome, Run, TEXTURE_TARGETS, anygpu, compile_c, has_card, words};

const GPUS: [&str; 2] = ["mi300x", "rx7900xtx"];

macro_rules! card_tests {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        #[ignore = "needs an NVIDIA card; scripts/test-card runs it"]
        fn $name() {
            assert!(has_card(), "this test needs an NVIDIA card, and `nvidia-smi --list-gpus` shows none");
            $body
        }
    )*};
}

fn on(machine: &str) -> Run {
    Run::on(machine).flag("--backend").flag("cuda")
}

/// Runs the programs side by side, since most of their time goes to translating.
fn differential(gpu: &str, adapt: fn(Build) -> Build) {
    std::thread::scope(|scope| {
        for program in DIFFERENTIAL_PROGRAMS {
            scope.spawn(move || {
                let program = adapt(Build::differential(program)).compile();
                on(gpu).program(program, words("E2E_CASES")).succeeded().printed(" passed, 0 failed");
            });
        }
    });
}

fn other_family(gpu: &str) {
    differential(gpu, |build| build.targets(["gfx90a", "gfx1030", "gfx1201"]).level(1));
}

fn own_cases() -> Build {
    Build::new("tests/command/card.hip").targets(["gfx942", "gfx1100", "gfx1201"])
}

fn own_case(run: Run, name: &str) -> Outcome {
    run.program(own_cases().compile(), [name])
}

fn ptx(build: Build, gpu: &str, kernel: &str) -> String {
    ptx_with(build, &["--gpu", gpu, "--kernel", kernel])
}

fn ptx_with(build: Build, options: &[&str]) -> String {
    let options = [options, &["--emit", "ptx"]].concat();
    let output = Command::new(anygpu()).arg("translate").arg(build.compile()).args(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// PTX's default scope is one card, so a sum with the host or with another card would lose updates.
#[test]
fn atomics_outside_shared_memory_have_the_systems_scope() {
    for gpu in GPUS {
        let ptx = ptx(Build::differential("groups"), gpu, "global");
        // The report of a stop is claimed among one card's threads.
        let is_guests = |line: &&str| line.contains("atom.") && !line.contains(".shared") && !line.contains("trap;");
        let atomics: Vec<_> = ptx.lines().filter(is_guests).collect();
        assert!(["add.u32", "max.s64", "add.f32"].iter().all(|name| atomics.iter().any(|line| line.contains(name))));
        assert_eq!(atomics.iter().find(|line| !line.contains(".sys.")), None);
    }
}

/// PTX's aligned barrier, `bar.sync`, is undefined unless a whole block comes to the same instruction.
#[test]
fn waves_may_wait_at_different_barriers() {
    let ptx = ptx(own_cases(), "mi300x", "meet_apart");
    assert_eq!((ptx.matches("barrier.sync 0;").count(), ptx.matches("bar.sync").count()), (2, 0));
}

#[test]
fn a_loop_of_retries_becomes_one_atomic_unless_they_show() {
    let ptx_of = |kernel| ptx(own_cases(), "rx7900xtx", kernel);
    let sums = ptx_of("retried_sums");
    assert!(sums.contains(".add.f32 ") && sums.contains("global.add.f64") && !sums.contains("cas.b64"), "{sums}");
    assert!(!ptx_of("counted_retries").contains("global.add"));
}

#[test]
fn small_stores_that_fill_a_sector_are_joined() {
    for gpu in GPUS {
        let ptx = ptx(own_cases(), gpu, "write_in_turn");
        let kernels: Vec<_> = ptx.split(".entry").skip(1).map(|kernel| kernel.contains("st.global.v4.u32")).collect();
        assert_eq!(kernels, [true; 3], "{ptx}");
    }
}

#[test]
fn only_code_that_uses_tensor_cores_needs_a_later_card() {
    for gpu in GPUS {
        let product = ptx(own_cases(), gpu, "tiled_product");
        let expected = [".target sm_80", "m16n8k16.row.col.f32.f16.f16.f32", "m16n8k16.row.col.f32.bf16.bf16.f32"];
        assert!(expected.iter().all(|text| product.contains(text)) && !product.contains("fma.rn.f32"), "{product}");
        assert!(ptx(own_cases(), gpu, "times_seven").contains(".target sm_75"));
    }
}

#[test]
fn a_pipelined_product_takes_wide_loads_and_hides_its_global_ones() {
    let cases = [("rx7900xtx", "32", "ldmatrix"), ("gfx1201", "32", "ldmatrix"), ("mi300x", "64", "ld.shared.v2")];
    for (gpu, lanes, load) in cases {
        let product = ptx_with(own_cases(), &["--gpu", gpu, "--kernel", "pipelined_product", "--block", lanes]);
        let expected = [load, "pmevent", "L1::no_allocate"];
        assert!(expected.iter().all(|text| product.contains(text)) && !product.contains("ld.shared.u32"), "{product}");
    }
}

/// The kernel has two fences, and a version for each scope. gfx11's code is the same for both.
#[test]
fn a_fence_is_made_once_with_the_scope_that_the_code_shows() {
    let scopes = |gpu| {
        let ptx = ptx(own_cases(), gpu, "add_up_last");
        let counts = |kernel: &str| ["fence.sc.gpu;", "fence.sc.sys;"].map(|fence| kernel.matches(fence).count());
        let mut kernels: Vec<_> = ptx.split(".entry").skip(1).map(counts).collect();
        kernels.sort_unstable();
        kernels
    };
    assert_eq!(scopes("mi300x"), [[0, 2], [2, 0]]);
    assert_eq!(scopes("gfx1201"), [[0, 2], [2, 0]]);
    assert_eq!(scopes("rx7900xtx"), [[0, 2], [0, 2]]);
}

#[test]
fn the_logarithm_of_a_constant_base_is_not_left_to_the_card() {
    for gpu in GPUS {
        assert!(!ptx(own_cases(), gpu, "raise_a_constant").contains("rcp."));
    }
}

#[test]
fn halves_are_not_widened_for_their_arithmetic() {
    for gpu in GPUS {
        let ptx = ptx(own_cases(), gpu, "square_and_add");
        assert!(ptx.contains("fma.rn.f16x2") && !ptx.contains("cvt.f32.f16"), "{ptx}");
    }
}

#[test]
fn the_cpu_gives_the_answers_that_the_card_is_asked_for() {
    for gpu in GPUS {
        for case in ["hidden_differences", "shortcuts"] {
            own_case(Run::on(gpu), case).succeeded().printed("right");
        }
    }
}

#[test]
fn a_driver_that_shuts_down_under_a_streams_thread_is_no_failure() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in-driver");
    compile_c("tests/command/card/driver.c", folder.join("libcuda.so.1"), &["-shared", "-fPIC"]);
    let outcome = own_case(on("mi300x").env("LD_LIBRARY_PATH", &folder), "exit_after_an_event");
    outcome.succeeded().printed("right").printed("the driver has shut down under a waiting thread");
    assert!(!outcome.stderr.contains("CUDA error"), "{outcome}");
}

card_tests! {
    fn differential_mi300x() {
        differential("mi300x", |build| build);
    }

    fn differential_rx7900xtx() {
        differential("rx7900xtx", |build| build);
    }

    fn differential_gfx90a() {
        other_family("gfx90a");
    }

    fn differential_gfx1030() {
        other_family("gfx1030");
    }

    fn differential_gfx1201() {
        other_family("gfx1201");
    }

    fn textures() {
        let (program, module) = (Build::texture_cases().compile(), Build::texture_module().compile());
        for gpu in TEXTURE_TARGETS {
            let outcome = on(gpu).env("TEXTURE_MODULE", &module).program(&program, words("E2E_CASES"));
            outcome.succeeded().printed(" passed, 0 failed");
        }
    }

    fn the_cards_differences_are_hidden() {
        for gpu in GPUS {
            own_case(on(gpu), "hidden_differences").succeeded().printed("right");
        }
    }

    fn the_cards_shortcuts_are_right() {
        for gpu in ["mi300x", "rx7900xtx", "gfx1201"] {
            own_case(on(gpu), "shortcuts").succeeded().printed("right");
            own_case(on(gpu).env("ANYGPU_TENSOR_CORES", "0"), "shortcuts").succeeded().printed("right");
        }
    }

    fn every_single_has_its_roots_and_reciprocal_within_an_ulp() {
        own_case(on("mi300x"), "every_approximation").succeeded().printed("right");
    }

    fn the_api_cases_pass_on_two_devices() {
        let (program, module) = (Build::api_cases().compile(), Build::api_module().compile());
        for machine in ["mi300x:2", "rx7900xtx:2"] {
            // Some cases fill a device, so both must fit on the card.
            let outcome = on(machine).flag("--memory=4GiB").env("API_MODULE", &module).program(&program, words("E2E_CASES"));
            outcome.succeeded().printed(" passed, 0 failed");
        }
    }

    fn the_profile_counts_and_times_the_cards_launches() {
        let outcome = own_case(on("mi300x").flag("--profile"), "two_launches");
        let row = outcome.succeeded().stderr.lines().find(|line| line.ends_with("times_seven(unsigned int*)"));
        let cells: Vec<_> = row.unwrap_or_else(|| panic!("no row in {outcome}")).split_whitespace().collect();
        assert_eq!([cells[2], cells[3], cells[6]], ["100%", "2", "card"], "{outcome}");
    }

    fn an_event_reports_the_fault_before_it() {
        own_case(on("mi300x"), "fault_before_an_event").printed("hipErrorIllegalAddress").reported("times_seven");
    }

    fn what_the_card_lacks_is_refused_with_both_figures() {
        let outcome = own_case(on("mi300x").flag("--memory").flag("1024GiB"), "too_much_memory");
        outcome.succeeded().reported("966367641600 bytes were asked for").reported(" free of ");
        let outcome = own_case(on("mi300x"), "too_many_cooperating_blocks");
        outcome.printed("hipErrorNotSupported").reported("needs 608 blocks resident at once, and the ");
    }

    fn a_failure_names_its_kernel_and_becomes_an_error() {
        for (case, error, text) in [
            ("unmapped_store", "hipErrorIllegalAddress", "store_to_nowhere"),
            ("failed_assertion", "hipErrorLaunchFailure", "threadIdx.x < limit"),
            ("trap", "hipErrorLaunchFailure", "trap_in_one_block(unsigned int), in block (2, 0, 0)"),
        ] {
            for gpu in GPUS {
                on(gpu).program(Build::differential("system").compile(), [case]).printed(error).reported(text);
            }
        }
    }

    fn a_kernel_past_its_time_is_given_up() {
        let program = Build::new("tests/command/app.hip").targets(["gfx1100"]).compile();
        let outcome = on("rx7900xtx").flag("--kernel-timeout").flag("1s").program(program, ["hang"]);
        outcome.printed("hipErrorLaunchTimeOut").reported("wait_forever");
    }
}
