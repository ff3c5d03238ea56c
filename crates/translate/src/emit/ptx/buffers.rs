//! Turns the range checks of buffers back into comparisons of offsets.

use std::collections::BTreeMap;

use super::{Emitter, PREDICATE};
use crate::emit::writer::Val;
use crate::ir::{Access, Compare, Op, Value};

/// Some bytes that a thread wants of a buffer.
pub struct Request {
    offset: Val,
    bytes: u64,
    /// The buffer's size.
    limit: Val,
}

impl Emitter<'_> {
    /// Whether `left` is `bytes` or more, in one comparison, if it is what an offset leaves of a buffer.
    pub fn has_bytes_left(&mut self, left: Value, bytes: u64, user: Value, half: usize) -> Option<Val> {
        let request = self.request(left, bytes, user, half)?;
        Some(self.is_within(&request))
    }

    /// Whether a thread's range has room for all of a load or store.
    pub fn has_room(&mut self, value: Value, access: Access, half: usize) -> Val {
        if !access.has_room {
            return PREDICATE.constant(1);
        }
        let left = self.bytes_left(value, access);
        left.and_then(|left| self.has_bytes_left(left, access.bytes.into(), value, half)).unwrap_or_else(|| {
            let args = &self.function[value].args;
            let room = self.get(args[args.len() - 1], half);
            self.w.compare_to("icmp uge", &room, access.words() as i64)
        })
    }

    /// What a load reads of its buffer, if nothing but the buffer's size keeps a thread from reading it.
    pub fn only_condition(&mut self, load: Value, access: Access, half: usize) -> Option<Request> {
        let left = self.bytes_left(load, access)?;
        let [least, compared] = self.function.operands(self.function[load].args[0], Op::Compare(Compare::ULe))?;
        let follows_from_room = compared == left && self.function.constant(least)? <= access.bytes.into();
        self.request(left, access.bytes.into(), load, half).filter(|_| follows_from_room)
    }

    /// It takes one comparison for each buffer.
    pub fn are_all_within(&mut self, requests: &[&Request]) -> Val {
        let mut furthest = BTreeMap::<_, Request>::new();
        for &Request { offset, bytes, limit } in requests {
            let key = (limit.name.clone(), *bytes);
            let offset =
                furthest.get(&key).map_or(offset.clone(), |far| self.w.intrinsic("umax", &[&far.offset, offset]));
            furthest.insert(key, Request { offset, bytes: *bytes, limit: limit.clone() });
        }
        furthest.values().fold(PREDICATE.constant(1), |all, request| {
            let is_within = self.is_within(request);
            self.both(&all, &is_within)
        })
    }

    fn is_within(&mut self, Request { offset, bytes, limit }: &Request) -> Val {
        let past = self.w.intrinsic("usub.sat", &[limit, &limit.ty.constant(*bytes as i64 - 1)]);
        self.w.compare("icmp ult", offset, &past)
    }

    /// The bytes that an access's room is counted from.
    fn bytes_left(&self, value: Value, access: Access) -> Option<Value> {
        let &room = self.function[value].args.last().filter(|_| access.has_room)?;
        let [left, shift] = self.function.operands(room, Op::LShr)?;
        (self.function.constant(shift) == Some(2)).then_some(left)
    }

    fn request(&mut self, left: Value, bytes: u64, user: Value, half: usize) -> Option<Request> {
        let function = self.function;
        let [end, offset] = function.operands(left, Op::Sub)?;
        let limit = match function.operands(end, Op::UMax)? {
            [x, y] if x == offset => y,
            [x, y] => (y == offset).then_some(x)?,
        };
        // From another block, the operands might be a free loop's own.
        if bytes == 0 || [left, end].iter().any(|&step| function[step].block != function[user].block) {
            return None;
        }
        Some(Request { offset: self.get(offset, half), bytes, limit: self.get(limit, half) })
    }
}
