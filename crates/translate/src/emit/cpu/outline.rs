//! All that is decided about a function before any of it is emitted.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::access::atomics::AtomicPlan;
use super::access::held_sums::Holding;
use super::access::plan::Planner;
use super::access::{Request, fetches, late_loads, parcels, rereads};
use super::homes::Homes;
use super::invariants::Invariants;
use super::regions::Regions;
use super::{Cpu, accumulator, idle_waves, turns};
use crate::abi;
use crate::emit::writer::Type;
use crate::ir::{BlockId, Function, Op, Space, Value, Width, address_in_object};
use crate::lift::Guest;
use crate::passes::loop_body;

pub struct Outline<'a> {
    pub function: &'a Function,
    pub cpu: Cpu,
    pub varying: Vec<bool>,
    /// How often each value is an operand.
    pub uses: Vec<u32>,
    /// What every launch gives each lane at least.
    pub private_bytes: u32,
    /// And each workgroup.
    pub shared_bytes: u32,
    pub regions: Regions,
    pub homes: Homes,
    pub holding: Holding,
    pub invariants: Invariants,
    /// For each load, its words that are used.
    parts: FxHashMap<Value, Vec<Value>>,
    /// The words that may be read late.
    pub late: FxHashSet<Value>,
    /// The loads that tiles make for themselves.
    pub reread: FxHashSet<Value>,
    /// Those that matrix products make.
    pub fetched: FxHashSet<Value>,
    /// The accesses whose data are only copied, with the words in each parcel.
    parcels: FxHashMap<Value, usize>,
    in_loops: FxHashSet<BlockId>,
    /// For each barrier, the waves that have nothing to do after it.
    pub idle_after: FxHashMap<Value, u32>,
    pub releases_barriers: bool,
    /// Whether any product makes copies of its factors.
    pub widens: bool,
    /// Whether a store of this kernel could be overtaken by a later coherent load.
    pub stores_globally: bool,
}

impl<'a> Outline<'a> {
    /// `function` has no dead values, and is reordered. `is_whole_kernel` says that waves start in it and never leave it.
    pub fn new(function: &'a mut Function, cpu: Cpu, guest: Guest, is_whole_kernel: bool) -> Self {
        let Guest { kernel, family } = guest;
        let releases_barriers = is_whole_kernel && turns::has_only_plain_barriers(function);
        if !releases_barriers {
            turns::drop_hints(function);
        }
        let varying = function.varying();
        let uses = function.use_counts();
        let regions = Regions::choose(function, &varying, &uses, cpu);
        let may_hold = is_whole_kernel && !turns::is_checked(function);
        let holding = may_hold.then(|| Holding::find(function, family, &varying, &uses)).flatten().unwrap_or_default();
        if cpu == Cpu::Neon {
            super::waits::classify(function, is_whole_kernel);
        }
        let function = &*function;
        let mut parts = FxHashMap::<_, Vec<_>>::default();
        for &value in function.blocks.iter().flat_map(|block| &block.insts) {
            if let Op::Part(_) = function[value].op {
                parts.entry(function[value].args[0]).or_default().push(value);
            }
        }
        let is_global_store =
            |op: &Op| matches!(op, Op::Store(access) if matches!(access.space, Space::Global | Space::Flat));
        let reread = rereads::find(function, &regions, &parts, &uses, cpu.register_lanes());
        let mut late = late_loads::find(function, &varying, &uses, cpu.words_in_registers(function.wave_size));
        let parcels = parcels::find(function, &regions, &parts, &uses);
        late.retain(|&part| !reread.contains(&function[part].args[0]));
        // Otherwise the function is called again after each barrier.
        let is_called_once =
            releases_barriers || (is_whole_kernel && !function.insts.iter().any(|inst| inst.op == Op::Barrier));
        let mut outline = Self {
            holding,
            invariants: if is_called_once { Invariants::find(function) } else { Invariants::default() },
            function,
            cpu,
            private_bytes: kernel.private_bytes,
            shared_bytes: kernel
                .shared_bytes
                .min(abi::shared::MOST_BYTES)
                .next_multiple_of(crate::LEAST_SHARED_GRANULE),
            late,
            reread,
            in_loops: (0..function.blocks.len()).flat_map(|head| loop_body(function, head)).collect(),
            parcels,
            fetched: fetches::find(function, &parts, &uses),
            varying,
            uses,
            regions,
            homes: Homes::default(),
            parts,
            idle_after: idle_waves::find(function),
            releases_barriers,
            widens: accumulator::widens(function),
            // Code that it shares the kernel with may store too.
            stores_globally: !is_whole_kernel || function.insts.iter().any(|inst| is_global_store(&inst.op)),
        };
        outline.homes = outline.assign_homes();
        outline
    }

    fn assign_homes(&self) -> Homes {
        let whole_type = |value| self.type_of(value, self.function.wave_size as usize);
        let needs_home = |&value: &Value| {
            let stays_in_shared = self.is_reread(value) || self.is_fetched(value);
            whole_type(value).lanes > 0 && !self.function[value].op.is_made_where_used() && !stays_in_shared
        };
        let values = self.function.blocks.iter().flat_map(|block| &block.insts).copied();
        let products = values.filter(|&value| matches!(self.function[value].op, Op::Matrix(_)));
        let of_products = products.flat_map(|product| self.function[product].args.iter().chain(self.parts_of(product)));
        // LLVM would store the whole vector for each lane that a loop reads of it.
        let looped = self.in_loops.iter().flat_map(|&id| &self.function.blocks[id].insts);
        let read_by_lane = looped.filter_map(|&value| self.function.operands(value, Op::ReadLane));
        let read_by_lane =
            read_by_lane.filter(|&[_, lane]| self.function.constant(lane).is_none()).map(|[from, _]| from);
        let at_borders = self
            .regions
            .at_borders()
            .chain(of_products.copied())
            .chain(read_by_lane)
            .filter(needs_home)
            .chain(self.late.iter().copied())
            .collect();
        Homes::assign(self.function, at_borders, &self.invariants, &|value| whole_type(value).bytes())
    }

    pub fn frame_bytes(&self) -> usize {
        self.homes.frame_bytes + accumulator::bytes(self.function)
    }

    /// Where so many lanes are emitted at a time.
    pub fn type_of(&self, value: Value, lanes: usize) -> Type {
        match (self.varying[value.index()], self.function[value].width) {
            (true, Width::Bool) => Type::int(lanes as u32),
            (true, width) => Type::of(width).times(lanes),
            (false, width) => Type::of(width),
        }
    }

    pub fn is_reread(&self, value: Value) -> bool {
        matches!(self.function[value].op, Op::Part(_)) && self.reread.contains(&self.function[value].args[0])
    }

    pub fn is_fetched(&self, value: Value) -> bool {
        matches!(self.function[value].op, Op::Part(_)) && self.fetched.contains(&self.function[value].args[0])
    }

    pub fn parts_of(&self, value: Value) -> &[Value] {
        self.parts.get(&value).map_or(&[], Vec::as_slice)
    }

    /// `None` if the value is no access.
    pub fn request(&self, value: Value) -> Option<Request<'_>> {
        let request = Request::of(self.function, value, self.parts_of(value))?;
        let is_in_loop = self.in_loops.contains(&self.function[value].block);
        Some(Request { parcel: self.parcels.get(&value).copied(), is_in_loop, ..request })
    }

    pub fn planner(&self, lanes: usize) -> Planner<'_> {
        Planner { function: self.function, varying: &self.varying, cpu: self.cpu, lanes }
    }

    /// A line for each access and accumulated product, in a kernel whose entry has that address in its code object.
    pub fn describe_plans(&self, entry: u64) -> String {
        let mut text = String::new();
        for (id, block) in self.function.blocks.iter().enumerate() {
            let lanes =
                self.regions.loop_around(id).map_or(self.function.wave_size as usize, |sliced| sliced.region.lanes);
            for &value in &block.insts {
                let address = address_in_object(entry, self.function[value].origin);
                if let Some(outer) = accumulator::product(&self.function[value]) {
                    writeln!(text, "{address:6x}  {outer}").expect("a String takes any text");
                }
                let Some(request) = self.request(value) else { continue };
                let kind = if request.stores { "writes" } else { "reads" };
                let (bytes, space) = (request.access.bytes, format!("{:?}", request.access.space).to_lowercase());
                let plan = match AtomicPlan::of(self.planner(lanes), &self.holding, value) {
                    Some(plan) => plan.to_string(),
                    None if self.fetched.contains(&value) => "left to a matrix product".to_owned(),
                    None => self.planner(lanes).plan(&request).to_string(),
                };
                writeln!(text, "{address:6x}  {kind} {bytes} {space} bytes: {plan}").expect("a String takes any text");
            }
        }
        text
    }
}
