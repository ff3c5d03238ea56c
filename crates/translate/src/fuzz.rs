//! Seeded damage to the text of real instructions. Whatever comes of it must translate, to a meaning or to a stop.
//! `FUZZ_INPUTS` sets how many are tried.

use std::rc::Rc;

use anygpu_binary::{Bundle, CodeObject};
use fastrand::Rng;

use crate::decode::Instruction;
use crate::flow::{Flow, Node};
use crate::lift::{Outside, lift_graph};
use crate::passes::{self, Launches};
use crate::{Code, Cpu, Listing, Scope, Start, emit};

const RAY_TRACER: &[u8] = include_bytes!("../../../examples/raytracer/render.hipfb");

/// The instructions of one damaged kernel.
const BATCH: usize = 50;
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "v255", "s105", "a[250:255]", "v[0:1]", "s[4:19]", "v[9:2]", "v256", "v1.h", "exec", "vcc_hi", "null", "off", "m0", "-", "|",
    "(", "]", ":", "::", ",", " ", "0xffffffffffffffff", "-0x8000000000000000", "1e999", "0.5", "é", "/*", "_f64", "_u24", "_b16",
    "_i4", "clamp", "op_sel:[1,1,1,1]", "row_shl:99", "row_ror:-1", "quad_perm:[9,9]", "dst_sel:WORD_1", "src0_sel:BYTE_3",
    "offset:0x7fffffffffffffff", "offset1:-0x7fffffffffffffff", "div:0", "offen", "idxen", "glc", "lds", "src_shared_base",
];

fn damage(text: &str, other: &str, random: &mut Rng) -> String {
    let (mut words, piece): (Vec<_>, _) =
        (text.split(' ').map(String::from).collect(), PIECES[random.usize(..PIECES.len())]);
    let at = random.usize(..words.len());
    match random.usize(..6) {
        0 => words[at] = piece.to_owned(),
        1 => words[at] += piece,
        2 => words.push(piece.to_owned()),
        3 => _ = words.remove(at),
        4 => words[0] = other.split(' ').next().unwrap_or_default().to_owned(),
        _ => words[at] = words[at].chars().take(random.usize(..12)).collect(),
    }
    words.join(" ")
}

fn code_objects() -> Vec<CodeObject> {
    let bundle = Bundle::parse(RAY_TRACER).unwrap();
    bundle.entries().iter().filter_map(|entry| bundle.code_object(entry).ok()).collect()
}

#[test]
fn damaged_instruction_text_never_panics() {
    let inputs = std::env::var("FUZZ_INPUTS").map_or(20_000, |count| count.parse().unwrap());
    let (objects, mut random) = (code_objects(), Rng::with_seed(1));
    assert!(objects.len() > 5);
    for code in &objects {
        let launches = Launches { kernel: &code.kernels()[0], block: Some([8, 8, 1]), steering: None };
        let code = Code::new(code, launches.kernel).unwrap();
        let start = Start::Launch(launches.block);
        let whole = code.explore(&mut Listing::default(), start, Scope::Whole, usize::MAX).unwrap();
        let texts: Vec<_> = whole.instructions().into_iter().map(|(_, text)| text).collect();
        for _ in 0..inputs / BATCH / objects.len() {
            let damaged = |address| {
                let [text, other] = [(); 2].map(|()| texts[random.usize(..texts.len())]);
                Rc::new(Instruction::parse(&damage(text, other, &mut random), address, 4, random.u32(..)))
            };
            let instructions = (0..BATCH as u32).map(damaged).collect();
            let nodes = vec![Node { instructions, flow: Flow::End, ..whole.nodes[0].clone() }];
            // Operands that no encoding has may break the verifier's rules, so the passes run without it.
            let mut function = lift_graph(whole.guest, &nodes, start, Outside::Leave, Default::default());
            for pass in passes::simplification(function.wave_size).into_iter().chain(passes::for_cpu(false, launches)) {
                function = pass.run(function, launches);
            }
            assert!(
                emit::cpu::lower(&emit::cpu::Outline::new(&mut function, Cpu::Avx2, whole.guest, true))
                    .llvm_ir
                    .starts_with("define")
            );
        }
    }
}
