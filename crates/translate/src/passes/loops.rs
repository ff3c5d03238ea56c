//! Finds the blocks of loops.

use rustc_hash::FxHashSet;

use crate::ir::{BlockId, Function, Value};

/// The blocks of the cycles in which `head` comes first. Every cycle has such a block, irreducible or not.
pub fn body(function: &Function, head: BlockId) -> FxHashSet<BlockId> {
    let (mut body, mut to_visit) = (FxHashSet::default(), vec![head]);
    while let Some(block) = to_visit.pop() {
        to_visit.extend(function.blocks[block].preds.iter().filter(|&&pred| pred >= head && body.insert(pred)));
    }
    body
}

/// For each block, the head of the smallest loop around it.
pub fn innermost_loops(function: &Function) -> Vec<Option<BlockId>> {
    let mut loops = vec![None; function.blocks.len()];
    for head in 0..loops.len() {
        body(function, head).into_iter().for_each(|block| loops[block] = Some(head));
    }
    loops
}

/// A loop with one way in and one way out.
pub struct SimpleLoop {
    /// In order, so the head is first.
    pub blocks: Vec<BlockId>,
    pub entered_from: BlockId,
    /// The two ends of the edge that leaves it.
    pub exit: (BlockId, BlockId),
}

impl SimpleLoop {
    pub fn at(function: &Function, head: BlockId) -> Option<Self> {
        let body = body(function, head);
        let mut blocks: Vec<_> = body.iter().copied().collect();
        blocks.sort_unstable();
        let preds = blocks.iter().flat_map(|&id| &function.blocks[id].preds).copied();
        let entries: Vec<_> = preds.filter(|pred| !body.contains(pred)).collect();
        let edges = |&id: &BlockId| function.blocks[id].exit.successors().into_iter().map(move |to| (id, to));
        let exits: Vec<_> = blocks.iter().flat_map(edges).filter(|(_, to)| !body.contains(to)).collect();
        let (&[entered_from], &[exit]) = (entries.as_slice(), exits.as_slice()) else { return None };
        Some(Self { blocks, entered_from, exit })
    }

    pub fn head(&self) -> BlockId {
        self.blocks[0]
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    pub fn values<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|&id| &function.blocks[id].insts).copied()
    }

    /// Which of the head's predecessors is the way in, and which the way round. `None` if there are more ways round.
    pub fn entry_and_back_edge(&self, function: &Function) -> Option<[usize; 2]> {
        let &[first, _] = function.blocks[self.head()].preds.as_slice() else { return None };
        Some(if first == self.entered_from { [0, 1] } else { [1, 0] })
    }
}
