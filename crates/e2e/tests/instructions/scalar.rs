//! The scalar instructions that read SCC, an immediate or EXEC.

use crate::arithmetic::find;
use crate::case::{Case, Field, Lane, field, tuple};
use crate::number::split;
use crate::operations::Compute;
use crate::target::Target;

/// `s20` is SCC, before and after. `operation` takes it, the destination and two sources.
fn with_code(
    code: String,
    operands: [Field; 3],
    operation: impl Fn(bool, [i128; 3]) -> (i128, bool) + 'static,
) -> Vec<Case> {
    let model = move |lane: &mut Lane| {
        let (result, code) = operation(lane[8] & 1 == 1, operands.map(|operand| lane.integer(operand)));
        lane.set_bits(operands[0], result as u64);
        lane[8] = code.into();
    };
    let case = Case::in_scalars(&format!("s_bitcmp1_b32 s20, 0; {code}; s_cselect_b32 s20, 1, 0"), 8, model);
    vec![case.results(4).operands(operands.into_iter().rev())]
}

pub fn cases(target: Target, mnemonic: &str) -> Vec<Case> {
    let (stem, types) = split(mnemonic);
    let (Some(stem), &[ty]) = (stem.strip_prefix("s_"), types.as_slice()) else { return Vec::new() };
    let operands = [10, 12, 14].map(|register| Field { start: 32 * register, ty });
    let [to, a, b] = [22, 24, 26].map(|register| tuple('s', register, ty.words()));
    let (binary, immediate) = (format!("{mnemonic} {to}, {a}, {b}"), format!("{mnemonic} {to}, 0x8003"));
    let (wrapping, constant) = (move |exact: i128| (exact, ty.saturate(exact) != exact), -0x7ffd);
    match stem {
        "addc" | "add_co_ci" => with_code(binary, operands, move |code, [_, a, b]| wrapping(a + b + i128::from(code))),
        "subb" | "sub_co_ci" => with_code(binary, operands, move |code, [_, a, b]| wrapping(a - b - i128::from(code))),
        "cselect" => with_code(binary, operands, |code, [_, a, b]| (if code { a } else { b }, code)),
        "cmov" => {
            with_code(format!("{mnemonic} {to}, {a}"), operands, |code, [old, a, _]| (if code { a } else { old }, code))
        }
        "movk" => with_code(immediate, operands, move |code, _| (constant, code)),
        "cmovk" => with_code(immediate, operands, move |code, [old, ..]| (if code { constant } else { old }, code)),
        "addk" | "addk_co" => with_code(immediate, operands, move |_, [old, ..]| wrapping(old + constant)),
        "mulk" => with_code(immediate, operands, move |code, [old, ..]| (old * constant, code)),
        "bitcmp0" | "bitcmp1" => {
            let wanted = i128::from(stem == "bitcmp1");
            with_code(format!("{mnemonic} {a}, s26"), operands, move |_, [old, a, n]| {
                (old, a >> (n % ty.bits as i128) & 1 == wanted)
            })
        }
        _ => {
            let Some((logic, kind @ ("saveexec" | "wrexec"))) = stem.rsplit_once('_') else { return Vec::new() };
            let Some((_, _, Compute::Integer(logic))) = find("s", logic) else { return Vec::new() };
            let (exec, size, saves) = (if ty.bits == 64 { "exec" } else { "exec_lo" }, ty.bits, kind == "saveexec");
            let code = format!(
                "s_mov_b{size} {exec}, {b}; {mnemonic} {to}, {a}; s_cselect_b32 s20, 1, 0; s_mov_b{size} {b}, {exec}; s_mov_b64 exec, 1"
            );
            let model = move |lane: &mut Lane| {
                let old = lane.integer(operands[2]);
                lane.set_bits(operands[2], logic(lane.integer(operands[1]), old, 0, ty) as u64);
                lane.set_bits(operands[0], if saves { old as u64 } else { lane.bits(operands[2]) });
                lane.set_bits(field(8, "u32"), (lane.bits(operands[2]) != 0).into());
            };
            vec![Case::in_scalars(&target.spell(&code), 8, model).operands([operands[1], operands[2]])]
        }
    }
}
