//! Finds the packed instructions on halves again, which were lifted one half at a time. It spares the CPU taking each
//! operand apart, and putting the result together.

use rustc_hash::FxHashMap;

use super::division::either_way;
use super::rebuild::{Rebuilder, rebuild};
use crate::ir::{Builder, Function, HalfOperation, Op, Value, Width};

/// For the old values of a low and a high half, the new word that has both.
type Words = FxHashMap<[Value; 2], Value>;

/// The halves stay too, for any user that wants only one.
pub fn pair_halves(function: Function) -> Function {
    if !function.insts.iter().any(|inst| inst.op == Op::FloatToHalf) {
        return function;
    }
    let (mut words, mut previous) = (Words::default(), None);
    rebuild(&function, |r, value| match function[value].op {
        Op::FloatToHalf => {
            let place = |half: Value| (function[half].block, function[half].origin);
            let low = previous.replace(value).filter(|&low| place(low) == place(value))?;
            let word = on_both(r, &words, [low, value])?;
            words.insert([low, value], word);
            None
        }
        Op::Or => either_way(&function, value, Op::Or).find_map(|[low, raised]| {
            let high = shifted_by_half(&function, raised, Op::Shl)?;
            words.get(&[low, high]).copied()
        }),
        _ => None,
    })
}

/// What [`Op::OnHalves`] stands for.
pub fn one_by_one(b: &Builder, operation: HalfOperation, words: &[Value]) -> Value {
    let [low, high] = [0, 16].map(|start| {
        let singles: Vec<_> = words.iter().map(|&word| b.half_to_float(b.lshr(word, start))).collect();
        b.float_to_half(b.make(operation.on_singles(), Width::B32, &singles))
    });
    b.insert_field(low, 16, 16, high)
}

fn shifted_by_half(function: &Function, value: Value, shift: Op) -> Option<Value> {
    let [shifted, count] = function.operands(value, shift)?;
    (function.constant(count) == Some(16)).then_some(shifted)
}

fn on_both(r: &Rebuilder, words: &Words, halves: [Value; 2]) -> Option<Value> {
    let [low, high] = halves.map(|half| &r.old[r.old[half].args[0]]);
    let operation =
        HalfOperation::ALL.into_iter().find(|operation| operation.on_singles() == low.op && low.op == high.op)?;
    let operands = low.args.iter().zip(&high.args).map(|(&low, &high)| packed(r, words, [low, high]));
    Some(r.make(Op::OnHalves(operation), Width::B32, &operands.collect::<Option<Vec<_>>>()?))
}

/// A word of the halves that two old singles are equal to, if they are.
fn packed(r: &Rebuilder, words: &Words, singles: [Value; 2]) -> Option<Value> {
    let [(low, low_sign), (high, high_sign)] = singles.map(|single| match r.old.operands(single, Op::FNeg) {
        Some([negated]) => (negated, 0x8000),
        None => (single, 0),
    });
    let as_it_is = || {
        let ([low], [high]) = (r.old.operands(low, Op::HalfToFloat)?, r.old.operands(high, Op::HalfToFloat)?);
        let is_one_word = shifted_by_half(r.old, high, Op::LShr) == Some(low);
        if is_one_word { Some(r.get(low)) } else { words.get(&[low, high]).copied() }
    };
    let word = as_it_is().or_else(|| Some(r.insert_field(half_of(r, low)?, 16, 16, half_of(r, high)?)))?;
    Some(r.xor(word, low_sign | high_sign << 16))
}

fn half_of(r: &Rebuilder, single: Value) -> Option<Value> {
    if let Some([half]) = r.old.operands(single, Op::HalfToFloat) {
        return Some(r.get(half));
    }
    Some(r.word(exact_half(r.old.constant(single)? as u32)?.into()))
}

/// The bits of the half that is equal to the single with those bits, if there is one.
pub fn exact_half(bits: u32) -> Option<u16> {
    let half = half::f16::from_f32_const(f32::from_bits(bits));
    (half.to_f32_const().to_bits() == bits).then(|| half.to_bits())
}
