//! Finds where the card must be told to keep memory in order.
//!
//! A wave's accesses happen in program order for all its lanes, where a warp's threads need a warp barrier. And a
//! release leaves little in machine code: a wait for earlier stores, and then a store that may carry no mark. A real
//! fence is slow, so it goes only before an access that could publish stores which were waited for.

use rustc_hash::FxHashMap;

use crate::family::Family;
use crate::ir::{Access, Fence, Function, Native, Op, Space, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Sync {
    Warp,
    Workgroup,
    Device,
    System,
}

impl Sync {
    pub fn ptx(self) -> &'static str {
        match self {
            Self::Warp => "bar.warp.sync -1;",
            Self::Workgroup => "bar.warp.sync -1; fence.acq_rel.cta; bar.warp.sync -1;",
            Self::Device => "bar.warp.sync -1; fence.sc.gpu; bar.warp.sync -1;",
            Self::System => "bar.warp.sync -1; fence.sc.sys; bar.warp.sync -1;",
        }
    }
}

/// What may have happened on the way to some point.
type History = u16;
/// Since the warp last met. These four are also the kinds of access.
const READ_SHARED: History = 1;
const READ_GLOBAL: History = 2;
const WROTE_SHARED: History = 4;
const WROTE_GLOBAL: History = 8;
/// Any access, since the last barrier or fence.
const ACCESSED: History = 16;
/// Global stores by the workgroup that no wide fence has followed.
const UNPUBLISHED: History = 32;
/// The wave has waited for those, since the last barrier or before it.
const WAITED: History = 64;
const WAITED_EARLIER: History = 128;
/// Anything that a fence of that scope would order, since the last one.
const UNFENCED_ON_DEVICE: History = 256;
const UNFENCED_IN_SYSTEM: History = 512;

const READS: History = READ_SHARED | READ_GLOBAL;
const WRITES: History = WROTE_SHARED | WROTE_GLOBAL;
const UNFENCED: History = UNFENCED_ON_DEVICE | UNFENCED_IN_SYSTEM;

const ROW_OF_A_TILE: Access = Access { space: Space::Shared, bytes: 16, coherent: false, has_room: false };

struct Rules {
    /// Whether a store with no cache bits may be a release.
    has_unmarked_releases: bool,
    /// Whether every release writes the cache back, which is a fence in itself.
    releases_write_back: bool,
    /// What a release needs, short of a write-back.
    release: Sync,
    /// What another wave may have done before a barrier.
    others: History,
}

/// What must come before each instruction that needs anything.
pub fn syncs(function: &Function, family: Family) -> FxHashMap<Value, Sync> {
    let releases_write_back = matches!(family, Family::Gfx942 | Family::Gfx950);
    let mut rules = Rules {
        has_unmarked_releases: !releases_write_back && family != Family::Gfx12,
        releases_write_back,
        release: if family == Family::Gfx90a { Sync::Device } else { Sync::System },
        others: 0,
    };
    let all = function.blocks.iter().flat_map(|block| &block.insts);
    rules.others = all.fold(0, |others, &value| others | rules.step(0, &function[value].op).0 & UNPUBLISHED);

    let (mut at_start, mut syncs) = (vec![0; function.blocks.len()], FxHashMap::default());
    at_start[0] = UNFENCED;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        syncs.clear();
        for (id, block) in function.blocks.iter().enumerate() {
            let mut history = at_start[id];
            for &value in &block.insts {
                let (after, sync) = rules.step(history, &function[value].op);
                syncs.extend(sync.map(|sync| (value, sync)));
                history = after;
            }
            for next in block.exit.successors() {
                changed |= next <= id && history & !at_start[next] != 0;
                at_start[next] |= history;
            }
        }
    }
    syncs
}

impl Rules {
    fn step(&self, history: History, op: &Op) -> (History, Option<Sync>) {
        match *op {
            Op::Load(access) => self.access(history, access, READS, false),
            Op::Native(Native::LoadTiles) => self.access(history, ROW_OF_A_TILE, READS, false),
            Op::Store(access) => self.access(history, access, WRITES, false),
            Op::Atomic(access, _) => self.access(history, access, READS | WRITES, true),
            Op::Barrier => {
                let waited = if history & (WAITED | WAITED_EARLIER) != 0 { WAITED_EARLIER } else { 0 };
                (self.others | waited | UNFENCED, None)
            }
            Op::SleepWhile => (history | ACCESSED | UNFENCED, None),
            Op::Fence(Fence::Wait) if history & UNPUBLISHED != 0 => (history | WAITED, None),
            Op::Fence(Fence::Workgroup) if history & ACCESSED != 0 => {
                (history & !(READS | WRITES | ACCESSED), Some(Sync::Workgroup))
            }
            Op::Fence(Fence::Device) if history & UNFENCED_ON_DEVICE != 0 => (UNFENCED_IN_SYSTEM, Some(Sync::Device)),
            Op::Fence(Fence::System) if history & UNFENCED != 0 => (0, Some(Sync::System)),
            _ => (history, None),
        }
    }

    fn access(&self, history: History, access: Access, kinds: History, is_atomic: bool) -> (History, Option<Sync>) {
        let does = kinds
            & match access.space {
                Space::Private => return (history, None),
                Space::Shared => READ_SHARED | WROTE_SHARED,
                Space::Global => READ_GLOBAL | WROTE_GLOBAL,
                Space::Flat => READS | WRITES,
            };
        let publishes = match access.space {
            Space::Shared => false,
            _ if access.coherent => history & (WAITED | WAITED_EARLIER) != 0,
            _ => self.has_unmarked_releases && does & WROTE_GLOBAL != 0 && history & WAITED != 0,
        };
        let writes = does & WRITES;
        let conflicts = history & (writes | writes >> 2 | (does & READS) << 2) != 0;
        let (history, sync) = match (publishes, conflicts) {
            (true, _) => (0, Some(self.release)),
            (false, true) => (history & !(READS | WRITES), Some(Sync::Warp)),
            (false, false) => (history, None),
        };
        let may_be_waited_for = !self.releases_write_back || access.coherent && !is_atomic;
        let unpublished = if does & WROTE_GLOBAL != 0 && may_be_waited_for { UNPUBLISHED } else { 0 };
        (history | does | ACCESSED | UNFENCED | unpublished, sync)
    }
}
