//! Hands operands to the back end's helpers, and takes their results.

use std::mem::offset_of;

use super::Request;
use crate::abi::{Addressing, Context, Helper};
use crate::emit::arithmetic::lanewise;
use crate::emit::cpu::Emitter;
use crate::emit::writer::{Type, Val};
use crate::ir::{Op, Space, Value, Width};

impl Emitter<'_> {
    pub fn access_in_helper(&mut self, request: &Request) -> Vec<Val> {
        let (addressing, bytes) = (self.stage_addresses(request), request.access.bytes);
        if request.stores {
            self.stage_data(request.data);
            self.reorder_staged(request, Helper::Unparcel);
            self.call_helper(Helper::Store(addressing, bytes), Some(request.mask), 0);
            return Vec::new();
        }
        self.call_helper(Helper::Load(addressing, bytes), Some(request.mask), request.access.coherent.into());
        self.reorder_staged(request, Helper::Parcel);
        request.data.iter().map(|&part| self.staged_part(request, part)).collect()
    }

    /// A uniform part is that of the first active lane.
    fn staged_part(&mut self, request: &Request, part: Value) -> Val {
        let words = self.staged(self.first_word(part), self.function[part].width);
        if self.outline.varying[part.index()] {
            return words;
        }
        let bits = self.mask_bits(request.mask);
        let first = self.w.intrinsic("cttz", &[&bits, &Type::int(1).constant(0)]);
        let first = self.w.with_constant("and", &first, self.lanes as i64 - 1);
        self.w.extract(&words, &first)
    }

    pub fn first_word(&self, part: Value) -> usize {
        if let Op::Part(word) = self.function[part].op { word.into() } else { unreachable!("a load has only parts") }
    }

    pub fn stage(&mut self, value: &Val, offset: usize) {
        let field = self.field(offset);
        self.w.store(value, &field, value.ty.bytes().min(64));
    }

    pub fn stage_addresses(&mut self, request: &Request) -> Addressing {
        let address = &self.function[request.address];
        if let Op::Indexed { scale } = address.op {
            let (base, indices) = (self.integer(address.args[0]), self.vector(address.args[1]));
            self.stage(&base, offset_of!(Context, index_base));
            self.stage(&base.ty.constant(scale.into()), offset_of!(Context, index_scale));
            self.stage(&indices, offset_of!(Context, addresses));
            return Addressing::Indexed;
        }
        let addressing = match (request.access.space, request.room) {
            (Space::Shared, _) => Addressing::Shared,
            (Space::Private, _) => Addressing::Private,
            (Space::Flat, _) => Addressing::Flat,
            (Space::Global, Some(room)) => {
                let room = self.vector(room);
                self.stage(&room, offset_of!(Context, room));
                Addressing::Limited
            }
            (Space::Global, None) => Addressing::Global,
        };
        if let Op::Spread(spread) = &address.op {
            self.stage_spread(spread, &address.args);
        } else {
            let lanes = self.vector(request.address);
            self.stage(&lanes, offset_of!(Context, addresses));
        }
        addressing
    }

    /// Puts values where a helper finds them, a word to a row.
    pub fn stage_data(&mut self, values: &[Value]) {
        let words: Vec<_> = values.iter().flat_map(|&value| self.words(value)).collect();
        for (row, word) in words.iter().enumerate() {
            self.stage(word, offset_of!(Context, data) + 256 * row);
        }
    }

    /// The one or two words of a value, as vectors.
    pub fn words(&mut self, value: Value) -> Vec<Val> {
        let whole = [self.integer_vector(value)];
        match self.function[value].width {
            Width::B64 => {
                [Op::Low, Op::High].iter().map(|half| lanewise(&mut self.w, half, Width::B32, &whole)).collect()
            }
            _ => whole.into(),
        }
    }

    /// What a helper left, from that row on.
    pub fn staged(&mut self, row: usize, width: Width) -> Val {
        self.join_words(row, width, |e, row| {
            let field = e.field(offset_of!(Context, data) + 256 * row);
            e.w.load(Type::int(32).times(e.lanes), &field, 64)
        })
    }

    /// A value of that width, from its first word on.
    pub fn join_words(&mut self, first: usize, width: Width, mut word: impl FnMut(&mut Self, usize) -> Val) -> Val {
        let low = word(self, first);
        if width == Width::B32 {
            return low;
        }
        let halves = [low, word(self, first + 1)];
        lanewise(&mut self.w, &Op::Pair, width, &halves)
    }
}
