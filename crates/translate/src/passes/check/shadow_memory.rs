//! Carries shadows through memory.
//!
//! Shared and private memory each have a second half that holds them. Global memory holds none: a guard says which of
//! its bytes were never written. An undefined value that is stored there is a finding, unless it may be padding.

use super::definedness::{Shadows, whole};
use super::{Guarded, stored_bits, words};
use crate::abi::check::SHARED_SHADOW;
use crate::ir::{
    Access, Action, Builder, Input, Mark, Op, PRIVATE_APERTURE, SHARED_APERTURE, Sink, Space, Suspicion, Value, Width,
};
use crate::passes::rebuild::Rebuilder;

/// Which lanes go to shared or private memory, and where their shadows are.
pub(super) fn local_shadow(b: &Builder, &Guarded { site, address, .. }: &Guarded) -> (Value, Value) {
    let private = || b.lshr(b.input(Input::PrivateBytes), 1);
    match site.space {
        Space::Global => (b.boolean(false), address),
        Space::Shared => (b.boolean(true), b.add(address, i64::from(SHARED_SHADOW))),
        Space::Private => (b.boolean(true), b.add(address, private())),
        Space::Flat => {
            let [is_shared, is_private] =
                [SHARED_APERTURE, PRIVATE_APERTURE].map(|at| b.eq(b.high(address), at as i64));
            let distance = b.select(is_shared, b.word(SHARED_SHADOW), private());
            (b.or(is_shared, is_private), b.add(address, b.zero_extend(distance)))
        }
    }
}

impl Shadows<'_> {
    /// Comes just before the old `value`, which is an access. Each of `shuffled` is another shadow of its data.
    pub(super) fn access(&self, r: &Rebuilder, value: Value, guarded: &Guarded, shuffled: &[Vec<Value>]) {
        let (inst, &Guarded { site, mask, guard, .. }) = (&self.function[value], guarded);
        let is_scalar = inst.op == Op::LoadConstant;
        if !is_scalar {
            self.test_mask(r, inst.args[0], value);
        }
        let suspect = |sink, lanes, shadows: &[Value]| {
            r.effect(Op::Suspect(Suspicion::Unwritten(sink)), &[r.and(lanes, whole(r, shadows, Width::Bool, 1))]);
        };
        let active = if is_scalar { mask } else { r.get(inst.args[0]) };
        suspect(Sink::Address, active, &[self.of(r, inst.args[usize::from(!is_scalar)])]);

        let access = Access { space: site.space, bytes: site.bytes, coherent: false, has_room: false };
        let (is_local, place) = local_shadow(r, guarded);
        let (local, global) = (r.and(mask, is_local), r.and_not(mask, is_local));
        let kept = r.make(Op::Load(access), Width::Void, &[local, place]);
        let unwritten = |word| guard.map_or(r.word(0), |guard| r.part(guard, word));
        let mut old: Vec<_> =
            (0..access.words()).map(|word| r.select(is_local, r.part(kept, word), unwritten(word))).collect();
        if site.is(Mark::Covers) {
            // The unwritten bytes may be the neighbours of those that are meant.
            old[0] = r.select(r.eq(old[0], i64::from(u32::MAX)), old[0], 0);
        }

        if !site.action.writes() {
            // The shadow of a uniform value must be uniform too.
            let is_uniform = site.space == Space::Global && !self.varying[value.index()];
            let fit = |&word: &Value| if is_uniform { r.make(Op::FirstLane, Width::B32, &[word, mask]) } else { word };
            self.parts.borrow_mut().insert(value, old.iter().map(fit).collect());
            if is_scalar {
                self.values.borrow_mut().insert(value, fit(&old[0]));
            }
            return;
        }
        let data = inst.args[2..].iter().flat_map(|&data| words(r, self.of(r, data)).into_iter().zip([data; 2]));
        let (mut new, sources): (Vec<_>, Vec<_>) =
            data.take(access.words()).map(|(word, source)| (stored_bits(r, word, site), source)).unzip();
        // Padding and the neighbours of a bit-field are moved along with something that is defined.
        let all_bits = stored_bits(r, r.word(u32::MAX), site);
        let is_wholly_undefined = new.iter().fold(r.boolean(true), |all, &word| r.and(all, r.eq(word, all_bits)));
        for (index, (&word, source)) in new.iter().zip(sources).enumerate() {
            let room = inst.args.last().filter(|_| site.has_room);
            let lanes = room.map_or(global, |&room| r.and(global, r.ugt(r.get(room), index as i64)));
            if self.is_computed(source) || !matches!(site.action, Action::Write | Action::Swap) {
                suspect(Sink::Store, lanes, &[word]);
            } else if index == 0 {
                suspect(Sink::Store, lanes, &[is_wholly_undefined]);
            }
        }
        for more in shuffled {
            new = new.iter().zip(more).map(|(&word, &more)| r.or(word, more)).collect();
        }
        if site.action != Action::Write {
            let result = if let [low, high] = old[..] { r.pair(low, high) } else { old[0] };
            self.values.borrow_mut().insert(value, result);
        }
        if matches!(site.action, Action::Update | Action::CompareSwap) {
            suspect(Sink::Update, global, &old);
            new = vec![whole(r, &[&old[..], &new].concat(), Width::B32, u64::MAX); new.len()];
        }
        r.effect(Op::Store(access), &[&[local, place], &new[..]].concat());
    }
}
