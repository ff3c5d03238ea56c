//! The interpreter as the oracle of the passes and of the compiler.
//!
//! A random kernel is interpreted block by block, with no pass at all. It must leave the same memory when its whole
//! function is interpreted after each pass, when that is compiled, and when its waves go back and forth between the
//! tiers. `ORACLE_SEEDS="2 3 4"` tries other kernels.

mod generator;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anygpu_binary::Bundle;
use anygpu_e2e::{Build, words};
use anygpu_session::Checks;
use anygpu_translate::ir::{Builder, Function, Input, Inst, Op, Spread, Value, Width};
use anygpu_translate::passes::{self, rebuild::rebuild};
use anygpu_translate::{Listing, Start, Steering};
use fastrand::Rng;
use parking_lot::Mutex;

use super::{Compilation, EntryId, Kernel};
use crate::cpu::faults::Watch;
use crate::cpu::host::Tiers;
use crate::cpu::interpreter::Routine;
use crate::cpu::job::Job;
use crate::cpu::launch::share_out;
use crate::cpu::module::CpuModule;
use crate::cpu::services::Services;
use crate::{Launch, cache, dispatch};
use generator::{FLOAT_ROWS, Generator, INPUT_WORDS, INTEGER_ROWS, THREADS};

const KERNELS: usize = 24;
/// LLVM takes far longer than the rest, so it gets only one in so many.
const COMPILED_SHARE: usize = 6;
/// A launch that takes longer to start is only tested less.
const TIME_TO_START: Duration = Duration::from_millis(20);
const FLOATS_START: usize = INPUT_WORDS + INTEGER_ROWS * THREADS;

/// One kernel, with the data that it starts on.
struct Trial {
    module: Arc<CpuModule>,
    launch: Launch,
    input: Vec<u32>,
    /// The arguments after the address of the data.
    sizes: [u32; 2],
}

impl Trial {
    fn new(module: &Arc<CpuModule>, index: usize, random: &mut Rng) -> Self {
        let block = [64, 96, 128][random.usize(..3)];
        let launch = Launch {
            module: module.clone(),
            kernel: index,
            grid: [2 * u64::from(block), 1, 1],
            block: [block, 1, 1],
            dynamic_shared_bytes: 4 * block,
            stack_bytes: 0,
            clock_mhz: 100,
            arguments: Vec::new(),
            packet: None,
            cooperative: false,
            time_limit: None,
        };
        let edges = [0, 1, 31, u32::MAX, 1 << 31, 0x7f80_0000, 0x7fc0_0000, 0x3f80_0000, 0x4f00_0000, 0x7f_ffff];
        let word = |_| match random.u8(..4) {
            0 => edges[random.usize(..edges.len())],
            1 => (random.f32() * 200.0 - 100.0).to_bits(),
            _ => random.u32(..),
        };
        let input = (0..INPUT_WORDS).map(word).collect();
        Self { module: module.clone(), launch, input, sizes: [random.u32(..600), random.u32(..)] }
    }

    fn steering(&self) -> Steering {
        Steering::new(vec![(8, self.sizes[0]), (12, self.sizes[1])], dispatch::groups(&self.launch))
    }

    fn start(&self) -> Start {
        Start::Launch(dispatch::uniform_block(&self.launch))
    }

    /// One that compiles nothing by itself, and the entry of its launch.
    fn kernel(&self) -> (Arc<Kernel>, EntryId) {
        let source = self.module.code.source(self.launch.kernel);
        let kernel = Arc::new(Kernel::new(source, Checks::default(), Tiers::Interpreted));
        let entry = *kernel.launches.get(self.start().block(), None, |_| kernel.add_entry(self.start())).unwrap();
        (kernel, entry)
    }

    /// The memory afterwards, with all NaNs made alike.
    fn run_on(&self, kernel: &Arc<Kernel>, input: &[u32]) -> Vec<u32> {
        let mut data = input.to_vec();
        data.resize(FLOATS_START + FLOAT_ROWS * THREADS, 0);
        let sizes = self.sizes.map(u32::to_le_bytes);
        let arguments = [&(data.as_mut_ptr() as u64).to_le_bytes(), sizes.as_flattened()].concat();
        let launch = Launch { arguments, ..self.launch.clone() };
        let job = Arc::new(Job::new(&launch, 0, &self.module, kernel.clone()).unwrap());
        share_out(&job);
        job.outcome().unwrap();
        data[FLOATS_START..]
            .iter_mut()
            .filter(|bits| f32::from_bits(**bits).is_nan())
            .for_each(|bits| *bits = u32::MAX);
        data
    }

    #[track_caller]
    fn assert_gives(&self, kernel: &Arc<Kernel>, expected: &[u32], how: &str) {
        let got = self.run_on(kernel, &self.input);
        let Some(at) = got.iter().zip(expected).position(|(got, expected)| got != expected) else { return };
        let row = (at - INPUT_WORDS) / THREADS;
        let thread = (at - INPUT_WORDS) % THREADS;
        let name = &kernel.name;
        let processor = self.module.code.processor();
        panic!(
            "{name} for {processor}, {how}: row {row} of thread {thread} is {:#x}, not {:#x}",
            got[at], expected[at]
        );
    }

    fn check_passes(&self, expected: &[u32]) {
        let source = self.module.code.source(self.launch.kernel);
        let program = source.code().unwrap().explore_far(&mut Listing::default(), self.start()).unwrap();
        let steering = self.steering();
        let program = program.tailored_to((self.launch.kernel % 2 == 1).then_some(&steering));
        let mut function = program.lifted();
        let expand = [passes::Pass::Expand { has_ldexp: false }];
        for pass in
            passes::simplification(function.wave_size).into_iter().chain(passes::for_cpu(false, program.launches()))
        {
            function = passes::run(function, &[pass], program.launches());
            let plain = passes::run(without_shapes(&function), &expand, program.launches());
            let (kernel, entry) = self.kernel();
            kernel[entry].routine.get_or_init(|| Ok(Routine::prepare(&plain)));
            self.assert_gives(&kernel, expected, &format!("after {pass:?}"));
        }
    }

    /// Interprets the whole function, as `--check` does, and takes each wave to compiled code at the head of a loop.
    fn check_going_midway(&self, expected: &[u32], random: &mut Rng) {
        let (kernel, entry) = self.kernel();
        let program = kernel.source.code().unwrap().explore_far(&mut Listing::default(), self.start()).unwrap();
        let function = program.checked_ir(Checks::default());
        let is_head = |id: &usize| function.blocks[*id].preds.iter().any(|pred| pred >= id);
        let heads: Vec<_> = (0..function.blocks.len()).filter(is_head).collect();
        let Some(head) = random.choice(heads) else { return };
        let start = Start::Midway(self.start().block(), head as u32);
        let midway = kernel.successor(&kernel[entry], start).unwrap();
        kernel.publish(midway, kernel.compilation(start).complete().unwrap());
        let gate = AtomicU32::new(0);
        kernel[entry].routine.get_or_init(|| Ok(Routine::prepare(&behind_gate(function, &gate))));
        let whole = kernel.compilation(self.start()).complete().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| self.assert_gives(&kernel, expected, &format!("compiled from b{head}")));
            std::thread::sleep(TIME_TO_START);
            kernel.publish(entry, whole);
            gate.store(1, Ordering::Release);
        });
    }

    /// Says whether the code that ran on zeros has left anything out.
    fn check_compiler(&self, expected: &[u32], random: &mut Rng) -> bool {
        let (kernel, entry) = self.kernel();
        kernel.publish(entry, kernel.compilation(self.start()).complete().unwrap());
        self.assert_gives(&kernel, expected, "compiled");

        let ((kernel, entry), steering) = (self.kernel(), self.steering());
        let tailored = Compilation { steering: Some(&steering), ..kernel.compilation(self.start()) };
        kernel.publish(entry, tailored.complete().unwrap());
        self.assert_gives(&kernel, expected, "tailored");

        let (kernel, entry) = self.kernel();
        self.run_on(&kernel, &[]);
        let ran = kernel.profile().listing(|ran| ran.clone());
        let partial = kernel.compilation(self.start()).what_ran(&ran).unwrap();
        let has_left_out = !partial.left_out.is_empty();
        kernel.publish(entry, partial);
        self.assert_gives(&kernel, expected, "compiled in part");

        let (kernel, _) = self.kernel();
        self.run_on(&kernel, &self.input);
        let midway = EntryId(random.u32(1..kernel.entries.count() as u32));
        let compilation = kernel.compilation(kernel[midway].start);
        let is_on_both_ways = ran.contains(kernel[midway].start.position(kernel.source.metadata()).address);
        kernel.publish(
            midway,
            if is_on_both_ways { compilation.what_ran(&ran) } else { compilation.complete() }.unwrap(),
        );
        self.assert_gives(&kernel, expected, &format!("compiled from {:x?}", kernel[midway].start));
        has_left_out
    }
}

/// Has each wave wait at its start for as long as `gate` is 0. The values keep their numbers.
fn behind_gate(mut function: Function, gate: &AtomicU32) -> Function {
    let mut add = |op, width, args: &[Value]| {
        let (args, possible_bits) = (args.into(), u64::MAX);
        function.insts.push(Inst { op, width, args, block: 0, origin: 0, possible_bits, scalar: true });
        Value(function.insts.len() as u32 - 1)
    };
    let operands = [add(Op::Const(gate.as_ptr() as u64), Width::B64, &[]), add(Op::Const(0), Width::B32, &[])];
    let wait = add(Op::SleepWhile, Width::Void, &operands);
    function.blocks[0].insts.insert(0, wait);
    function
}

/// Writes out the forms of address that only the CPU's lowering takes, as their definitions say.
fn without_shapes(function: &Function) -> Function {
    rebuild(function, |r, value| match &function[value].op {
        Op::Spread(spread) => Some(spread_out(r, spread, &r.args(value), function[value].width)),
        &Op::Input(Input::Argument(offset)) => Some(argument(r, offset)),
        &Op::Input(Input::ArgumentPair(offset)) => Some(r.pair(argument(r, offset), argument(r, offset + 4))),
        Op::TestedRoom => Some(r.select(r.args(value)[0], r.word(4), r.args(value)[1])),
        Op::Tabled(table) => {
            let choose = |others, (wave, own): (i64, &[u32])| {
                r.select(r.eq(r.input(Input::Wave), wave), r.per_lane(|lane| own[lane as usize]), others)
            };
            let offsets = (0..).zip(table.chunks(function.wave_size as usize)).fold(r.word(0), choose);
            Some(r.add(r.args(value)[0], offsets))
        }
        Op::Indexed { scale } => {
            let args = r.args(value);
            Some(r.add(args[0], r.mul(r.zero_extend(args[1]), i64::from(*scale))))
        }
        _ => None,
    })
}

fn argument(b: &Builder, offset: u16) -> Value {
    b.make(Op::LoadConstant, Width::B32, &[b.add(b.input(Input::Kernarg), i64::from(offset))])
}

fn spread_out(b: &Builder, spread: &Spread, args: &[Value], width: Width) -> Value {
    let by_group = |scalars: &[Value]| {
        let is_in = |group: usize| b.lanes_where(|lane| lane as usize / spread.group == group);
        scalars.iter().enumerate().fold(scalars[0], |others, (group, &scalar)| b.select(is_in(group), scalar, others))
    };
    let mut groups = args.chunks(spread.offsets.len() / spread.group).map(by_group);
    let offsets = b.make(
        Op::LaneConstant(spread.offsets.iter().map(|&offset| offset as u64 & width.ones()).collect()),
        width,
        &[],
    );
    let unwrapped = b.add(groups.next().unwrap(), offsets);
    spread.wraps.iter().zip(groups).fold(unwrapped, |value, (wrap, sources)| {
        let has_wrapped = b.carry(sources, b.per_lane(|lane| wrap.offsets[lane as usize]));
        b.select(has_wrapped, b.sub(value, wrap.scale), value)
    })
}

fn modules(seed: u64) -> Vec<Arc<CpuModule>> {
    static ONLY_WRITER: Mutex<()> = Mutex::new(());
    let _only_writer = ONLY_WRITER.lock();
    let source = std::env::current_exe().unwrap().with_file_name(format!("oracle_{seed}.hip"));
    std::fs::write(&source, Generator::new(seed).source(KERNELS)).unwrap();
    let build = Build::new(source).targets(["gfx942", "gfx1100"]).flags(["--cuda-device-only", "-c", "-w"]);
    let bytes = std::fs::read(build.compile()).unwrap();
    let bundle = Bundle::parse(&bytes).unwrap();
    let services = Arc::new(Services::new(Arc::default(), None, 0));
    let objects = bundle.entries().iter().filter_map(|entry| bundle.code_object(entry).ok());
    objects.map(|object| Arc::new(CpuModule::load(object.into(), services.clone()).unwrap())).collect()
}

#[test]
fn every_pass_and_both_tiers_agree() {
    // Nothing that this test makes belongs in the user's cache.
    cache::close();
    let _faults = Watch::new();
    let seeds = Some(words("ORACLE_SEEDS")).filter(|seeds| !seeds.is_empty()).unwrap_or(vec!["1".to_owned()]);
    for seed in seeds.iter().map(|seed| seed.parse().expect("a seed is a number")) {
        let (mut random, mut with_parts_left_out) = (Rng::with_seed(seed), 0);
        let modules = modules(seed);
        assert_eq!(modules.len(), 2);
        for (index, module) in (0..KERNELS).flat_map(|index| modules.iter().map(move |module| (index, module))) {
            let trial = Trial::new(module, index, &mut random);
            let expected = trial.run_on(&trial.kernel().0, &trial.input);
            trial.check_passes(&expected);
            if index % COMPILED_SHARE == 0 {
                trial.check_going_midway(&expected, &mut random);
                with_parts_left_out += usize::from(trial.check_compiler(&expected, &mut random));
            }
        }
        assert!(with_parts_left_out > 0, "no wave had to leave compiled code");
    }
}

#[test]
fn code_that_comes_after_a_workgroup_has_started_serves_only_later_ones() {
    cache::close();
    let _faults = Watch::new();
    let (modules, mut random) = (modules(1), Rng::with_seed(1));
    for index in 0..4 {
        let trial = Trial::new(&modules[1], index, &mut random);
        let (kernel, entry) = trial.kernel();
        let expected = trial.run_on(&kernel, &trial.input);
        // The first wave then waits for the interpreter's entries, which it finds locked, while the code comes.
        let (kernel, code) = (trial.kernel().0, kernel.compilation(trial.start()).complete().unwrap());
        kernel.make_ready(entry).unwrap();
        std::thread::scope(|scope| {
            let held = kernel.resumptions.lock();
            scope.spawn(|| trial.assert_gives(&kernel, &expected, "compiled late"));
            std::thread::sleep(TIME_TO_START);
            kernel.publish(entry, code);
            drop(held);
        });
    }
}

#[test]
fn devices_that_load_the_same_code_share_a_kernel() {
    let bundle = Bundle::parse(include_bytes!("../../../../../../examples/raytracer/render.hipfb")).unwrap();
    let kernels = [0, 1].map(|device| {
        let object = bundle.entries().iter().find_map(|entry| bundle.code_object(entry).ok()).unwrap();
        CpuModule::load(object.into(), Arc::new(Services::new(Arc::default(), None, device)))
            .unwrap()
            .kernel(0)
            .unwrap()
    });
    assert!(Arc::ptr_eq(&kernels[0], &kernels[1]));
}
