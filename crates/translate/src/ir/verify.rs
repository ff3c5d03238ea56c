//! Checks the rules that every pass may rely on, and must keep.

use super::{Access, Accumulation, Atomic, BlockId, DivisionStep, Dominators, Exit, Function, Op, Space, Value, Width};

type Result = std::result::Result<(), String>;

fn require(holds: bool, otherwise: &str) -> Result {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

impl Function {
    /// The error names the first rule that is broken, and where.
    pub fn verify(&self) -> Result {
        require([32, 64].contains(&self.wave_size), "a wave has 32 or 64 lanes")?;
        for id in 0..self.blocks.len() {
            self.verify_edges(id).map_err(|why| format!("b{id}: {why}"))?;
        }
        let mut places = vec![None; self.insts.len()];
        for (id, block) in self.blocks.iter().enumerate() {
            for (index, value) in block.insts.iter().enumerate() {
                require(places[value.index()].replace((id, index)).is_none(), "a value is listed twice")?;
            }
        }
        let verifier =
            Verifier { function: self, dominators: Dominators::new(&self.blocks), varying: self.varying(), places };
        for (id, block) in self.blocks.iter().enumerate() {
            for (index, &value) in block.insts.iter().enumerate() {
                let checked = verifier.place(value, id, index).and_then(|()| verifier.operands(value));
                checked.map_err(|why| format!("b{id}, operation {index} ({:?}): {why}", self[value].op))?;
            }
            verifier.exit(id).map_err(|why| format!("b{id}, its exit: {why}"))?;
        }
        Ok(())
    }

    fn verify_edges(&self, id: BlockId) -> Result {
        let Self { blocks, .. } = self;
        let preds = &blocks[id].preds;
        for next in blocks[id].exit.successors() {
            let times = blocks.get(next).map(|next| next.preds.iter().filter(|&&pred| pred == id).count());
            require(times == Some(1), "a successor does not list it once as a predecessor")?;
        }
        let leads_here = |&pred: &BlockId| blocks[pred].exit.successors().contains(&id);
        require(preds.iter().all(leads_here), "a predecessor does not lead to it")?;
        if id == 0 {
            return require(preds.is_empty(), "the entry has a predecessor");
        }
        require(preds.iter().any(|&pred| pred < id), "no earlier block leads to it")
    }
}

struct Verifier<'a> {
    function: &'a Function,
    dominators: Dominators,
    varying: Vec<bool>,
    /// Each listed value's block, and its index there.
    places: Vec<Option<(BlockId, usize)>>,
}

impl Verifier<'_> {
    fn is_defined_before(&self, value: Value, block: BlockId, index: usize) -> Result {
        let is_earlier = |(home, at): (BlockId, usize)| {
            if home == block { at < index } else { self.dominators.dominates(home, block) }
        };
        let is_defined = self.function[value].op.is_floating() || self.places[value.index()].is_some_and(is_earlier);
        require(is_defined, "an operand is not defined on every way to its use")
    }

    fn place(&self, value: Value, id: BlockId, index: usize) -> Result {
        let (inst, block) = (&self.function[value], &self.function.blocks[id]);
        require(inst.block == id && !inst.op.is_floating(), "it belongs to another block, or to none")?;
        match inst.op {
            Op::Phi => {
                require(index == 0 || self.function[block.insts[index - 1]].op == Op::Phi, "phis come first")?;
                require(inst.args.len() == block.preds.len(), "a phi has an operand for each predecessor")?;
                let mut incoming = inst.args.iter().zip(&block.preds);
                return incoming.try_for_each(|(&arg, &pred)| self.is_defined_before(arg, pred, usize::MAX));
            }
            Op::ReadRegister(_) => require(id == 0, "registers are read in the entry block")?,
            Op::WriteRegister(_) => require(matches!(block.exit, Exit::Leave), "registers are written on leaving")?,
            Op::StopIf(stop) => self.stop(stop)?,
            _ => {}
        }
        inst.args.iter().try_for_each(|&arg| self.is_defined_before(arg, id, index))
    }

    fn stop(&self, stop: u32) -> Result {
        require((stop as usize) < self.function.stops.len(), "there is no such stop")
    }

    fn exit(&self, id: BlockId) -> Result {
        let (operand, width) = match self.function.blocks[id].exit {
            Exit::Branch { condition, .. } => (condition, Width::Bool),
            Exit::Switch { value, .. } => (value, Width::B32),
            Exit::Stop(stop) => return self.stop(stop),
            Exit::Jump(_) | Exit::End | Exit::Leave => return Ok(()),
        };
        self.is_defined_before(operand, id, usize::MAX)?;
        require(self.function[operand].width == width, "its operand has the wrong width")?;
        require(!self.varying[operand.index()], "its operand differs between lanes")
    }

    fn operands(&self, value: Value) -> Result {
        let inst = &self.function[value];
        let widths: Vec<_> = inst.args.iter().map(|&arg| self.function[arg].width).collect();
        let (result, operands) = self.signature(value, &widths);
        if inst.width != result || widths != operands {
            return Err(format!("it makes {:?} of {widths:?}, and not {result:?} of {operands:?}", inst.width));
        }
        let uniform = match inst.op {
            Op::Lanes | Op::LoadConstant | Op::Prefetch | Op::SleepWhile | Op::Spread(_) => &inst.args[..],
            Op::Accumulator(ref step) if matches!(**step, Accumulation::Add(_)) => &inst.args[..],
            Op::ReadLane | Op::WriteLane => &inst.args[1..],
            Op::Tabled(_) | Op::Indexed { .. } | Op::TestedRoom => &inst.args[..1],
            Op::WriteRegister(register) if !register.is_vector() => &inst.args[..],
            _ => &[],
        };
        require(uniform.iter().all(|arg| !self.varying[arg.index()]), "an operand that must be uniform is not")?;
        if let Op::Part(_) = inst.op {
            let whole = &self.function[inst.args[0]].op;
            require(
                matches!(whole, Op::Load(_) | Op::Matrix(_) | Op::Accumulator(_) | Op::Native(_) | Op::Guard(_)),
                "its operand has no parts",
            )?;
        }
        Ok(())
    }

    /// The widths that its result and operands must have. Where an operation takes several, those `found` choose.
    fn signature(&self, value: Value, found: &[Width]) -> (Width, Vec<Width>) {
        use Op::*;
        use Width::*;
        let inst = &self.function[value];
        let (own, first) = (inst.width, found.first().copied().unwrap_or(Void));
        let number = |width| if width == B64 { B64 } else { B32 };
        let (n, mask) = (number(own), if self.function.wave_size == 64 { B64 } else { B32 });
        let address = |space| if matches!(space, Space::Shared | Space::Private) { B32 } else { B64 };
        let access = |access: Access, data: Vec<Width>| {
            [Bool, address(access.space)].into_iter().chain(data).chain(access.has_room.then_some(B32)).collect()
        };
        match &inst.op {
            Const(_) | Input(_) | LaneConstant(_) | WaveConstant(_) => (own, vec![]),
            Phi => (own, vec![own; found.len()]),
            And | Or | Xor => (own, vec![own; 2]),
            Add | Sub | Mul | UMin | UMax | SMin | SMax | FAdd | FSub | FMul | FDiv | FMin | FMax => (n, vec![n; 2]),
            Shl | LShr | AShr | Ldexp => (n, vec![n, B32]),
            PopCount | LeadingZeros | TrailingZeros | BitReverse => (n, vec![n]),
            Quiet | FNeg | FAbs | Sqrt | Floor | Ceil | Truncate | RoundEven => (n, vec![n]),
            IsSignalling { .. } => (Bool, vec![number(first)]),
            Fma | Division(DivisionStep::Scale | DivisionStep::Fixup) => (n, vec![n; 3]),
            FmaToOdd => (B32, vec![B32; 3]),
            Division(DivisionStep::Fmas) => (n, vec![n, n, n, Bool]),
            Compare(_) => (Bool, vec![first; 2]),
            Carry | FCompare(_) | Division(DivisionStep::Rescales) => (Bool, vec![number(first); 2]),
            Select | Merge => (own, vec![Bool, own, own]),
            AddCarry => (B32, vec![B32, B32, Bool]),
            DotBytes { .. } | Permute => (B32, vec![B32; 2]),
            ZeroExtend | SignExtend => (B64, vec![B32]),
            Low | High | LoadConstant => (B32, vec![B64]),
            Pair => (B64, vec![B32; 2]),
            IntToFloat { .. } => (n, vec![B32]),
            FloatToInt { .. } => (B32, vec![number(first)]),
            FloatToFloat => (n, vec![if n == B64 { B32 } else { B64 }]),
            HalfToFloat | FloatToHalf => (B32, vec![B32]),
            OnHalves(operation) => (B32, vec![B32; if *operation == super::HalfOperation::Fma { 3 } else { 2 }]),
            Ballot => (mask, vec![Bool]),
            Lanes => (Bool, vec![mask]),
            Any => (Bool, vec![Bool]),
            ReadLane => (own, vec![own, B32]),
            FirstLane => (own, vec![own, Bool]),
            WriteLane => (B32, vec![B32; 3]),
            Scatter => (B32, vec![Bool, B32, B32]),
            Spread(spread) => {
                let groups = spread.offsets.len() / spread.group;
                (own, [vec![own; groups], vec![B32; groups * spread.wraps.len()]].concat())
            }
            TestedRoom => (B32, vec![Bool, B32]),
            Tabled(_) => (B32, vec![B32]),
            Indexed { .. } => (B64, vec![B64, B32]),
            Matrix(matrix) => {
                let sums = matrix.rows.iter().map(|row| row.0 + 1).max().unwrap_or(0);
                (Void, vec![matrix.number.width(); 2 * matrix.factor_values() + sums])
            }
            Accumulator(step) => match &**step {
                Accumulation::Fill(sums) => {
                    (Void, vec![sums.number.width(); sums.places.len() / self.function.wave_size as usize])
                }
                Accumulation::Add(_) => (Void, vec![B32; 2]),
                Accumulation::Read(_) => (Void, vec![]),
            },
            Native(native) => (if inst.op.is_lanewise() { B32 } else { Void }, vec![B32; native.operands(found.len())]),
            Load(load) => (Void, access(*load, vec![])),
            Store(store) if found.get(2) == Some(&B64) => (Void, access(*store, vec![B64; store.words() / 2])),
            Store(store) => (Void, access(*store, vec![B32; store.words()])),
            Atomic(update, atomic) => {
                let width = if update.bytes == 8 { B64 } else { B32 };
                (width, access(*update, vec![width; 1 + usize::from(*atomic == self::Atomic::CompareSwap)]))
            }
            Part(_) => (n, vec![first]),
            Prefetch => (Void, vec![B64]),
            Barrier | GiveWay | Sleep | Poll { .. } | Fence(_) => (Void, vec![]),
            SleepWhile => (Void, vec![B64, B32]),
            Clock => (B64, vec![]),
            Attempt => (Bool, vec![]),
            StopIf(_) | Assume | Suspect(_) => (Void, vec![Bool]),
            ReadRegister(_) => (B32, vec![]),
            WriteRegister(_) => (Void, vec![B32]),
            Guard(site) => {
                let words = usize::from(site.has_room) + usize::from(site.shows_value());
                (Bool, [vec![Bool, address(site.space)], vec![B32; words]].concat())
            }
            FromInactive(_) => (own, vec![own, Bool]),
            Touch(_) => (Void, vec![Bool, B32, Bool]),
        }
    }
}
