//! The instructions of shared memory (LDS).

use super::memory::{Data, Place, parse_atomic};
use super::types::Ty;
use super::{Lifter, Result, operand};
use crate::decode::{Instruction, Register};
use crate::dispatch_layout::GRID_BARRIER;
use crate::ir::{Atomic, Input, Op, Space, Value, Width};

impl Lifter<'_> {
    pub fn shared(&mut self, inst: &Instruction, name: &str) -> Result {
        let b = self.b;
        let (verb, rest) = name.split_once('_').unwrap_or((name, ""));
        match verb {
            "nop" => return Ok(()),
            "swizzle" | "permute" | "bpermute" => return self.crossbar(inst, name),
            "gws" if rest == "barrier" => return self.grid_barrier(inst),
            "append" | "consume" => return self.count_lanes(inst, verb),
            "load" if rest.contains("_tr_") => return self.shared_transposed(inst, rest),
            "storexchg" if rest.starts_with("2addr") => return self.exchange_two(inst, rest),
            "load" | "store" => {}
            _ => return self.shared_atomic(inst, name),
        }
        let loads = verb == "load";
        let (address, first_data, rest) = match rest.strip_prefix("addtid_") {
            Some(rest) => (b.add(b.and(self.get(Register::M0), 0xffff), b.per_lane(|lane| 4 * lane)), 0, rest),
            None => (self.read(operand(inst, usize::from(loads))?, Ty::U32)?, 1, rest),
        };
        let (data, places) = self.shared_places(inst, address, rest)?;
        if loads {
            let words: Vec<_> = places.into_iter().flat_map(|place| self.load(inst, &[place], data)).collect();
            return self.write_loaded(operand(inst, 0)?, data, &words);
        }
        places
            .into_iter()
            .zip(first_data..)
            .try_for_each(|(place, from)| self.store(inst, &[place], data, operand(inst, from)?))
    }

    /// One wave of each workgroup comes here, with the number of the others.
    fn grid_barrier(&mut self, inst: &Instruction) -> Result {
        let b = self.b;
        let first_lane = |value| b.make(Op::FirstLane, Width::B32, &[value, self.exec]);
        let others = first_lane(self.read(operand(inst, 0)?, Ty::U32)?);
        let arrivals = b.add(b.input(Input::DispatchPacket), GRID_BARRIER as i64);
        let rounds = b.add(arrivals, 4);
        let once = |address, atomic, operand| {
            let place = Place { space: Space::Global, mask: b.lanes_where(|lane| lane == 0), address, room: None };
            Ok(b.read_lane(self.atomic(&[place], (atomic, 4), &[operand])?, b.word(0)))
        };
        let round = once(rounds, Atomic::Add, b.word(0))?;
        let is_last = b.eq(once(arrivals, Atomic::Increment, others)?, others);
        once(rounds, Atomic::Add, b.one_if(is_last))?;
        b.effect(Op::SleepWhile, &[rounds, round]);
        Ok(())
    }

    /// The one or two places that `suffixes` and the offsets name.
    pub fn shared_places(&self, inst: &Instruction, address: Value, suffixes: &str) -> Result<(Data, Vec<Place>)> {
        let offset = |key| inst.number(key).unwrap_or(0);
        let Some(rest) = suffixes.strip_prefix("2addr_") else {
            return Ok((Data::parse(suffixes)?, vec![self.shared_place(address, offset("offset"))]));
        };
        let (stride, rest) = rest.strip_prefix("stride64_").map_or((1, rest), |rest| (64, rest));
        let data = Data::parse(rest)?;
        let place = |key| self.shared_place(address, offset(key) * stride * i64::from(data.bytes));
        Ok((data, vec![place("offset0"), place("offset1")]))
    }

    fn exchange_two(&mut self, inst: &Instruction, suffixes: &str) -> Result {
        let address = self.read(operand(inst, 1)?, Ty::U32)?;
        let (data, places) = self.shared_places(inst, address, &suffixes.replace("rtn_", ""))?;
        let mut words = Vec::new();
        for (place, from) in places.into_iter().zip(2..) {
            let old = self.atomic(&[place], (Atomic::Swap, data.bytes), &self.read_words(operand(inst, from)?)?)?;
            words.extend(self.words_of(old));
        }
        self.write_words(operand(inst, 0)?, &words, self.exec)
    }

    /// Adds the number of active lanes to a counter, or takes it away, and gives them all its old value.
    fn count_lanes(&mut self, inst: &Instruction, verb: &str) -> Result {
        let b = self.b;
        let counter = self.shared_place(b.and(self.get(Register::M0), 0xffff), inst.number("offset").unwrap_or(0));
        let once = Place { mask: b.lanes_where(|lane| lane == 0), ..counter };
        let count = self.words_of(b.pop_count(b.ballot(self.exec)))[0];
        let old = self.atomic(&[once], (if verb == "append" { Atomic::Add } else { Atomic::Sub }, 4), &[count])?;
        self.write(operand(inst, 0)?, b.read_lane(old, b.word(0)))
    }

    fn shared_place(&self, address: Value, offset: i64) -> Place {
        Place { space: Space::Shared, mask: self.exec, address: self.b.add(address, offset), room: None }
    }

    fn shared_atomic(&mut self, inst: &Instruction, name: &str) -> Result {
        let returns = name.contains("_rtn");
        let atomic = parse_atomic(&name.replace("_rtn", ""))?;
        let at = usize::from(returns);
        let place = self.shared_place(self.read(operand(inst, at)?, Ty::U32)?, inst.number("offset").unwrap_or(0));
        let mut words = self.read_words(operand(inst, at + 1)?)?;
        if atomic.0 == Atomic::CompareSwap {
            // `ds_cmpst` takes the expected value first, and its successor `ds_cmpstore` takes it last.
            let at_front = if name.starts_with("cmpstore") { words.len() } else { 0 };
            words.splice(at_front..at_front, self.read_words(operand(inst, at + 2)?)?);
        }
        let old = self.atomic(&[place], atomic, &words)?;
        if returns { self.write(operand(inst, 0)?, old) } else { Ok(()) }
    }
}
