//! Constants that differ between lanes or waves: by arithmetic where there is a pattern, else from memory.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Emitter, WORD};
use crate::emit::writer::{Type, Val};
use crate::ir::Width;

/// How an entry follows from its index.
#[derive(Debug, PartialEq)]
pub enum Pattern {
    Constant(u64),
    Steps {
        first: u64,
        step: u64,
    },
    /// Some of the index's bits, each moved left by a distance, change `first`.
    Bits {
        first: u64,
        moves: BTreeMap<i32, u64>,
    },
    /// The index plus one of two numbers. A bit of `chosen` is set where it is the second.
    Offsets {
        offsets: [u64; 2],
        chosen: u64,
    },
    /// Truths, as the bits of a word.
    Flags(u64),
}

impl Pattern {
    pub fn of(table: &[u64], width: Width) -> Option<Self> {
        let follows =
            |rule: &dyn Fn(u64) -> u64| table.iter().zip(0..).all(|(&entry, at)| entry == rule(at) & width.ones());
        let where_it_holds = |test: &dyn Fn(u64, u64) -> bool| {
            table.iter().zip(0..).map(|(&entry, at)| u64::from(test(entry, at)) << at).sum()
        };
        let first = table[0];
        if follows(&|_| first) {
            return Some(Self::Constant(first));
        }
        if width == Width::Bool {
            return Some(Self::Flags(where_it_holds(&|entry, _| entry == 1)));
        }
        let step = table[1].wrapping_sub(first);
        if follows(&|at| first.wrapping_add(step.wrapping_mul(at))) {
            return Some(Self::Steps { first, step });
        }
        let changes: Vec<_> = (0..5).filter_map(|bit| Some((bit, table.get(1 << bit)? ^ first))).collect();
        let changed = |at: u64| {
            changes.iter().filter(|(bit, _)| at >> bit & 1 == 1).fold(first, |entry, change| entry ^ change.1)
        };
        if changes.iter().all(|change| change.1.count_ones() <= 1) && follows(&changed) {
            let mut moves = BTreeMap::new();
            for (bit, change) in changes.into_iter().filter(|change| change.1 != 0) {
                *moves.entry(change.ilog2() as i32 - bit).or_default() |= 1 << bit;
            }
            return Some(Self::Bits { first, moves });
        }
        let offset = |at: u64| table[at as usize].wrapping_sub(at) & width.ones();
        let other = (0..table.len() as u64).map(offset).find(|&other| other != first)?;
        let chosen: u64 = where_it_holds(&|_, at| offset(at) == other);
        let offsets = [first, other];
        follows(&|at| at.wrapping_add(offsets[(chosen >> at & 1) as usize]))
            .then_some(Self::Offsets { offsets, chosen })
    }

    /// Whether it takes no more than two instructions.
    pub fn is_short(&self) -> bool {
        match self {
            Self::Constant(_) | Self::Steps { .. } => true,
            Self::Bits { moves, .. } => moves.len() == 1,
            Self::Offsets { .. } | Self::Flags(_) => false,
        }
    }
}

impl Emitter<'_> {
    /// Each thread's entry of `table`. Within a block, equal tables give the same value.
    pub fn by_thread(&mut self, table: [u64; 32], width: Width) -> Val {
        if let Some(made) = self.made.tables.get(&(table, width)) {
            return made.clone();
        }
        let made = self.pick(&table, "%lane", width);
        self.made.tables.insert((table, width), made.clone());
        made
    }

    /// The entry of `table` that `index` names.
    pub fn pick(&mut self, table: &[u64], index: &str, width: Width) -> Val {
        let (index, ty) = (WORD.named(index), Type::of(width));
        match Pattern::of(table, width) {
            Some(Pattern::Constant(entry)) => ty.constant(entry as i64),
            Some(Pattern::Flags(bits)) => self.bit(&WORD.constant(bits as i64), &index),
            Some(Pattern::Steps { first, step }) => {
                let wide = self.w.resize(&index, width.bits());
                let scaled = self.w.with_constant("mul", &wide, step as i64);
                self.w.with_constant("add", &scaled, first as i64)
            }
            Some(Pattern::Bits { first, moves }) => {
                let wide = self.w.resize(&index, width.bits());
                moves.into_iter().fold(ty.constant(first as i64), |entry, (distance, bits)| {
                    let kept = self.w.with_constant("and", &wide, bits as i64);
                    let moved =
                        self.w.with_constant(if distance < 0 { "lshr" } else { "shl" }, &kept, distance.abs().into());
                    self.w.binary("xor", &moved, &entry)
                })
            }
            Some(Pattern::Offsets { offsets, chosen }) => {
                let (wide, is_second) =
                    (self.w.resize(&index, width.bits()), self.bit(&WORD.constant(chosen as i64), &index));
                let [first, second] = offsets.map(|offset| ty.constant(offset as i64));
                let offset = self.w.select(&is_second, &second, &first);
                self.w.binary("add", &wide, &offset)
            }
            None => self.look_up(table, &index, ty),
        }
    }

    fn look_up(&mut self, table: &[u64], index: &Val, ty: Type) -> Val {
        let entries: Vec<_> = table.iter().map(|&entry| ty.constant(entry as i64).to_string()).collect();
        let contents = format!("[{} x {ty}] [{}]", table.len(), entries.join(", "));
        let name = format!("@anygpu_table_{:x}", FxBuildHasher.hash_one(&contents));
        self.w.declarations.insert(format!("{name} = internal addrspace(1) constant {contents}"));
        let entry = self.w.fresh("%entry");
        self.w.line(format_args!("{entry} = getelementptr {ty}, ptr addrspace(1) {name}, {index}"));
        self.w.define(ty, format_args!("load {ty}, ptr addrspace(1) {entry}, !invariant.load !{{}}"))
    }
}
