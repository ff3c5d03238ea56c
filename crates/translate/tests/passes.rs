//! Runs each pass on the small functions in its folder under `passes`, and the verifier on those in `passes/verify`.
//!
//! A file has a function, a line `; becomes`, and the function as the pass should leave it, without its dead values.
//! In `verify` that line is `; is refused: REASON`. Workgroups have 64 threads, and their width is at argument byte 12.
//! Tailored code is for 100 of them, with 96 at byte 8.

use std::fs;
use std::path::Path;

use anygpu_binary::{Argument, Bundle, CodeObject, Kernel};
use anygpu_translate::ir::Function;
use anygpu_translate::passes::{self, Launches, Pass};
use anygpu_translate::{Code, Cpu, Listing, Start, Steering};

const BLOCK: Option<[u32; 3]> = Some([64, 1, 1]);

fn ray_tracers() -> Vec<CodeObject> {
    let bundle = Bundle::parse(include_bytes!("../../../examples/raytracer/render.hipfb")).unwrap();
    bundle.entries().iter().filter_map(|entry| bundle.code_object(entry).ok()).collect()
}

/// Each file's name and text. There is at least one.
fn files(folder: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes").join(folder)).unwrap();
    let read = |path: &Path| (path.display().to_string(), fs::read_to_string(path).unwrap());
    let files: Vec<_> = entries.map(|entry| read(&entry.unwrap().path())).collect();
    assert!(!files.is_empty());
    files
}

fn parse(name: &str, text: &str) -> Function {
    text.parse().unwrap_or_else(|why| panic!("{name}: {why}"))
}

fn without_dead_values(mut function: Function) -> String {
    let live = function.live();
    function.blocks.iter_mut().for_each(|block| block.insts.retain(|value| live[value.index()]));
    function.to_string()
}

fn check(folder: &str, pass: Pass) {
    let arguments = vec![Argument { offset: 12, size: 2, kind: "hidden_group_size_x".into() }];
    let kernel = Kernel {
        arguments,
        wave_size: 32,
        shared_bytes: 256,
        private_bytes: 16,
        ..ray_tracers()[0].kernels()[0].clone()
    };
    let steering = Steering::new(vec![(8, 96)], [100, 1, 1]);
    for (name, text) in files(folder) {
        let (before, after) = text.split_once("; becomes").unwrap();
        let got = passes::run(
            parse(&name, before),
            &[pass],
            Launches { kernel: &kernel, block: BLOCK, steering: Some(&steering) },
        );
        let (got, expected) = (without_dead_values(got), parse(&name, after).to_string());
        assert!(got == expected, "{name} became\n{got}and not\n{expected}");
    }
}

macro_rules! folders {
    ($($folder:ident: $pass:expr,)*) => {$(
        #[test]
        fn $folder() {
            check(stringify!($folder), $pass);
        }
    )*};
}

folders! {
    refold: Pass::Refold,
    fix_block_size: Pass::FixBlockSize,
    retype_phis: Pass::RetypePhis,
    prune_branches: Pass::PruneBranches,
    strip_merges: Pass::StripMerges,
    narrow: Pass::Narrow,
    instrument: Pass::Instrument("bounds".parse().unwrap(), true),
    expand: Pass::Expand { has_ldexp: false },
    expand_matrices: Pass::ExpandMatrices,
    forward_spills: Pass::ForwardSpills,
    separate_spare_waves: Pass::SeparateSpareWaves,
    tailor: Pass::Tailor,
    fold_known_waves: Pass::FoldKnownWaves,
    unroll: Pass::Unroll,
    separate_full_waves: Pass::SeparateFullWaves,
    pair_halves: Pass::PairHalves,
    join_blocks: Pass::JoinBlocks,
    speculate: Pass::Speculate,
    sink: Pass::Sink,
    replace_retries: Pass::ReplaceRetries,
    zero_unread_operands: Pass::ZeroUnreadOperands,
    use_native_arithmetic: Pass::UseNativeArithmetic,
    gather_loads: Pass::GatherLoads,
    overlap_loads: Pass::OverlapLoads,
    fold_choices: Pass::FoldChoices,
    branch_lookups: Pass::BranchLookups,
    spread_addresses: Pass::SpreadAddresses,
    prefetch: Pass::Prefetch,
    finish: Pass::Finish,
    mark_polling_loops: Pass::MarkPollingLoops,
}

#[test]
fn start_at() {
    for (name, text) in files("start_at") {
        let (before, after) = text.split_once("; becomes").unwrap();
        let (function, _) = passes::start_at(&parse(&name, before), 2);
        let launches = Launches { kernel: &ray_tracers()[0].kernels()[0].clone(), block: BLOCK, steering: None };
        assert_eq!(
            without_dead_values(passes::run(function, &[Pass::Refold], launches)),
            parse(&name, after).to_string()
        );
    }
}

#[test]
fn verify() {
    for (name, text) in files("verify") {
        let (function, reason) = text.split_once("; is refused: ").unwrap();
        let why = parse(&name, function).verify().expect_err(&name);
        assert!(why.contains(reason.trim()), "{name}: {why}");
    }
}

#[test]
fn printed_kernels_read_back() {
    for object in ray_tracers().iter().step_by(3) {
        let code = Code::new(object, &object.kernels()[0]).unwrap();
        let program = code.explore_far(&mut Listing::default(), Start::Launch(BLOCK)).unwrap();
        for function in [program.lifted(), program.cpu_ir(Cpu::Avx2, "default".parse().unwrap()).0] {
            let text = function.to_string();
            let read = parse(object.processor(), &text);
            assert_eq!((read.verify(), read.to_string()), (Ok(()), text));
        }
    }
}

#[test]
fn bad_text_is_refused_with_its_line() {
    for (text, reason) in [
        ("wave 32", "a block is missing"),
        ("end", "no block has begun, in `end`"),
        ("b1:", "in order"),
        ("b0:\n%1: uniform B32 = Add %0, 0x1", "%0 is not defined, in `%1"),
        ("b0:\n%0: uniform B32 = Frobnicate 0x1", "Frobnicate"),
    ] {
        let why = text.parse::<Function>().unwrap_err();
        assert!(why.contains(reason), "{text:?} gave: {why}");
    }
}
