//! Finds all the code that a kernel can reach, as one control-flow graph.
//!
//! A call is a jump, since the guest keeps its own stack. A return, or any jump whose target is not
//! evident, is a choice among the places that it could mean.

mod mode;
mod tracker;

use std::collections::BTreeSet;
use std::rc::Rc;

use anygpu_binary::CodeObject;
use anygpu_llvm::Disassembler;
use rustc_hash::{FxHashMap, FxHashSet};

pub use mode::{HardwareField, Mode, Rounding};
use tracker::Tracker;

use crate::decode::{Instruction, Operand, Register};
use crate::ir::reverse_postorder;

/// The trap that does nothing without a debugger.
pub const DEBUG_TRAP: u16 = 3;

/// Where the calling convention keeps the return address.
const RETURN_ADDRESS: Register = Register(30);

/// Instructions that run one after another, in one mode.
#[derive(Clone)]
pub struct Node {
    pub address: u64,
    pub mode: Mode,
    pub mode_after: Mode,
    pub instructions: Vec<Rc<Instruction>>,
    pub flow: Flow,
}

/// What follows a node's last instruction. The numbers are nodes.
#[derive(Clone)]
pub enum Flow {
    Next(usize),
    Branch {
        taken: usize,
        next: usize,
    },
    /// By the address that the last instruction jumps to.
    Computed(BTreeSet<(u64, usize)>),
    End,
    /// The bytes at this address are no instruction.
    Invalid(u64),
}

impl Flow {
    pub fn successors(&self) -> Vec<usize> {
        match self {
            Flow::Next(next) => vec![*next],
            Flow::Branch { taken, next } => vec![*next, *taken],
            Flow::Computed(cases) => cases.iter().map(|case| case.1).collect(),
            Flow::End | Flow::Invalid(_) => Vec::new(),
        }
    }

    fn renumbered(&self, number: impl Fn(usize) -> usize) -> Self {
        match self {
            Flow::Next(next) => Flow::Next(number(*next)),
            Flow::Branch { taken, next } => Flow::Branch { taken: number(*taken), next: number(*next) },
            Flow::Computed(cases) => Flow::Computed(cases.iter().map(|&(at, node)| (at, number(node))).collect()),
            other => other.clone(),
        }
    }
}

/// The nodes in reverse postorder.
pub fn discover(code: &CodeObject, disassembler: &Disassembler, entry: u64, mode: Mode) -> Vec<Node> {
    let relocated = code.relocations().iter().map(|relocation| relocation.target);
    let mut explorer = Explorer {
        code,
        disassembler,
        decoded: FxHashMap::default(),
        leaders: FxHashSet::default(),
        address_taken: relocated.filter(|&target| code.is_executable(target)).collect(),
        calls: BTreeSet::new(),
        numbers: FxHashMap::default(),
        nodes: Vec::new(),
        to_visit: Vec::new(),
        inherited: FxHashMap::default(),
    };
    // What one walk learns can split a block or add a target that it has already passed.
    loop {
        let before = explorer.knowledge();
        explorer.walk(entry, mode);
        if explorer.knowledge() == before {
            break;
        }
    }
    let nodes = explorer.nodes;
    let order = reverse_postorder(nodes.len(), |node| nodes[node].flow.successors());
    let mut position = vec![0; nodes.len()];
    order.iter().enumerate().for_each(|(at, &node)| position[node] = at);
    let renumber = |&node: &usize| Node { flow: nodes[node].flow.renumbered(|to| position[to]), ..nodes[node].clone() };
    order.iter().map(renumber).collect()
}

/// The entry of the function that code runs in, or `None` in the kernel itself.
type Context = Option<u64>;

struct Explorer<'a> {
    code: &'a CodeObject,
    disassembler: &'a Disassembler,
    decoded: FxHashMap<u64, Option<Rc<Instruction>>>,
    leaders: FxHashSet<u64>,
    address_taken: BTreeSet<u64>,
    /// The callee, the return site and the caller.
    calls: BTreeSet<(u64, u64, Context)>,
    numbers: FxHashMap<(u64, Mode), usize>,
    nodes: Vec<Node>,
    to_visit: Vec<(usize, Context)>,
    /// What is known at the start of each node, from the first block that was seen to lead there.
    inherited: FxHashMap<usize, Tracker>,
}

impl Explorer<'_> {
    fn knowledge(&self) -> [usize; 3] {
        [self.leaders.len(), self.address_taken.len(), self.calls.len()]
    }

    fn walk(&mut self, entry: u64, mode: Mode) {
        self.nodes.clear();
        self.numbers.clear();
        self.inherited.clear();
        self.reach(entry, mode, None);
        let mut visited = FxHashSet::default();
        while let Some((node, context)) = self.to_visit.pop() {
            if visited.insert((node, context)) {
                self.visit(node, context);
            }
        }
    }

    fn reach(&mut self, address: u64, mode: Mode, context: Context) -> usize {
        self.leaders.insert(address);
        let number = *self.numbers.entry((address, mode)).or_insert_with(|| {
            self.nodes.push(Node { address, mode, mode_after: mode, instructions: Vec::new(), flow: Flow::End });
            self.nodes.len() - 1
        });
        self.to_visit.push((number, context));
        number
    }

    fn decode(&mut self, address: u64) -> Option<Rc<Instruction>> {
        let decode = || {
            let bytes = self.code.bytes_at(address).filter(|_| self.code.is_executable(address))?;
            let word = u32::from_le_bytes(*bytes.first_chunk()?);
            let (text, length) = self.disassembler.instruction(bytes)?;
            Some(Rc::new(Instruction::parse(&text, address, length as u64, word)))
        };
        self.decoded.entry(address).or_insert_with(decode).clone()
    }

    fn visit(&mut self, node: usize, context: Context) {
        let Node { mut address, mode, .. } = self.nodes[node];
        let mut tracker = self.inherited.get(&node).map(Tracker::onwards).unwrap_or_default();
        let (mut instructions, mut mode_after) = (Vec::new(), mode);
        let mut flow = loop {
            let Some(inst) = self.decode(address) else { break Flow::Invalid(address) };
            instructions.push(inst.clone());
            if let Some(flow) = self.transfer(&inst, &mut tracker, mode, context) {
                break flow;
            }
            mode_after = mode.after(&inst, &tracker);
            tracker.step(&inst);
            address = inst.next_address();
            if mode_after != mode || self.leaders.contains(&address) {
                break Flow::Next(self.reach(address, mode_after, context));
            }
        };
        self.address_taken.extend(tracker.computed.iter().filter(|&&address| self.code.is_executable(address)));
        // A jump by address has used that up, and a call leaves anything.
        if instructions.last().is_some_and(|last| !last.name.ends_with("pc_b64") || last.name == "s_getpc_b64") {
            flow.successors().into_iter().for_each(|next| _ = self.inherited.entry(next).or_insert(tracker.onwards()));
        }
        let node = &mut self.nodes[node];
        // Code that two functions share returns to the callers of both.
        if let (Flow::Computed(cases), Flow::Computed(earlier)) = (&mut flow, &mut node.flow) {
            cases.append(earlier);
        }
        *node = Node { instructions, flow, mode_after, ..*node };
    }

    /// Where `inst` sends the wave, unless it is simply onwards.
    fn transfer(&mut self, inst: &Instruction, tracker: &mut Tracker, mode: Mode, context: Context) -> Option<Flow> {
        let next = inst.next_address();
        let relative = next.wrapping_add_signed(i64::from(inst.immediate() as i16) * 4);
        let pointer = inst.operands.last();
        let evident = || pointer.and_then(|pointer| tracker.address(pointer));
        let call = |explorer: &mut Self, callee: u64| {
            explorer.calls.insert((callee, next, context));
            explorer.reach(callee, mode, Some(callee))
        };
        Some(match inst.name.as_str() {
            "s_endpgm" | "s_code_end" | "s_sethalt" => Flow::End,
            "s_trap" if inst.immediate() != DEBUG_TRAP => Flow::End,
            "s_branch" => Flow::Next(self.reach(relative, mode, context)),
            name if name.starts_with("s_cbranch_") => {
                Flow::Branch { taken: self.reach(relative, mode, context), next: self.reach(next, mode, context) }
            }
            "s_call_b64" => Flow::Next(call(self, relative)),
            "s_swappc_b64" => match evident() {
                Some(callee) => Flow::Next(call(self, callee)),
                None => Flow::Computed(self.address_taken.clone().into_iter().map(|at| (at, call(self, at))).collect()),
            },
            "s_setpc_b64" => match evident() {
                Some(target) => {
                    // A long jump takes no address.
                    tracker.computed.retain(|&address| address != target);
                    Flow::Next(self.reach(target, mode, context))
                }
                None => {
                    let calls =
                        context.into_iter().flat_map(|entry| self.calls.range((entry, 0, None)..(entry + 1, 0, None)));
                    let mut places: Vec<_> = calls.map(|&(_, site, caller)| (site, caller)).collect();
                    if context.is_none() || pointer.and_then(Operand::first) != Some(RETURN_ADDRESS) {
                        places.extend(self.address_taken.iter().map(|&target| (target, context)));
                    }
                    Flow::Computed(
                        places.into_iter().map(|(at, context)| (at, self.reach(at, mode, context))).collect(),
                    )
                }
            },
            _ => return None,
        })
    }
}
