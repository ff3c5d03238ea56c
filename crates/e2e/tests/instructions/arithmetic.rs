//! Cases for the rows of [`crate::operations`], in the vector, packed, dual-issue and scalar forms of each.

use crate::case::{Case, Field, Lane, field, tuple};
use crate::number::{Ty, split};
use crate::operations::{Compute, INTEGER, REAL, Row};
use crate::target::Target;

/// Those of gfx9's 16-bit instructions that keep the other half of the register. From gfx10 on all do.
const KEEPS_HALF: &str = "fma mad div_fixup min3 max3 med3 mac madak madmk ashr_pk add_i16 sub_i16";

pub fn find(unit: &str, name: &str) -> Option<Row> {
    let (stem, types) = split(name);
    let tables =
        if types.iter().any(|ty| ty.is_float()) || name.contains("ubyte") { [REAL, INTEGER] } else { [INTEGER, REAL] };
    let keys = [name, &format!("{unit}_{stem}"), stem];
    let named = |key: &&str| tables.concat().into_iter().find(|row| row.0.split(' ').any(|known| known == *key));
    keys.iter().find_map(named)
}

/// An operation whose operands have their places.
#[derive(Clone)]
struct Placed {
    compute: Compute,
    source: Ty,
    result: Field,
    operands: Vec<Field>,
}

impl Placed {
    /// The result's bits for that element, and the integer that they may have wrapped from.
    fn compute(&self, lane: &Lane, element: usize) -> (u64, i128) {
        let operand = |index: usize| self.operands[index.min(self.operands.len() - 1)].nth(element);
        match self.compute {
            Compute::Integer(compute) => {
                let [a, b, c] = [0, 1, 2].map(|index| lane.integer(operand(index)));
                let exact = compute(a, b, c, self.source);
                (exact as u64 & self.result.ty.ones(), exact)
            }
            Compute::Real(compute) => {
                let [a, b, c] = [0, 1, 2].map(|index| lane.value(operand(index)));
                (self.result.ty.bits_of(compute(a, b, c, self.source)), 0)
            }
        }
    }
}

pub fn cases(target: Target, mnemonic: &str) -> Vec<Case> {
    let saturates = ["v_add_", "v_sub_", "v_subrev_", "v_mad_", "v_pk_add", "v_pk_sub", "v_pk_mad"]
        .iter()
        .any(|start| mnemonic.starts_with(start))
        && !mnemonic.contains("lshl")
        && split(mnemonic).1.iter().all(|ty| !ty.is_float() && ty.bits < 64);
    [false, true]
        .into_iter()
        .filter(|&clamp| !clamp || saturates)
        .filter_map(|clamp| case(target, mnemonic, clamp))
        .collect()
}

fn case(target: Target, mnemonic: &str, clamp: bool) -> Option<Case> {
    let unit = ["v_pk_", "v_dual_", "v_s_", "v_", "s_"].into_iter().find(|unit| mnemonic.starts_with(unit))?;
    let name = mnemonic[unit.len()..].replace("_nc_", "_").replace("_num_", "_").replace("pknorm", "pk_norm");
    let (stem, types) = split(&name);
    let small_float = types.iter().any(|ty| ty.is_float() && ty.bits <= 8);
    let has_carry = unit == "v_" && (name.contains("_co_") || stem == "mad" && types[0].bits == 64);
    if small_float || has_carry || mnemonic == "v_pk_mov_b32" || unit == "v_dual_" && target.lanes == 64 {
        return None;
    }
    let (_, signature, compute) = find(&unit[..1], &name)?;
    let (scalar, elements) = (unit.ends_with("s_"), 1 + usize::from(unit == "v_pk_"));
    let source = types.last().copied().unwrap_or(Ty::of("u32"));
    let (result, signature) =
        signature.split_once("< ").map_or_else(|| (types[0], signature), |(ty, rest)| (Ty::of(ty), rest));
    let (signature, tolerance) =
        signature.split_once(" ~").map_or((signature, 0), |(rest, ulps)| (rest, ulps.parse().unwrap()));

    // Where halves have names, the result and the first operand take the high ones.
    let named_halves = unit == "v_" && target.generation() >= 11;
    let mut next = 8;
    let mut place = |ty: Ty, high: bool| {
        let count = (ty.bits * elements).div_ceil(32);
        let register = usize::next_multiple_of(next, count);
        next = register + count;
        let text = match ty.bits {
            _ if scalar => tuple('s', register + 12, count),
            16 if named_halves => target.half(register, high),
            _ => tuple('v', register, count),
        };
        (Field { start: 32 * register, ty }.nth(usize::from(ty.bits == 16 && named_halves && high)), text)
    };
    let (result, destination) = place(result, true);
    let flag = scalar.then(|| place(Ty::of("u32"), false));
    let (mut texts, mut operands, mut literal) = (vec![destination], Vec::new(), None);
    for (index, kind) in signature.split(' ').enumerate() {
        let ty = Ty::parse(kind).unwrap_or(if kind == "R" { result.ty } else { source });
        if kind == "old" {
            operands.push(result);
            continue;
        }
        let (operand, text) = place(ty, index == 0);
        literal = literal.or((kind == "literal").then_some(operand));
        texts.push(if kind == "literal" { format!("{:#x}", ty.bits_of(-3.25)) } else { text });
        operands.push(operand);
    }
    let mut code = format!("{mnemonic} {}{}", texts.join(", "), if clamp { " clamp" } else { "" });
    if unit == "v_dual_" {
        // Its partner overwrites an operand, which it must have read by then.
        code = if ["add_u32", "lshlrev_b32", "and_b32"].contains(&name.as_str()) {
            format!("v_dual_mov_b32 v9, 0 :: {code}")
        } else {
            code + " :: v_dual_mov_b32 v9, 0"
        };
    }
    let clears_half =
        scalar || target.generation() == 9 && !KEEPS_HALF.split(' ').any(|keeps| keeps == stem || keeps == name);
    let (placed, stem) = (Placed { compute, source, result, operands: operands.clone() }, stem.to_owned());
    let flag_register = flag.as_ref().map(|flag| flag.0.register());
    let model = move |lane: &mut Lane| {
        let before = lane.clone();
        if clears_half && elements == 1 {
            lane[8] = 0;
        }
        for element in 0..elements {
            let (bits, exact) = placed.compute(&before, element);
            lane.set_bits(result.nth(element), if clamp { result.ty.saturate(exact) as u64 } else { bits });
            if let Some(flag) = flag_register {
                lane[flag] = condition_code(&stem, &placed, &before).unwrap_or(before[flag] & 1 == 1).into();
            }
        }
    };
    let case = match flag {
        Some((_, flag)) => {
            Case::in_scalars(&format!("s_bitcmp1_b32 {flag}, 0; {code}; s_cselect_b32 {flag}, 1, 0"), next - 8, model)
        }
        None => Case::new(code, next - 8, model),
    };
    let all_elements = |fields: &[Field]| {
        (0..elements).flat_map(|at| fields.iter().map(move |field| field.nth(at))).collect::<Vec<_>>()
    };
    let case =
        case.results((result.ty.bits * elements).div_ceil(32) + usize::from(scalar)).operands(all_elements(&operands));
    let case = case.prepare(move |lane| literal.into_iter().for_each(|literal| lane.set_value(literal, -3.25)));
    Some(case.floats(all_elements(&[result]), tolerance))
}

/// What a scalar operation leaves in SCC, if it writes that.
fn condition_code(stem: &str, placed: &Placed, lane: &Lane) -> Option<bool> {
    const TESTS_RESULT: &str = "not and or xor nand nor xnor andn2 and_not1 orn2 or_not1 lshl lshr ashr bfe bcnt0 bcnt1 abs absdiff wqm quadmask";
    let ((bits, exact), ty) = (placed.compute(lane, 0), placed.result.ty);
    let operand = |index: usize| lane.integer(placed.operands[index]);
    match stem {
        _ if placed.source.is_float() => None,
        "min" => Some(operand(0) < operand(1)),
        "max" => Some(operand(0) >= operand(1)),
        _ if stem.contains("add") || stem.starts_with("sub") => (ty.bits == 32).then(|| ty.saturate(exact) != exact),
        _ => TESTS_RESULT.split(' ').any(|known| known == stem).then_some(bits != 0),
    }
}

/// `v9` and the registers after it, as operands of that type.
pub fn sources(ty: &str, count: usize) -> Vec<Field> {
    (9..9 + count).map(|register| field(register, ty)).collect()
}
