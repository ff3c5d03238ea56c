//! The operations that cross lanes, as votes and shuffles of the whole warp.

use super::tables::Pattern;
use super::{Emitter, PREDICATE, WORD, truth_of};
use crate::emit::writer::Val;
use crate::ir::{Inst, Op, Value, Width};

/// What lane `%own` holds after one half has sent its values, lane after lane. An inactive lane's target is -1.
const SCATTER: &str =
    "define internal i32 @anygpu_scatter(i32 %old, i32 %own, i32 %value, i32 %target) convergent noinline {
entry:
  br label %next
next:
  %from = phi i32 [0, %entry], [%after, %next]
  %held = phi i32 [%old, %entry], [%new, %next]
  %to = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %target, i32 %from, i32 31)
  %sent = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %value, i32 %from, i32 31)
  %hit = icmp eq i32 %to, %own
  %new = select i1 %hit, i32 %sent, i32 %held
  %after = add i32 %from, 1
  %more = icmp ult i32 %after, 32
  br i1 %more, label %next, label %done
done:
  ret i32 %new
}";

impl Emitter<'_> {
    pub fn cross_lane(&mut self, value: Value) -> Vec<Val> {
        let (inst, halves) = (&self.function[value], self.halves_of(value));
        match (&inst.op, inst.args.as_slice()) {
            (Op::Ballot, &[mask]) => vec![self.ballot(mask)],
            (Op::Any, &[mask]) => vec![self.any(mask)],
            (Op::Lanes, &[bits]) => {
                if let Some(known) = self.known_lanes[value.index()].clone() {
                    let table = |half| known.half(half, 1).expect("a mask is known whole");
                    return halves.map(|half| self.by_thread(table(half), Width::Bool)).collect();
                }
                let bits = self.get(bits, 0);
                let words = self.words(&bits);
                halves.map(|half| self.bit(&words[half], &WORD.named("%lane"))).collect()
            }
            (Op::ReadLane | Op::Permute, &[from, source]) => {
                halves.map(|half| self.permute(from, source, half)).collect()
            }
            (Op::FirstLane, &[from, mask]) if self.function.constant(mask).is_some() => {
                vec![self.read_lane(from, &WORD.constant(0), Some(0))]
            }
            (Op::FirstLane, &[from, mask]) => {
                let bits = self.ballot(mask);
                let first = self.w.intrinsic("cttz", &[&bits, &PREDICATE.constant(0)]);
                let first = self.w.resize(&first, 32);
                vec![self.read_lane(from, &first, None)]
            }
            (Op::WriteLane, &[old, lane, new]) => {
                let write = |half| {
                    let ([old, lane, new], own) = ([old, lane, new].map(|arg| self.get(arg, half)), self.lane(half));
                    let is_named = self.w.compare("icmp eq", &own, &lane);
                    self.w.select(&is_named, &new, &old)
                };
                halves.map(write).collect()
            }
            (Op::Scatter, &[mask, from, target]) => halves.map(|half| self.scatter(mask, from, target, half)).collect(),
            (op, _) => unreachable!("{op:?} is expanded earlier"),
        }
    }

    pub fn bit(&mut self, word: &Val, index: &Val) -> Val {
        let bit = self.w.binary("shl", &WORD.constant(1), index);
        let kept = self.w.binary("and", word, &bit);
        self.w.compare_to("icmp ne", &kept, 0)
    }

    fn ballot(&mut self, mask: Value) -> Val {
        let halves = self.halves();
        let vote = |half| {
            let own = self.get(mask, half);
            self.w.call_for("llvm.nvvm.vote.ballot.sync", WORD, &[&WORD.constant(-1), &own])
        };
        let words: Vec<_> = halves.map(vote).collect();
        self.join(&words, if words.len() == 2 { Width::B64 } else { Width::B32 })
    }

    pub fn in_either_half(&mut self, mask: Value) -> Val {
        let halves: Vec<_> = self.halves_of(mask).map(|half| self.get(mask, half)).collect();
        halves.into_iter().reduce(|a, b| self.w.binary("or", &a, &b)).expect("a value has a half")
    }

    pub fn any(&mut self, mask: Value) -> Val {
        let own = self.in_either_half(mask);
        let needs_a_vote = self.varying[mask.index()] && self.alone.is_none() && truth_of(&own).is_none();
        if needs_a_vote { self.in_any_thread(&own) } else { own }
    }

    pub fn in_any_thread(&mut self, holds: &Val) -> Val {
        self.w.call_for("llvm.nvvm.vote.any.sync", PREDICATE, &[&WORD.constant(-1), holds])
    }

    /// The word of the thread that the low five bits of `source` name.
    pub fn shuffle(&mut self, word: &Val, source: &Val) -> Val {
        self.shuffle_by("idx", word, source)
    }

    /// `mode` is PTX's.
    fn shuffle_by(&mut self, mode: &'static str, word: &Val, source: &Val) -> Val {
        let (key, name) = ((mode, [word.name.clone(), source.name.clone()]), format!("llvm.nvvm.shfl.sync.{mode}.i32"));
        let args = [&WORD.constant(-1), word, source, &WORD.constant(31)];
        self.made.shuffles.entry(key).or_insert_with(|| self.w.call_for(&name, WORD, &args)).clone()
    }

    /// What the lanes of `half` read of `from`.
    fn permute(&mut self, from: Value, source: Value, half: usize) -> Val {
        let (known, lane_bits) = (self.known_lanes[source.index()].clone(), u64::from(self.function.wave_size) - 1);
        let bits_of = |bits: u64| known.as_ref().and_then(|known| known.half(half, bits));
        if let Some(lanes) = bits_of(lane_bits).filter(|_| self.varying[from.index()])
            && let Some(sent) = self.sent(from, &lanes)
        {
            let threads = lanes.map(|lane| lane % 32);
            let source = match Pattern::of(&threads, Width::B32) {
                Some(Pattern::Steps { first: 0, step: 1 }) => return sent,
                _ if sent.ty == WORD && threads.iter().zip(0..).all(|(thread, own)| thread ^ own == threads[0]) => {
                    return self.shuffle_by("bfly", &sent, &WORD.constant(threads[0] as i64));
                }
                Some(_) => self.by_thread(threads, Width::B32),
                None => self.get(source, half),
            };
            return self.shuffle_whole(&sent, &source, self.function[from].width);
        }
        let upper_bits = match self.function[source] {
            Inst { op: Op::Const(lane), .. } => Some([lane & 32; 32]),
            Inst { possible_bits, .. } if possible_bits & 32 == 0 => Some([0; 32]),
            _ => bits_of(32),
        };
        let only_half = upper_bits.filter(|bits| *bits == [bits[0]; 32]).map(|bits| bits[0] as usize / 32);
        let lane = self.get(source, half);
        self.read_lane(from, &lane, only_half)
    }

    /// What each thread must send for these lanes to be read, unless some thread is asked for both of its own.
    fn sent(&mut self, from: Value, lanes: &[u64; 32]) -> Option<Val> {
        let is_upper = |lane: u64| lane / 32;
        let asked = |thread: u64| lanes.iter().copied().find(|lane| lane % 32 == thread).unwrap_or(lanes[0]);
        let sends_upper: [u64; 32] = std::array::from_fn(|thread| is_upper(asked(thread as u64)));
        if lanes.iter().any(|&lane| sends_upper[lane as usize % 32] != is_upper(lane)) {
            return None;
        }
        let (condition, last) = (self.by_thread(sends_upper, Width::Bool), self.halves().end - 1);
        let (upper, lower) = (self.get(from, last), self.get(from, 0));
        Some(self.select(&condition, &upper, &lower))
    }

    fn shuffle_whole(&mut self, own: &Val, source: &Val, width: Width) -> Val {
        let words: Vec<_> = self.words(own).iter().map(|word| self.shuffle(word, source)).collect();
        self.join(&words, width)
    }

    fn read_lane(&mut self, from: Value, lane: &Val, known_half: Option<usize>) -> Val {
        if !self.varying[from.index()] {
            return self.get(from, 0);
        }
        let known_half = known_half.or((self.halves().len() == 1).then_some(0));
        let mut read = |half| {
            let own = self.get(from, half);
            self.shuffle_whole(&own, lane, self.function[from].width)
        };
        if let Some(half) = known_half {
            return read(half);
        }
        let (lower, upper) = (read(0), read(1));
        let is_upper = self.bit(lane, &WORD.constant(5));
        self.select(&is_upper, &upper, &lower)
    }

    fn scatter(&mut self, mask: Value, from: Value, target: Value, half: usize) -> Val {
        self.w.declarations.insert(SCATTER.to_owned());
        let own = self.lane(half);
        self.halves().fold(WORD.constant(0), |held, sender| {
            let [mask, from, target] = [mask, from, target].map(|arg| self.get(arg, sender));
            let target = self.w.with_constant("and", &target, i64::from(self.function.wave_size) - 1);
            let target = self.w.select(&mask, &target, &WORD.constant(-1));
            self.w.define(WORD, format_args!("call i32 @anygpu_scatter({held}, {own}, {from}, {target})"))
        })
    }

    pub fn sleep_while(&mut self, address: Value, value: Value) {
        let (address, value) = (self.get(address, 0), self.get(value, 0));
        let (again, after) = (self.w.fresh("wait"), self.w.fresh("woken"));
        self.w.line(format_args!("br label %{again}"));
        self.w.start_block(&again);
        let seen = self.assembly("nanosleep.u32 64; ld.volatile.global.b32 $0, [$1];", 1, &[&address]);
        let same = self.w.compare("icmp eq", &seen[0], &value);
        let waits = self.in_any_thread(&same);
        self.w.line(format_args!("br {waits}, label %{again}, label %{after}"));
        self.w.start_block(&after);
    }
}
