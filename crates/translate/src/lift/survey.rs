//! Tests that find every instruction that LLVM's disassembler knows, and lift it.
//! `UPDATE_DOCS=1` rewrites the manual's list of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anygpu_binary::Kernel;
use anygpu_llvm::Disassembler;

use super::types::Ty;
use super::{Guest, Lifter};
use crate::decode::{Instruction, Register};
use crate::family::Family;
use crate::flow::Start;
use crate::ir::{Block, Builder, Function, Width};

/// One of each instruction set.
const TARGETS: [&str; 11] = ["900", "906", "908", "90a", "942", "950", "1010", "1030", "1100", "1151", "1201"];

/// Parts of the names of graphics instructions.
const GRAPHICS: &[&str] = &[
    "interp", "cube", "mullit", "screen", "bvh_", "image", "gs_reg", "ordered_", "format", "_param_", "_direct_",
    "setkill",
];

/// The first word of an encoding, where its opcode starts and how many bits it has, and operands to try in each word.
type Encoding = (u32, u32, u32, &'static [u32], &'static [u32]);

/// Vector registers come first, since LLVM aborts on a scalar one where it wants a long tuple.
const VECTOR_SOURCES: &[u32] = &[0x1c02_0100, 0x402_0100, 0x2_0100, 0x100, 0];
const ENCODINGS: &[Encoding] = &[
    (0x8000_0000, 23, 7, &[0, 1], &[0]),
    (0xbe80_0000, 8, 8, &[0, 0x83, 0xc1], &[0]),
    (0xbf00_0000, 16, 8, &[0, 1], &[0]),
    (0x0000_0000, 25, 6, &[0, 0x100], &[0]),
    (0x7e00_0000, 9, 8, &[0, 0x100], &[0]),
    (0x7c00_0000, 17, 8, &[0], &[0]),
    (0xc000_0000, 17, 9, &[0], &[0]),
    (0xf400_0000, 13, 13, &[0], &[0]),
    (0xd000_0000, 16, 11, &[0, 0x4000], VECTOR_SOURCES),
    (0xcc00_0000, 16, 7, &[0, 0x4000], VECTOR_SOURCES),
    (0xc800_0000, 17, 9, &[0x100], &[0x101]),
    (0xd800_0000, 16, 10, &[0], &[0]),
    (0xdc00_0000, 14, 11, &[0, 0x2000], &[0, 0x7f_0000, 0x7d_0000, 0x7c_0000]),
    (0xe000_0000, 14, 12, &[0], &[0]),
    (0xec00_0000, 14, 12, &[0x7c], &[0, 0x10_0000]),
    (0xc400_0000, 14, 8, &[0x7c], &[0x80_0000, 0x90_0000]),
];

/// For each first word, the text and length of the first instruction that starts with it.
fn sweep(disassembler: &Disassembler) -> impl Iterator<Item = (u32, String, usize)> {
    let decode = |words: [u32; 4]| {
        let (text, length) = disassembler.instruction(words.map(u32::to_le_bytes).as_flattened())?;
        // The bits that packed instructions need set are an output modifier in the others.
        (!text.contains("div:2")).then_some((words[0], text, length))
    };
    let short = ENCODINGS.iter().flat_map(move |&(base, start, bits, firsts, seconds)| {
        let firsts =
            (0..1 << bits).flat_map(move |opcode| firsts.iter().map(move |rest| base | opcode << start | rest));
        firsts.filter_map(move |first| seconds.iter().find_map(|&second| decode([first, second, 0, 0])))
    });
    // A scaled matrix product is a prefix and then a plain one.
    let scaled = [0xd3ad_0800, 0xd3ae_0800].map(|product| decode([0xd3ac_0000, 0x2_0100, product, 0x402_0100]));
    short.chain(scaled.into_iter().flatten())
}

/// One that rounds to nearest and flushes denormals outside IEEE mode, where output modifiers count.
fn kernel(family: Family) -> Kernel {
    Kernel {
        name: String::new(),
        descriptor_address: 0,
        entry: 0,
        descriptor: [0; 64],
        arguments: Vec::new(),
        kernarg_bytes: 0,
        shared_bytes: 0,
        private_bytes: 0,
        uses_dynamic_stack: false,
        wave_size: if family.is_gfx9() { 64 } else { 32 },
        allows_sram_ecc: false,
        needs_whole_blocks: false,
        max_block_threads: 64,
        vgpr_count: 0,
        agpr_count: 0,
        sgpr_count: 0,
    }
}

fn builder(kernel: &Kernel) -> Builder {
    Builder::new(Function { wave_size: kernel.wave_size, blocks: vec![Block::default()], ..Function::default() })
}

fn has_meaning(inst: &Instruction, family: Family, kernel: &Kernel) -> bool {
    Lifter::new(&builder(kernel), Guest { family, kernel }, Start::Launch(Some([64, 1, 1]))).dispatch(inst).is_ok()
}

/// Each mnemonic, and whether some form of it has a meaning.
fn survey(target: &str) -> BTreeMap<String, bool> {
    let processor = format!("gfx{target}");
    let family = Family::of(&processor).unwrap();
    let kernel = kernel(family);
    let disassembler = Disassembler::shared(&processor, kernel.wave_size).unwrap();
    let mut found = BTreeMap::new();
    for (word, text, length) in sweep(disassembler) {
        for half in text.split("::") {
            let mnemonic = half.split_whitespace().next().unwrap().trim_end_matches("_e32").trim_end_matches("_e64");
            let lifts: &mut bool = found.entry(mnemonic.to_owned()).or_default();
            *lifts = *lifts || has_meaning(&Instruction::parse(half.trim(), 0, length as u32, word), family, &kernel);
        }
    }
    found.retain(|name, _| name != "exp" && !GRAPHICS.iter().any(|part| name.contains(part)));
    found
}

#[test]
fn the_manual_lists_what_is_supported() {
    let surveys = TARGETS.map(survey);
    let mut page = String::from(
        "# Instruction list\n\n<!-- Generated: UPDATE_DOCS=1 cargo test -p anygpu-translate -->\n\n\
         Every compute instruction that LLVM 22 can disassemble, under the targets that have it.\n\
         [Instructions](instructions.md) says what the list means.\n\n| target | supported | not supported |\n|---|--:|--:|\n",
    );
    for (target, survey) in TARGETS.iter().zip(&surveys) {
        let supported = survey.values().filter(|lifts| **lifts).count();
        writeln!(page, "| gfx{target} | {supported} | {} |", survey.len() - supported).unwrap();
    }
    for (title, wanted) in [("Not supported", false), ("Supported", true)] {
        let mut by_targets = BTreeMap::<_, BTreeSet<_>>::new();
        for name in surveys.iter().flat_map(BTreeMap::keys) {
            let targets: Vec<_> = (0..TARGETS.len()).filter(|&at| surveys[at].get(name) == Some(&wanted)).collect();
            by_targets.entry(targets).or_default().insert(name.as_str());
        }
        write!(page, "\n## {title}\n").unwrap();
        for (targets, names) in by_targets.into_iter().filter(|(targets, _)| !targets.is_empty()) {
            let targets: Vec<_> = targets.into_iter().map(|at| format!("gfx{}", TARGETS[at])).collect();
            write!(page, "\n### {}\n\n```text\n", targets.join(" ")).unwrap();
            for line in Vec::from_iter(names).chunks(4) {
                writeln!(page, "{}", line.join(" ")).unwrap();
            }
            page += "```\n";
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/instruction-list.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "the list is out of date: rerun with UPDATE_DOCS=1");
}

/// The instructions that are lifted alike with and without `clamp`, or with and without `mul:2`.
fn blind_to_output_modifiers(target: &str) -> Vec<Instruction> {
    let processor = format!("gfx{target}");
    let family = Family::of(&processor).unwrap();
    let kernel = kernel(family);
    let b = builder(&kernel);
    let disassembler = Disassembler::shared(&processor, kernel.wave_size).unwrap();
    let mut lifter = Lifter::new(&b, Guest { family, kernel: &kernel }, Start::Launch(Some([64, 1, 1])));
    for at in 0..16 {
        lifter.set(Register::V0.plus(at), b.phi(Width::B32, false));
    }
    for at in 0..2 {
        lifter.set(Register(0).plus(at), b.phi(Width::B32, true));
    }
    lifter.commit();
    let before = lifter.registers.clone();
    let decode = |words: [u32; 2]| {
        let (text, length) = disassembler.instruction(words.map(u32::to_le_bytes).as_flattened())?;
        Some(Instruction::parse(&text, 0, length as u32, words[0]))
    };
    // The builder gives equal operations one value, so equal meanings leave equal registers.
    let mut lift = |inst: &Instruction| {
        lifter.registers.clone_from(&before);
        let lifted = lifter.dispatch(inst).is_ok();
        lifter.commit();
        lifted.then(|| lifter.registers.clone())
    };
    let long = ENCODINGS.iter().filter(|encoding| encoding.4 == VECTOR_SOURCES);
    let (mut blind, mut tried) = (Vec::new(), 0);
    for first in long.flat_map(|&(base, start, bits, ..)| (0..1 << bits).map(move |opcode| base | opcode << start)) {
        // v4, v8 and v12, or as many of them as it takes.
        let mut forms = [0x432_1104, 0x2_1104, 0x104].into_iter();
        let Some((second, plain)) = forms.find_map(|second| Some((second, decode([first, second])?))) else { continue };
        for (key, words) in [("clamp", [first | 1 << 15, second]), ("mul", [first, second | 1 << 27])] {
            let Some(modified) = decode(words).filter(|inst| inst.has(key)) else { continue };
            tried += 1;
            if lift(&modified).is_some_and(|registers| Some(registers) == lift(&plain)) {
                blind.push(modified);
            }
        }
    }
    assert!(tried > 200, "only {tried} instructions of {processor} took a modifier");
    blind
}

#[test]
fn output_modifiers_are_applied_or_refused() {
    // Where floats become a mask or integers, the modifiers change at most which exceptions are raised.
    let gives_no_float = |name: &str| {
        let from_float = Ty::split(name).is_some_and(|(_, result, source)| source.is_float() && !result.is_float());
        name.starts_with("v_cmp") || from_float && name != "v_pack_b32_f16"
    };
    for target in ["942", "950", "1030", "1201"] {
        let blind = blind_to_output_modifiers(target).into_iter().filter(|inst| !gives_no_float(&inst.name));
        assert_eq!(blind.map(|inst| inst.text).collect::<Vec<_>>(), [""; 0], "on gfx{target}");
    }
}
