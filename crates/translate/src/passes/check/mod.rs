//! Adds what `--check` needs: a guard before each access, a log of those to shared memory, and the tracking of values
//! that were never written ([`definedness`]) or come from inactive lanes ([`shuffles`]).
//!
//! It runs on simplified code, so a load whose value is never used is gone and cannot be a finding.

mod definedness;
mod marks;
mod shadow_memory;
mod shuffles;

use std::ops::Range;

use anygpu_binary::Kernel;
use anygpu_session::{Check, Checks};
use rustc_hash::FxHashMap;

use definedness::Shadows;
use marks::Marker;
use shuffles::Shuffles;

use super::rebuild::{Rebuilder, rebuild};
use crate::abi::check::HIDDEN_BYTES;
use crate::dispatch_layout::HIDDEN_START;
use crate::ir::{
    Access, Action, Atomic, Builder, Function, Input, Mark, Op, SHARED_APERTURE, Site, Space, Suspicion, Value, Width,
};

/// Shared memory reads as 0 there, and assembly clears registers by that. No slip of an index gives such a constant.
const FAR_BEYOND_SHARED: Range<u64> = 1 << 20..1 << 31;

/// `waves` is the most that a workgroup has.
pub fn instrument(
    mut function: Function,
    kernel: &Kernel,
    waves: usize,
    checks: Checks,
    shows_atomic_stores: bool,
) -> Function {
    let tracks = checks.has(Check::Uninitialised) || checks.has(Check::Shuffles);
    if tracks {
        definedness::mark_branches(&mut function);
    }
    let pass = Pass {
        function: &function,
        kernel,
        checks,
        logs: checks.has(Check::Races) && waves > 1,
        used_words: used_words(&function),
        marker: Marker::new(&function, shows_atomic_stores),
        shadows: tracks.then(|| Shadows::new(&function)),
        shuffles: Shuffles::of(&function),
    };
    rebuild(&function, |r, value| pass.replace(r, value))
}

struct Pass<'a> {
    function: &'a Function,
    kernel: &'a Kernel,
    checks: Checks,
    logs: bool,
    used_words: FxHashMap<Value, u8>,
    marker: Marker<'a>,
    shadows: Option<Shadows<'a>>,
    shuffles: Vec<Shuffles<'a>>,
}

/// An access in the new function, after its guard.
struct Guarded {
    site: Site,
    /// The lanes that are carried out.
    mask: Value,
    address: Value,
    guard: Option<Value>,
}

impl<'a> Pass<'a> {
    fn replace(&'a self, r: &Rebuilder<'a>, value: Value) -> Option<Value> {
        for shuffles in &self.shuffles {
            shuffles.follow(r, value);
        }
        let Some(site) = self.site(value) else { return self.shadows.as_ref().map(|shadows| shadows.copy(r, value)) };
        let (inst, mut args) = (&self.function[value], r.args(value));
        let is_scalar = inst.op == Op::LoadConstant;
        if is_scalar {
            args.insert(0, r.lanes_where(|lane| lane == 0));
        }
        let room = args.last().copied().filter(|_| site.has_room);
        let guard = self.needs_guard(r, site, args[1]).then(|| {
            let mask = room.map_or(args[0], |room| r.and(args[0], r.ne(room, 0)));
            let stored = site.shows_value().then(|| words(r, args[2])[0]);
            r.make(Op::Guard(site), Width::Bool, &[&[mask, args[1]], room.as_slice(), stored.as_slice()].concat())
        });
        let mask = guard.map_or(args[0], |refused| r.and_not(args[0], refused));
        let access = Guarded { site, mask, address: args[1], guard };
        if self.logs && matches!(site.space, Space::Shared | Space::Flat) && self.marker.needs_barriers(value) {
            log(r, &access, &args[2..]);
        }
        if self.checks.has(Check::Atomics) && matches!(inst.op, Op::Atomic(..)) {
            let is_misaligned = r.ne(r.and(words(r, args[1])[0], i64::from(site.bytes) - 1), 0);
            r.effect(Op::Suspect(Suspicion::Misaligned), &[r.and(mask, is_misaligned)]);
        }
        if let Some(shadows) = &self.shadows {
            let sorts = self.shuffles.iter().filter(|_| site.action.writes());
            let shuffled: Vec<_> = sorts.map(|shuffles| shuffles.write(r, value, &access)).collect();
            shadows.access(r, value, &access, &shuffled);
        }

        let address = self.unhide(r, site.space, args[1]);
        if is_scalar {
            // The queue starts with zeros.
            let address = guard.map_or(address, |refused| r.select(r.any(refused), r.input(Input::Queue), address));
            return Some(r.make(Op::LoadConstant, Width::B32, &[address]));
        }
        // No read of shared memory can fault.
        if site.space != Space::Shared || site.action.writes() {
            args[0] = mask;
        }
        args[1] = address;
        Some(r.make(inst.op.clone(), inst.width, &args))
    }

    fn site(&self, value: Value) -> Option<Site> {
        let inst = &self.function[value];
        let scalar = Access { space: Space::Global, bytes: 4, coherent: false, has_room: false };
        let (access, action) = match inst.op {
            _ if is_fixed_read(self.function, value) => return None,
            Op::LoadConstant => (scalar, Action::ScalarRead),
            Op::Load(access) => (access, Action::Read),
            Op::Store(access) => (access, Action::Write),
            Op::Atomic(access, Atomic::Swap) => (access, Action::Swap),
            Op::Atomic(access, Atomic::CompareSwap) => (access, Action::CompareSwap),
            Op::Atomic(access, _) => (access, Action::Update),
            _ => return None,
        };
        let used = self.used_words.get(&value).copied().unwrap_or(15);
        let words = used.ilog2() as u8 + 1;
        Some(Site {
            origin: inst.origin,
            space: access.space,
            action,
            bytes: access.bytes.min(4 * words),
            has_room: access.has_room,
            unused_words: !used & ((1 << words) - 1),
            marks: self.marker.marks(value),
        })
    }

    fn needs_guard(&self, b: &Builder, site: Site, address: Value) -> bool {
        let is_far = |address| FAR_BEYOND_SHARED.contains(&address);
        let segment = match site.space {
            Space::Shared if site.action == Action::Read && b.known(address).is_some_and(is_far) => return false,
            Space::Shared => self.kernel.shared_bytes,
            Space::Private => self.kernel.private_bytes,
            Space::Global | Space::Flat => {
                let asking = [Check::Bounds, Check::Reach, Check::Uninitialised, Check::Races, Check::Order];
                let may_be_lost = site.is(Mark::BeyondPcie) && self.checks.has(Check::Atomics);
                return may_be_lost || asking.into_iter().any(|one| self.checks.has(one));
            }
        };
        let (base, offset) = b.split_constant(address);
        self.checks.has(Check::Bounds) && b.possible_bits(base) + offset + u64::from(site.bytes) > segment.into()
    }

    /// Kernels reach memory that is hidden from the host through its second mapping.
    fn unhide(&self, b: &Builder, space: Space, address: Value) -> Value {
        if !self.checks.has(Check::Host) || matches!(space, Space::Shared | Space::Private) {
            return address;
        }
        let word = |at: u64| b.make(Op::LoadConstant, Width::B32, &[b.add(b.input(Input::DispatchPacket), at as i64)]);
        let offset = b.sub(address, b.pair(word(HIDDEN_START), word(HIDDEN_START + 4)));
        b.select(b.ult(offset, HIDDEN_BYTES as i64), b.add(address, HIDDEN_BYTES as i64), address)
    }
}

/// Logs an access for the search for races, and whether a write of `data` changes anything.
fn log(b: &Builder, &Guarded { site, mut mask, mut address, .. }: &Guarded, data: &[Value]) {
    if site.space == Space::Flat {
        (mask, address) = (b.and(mask, b.eq(b.high(address), SHARED_APERTURE as i64)), b.low(address));
    }
    let mut changes = b.boolean(site.action != Action::Write);
    if site.action == Action::Write {
        let access = Access { space: Space::Shared, bytes: site.bytes, coherent: false, has_room: false };
        let old = b.make(Op::Load(access), Width::Void, &[mask, address]);
        for (index, word) in data.iter().flat_map(|&value| words(b, value)).enumerate() {
            changes = b.or(changes, b.ne(stored_bits(b, word, site), b.part(old, index)));
        }
    }
    b.effect(Op::Touch(site), &[mask, address, b.and(changes, mask)]);
}

fn words(b: &Builder, value: Value) -> Vec<Value> {
    if b.width(value) == Width::B64 { vec![b.low(value), b.high(value)] } else { vec![value] }
}

/// What a store takes of a word.
fn stored_bits(b: &Builder, word: Value, site: Site) -> Value {
    if site.bytes < 4 { b.and(word, (1 << (8 * site.bytes)) - 1) } else { word }
}

/// Whether it reads a known place in the launch's own memory or in the code object.
fn is_fixed_read(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::LoadConstant => function.is_fixed_address(function[value].args[0]),
        Op::Load(access) if access.space == Space::Global => function.is_fixed_address(function[value].args[1]),
        _ => false,
    }
}

/// For each load, a bit for each word that is used. Compilers widen loads.
fn used_words(function: &Function) -> FxHashMap<Value, u8> {
    let mut used = FxHashMap::<Value, u8>::default();
    for (inst, _) in function.insts.iter().zip(function.live()).filter(|(_, live)| *live) {
        if let Op::Part(word) = inst.op
            && matches!(function[inst.args[0]].op, Op::Load(_))
        {
            let words = if inst.width == Width::B64 { 0b11 } else { 0b1 };
            *used.entry(inst.args[0]).or_default() |= words << word;
        }
    }
    used
}
