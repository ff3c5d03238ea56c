//! Orders and dominators of a control-flow graph.

use super::{Block, BlockId};

/// The nodes that node 0 reaches. Where there is a choice, lower-numbered successors come first.
pub fn reverse_postorder<S>(count: usize, successors: impl Fn(usize) -> S) -> Vec<usize>
where
    S: IntoIterator<Item = usize, IntoIter: DoubleEndedIterator>,
{
    let mut seen = vec![false; count];
    seen[0] = true;
    let mut order = Vec::new();
    let mut path = vec![(0, successors(0).into_iter())];
    while let Some((node, rest)) = path.last_mut() {
        match rest.next_back() {
            Some(next) if !std::mem::replace(&mut seen[next], true) => path.push((next, successors(next).into_iter())),
            Some(_) => {}
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

pub struct Dominators {
    /// Each block's subtree, as a range of preorder numbers.
    subtree: Vec<std::ops::Range<usize>>,
    parent: Vec<Option<BlockId>>,
}

impl Dominators {
    /// The iterative algorithm of Cooper, Harvey and Kennedy, on blocks in reverse postorder.
    pub fn new(blocks: &[Block]) -> Self {
        let mut parent: Vec<Option<BlockId>> = vec![None; blocks.len()];
        parent[0] = Some(0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (id, block) in blocks.iter().enumerate().skip(1) {
                let common = |mut a: BlockId, mut b: BlockId| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = parent[*later].unwrap_or(0);
                    }
                    a
                };
                let found = block.preds.iter().copied().filter(|&pred| parent[pred].is_some()).reduce(common);
                changed |= std::mem::replace(&mut parent[id], found) != found;
            }
        }
        let mut size = vec![1; blocks.len()];
        for id in (1..blocks.len()).rev() {
            size[parent[id].unwrap_or(0)] += size[id];
        }
        let mut subtree = vec![0..size[0]; blocks.len()];
        let mut next_child = vec![1; blocks.len()];
        for id in 1..blocks.len() {
            let start = next_child[parent[id].unwrap_or(0)];
            next_child[parent[id].unwrap_or(0)] += size[id];
            next_child[id] = start + 1;
            subtree[id] = start..start + size[id];
        }
        Self { subtree, parent }
    }

    /// The last block before it that dominates it.
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.parent[block].unwrap_or(0)
    }

    /// The last block that dominates both.
    pub fn common(&self, mut a: BlockId, b: BlockId) -> BlockId {
        while !self.dominates(a, b) {
            a = self.parent(a);
        }
        a
    }

    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.subtree[a].contains(&self.subtree[b].start)
    }

    pub fn strictly_dominates(&self, a: BlockId, b: BlockId) -> bool {
        a != b && self.dominates(a, b)
    }
}
