//! Assembles cases into kernels, runs those, and compares what they leave with the models.
//!
//! The data are a cell of 64 bytes for each sample, and then each case's registers, one after another.
//! A case finds its first register's samples at `s[6:7] + v1`; its cell at `s[4:5] + v2`, and at `v[4:5]`;
//! a cell in shared memory at `v3`; and its lane's number in `v0`.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anygpu_e2e::{Build, Run, vector_paths, words};

use crate::case::{Case, FIRST_REGISTER, Lane, SAMPLES};
use crate::target::Target;

const CASES_TO_A_KERNEL: usize = 32;
const CELLS: usize = 64 * SAMPLES;
const ROW: usize = 4 * SAMPLES;

/// Gives a description of each case that fails.
pub fn run(target: Target, mut cases: Vec<Case>) -> Vec<String> {
    if cases.is_empty() {
        return Vec::new();
    }
    cases.sort_by_key(|case| case.scalar);
    let kernels: Vec<_> =
        cases.chunk_by(|a, b| a.scalar == b.scalar).flat_map(|alike| alike.chunks(CASES_TO_A_KERNEL)).collect();
    let block = |case: &Case| if case.scalar { 1 } else { target.lanes };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("instructions-{}-{}", target.gpu, target.lanes));
    fs::create_dir_all(&folder).unwrap();
    assemble(target, &source(target, &kernels), &folder);

    let inputs: Vec<_> = cases.iter().map(Case::inputs).collect();
    let mut data = vec![0; CELLS];
    for (case, lanes) in cases.iter().zip(&inputs) {
        (0..case.registers)
            .for_each(|at| lanes.iter().for_each(|lane| data.extend_from_slice(&lane.0[at].to_le_bytes())));
    }
    let mut arguments = ["code.hsaco", "data"].map(|name| folder.join(name).display().to_string()).to_vec();
    arguments
        .extend([SAMPLES].into_iter().chain(kernels.iter().map(|cases| block(&cases[0]))).map(|size| size.to_string()));
    let driver = Build::new("tests/instructions/driver.hip").targets(["gfx1100"]).level(0).compile();

    let mut failures = Vec::new();
    for path in vector_paths().into_iter().take(if words("E2E_MATRIX") == ["full"] { usize::MAX } else { 1 }) {
        fs::write(folder.join("data"), &data).unwrap();
        Run::on(target.gpu).env("ANYGPU_CPU", &path).program(&driver, &arguments).succeeded();
        let output = fs::read(folder.join("data")).unwrap();
        let mut rows = output[CELLS..].chunks(ROW).map(|row| row.as_chunks().0);
        for (case, inputs) in cases.iter().zip(&inputs) {
            let rows: Vec<_> = rows.by_ref().take(case.registers).collect();
            let actual = |sample: usize| Lane(rows.iter().map(|row| u32::from_le_bytes(row[sample])).collect());
            let mut expected = inputs.clone();
            expected.chunks_mut(block(case)).for_each(&case.model);
            let wrong: Vec<_> = (0..SAMPLES).filter(|&at| !case.accepts(expected[at].clone(), &actual(at))).collect();
            failures.extend(wrong.first().map(|&at| {
                let show = |lane: &Lane, count: usize| format!("{:x?}", &lane.0[..count.min(12)]);
                let (given, wanted) = (show(&inputs[at], case.registers), show(&expected[at], case.results));
                let got = show(&actual(at), case.results);
                format!(
                    "{}\n  {} wrong on {path}; sample {at}: {given} should give {wanted}, not {got}",
                    case.code,
                    wrong.len()
                )
            }));
        }
    }
    failures
}

fn assemble(target: Target, source: &str, folder: &Path) {
    fs::write(folder.join("code.s"), source).unwrap();
    let clang = std::env::var_os("ROCM_PATH").map_or("clang-22".into(), |rocm| Path::new(&rocm).join("llvm/bin/clang"));
    let mut command = Command::new(clang);
    command.args(["--target=amdgcn-amd-amdhsa", "code.s", "-o", "code.hsaco"]).current_dir(folder);
    command.arg(format!("-mcpu={}", target.gpu)).args((target.lanes == 64).then_some("-mwavefrontsize64"));
    command.args(
        ["-Xclangas", "-target-feature", "-Xclangas", "+real-true16"].iter().filter(|_| target.generation() >= 11),
    );
    let output = command.output().expect("clang should start: scripts/hipcc installs it");
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}

fn source(target: Target, kernels: &[&[Case]]) -> String {
    let (mut text, mut metadata, mut start) = (String::new(), String::new(), CELLS);
    let group = if target.generation() == 12 { "ttmp9" } else { "s2" };
    for (index, cases) in kernels.iter().enumerate() {
        let block = if cases[0].scalar { 1 } else { target.lanes };
        let mut code = format!(
            ".text; .globl k{index}; .p2align 8; .type k{index},@function; k{index}:; s_load_dwordx2 s[4:5], s[0:1], 0;\
             s_waitcnt 0; v_mad_u32_u24 v1, {group}, {block}, v0; v_lshlrev_b32 v2, 6, v1; v_lshlrev_b32 v1, 2, v1;\
             v_lshlrev_b32 v3, 6, v0; v_mov_b32 v4, s4; v_mov_b32 v5, s5; v_mad_u64_u32 v[4:5], VCC, v2, 1, v[4:5];"
        );
        for case in *cases {
            let row = |at: usize| format!("s_add_u32 s6, s4, {}; s_addc_u32 s7, s5, 0;", start + at * ROW);
            for at in (0..case.registers).rev() {
                write!(code, "{} global_load_dword v{}, v1, s[6:7];", row(at), FIRST_REGISTER + at).unwrap();
            }
            write!(code, "s_waitcnt 0; {}; s_waitcnt 0;", case.code).unwrap();
            for at in 0..case.results {
                write!(code, "{} global_store_dword v1, v{}, s[6:7];", row(at), FIRST_REGISTER + at).unwrap();
            }
            start += case.registers * ROW;
        }
        let particular = match target.gpu {
            "gfx906" | "gfx908" => String::new(),
            "gfx90a" | "gfx942" | "gfx950" => ".amdhsa_accum_offset 128;".into(),
            _ => format!(".amdhsa_wavefront_size32 {};", u32::from(target.lanes == 32)),
        };
        write!(
            text,
            "{code} s_endpgm; .rodata; .p2align 6; .amdhsa_kernel k{index}; .amdhsa_user_sgpr_kernarg_segment_ptr 1;\
             .amdhsa_next_free_vgpr 192; .amdhsa_next_free_sgpr 64; .amdhsa_float_denorm_mode_32 3; .amdhsa_kernarg_size 8;\
             .amdhsa_group_segment_fixed_size 8192; .amdhsa_private_segment_fixed_size 256; {particular} .end_amdhsa_kernel;"
        )
        .unwrap();
        writeln!(
            metadata,
            "  - {{.name: k{index}, .symbol: k{index}.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8, \
             .group_segment_fixed_size: 8192, .private_segment_fixed_size: 256, .wavefront_size: {}, .sgpr_count: 64, \
             .vgpr_count: 192, .max_flat_workgroup_size: 64, .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}]}}",
            target.lanes
        )
        .unwrap();
    }
    let text = target.spell(&text).replace(';', "\n");
    format!(
        "{text}.amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n{metadata}...\n.end_amdgpu_metadata\n"
    )
}
