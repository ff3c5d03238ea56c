//! Passes over the wave IR. Each keeps the meaning of every effect.

mod accumulate;
mod buffers;
mod card;
mod check;
mod copies;
mod division;
mod expand;
mod free_loops;
mod full_waves;
mod halves;
mod hoist;
mod known_waves;
mod loops;
mod merges;
mod midway;
mod narrow;
mod own_rows;
mod packed;
mod polling;
mod prefetch;
mod products;
mod prune;
pub mod rebuild;
mod retries;
mod retype;
mod roots;
mod shapes;
mod sink;
mod spare_waves;
mod specialise;
mod speculate;
mod spills;
mod tables;
mod tailor;
mod triples;
mod truths;
mod unchanged;
mod unlike_waves;
mod unroll;

use anygpu_binary::Kernel;
use anygpu_session::Checks;
use rustc_hash::FxHashMap;

pub(crate) use card::bounds::highest;
pub(crate) use card::known_lanes::{KnownLanes, known_lanes};
pub(crate) use card::overlap::streamed_loads;
pub(crate) use free_loops::{diverges, free_loops};
pub(crate) use loops::{SimpleLoop, body as loop_body};
pub use midway::{Handover, start_at};
pub(crate) use polling::polling_blocks;
pub(crate) use tables::the_same;
pub(crate) use truths::Truths;
pub(crate) use unchanged::Unchanged;

use crate::Steering;
use crate::ir::{Function, Op, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    Refold,
    FixBlockSize,
    RetypeUniformPhis,
    RetypePhis,
    PruneBranches,
    StripMerges,
    Narrow,
    /// With whether the target's atomic stores have cache bits that plain ones lack.
    Instrument(Checks, bool),
    Expand {
        has_ldexp: bool,
    },
    ReplaceRetries,
    RecoverRoots,
    ZeroUnreadOperands,
    /// With the least shared memory that a workgroup has.
    UseTensorCores {
        shared_bytes: u32,
    },
    FoldChoices,
    BranchLookups,
    UseHalfArithmetic,
    UseNativeArithmetic,
    SpreadOverBanks,
    FillSectors,
    GatherLoads,
    OverlapLoads,
    ExpandMatrices,
    BatchProducts,
    ForwardSpills,
    MaskParkedLanes,
    TestWholeWaves,
    SeparateSpareWaves,
    Tailor,
    FoldKnownWaves,
    Unroll,
    SeparateFullWaves,
    SeparateUnlikeWaves,
    JoinBlocks,
    PairHalves,
    Speculate,
    SpreadAddresses,
    SeparateOwnRows,
    JoinTriples,
    Prefetch,
    Sink,
    Finish,
    MarkPollingLoops,
    Accumulate,
}

/// What the passes may assume of the launches that a function serves.
#[derive(Clone, Copy)]
pub struct Launches<'a> {
    pub kernel: &'a Kernel,
    /// The size of every workgroup.
    pub block: Option<[u32; 3]>,
    pub steering: Option<&'a Steering>,
}

/// Recovers what the compiler knew before it allocated registers: masks, 64-bit values and plain assignments.
pub fn simplification(wave_size: u32) -> Vec<Pass> {
    use Pass::*;
    // A wave64 mask is first joined from its halves, and then seen to be a mask.
    let masks = [RetypeUniformPhis].repeat(wave_size as usize / 32);
    let rounds = [Refold, PruneBranches, StripMerges, Narrow, RetypePhis].repeat(2);
    [&[Refold, FixBlockSize], &*masks, &rounds, &[PruneBranches, StripMerges, Refold]].concat()
}

/// Prepares simplified code for the CPU's lowering.
pub fn for_cpu(has_ldexp: bool, launches: Launches) -> Vec<Pass> {
    use Pass::*;
    let is_tailored = launches.steering.is_some();
    let tailoring: &[_] = if is_tailored {
        &[Tailor, FoldKnownWaves, PruneBranches, Refold, StripMerges, Narrow, PruneBranches]
    } else {
        &[]
    };
    let by_waves: &[_] = if is_tailored { &[SeparateFullWaves, PruneBranches, Refold, JoinBlocks] } else { &[] };
    [
        &[ForwardSpills, ReplaceRetries, RecoverRoots, Expand { has_ldexp }],
        tailoring,
        &[Unroll, FoldKnownWaves, PruneBranches, Refold, StripMerges, JoinBlocks, SeparateUnlikeWaves],
        by_waves,
        &[
            BatchProducts,
            SeparateSpareWaves,
            PairHalves,
            MaskParkedLanes,
            Speculate,
            TestWholeWaves,
            SpreadAddresses,
            SeparateOwnRows,
            JoinTriples,
            Prefetch,
            Sink,
            Finish,
            MarkPollingLoops,
            Accumulate,
        ],
    ]
    .concat()
}

/// Follows the turns that have been peeled off a loop. Their masks are known only once the merges are gone.
const SETTLING: &[Pass] = {
    use Pass::*;
    &[Refold, FoldKnownWaves, PruneBranches, Refold, StripMerges, FoldKnownWaves, PruneBranches, Refold]
};

/// Prepares it for an NVIDIA card's.
pub fn for_card(has_tensor_cores: bool, shared_bytes: u32) -> Vec<Pass> {
    use Pass::*;
    let products: &[_] =
        if has_tensor_cores { &[UseTensorCores { shared_bytes }, ExpandMatrices] } else { &[ExpandMatrices] };
    [
        &[ReplaceRetries, ZeroUnreadOperands],
        products,
        &[
            SpreadOverBanks,
            FillSectors,
            RecoverRoots,
            Expand { has_ldexp: true },
            FoldChoices,
            BranchLookups,
            PairHalves,
            UseHalfArithmetic,
            UseNativeArithmetic,
            GatherLoads,
            OverlapLoads,
            Finish,
        ],
    ]
    .concat()
}

pub fn run(mut function: Function, passes: &[Pass], launches: Launches) -> Function {
    verify(&function, &"lifting");
    for pass in passes {
        function = pass.run(function, launches);
        verify(&function, pass);
    }
    function
}

fn verify(function: &Function, step: &dyn std::fmt::Debug) {
    if cfg!(verifies)
        && let Err(why) = function.verify()
    {
        panic!("the wave IR is broken after {step:?}: {why}");
    }
}

impl Pass {
    /// It verifies nothing.
    pub(crate) fn run(self, mut function: Function, launches: Launches) -> Function {
        let Launches { kernel, block, steering } = launches;
        let threads: u32 = block.map_or(1024, |block| block.iter().product());
        let most_waves = threads.div_ceil(kernel.wave_size) as usize;
        match self {
            Self::Refold => function = rebuild::refold(&function),
            Self::FixBlockSize => function = specialise::fix_block_size(&function, kernel, block),
            Self::RetypeUniformPhis => function = retype::retype_phis(&function, retype::Pairs::Uniform),
            Self::RetypePhis => function = retype::retype_phis(&function, retype::Pairs::All),
            Self::PruneBranches => prune::prune_branches(&mut function),
            Self::StripMerges => merges::strip_merges(&mut function),
            Self::Narrow => function = narrow::narrow(&function),
            Self::Instrument(checks, _) if checks.is_empty() => {}
            Self::Instrument(checks, shows_atomic_stores) => {
                function = check::instrument(function, kernel, most_waves, checks, shows_atomic_stores)
            }
            Self::Expand { has_ldexp } => function = expand::expand(&function, has_ldexp),
            Self::ReplaceRetries => function = retries::replace_retries(function),
            Self::RecoverRoots => function = roots::recover_roots(&function),
            Self::ZeroUnreadOperands => merges::zero_unread_operands(&mut function),
            Self::UseTensorCores { shared_bytes } => function = card::tensor::use_tensor_cores(function, shared_bytes),
            Self::BranchLookups => function = card::lookups::branch_lookups(function),
            Self::FoldChoices => function = card::choices::fold_choices(function),
            Self::UseHalfArithmetic => function = card::halves::use_half_arithmetic(function),
            Self::UseNativeArithmetic => function = card::idioms::use_native_arithmetic(&function),
            Self::SpreadOverBanks => function = card::banks::spread_over_banks(function),
            Self::FillSectors => function = card::sectors::fill_sectors(function),
            Self::GatherLoads => card::loads::gather_loads(&mut function),
            Self::OverlapLoads => card::overlap::overlap_loads(&mut function),
            Self::ExpandMatrices => function = expand::expand_matrices(&function),
            Self::BatchProducts => function = products::batch_products(function),
            Self::ForwardSpills => function = spills::forward_spills(function, kernel.private_bytes),
            Self::MaskParkedLanes => function = buffers::mask_parked_lanes(function),
            Self::SeparateSpareWaves if block.is_none() => {}
            Self::SeparateSpareWaves => function = spare_waves::separate_spare_waves(function, most_waves),
            Self::TestWholeWaves => function = buffers::test_whole_waves(function, most_waves),
            Self::Tailor if let Some(steering) = steering => function = tailor::tailor(&function, steering),
            Self::Tailor => {}
            Self::FoldKnownWaves => function = known_waves::fold_known_waves(&function, most_waves),
            Self::PairHalves => function = halves::pair_halves(function),
            Self::JoinBlocks => prune::join_blocks(&mut function),
            Self::SeparateFullWaves => function = full_waves::separate_full_waves(function, most_waves),
            Self::SeparateUnlikeWaves if let Some(block) = block => {
                function = unlike_waves::separate_unlike_waves(function, block[0], most_waves)
            }
            Self::SeparateUnlikeWaves => {}
            Self::Unroll => {
                let settle = |peeled| SETTLING.iter().fold(peeled, |function, pass| pass.run(function, launches));
                function = unroll::unroll(function, most_waves, settle);
            }
            Self::Speculate => function = speculate::speculate(function, most_waves),
            Self::SpreadAddresses => function = shapes::spread_addresses(&function, most_waves),
            Self::SeparateOwnRows => function = own_rows::separate_own_rows(function),
            Self::JoinTriples => function = triples::join_triples(function),
            Self::Prefetch => function = prefetch::prefetch(&function, most_waves),
            Self::Sink => function = sink::sink(&function),
            Self::Finish => function = finish(&function),
            Self::MarkPollingLoops => polling::mark_polling_loops(&mut function),
            Self::Accumulate => {
                function = accumulate::accumulate(&function, most_waves).as_ref().map_or(function, finish)
            }
        }
        function
    }
}

/// Leaves what emitters rely on: no dead value, and each load's parts right after it.
fn finish(function: &Function) -> Function {
    let mut function = rebuild::refold(function);
    let live = function.live();
    let Function { insts, blocks, .. } = &mut function;
    let mut parts = FxHashMap::<Value, Vec<Value>>::default();
    for block in blocks.iter_mut() {
        block.insts.retain(|&value| {
            let inst = &insts[value.index()];
            let is_part = matches!(inst.op, Op::Part(_));
            if is_part && live[value.index()] {
                parts.entry(inst.args[0]).or_default().push(value);
            }
            live[value.index()] && !is_part
        });
    }
    for (id, block) in blocks.iter_mut().enumerate() {
        let with_parts = |&value: &Value| std::iter::once(value).chain(parts.remove(&value).unwrap_or_default());
        block.insts = block.insts.iter().flat_map(with_parts).collect();
        block.insts.iter().for_each(|value| insts[value.index()].block = id);
    }
    function
}
