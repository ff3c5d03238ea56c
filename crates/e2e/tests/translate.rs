//! `anygpu translate`, and what can be shown of the CUDA back end without a card.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{fs, str};

use anygpu_e2e::{Build, DIFFERENTIAL_PROGRAMS, Run, anygpu, repository, vector_paths};

fn app() -> PathBuf {
    Build::new("tests/command/app.hip").targets(["gfx1100"]).compile()
}

/// An empty folder.
fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("translate").join(name);
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn translate(file: &Path, options: &str) -> Command {
    let mut command = Command::new(anygpu());
    command.arg("translate").arg(file).args(options.split(' '));
    command
}

fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn assert_ptxas_accepts(program: &Path, gpu: &str, path: &Path) {
    let ptx = printed(&mut translate(program, &format!("--gpu {gpu} --emit ptx")));
    let listing = printed(&mut translate(program, &format!("--gpu {gpu} --emit asm")));
    assert_eq!(ptx.matches(".entry ").count(), listing.lines().filter(|line| line.starts_with("; ")).count());
    let target = if ptx.contains("mma.sync") { "sm_80" } else { "sm_75" };
    assert!(ptx.contains(&format!(".target {target}")));
    fs::write(path, ptx).unwrap();
    let mut ptxas = Command::new(repository("scripts/ptxas"));
    printed(ptxas.args(["-O0", &format!("-arch={target}"), "-o"]).arg(path.with_extension("cubin")).arg(path));
}

fn assert_ptxas_accepts_every_kernel(gpu: &str) {
    let folder = scratch(gpu);
    for name in DIFFERENTIAL_PROGRAMS {
        assert_ptxas_accepts(&Build::differential(name).compile(), gpu, &folder.join(format!("{name}.ptx")));
    }
}

#[test]
fn ptxas_accepts_textures() {
    assert_ptxas_accepts(&Build::texture_cases().compile(), "gfx1100", &scratch("textures").join("cases.ptx"));
}

#[test]
fn ptxas_accepts_wave32() {
    assert_ptxas_accepts_every_kernel("rx7900xtx");
}

#[test]
fn ptxas_accepts_wave64() {
    assert_ptxas_accepts_every_kernel("mi300x");
}

/// Only the count outlives the loop, so the eight unrolled steps need keep nothing for the lanes that have left.
#[test]
fn a_loop_with_breaks_blends_none_of_its_floats() {
    for gpu in ["rx7900xtx", "mi300x"] {
        let options = format!("--gpu {gpu} --emit ir --kernel escape_time");
        let ir = printed(&mut translate(&Build::differential("threads").compile(), &options));
        let definitions =
            || ir.lines().filter_map(|line| Some((line.split_whitespace().nth(1)?, line.split_once(" = ")?.1)));
        let sums: Vec<_> =
            definitions().filter(|(_, op)| op.starts_with("FAdd")).map(|(name, _)| name.replace(':', ",")).collect();
        assert!(sums.len() >= 16, "{ir}");
        assert!(
            !definitions().any(|(_, op)| op.starts_with("Merge") && sums.iter().any(|sum| op.contains(sum))),
            "{ir}"
        );
    }
}

/// The differential tests of these kernels would pass without the ways that they are meant for.
#[test]
fn irregular_indices_get_the_plans_that_are_meant_for_them() {
    let plans = |gpu: &str, kernel: &str, block: &str| {
        let options = format!("--gpu {gpu} --emit plans --block {block} --kernel {kernel}");
        printed(
            translate(&Build::differential("threads").compile(), &options)
                .env("ANYGPU_CPU", vector_paths().last().unwrap()),
        )
    };
    for gpu in ["rx7900xtx", "mi300x"] {
        let pixels = plans(gpu, "offsets_of_pixels", "64");
        assert!(pixels.contains("windows") && !pixels.contains("not consecutive"), "{pixels}");
        let loaded_row = plans(gpu, "offsets_of_a_loaded_row", "128");
        assert!(!loaded_row.contains("helper, since") && !loaded_row.contains("not consecutive"), "{loaded_row}");
        let short_rows = plans(gpu, "offsets_of_short_rows", "10,10");
        assert!(short_rows.contains("windows") && !short_rows.contains("not consecutive"), "{short_rows}");
        for (kernel, block, access) in [
            ("rows_are_summed", "64", "reads"),
            ("rows_of_any_length_are_searched", "48", "reads"),
            ("rows_are_scanned", "64", "writes"),
            ("copy_rows_in_step", "32", "writes"),
        ] {
            let plans = plans(gpu, kernel, block);
            assert!(plans.contains(&format!("{access} 4 global bytes: scalar")), "{gpu}, {kernel}: {plans}");
        }
        for kernel in ["usual_clamp", "usual_signed_division", "usual_wide_division", "usual_constant_division"] {
            let plans = plans(gpu, kernel, "128");
            let is_regular =
                |line: &str| line.contains("reads 4 global bytes: vectors") && !line.contains("not consecutive");
            assert!(plans.lines().any(is_regular), "{gpu}: {plans}");
        }
    }
}

#[test]
fn tiles_get_the_plans_that_are_meant_for_them() {
    let plans = |program: &str, gpu: &str, kernel: &str, block: u32| {
        let options = format!("--gpu {gpu} --emit plans --block {block} --kernel {kernel}");
        printed(&mut translate(&Build::differential(program).compile(), &options))
    };
    for (gpu, kernel, block, fetches) in [
        ("mi300x", "tiles_mfma_i8", 256, 4),
        ("mi300x", "tiles_mfma_f16_negated", 256, 8),
        ("rx7900xtx", "tiles_wmma_f16_negated", 128, 16),
    ] {
        let plans = plans("groups", gpu, kernel, block);
        assert_eq!(plans.matches("left to a matrix product").count(), fetches, "{plans}");
    }
    for (gpu, kernel, block, product) in [
        ("mi300x", "tiles_mfma_f16_stored_by_one_wave", 256, "16 × 16 sums: 64 terms from widened copies"),
        ("mi300x", "tiles_mfma_f32", 256, "16 × 16 sums: 64 terms from shared memory"),
        ("mi300x", "accumulate_doubles", 128, "16 × 64 sums: 4 terms"),
        ("mi300x", "accumulate_twice", 128, "16 × 64 sums: 4 terms"),
        ("rx7900xtx", "tiles_wmma_bf16", 128, "16 × 16 sums: 64 terms from widened copies"),
        ("rx7900xtx", "accumulate_read_ahead", 128, "8 × 64 sums: 4 terms"),
        ("rx7900xtx", "accumulate_from_two_buffers", 128, "8 × 64 sums: 4 terms"),
    ] {
        let plans = plans("groups", gpu, kernel, block);
        assert_eq!(plans.matches("accumulates").count(), plans.matches(product).count().max(1), "{plans}");
    }
    let copies = plans("threads", "mi300x", "tiles_are_copied_ahead", 128);
    assert_eq!(copies.matches("reads 16 global bytes: a copy for each lane").count(), 4, "{copies}");
    let parked = plans("threads", "rx7900xtx", "buffer_with_parked_lanes", 128);
    assert!(!parked.contains("not consecutive") && !parked.contains("helper, since"), "{parked}");
}

#[test]
fn only_a_loop_without_votes_leaves_lockstep() {
    let votes = |source: &str, kernel: &str| {
        let options = format!("--gpu rx7900xtx --emit ptx --block 32 --kernel {kernel}");
        printed(&mut translate(&Build::new(source).compile(), &options)).matches("vote.sync").count()
    };
    // One is on the alignment of the store that follows the loop.
    assert!(votes("tests/command/card.hip", "halve_together") > 1);
    assert_eq!(votes("tests/command/card.hip", "halve_alone"), 1);
}

#[test]
fn a_program_translated_ahead_needs_no_llvm() {
    for options in ["--gpu rx7900xtx", "--gpu rx7900xtx --kernel square --block 64"] {
        let cache = scratch("cache");
        let run = Run::on("rx7900xtx").env("XDG_CACHE_HOME", &cache).env("ANYGPU_LLVM", "/nowhere");
        run.program(app(), ["compute"]).reported("needs LLVM");
        assert_eq!(printed(translate(&app(), options).env("XDG_CACHE_HOME", &cache)), "");
        run.program(app(), ["compute"]).succeeded().printed("right");
    }
}

#[test]
fn each_stage_can_be_printed() {
    for (options, text) in [
        ("--emit asm", "s_endpgm"),
        ("--emit ir", "Store("),
        ("--emit llvm", "<32 x i32>"),
        ("--emit llvm --backend cuda", "ptx_kernel"),
        ("--emit ptx", ".entry _Z6squarePi("),
    ] {
        let shown = printed(&mut translate(&app(), &format!("--gpu rx7900xtx --kernel square {options}")));
        assert!(shown.contains(text) && !shown.contains("wait_forever"), "{options} gave:\n{shown}");
    }
}

#[test]
fn bad_input_is_refused_by_name() {
    for (file, options, text) in [
        (app(), "--gpu mi300x", "no kernel for gfx942"),
        (app(), "--gpu rx7900xtx --kernel cube", "`cube`"),
        (app(), "--gpu rx7900xtx --kernel square --kernel cube", "`cube`"),
        (app(), "--gpu rx7900xtx --backend cpu --emit ptx", "no PTX"),
        (app(), "--gpu rx7900xtx --backend metal", "cpu and cuda"),
        (app(), "--gpu rx7900xtx --block 64,64", "1024 threads"),
        (repository("Cargo.toml"), "--gpu rx7900xtx", "Cargo.toml"),
        (repository("missing"), "--gpu rx7900xtx", "No such file"),
    ] {
        let output = translate(&file, options).output().unwrap();
        let message = str::from_utf8(&output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && message.contains(text), "{options} gave: {message}");
    }
}

#[test]
fn without_a_card_the_program_does_not_start() {
    // This hides any card from its driver.
    let run = Run::on("mi300x").flag("--backend").flag("cuda").env("CUDA_VISIBLE_DEVICES", "");
    let outcome = run.program("echo", ["started"]);
    outcome.reported("NVIDIA").reported("hint: ");
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""));
}
