//! Joins the stores that write a pixel of three bytes. No instruction has that size, and alone each leaves gaps.

use rustc_hash::FxHashMap;

use super::rebuild::rebuild;
use super::tables::the_same;
use crate::ir::{Access, Fence, Function, Op, Space, Value};

const PIXEL: i64 = 3;

/// A store, and its first byte's place in the pixel.
type Piece = (Value, i64);

/// Addresses must have their shapes.
pub fn join_triples(function: Function) -> Function {
    // For each store of a pixel, all of them if it is the last.
    let mut pixels = FxHashMap::<Value, Vec<Piece>>::default();
    for block in &function.blocks {
        let is_in_the_way = |&value: &Value| match function[value].op {
            Op::Fence(Fence::WaitForLoads) => false,
            Op::Load(_) | Op::LoadConstant => true,
            ref op => op.has_effect(),
        };
        let effects: Vec<_> = block.insts.iter().copied().filter(is_in_the_way).collect();
        let mut rest = effects.as_slice();
        while !rest.is_empty() {
            let pieces =
                [2, 3].into_iter().find_map(|count| as_pixel(&function, rest.get(..count)?)).unwrap_or_default();
            rest = &rest[pieces.len().max(1)..];
            pixels.extend(pieces.iter().map(|piece| (piece.0, Vec::new())));
            pixels.extend(pieces.last().map(|last| (last.0, pieces.clone())));
        }
    }
    if pixels.is_empty() {
        return function;
    }
    rebuild(&function, |r, value| {
        let pieces = pixels.get(&value)?;
        let Some(&(first, _)) = pieces.iter().find(|piece| piece.1 == 0) else { return Some(r.word(0)) };
        let add_piece = |pixel, &(store, place): &Piece| {
            let bits = r.field(r.args(store)[2], 0, 8 * bytes(&function, store).unwrap_or(0) as u32, false);
            r.or(pixel, r.shl(bits, 8 * place))
        };
        let access = Access { space: Space::Global, bytes: PIXEL as u8, coherent: false, has_room: false };
        let (args, pixel) = (r.args(first), pieces.iter().fold(r.word(0), add_piece));
        Some(r.make(Op::Store(access), function[value].width, &[args[0], args[1], pixel]))
    })
}

/// The size of a plain store to global memory.
fn bytes(function: &Function, store: Value) -> Option<i64> {
    let Op::Store(Access { space: Space::Global, bytes, coherent: false, has_room: false }) = function[store].op else {
        return None;
    };
    Some(bytes.into())
}

/// If together the stores write each byte of consecutive pixels once.
fn as_pixel(function: &Function, stores: &[Value]) -> Option<Vec<Piece>> {
    let sizes: Vec<_> = stores.iter().map(|&store| bytes(function, store)).collect::<Option<_>>()?;
    let distances: Vec<_> = stores.iter().map(|&store| distance(function, stores[0], store)).collect::<Option<_>>()?;
    let least = *distances.iter().min()?;
    let mut written: Vec<_> =
        distances.iter().zip(sizes).flat_map(|(start, size)| start - least..start - least + size).collect();
    written.sort_unstable();
    (written == [0, 1, 2]).then(|| stores.iter().copied().zip(distances.iter().map(|start| start - least)).collect())
}

/// How far each lane of one store is past the same lane of another, if that is a few bytes and their lanes are pixels.
fn distance(function: &Function, from: Value, to: Value) -> Option<i64> {
    let [from, to] = [from, to].map(|store| &function[store].args);
    let (from_address, to_address) = (&function[from[1]], &function[to[1]]);
    let Op::Spread(spread) = &from_address.op else { return None };
    let are_pixels = |quad: &[i64]| quad.windows(2).all(|pair| pair[1] - pair[0] == PIXEL);
    if from[0] != to[0] || from_address.op != to_address.op || !spread.offsets.chunks(4).all(are_pixels) {
        return None;
    }
    let groups = spread.offsets.len() / spread.group;
    let between = |(&a, &b): (&Value, &Value)| {
        let ((a, a_plus), (b, b_plus)) = (function.split_constant(a), function.split_constant(b));
        Some(b_plus.wrapping_sub(a_plus) as i64).filter(|gap| a == b && gap.unsigned_abs() < PIXEL as u64)
    };
    let wrap_alike = from_address.args[groups..] == to_address.args[groups..];
    the_same(from_address.args.iter().zip(&to_address.args).take(groups).map(between))?.filter(|_| wrap_alike)
}
