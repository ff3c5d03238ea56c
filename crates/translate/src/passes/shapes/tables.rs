//! The values that depend on nothing but a thread's place in its workgroup, worked out for every thread.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::ir::{Function, Input, Op, evaluate};

/// One entry for each lane of each wave.
pub type Table = Rc<[u64]>;

pub fn tables(function: &Function, waves: usize) -> Vec<Option<Table>> {
    let size = function.wave_size as usize;
    let mut tables: Vec<Option<Table>> = vec![None; function.insts.len()];
    for value in function.ordered() {
        let inst = &function[value];
        let is_known = |arg: &crate::ir::Value| tables[arg.index()].is_some() || function.constant(*arg).is_some();
        if function.constant(value).is_some() || !inst.op.is_pure() || !inst.args.iter().all(is_known) {
            continue;
        }
        let arg = |index: usize, thread: usize| match &tables[inst.args[index].index()] {
            Some(table) => table[thread],
            None => function.constant(inst.args[index]).unwrap_or(0),
        };
        let entry = |thread: usize| {
            let (first, lane) = (thread / size * size, thread % size);
            match &inst.op {
                Op::Input(Input::Wave) => Some((thread / size) as u64),
                Op::LaneConstant(lanes) => Some(lanes[lane]),
                Op::Lanes => Some(arg(0, thread) >> lane & 1),
                Op::Permute => Some(arg(0, first + arg(1, thread) as usize % size)),
                op => {
                    let args: SmallVec<[u64; 4]> = (0..inst.args.len()).map(|index| arg(index, thread)).collect();
                    evaluate(op, inst.width, function[*inst.args.first()?].width, &args)
                }
            }
        };
        tables[value.index()] = (0..waves * size).map(entry).collect();
    }
    tables
}
