//! Comparisons, of every predicate and type.

use crate::case::{Case, Field, Lane, tuple};
use crate::number::{Kind, Ty, split};
use crate::target::Target;

fn holds(predicate: &str, lane: &Lane, a: Field, b: Field) -> bool {
    if predicate == "class" {
        return lane.bits(b) >> class(a.ty, lane.bits(a)) & 1 == 1;
    }
    let order = if a.ty.is_float() {
        lane.value(a).partial_cmp(&lane.value(b))
    } else {
        Some(lane.integer(a).cmp(&lane.integer(b)))
    };
    match predicate {
        "f" => false,
        "t" | "tru" => true,
        "o" => order.is_some(),
        "u" => order.is_none(),
        "lt" => order.is_some_and(|order| order.is_lt()),
        "le" => order.is_some_and(|order| order.is_le()),
        "eq" => order.is_some_and(|order| order.is_eq()),
        "ge" => order.is_some_and(|order| order.is_ge()),
        "gt" => order.is_some_and(|order| order.is_gt()),
        "ne" | "lg" => order.is_some_and(|order| order.is_ne()),
        negated => !holds(&negated[1..], lane, a, b),
    }
}

fn class(ty: Ty, bits: u64) -> u64 {
    let (x, Kind::Float { fraction, .. }) = (ty.value(bits), ty.kind) else { unreachable!("only floats have classes") };
    let size = [x != 0.0, ty.flush(x) != 0.0, x.is_infinite()].map(u64::from).iter().sum::<u64>();
    match x {
        _ if x.is_nan() => bits >> (fraction - 1) & 1,
        _ if x.is_sign_negative() => 5 - size,
        _ => 6 + size,
    }
}

pub fn cases(target: Target, mnemonic: &str) -> Vec<Case> {
    let (stem, types) = split(mnemonic);
    let (Some((unit, predicate)), &[ty]) = (stem.rsplit_once('_'), types.as_slice()) else { return Vec::new() };
    let is_class = predicate == "class";
    let second = if is_class { Ty::of(if ty.bits == 16 { "u16" } else { "u32" }) } else { ty };
    let first = 8 + ty.words();
    let (a, b) = (Field { start: 32 * first, ty }, Field { start: 32 * (first + ty.words()), ty: second });
    let (registers, predicate) = (b.register() + second.words() - 8, predicate.to_owned());
    let model = move |lane: &mut Lane| lane[8] = holds(&predicate, lane, a, b).into();
    let name = |file, field: Field| match file {
        'v' if field.ty.bits == 16 => target.half(field.register(), false),
        _ => tuple(file, field.register() + if file == 's' { 12 } else { 0 }, field.ty.words()),
    };
    let (x, y) = (name('v', a), name('v', b));
    let case = match unit {
        "s_cmp" => Case::in_scalars(
            &format!("{mnemonic} {}, {}; s_cselect_b32 s20, 1, 0", name('s', a), name('s', b)),
            registers,
            model,
        ),
        "s_cmpk" => {
            let case = Case::in_scalars(
                &format!("{mnemonic} {}, 0xffff; s_cselect_b32 s20, 1, 0", name('s', a)),
                registers,
                model,
            );
            case.prepare(move |lane| {
                lane[10] = Ty { bits: 16, ..ty }.integer(0xffff) as u32;
                lane[9] = lane[9].wrapping_add(lane[10] - 1);
            })
        }
        "v_cmp" => Case::new(format!("{mnemonic} VCC, {x}, {y}; v_cndmask_b32 v8, 0, 1, VCC"), registers, model),
        "v_cmpx" => {
            let destination = if target.generation() == 9 { "vcc," } else { "" };
            Case::new(
                format!("v_mov_b32 v8, 0; {mnemonic} {destination} {x}, {y}; v_mov_b32 v8, 1; s_mov_MASK EXEC, -1"),
                registers,
                model,
            )
        }
        _ => return Vec::new(),
    };
    let case = case.results(1).operands(if is_class { vec![a] } else { vec![a, b] });
    // Every other infinity becomes a signalling NaN.
    let signalling = move |lane: &mut Lane| {
        lane.set_bits(a, lane.bits(a) | u64::from(lane.value(a).is_infinite() && lane[8] % 2 == 1))
    };
    vec![if is_class { case.prepare(signalling) } else { case }]
}
