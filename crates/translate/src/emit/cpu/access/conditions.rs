//! Finds the host's pointers for a planned access, and what must hold at run time for the plan to be right.

use std::mem::offset_of;

use super::Request;
use super::plan::{Plan, Vectors};
use super::windows::PAGE;
use crate::abi::{Context, shared};
use crate::emit::cpu::Emitter;
use crate::emit::writer::{Type, Val};
use crate::ir::{Op, Space, Spread, Value, Wrap};

/// Flat addresses below this are global, with room for lanes on both sides of their base.
const FLAT_LIMIT: i64 = 3 << 46;

const SIGN_BIT: u32 = 1 << 31;

#[derive(Default)]
pub struct Placed {
    /// For each group of lanes.
    pub bases: Vec<Val>,
    /// None is about the mask.
    pub conditions: Vec<Val>,
}

impl Emitter<'_> {
    pub fn place_access(&mut self, request: &Request, plan: &Plan) -> Placed {
        match plan {
            Plan::Scalar | Plan::Helper(_) => Placed::default(),
            Plan::Tabled => self.place_tabled(request),
            Plan::Rows => Placed { bases: Vec::new(), conditions: self.is_within_private(request) },
            Plan::Vectors(Vectors { spread, is_guess, .. }) => {
                let mut placed =
                    if *is_guess { self.place_guess(request, spread) } else { self.place_spread(request, spread) };
                placed.conditions.extend(self.has_whole_room(request));
                placed
            }
        }
    }

    fn is_within_private(&mut self, request: &Request) -> Vec<Val> {
        let (bytes, possible) = (request.access.bytes, self.function[request.address].possible_bits);
        let (address, mut conditions) = (self.integer(request.address), Vec::new());
        if !possible.is_multiple_of(bytes.min(4).into()) {
            let misalignment = self.w.with_constant("and", &address, i64::from(bytes.min(4)) - 1);
            conditions.push(self.w.compare_to("icmp eq", &misalignment, 0));
        }
        if possible + u64::from(bytes) > u64::from(self.outline.private_bytes) {
            let size = self.fixed_field(offset_of!(Context, private_bytes), Type::int(32));
            let (address, size) = (self.w.resize(&address, 64), self.w.resize(&size, 64));
            let end = self.w.with_constant("add", &address, bytes.into());
            conditions.push(self.w.compare("icmp ule", &end, &size));
        }
        conditions
    }

    fn has_whole_room(&mut self, request: &Request) -> Option<Val> {
        if let Some([is_whole, _]) = self.function.operands(request.room?, Op::TestedRoom) {
            return Some(self.get(is_whole));
        }
        let room = self.integer(request.room?);
        let whole = self.w.compare_to("icmp uge", &room, request.access.words() as i64);
        if whole.ty.lanes == 0 {
            return Some(whole);
        }
        let whole = self.w.bitcast(&whole, self.mask_type());
        Some(self.w.compare_to("icmp eq", &whole, -1))
    }

    fn place_tabled(&mut self, request: &Request) -> Placed {
        let address = &self.function[request.address];
        let Op::Tabled(table) = &address.op else { unreachable!("the plan saw the table") };
        let furthest = table.iter().copied().max().unwrap_or(0);
        let conditions = self.is_allocated_at(request, address.args[0], &[0, furthest.into()]).into_iter().collect();
        Placed { bases: vec![self.base(request, address.args[0]), self.own_entries(table)], conditions }
    }

    fn place_spread(&mut self, request: &Request, spread: &Spread) -> Placed {
        let address = &self.function[request.address];
        let args = if let Op::Spread(_) = address.op { &address.args[..] } else { &[request.address] };
        let mut placed = Placed { bases: Vec::new(), conditions: self.has_no_wrap(spread, args) };
        for (&base, offsets) in args.iter().zip(spread.offsets.chunks(spread.group)) {
            placed.conditions.extend(self.is_allocated_at(request, base, offsets));
            let address = self.integer(base);
            placed.conditions.extend(self.is_global(request, &address));
            placed.bases.push(self.base(request, base));
        }
        placed
    }

    /// `args` are the spread's bases, then the sources of its wraps. One test serves all groups: it fails for a few
    /// indices that do not wrap, such as negative ones in a 2D block.
    pub fn has_no_wrap(&mut self, spread: &Spread, args: &[Value]) -> Vec<Val> {
        let function = self.function;
        let is_signed = |&source: &Value| {
            function.operands(source, Op::Xor).is_some_and(|[_, flip]| function.constant(flip) == Some(SIGN_BIT.into()))
        };
        let test = |(wrap, sources): (&Wrap, &[Value])| {
            let flip = if sources.len() > 1 && sources.iter().all(is_signed) { SIGN_BIT } else { 0 };
            let index = |&source: &Value| {
                let source = self.integer(source);
                self.w.with_constant("xor", &source, flip.into())
            };
            let indices: Vec<_> = sources.iter().map(index).collect();
            let any_bits = indices.into_iter().reduce(|a, b| self.w.binary("or", &a, &b)).expect("there is a group");
            let furthest = wrap.offsets.iter().copied().max().unwrap_or(0);
            self.w.compare_to("icmp ule", &any_bits, i64::from(!flip - furthest))
        };
        let groups = spread.offsets.len() / spread.group;
        spread.wraps.iter().zip(args.chunks(groups).skip(1)).map(test).collect()
    }

    /// Takes each group's base from its first lane, and tests the other active ones against it.
    fn place_guess(&mut self, request: &Request, spread: &Spread) -> Placed {
        let address = &self.function[request.address];
        let (base, numbers, scale) = match address.op {
            Op::Indexed { scale } => (Some(self.integer(address.args[0])), address.args[1], i64::from(scale)),
            _ => (None, request.address, 1),
        };
        let (group, numbers) = (spread.group, self.integer_vector(numbers));
        let steps: Vec<_> = spread.offsets.iter().map(|offset| offset / scale).collect();
        let firsts = self.w.shuffle(&numbers, None, (0..self.lanes).map(|lane| lane / group * group));
        let guessed = self.w.binary("add", &firsts, &firsts.ty.list(steps.iter().copied()));
        let wrong = self.w.compare("icmp ne", &numbers, &guessed);
        let (wrong, mask) = (self.w.bitcast(&wrong, self.mask_type()), self.mask_bits(request.mask));
        let wrong = self.w.binary("and", &wrong, &mask);
        let mut placed = Placed { bases: Vec::new(), conditions: vec![self.w.compare_to("icmp eq", &wrong, 0)] };
        for lane in (0..self.lanes).step_by(group) {
            let mut first = self.w.extract(&numbers, &Type::int(32).constant(lane as i64));
            if let Some(base) = &base {
                placed.conditions.push(self.w.compare_to("icmp ule", &first, !steps[group - 1]));
                let index = self.w.resize(&first, 64);
                let offset = self.w.with_constant("mul", &index, scale);
                first = self.w.binary("add", base, &offset);
            }
            placed.conditions.extend(self.is_allocated(request, &first, u64::MAX, &steps[..group]));
            placed.conditions.extend(self.is_global(request, &first));
            placed.bases.push(self.host_pointer(request, &first, false));
        }
        placed
    }

    /// For a load with inactive lanes. A group with none active reads somewhere harmless. Any other must be all active,
    /// or lie within one page.
    pub fn place_partial(&mut self, request: &Request, spread: &Spread, bases: &[Val]) -> Placed {
        let (mask, mut placed) = (self.mask_bits(request.mask), Placed::default());
        for (index, (base, offsets)) in bases.iter().zip(spread.offsets.chunks(spread.group)).enumerate() {
            let own = self.w.with_constant("lshr", &mask, (index * spread.group) as i64);
            let own = self.w.resize(&own, spread.group as u32);
            let span = request.span(offsets);
            let lowest = self.w.cast("ptrtoint", base, Type::int(64).element);
            let lowest = self.w.with_constant("add", &lowest, span.start);
            let in_page = self.w.with_constant("and", &lowest, PAGE - 1);
            let mut is_safe = self.w.compare_to("icmp ule", &in_page, PAGE - (span.end - span.start));
            let is_idle = self.w.compare_to("icmp eq", &own, 0);
            is_safe = self.w.binary("or", &is_safe, &is_idle);
            if bases.len() > 1 {
                let is_full = self.w.compare_to("icmp eq", &own, -1);
                is_safe = self.w.binary("or", &is_safe, &is_full);
            }
            let harmless = self.field(offset_of!(Context, matrix));
            let harmless = self.w.offset_by(&harmless, -span.start);
            placed.bases.push(self.w.select(&is_idle, &harmless, base));
            placed.conditions.push(is_safe);
        }
        placed
    }

    /// `None` for an access that is not flat.
    fn is_global(&mut self, request: &Request, address: &Val) -> Option<Val> {
        let address = (request.access.space == Space::Flat).then_some(address)?;
        let address = self.w.extract(address, &Type::int(32).constant(0));
        Some(self.w.compare_to("icmp ult", &address, FLAT_LIMIT))
    }

    /// As [`Self::is_allocated`], from a uniform address.
    pub fn is_allocated_at(&mut self, request: &Request, base: Value, offsets: &[i64]) -> Option<Val> {
        if !request.stores || request.access.space != Space::Shared {
            return None;
        }
        let (varying, constant) = self.function.split_constant(base);
        let highest = self.function[varying].possible_bits.saturating_add(constant);
        let address = self.integer(base);
        self.is_allocated(request, &address, highest.min(self.function[base].possible_bits), offsets)
    }

    /// Whether a store at those offsets from `base`, which is at most `highest`, stays within the workgroup's shared
    /// memory. `None` if it evidently does, and for any other access.
    pub fn is_allocated(&mut self, request: &Request, base: &Val, highest: u64, offsets: &[i64]) -> Option<Val> {
        let span = request.span(offsets);
        let is_evident = span.start >= 0 && highest.saturating_add_signed(span.end) <= self.outline.shared_bytes.into();
        if !request.stores || request.access.space != Space::Shared || is_evident {
            return None;
        }
        let size = self.fixed_field(offset_of!(Context, shared_bytes), Type::int(32));
        let reach = size.ty.constant((span.end - span.start - 1).min(u32::MAX.into()));
        let starts = self.w.intrinsic("usub.sat", &[&size, &reach]);
        let starts = self.w.splat(&starts, base.ty.lanes);
        let start = self.w.with_constant("add", base, span.start);
        Some(self.w.compare("icmp ult", &start, &starts))
    }

    /// The host's pointer for a uniform address, or that of a slice's only lane.
    pub fn base(&mut self, request: &Request, address: Value) -> Val {
        // Loads that differ by a constant then share their pointer.
        let (root, constant) = match self.function.split_constant(address) {
            split @ (_, ..=shared::OFFSET_REACH) if request.access.space == Space::Shared => split,
            _ => (address, 0),
        };
        let is_small = self.function[root].possible_bits < u64::from(shared::ORIGIN);
        let address = self.integer(address);
        let address = self.w.extract(&address, &Type::int(32).constant(0));
        // The root itself may no longer be at hand. Where it is, LLVM finds it.
        let address = self.w.with_constant("sub", &address, constant as i64);
        let pointer = self.host_pointer(request, &address, is_small);
        self.w.offset_by(&pointer, constant as i64)
    }

    /// The host's pointer for loads from a uniform address of shared memory.
    pub fn shared_source(&mut self, address: Value) -> Val {
        let address = self.integer(address);
        self.shared_pointer(&address, false, false)
    }

    /// `is_small` says that it is evidently within shared memory.
    fn host_pointer(&mut self, request: &Request, address: &Val, is_small: bool) -> Val {
        match request.access.space {
            Space::Shared => self.shared_pointer(address, is_small, request.stores),
            _ => self.w.cast("inttoptr", address, Type::POINTER.element),
        }
    }

    fn shared_pointer(&mut self, address: &Val, is_small: bool, stores: bool) -> Val {
        let window = Type::POINTER.named("%shared");
        if is_small {
            let (origin, at) = (self.w.offset_by(&window, shared::ORIGIN.into()), self.w.resize(address, 64));
            return self.w.offset(&origin, &at);
        }
        let at = self.w.with_constant("add", address, shared::ORIGIN.into());
        // A store is made only where it has been found to fit.
        let limit = at.ty.constant(shared::LOAD_LIMIT.into());
        let at = if stores { at } else { self.w.intrinsic("umin", &[&at, &limit]) };
        let at = self.w.resize(&at, 64);
        self.w.offset(&window, &at)
    }
}
