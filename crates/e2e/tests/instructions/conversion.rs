//! Conversions that pack or unpack floats, and dot products.

use crate::case::{Case, Field, Lane, field, tuple};
use crate::number::{Kind, Top, Ty, split, two_to};
use crate::target::Target;

pub fn cases(target: Target, mnemonic: &str) -> Vec<Case> {
    let packs = ["fp8", "bf8", "fp6", "bf6", "fp4", "_sr_", "rtz", "pk_f16", "pk_bf16"]
        .iter()
        .any(|part| mnemonic.contains(part));
    match mnemonic {
        _ if mnemonic.contains("_dot") => dot(target, mnemonic),
        _ if mnemonic.contains("_cvt_") && packs => vec![convert(target, mnemonic)],
        _ => Vec::new(),
    }
}

fn convert(target: Target, mnemonic: &str) -> Case {
    let has = |part| mnemonic.contains(part);
    let [from, to] = [0, 1].map(|back| Ty::on(target.gpu, mnemonic.rsplit('_').nth(back).unwrap()).unwrap());
    let (scaled, stochastic, truncates) = (has("scale"), has("_sr_"), has("rtz"));
    let count = if has("pk32") || has("2xpk16") { 32 } else { 1 + usize::from(has("_pk")) };
    let tuples = 1 + usize::from(has("2xpk16") || count == 2 && from.bits == 32 && !stochastic);
    let (results, words) = ((count * to.bits).div_ceil(32), (count / tuples * from.bits).div_ceil(32));
    let first = 8 + results.next_multiple_of(2);
    let (seed, scale) = (first + tuples * words, first + tuples * words + 1);

    // Where there is a choice, the source is byte 1 or the high half, and the result byte 2 or the high half.
    let (taken, given) = (count * from.bits, count * to.bits);
    let (source_bit, result_bit) =
        (if taken < 32 && from.bits <= 8 { taken } else { 0 }, if given < 32 { 16 } else { 0 });
    let selection = match (target.generation(), source_bit, given) {
        (12, 8, _) => "byte_sel:1",
        (12, _, 8) => "byte_sel:2",
        (12, ..) | (_, 0, 32..) => "",
        (_, 0, 8) => "op_sel:[0,0,0,1]",
        (_, 0, _) if scaled && tuples == 2 => "op_sel:[0,0,0,1]",
        (_, 0, _) => "op_sel:[0,0,1]",
        (_, _, 16) => "op_sel:[1,0,1]",
        _ if scaled => "op_sel:[1,0,0]",
        (_, 8, _) => "src0_sel:BYTE_1",
        _ => "src0_sel:WORD_1",
    };
    let (file, shift) = if mnemonic.starts_with('s') { ('s', 12) } else { ('v', 0) };
    let name = |register, count, bits| {
        if bits == 16 { target.half(register, true) } else { tuple(file, register + shift, count) }
    };
    let mut operands = vec![name(8, results, given)];
    operands.extend((0..tuples).map(|at| name(first + at * words, words, taken)));
    operands.extend(
        [(stochastic, seed), (scaled, scale)].iter().filter(|extra| extra.0).map(|extra| format!("v{}", extra.1)),
    );
    let source =
        move |at: usize| Field { start: 32 * (first + at % tuples * words) + source_bit, ty: from }.nth(at / tuples);
    let result = move |at: usize| Field { start: 32 * 8 + result_bit, ty: to }.nth(at);
    let model = move |lane: &mut Lane| {
        let (factor, mut random) =
            (if scaled { two_to((lane[scale] >> 23 & 255) as i32 - 127) } else { 1.0 }, lane[seed]);
        let Kind::Float { fraction, .. } = to.kind else { unreachable!("the result is a float") };
        for at in 0..count {
            let x = if to.bits < from.bits { lane.value(source(at)) / factor } else { lane.value(source(at)) * factor };
            let nudge = f64::from(random.unbounded_shr(9 + fraction)) * two_to(fraction as i32 - 23);
            let bits = match () {
                _ if stochastic => to.rounded(x, |size| (size + nudge).floor(), false),
                _ if truncates => to.rounded(x, f64::floor, x.is_finite()),
                _ => to.bits_of(x),
            };
            lane.set_bits(result(at), bits);
            random = (random << 1) ^ (random >> 31).wrapping_mul(197);
        }
    };
    let (code, registers) = (format!("{mnemonic} {} {selection}", operands.join(", ")), scale + 1 - 8);
    let case = if file == 's' { Case::in_scalars(&code, registers, model) } else { Case::new(code, registers, model) };
    let case = case.results(results).operands((0..count).map(source)).floats((0..count).map(result), 0);
    case.prepare(move |lane| {
        lane[scale] = lane[scale] & 0x03ff_ffff ^ 0x3c00_0000 ^ if lane[seed] % 2 == 0 { 0x7c00_0000 } else { 0 };
        // The manual does not say what a NaN becomes in a format that has none.
        let has_no_nan = matches!(to.kind, Kind::Float { top: Top::Numbers, .. });
        for field in (0..count).map(source).filter(|_| has_no_nan) {
            lane.set_bits(field, if lane.value(field).is_nan() { 0 } else { lane.bits(field) });
        }
    })
}

fn dot(target: Target, mnemonic: &str) -> Vec<Case> {
    let name = mnemonic.replace("_iu", "_u");
    let (stem, types) = split(&name);
    let (result, mut factors) = (types[0], [types[1], types[types.len() - 1]]);
    let (accumulates, dual) = (stem.ends_with('c'), stem.contains("dual"));
    let (count, mut modifiers) = (32 / factors[0].bits, String::new());
    if dual {
        modifiers += ":: v_dual_mov_b32 v9, 0";
    }
    if mnemonic.contains("_iu") {
        factors[1] = Ty::of(&format!("i{}", factors[1].bits));
        modifiers += "neg_lo:[0,1,0]";
    }
    let [to, addend] =
        [8, 11].map(|register| if result.bits == 16 { target.half(register, false) } else { format!("v{register}") });
    let code = format!(
        "{mnemonic} {to}, v9, v10{} {modifiers}",
        if accumulates { String::new() } else { format!(", {addend}") }
    );
    let sum = Field { start: 32 * if accumulates { 8 } else { 11 }, ty: result };
    let element = move |factor: usize, at| Field { start: 32 * (9 + factor), ty: factors[factor] }.nth(at);
    let all = move || (0..count).flat_map(move |at| [0, 1].map(|factor| element(factor, at))).chain([sum]);
    let case = |clamp: bool| {
        let model = move |lane: &mut Lane| {
            let exact = (0..count)
                .fold(lane.value(sum), |sum, at| sum + lane.value(element(0, at)) * lane.value(element(1, at)));
            lane.set_bits(
                Field { ty: result, ..field(8, "u32") },
                if result.is_float() || clamp { result.bits_of(exact) } else { exact as i64 as u64 },
            );
        };
        let case = Case::new(code.clone() + if clamp { " clamp" } else { "" }, 4, model).results(1).operands(all());
        // The manuals leave the roundings within a sum open, so these sums are exact.
        case.floats([Field { start: 32 * 8, ty: result }], 0).prepare(move |lane| {
            for field in all().filter(|field| field.ty.is_float()) {
                if lane.value(field).is_finite() {
                    lane.set_value(field, (lane.bits(field) % 13) as f64 / 2.0 - 3.0);
                }
            }
        })
    };
    let forms = if dual && target.lanes == 64 { 0 } else { 1 + usize::from(!result.is_float() && !accumulates) };
    [false, true].into_iter().take(forms).map(case).collect()
}
