//! The runtime on the CPU back end, without kernels. `SEEDS=N` runs more random sequences.

mod graph_model;
mod limits;
mod memory_model;

use std::sync::Arc;

use anygpu_device::{Machine, visibility};
use anygpu_runtime::Runtime;
use anygpu_session::Settings;

fn start(devices: &str, memory: &str) -> Runtime {
    let mut machine = Machine::from_list(devices).unwrap();
    machine.set_memory(memory.parse().unwrap()).unwrap();
    let visible = visibility::hip(&machine, &|_| None).visible;
    Runtime::new(machine, visible.clone(), visible, Settings::default(), Arc::default()).unwrap()
}

fn for_each_seed(test: impl Fn(&mut fastrand::Rng)) {
    for seed in 0..std::env::var("SEEDS").map_or(40, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        test(&mut fastrand::Rng::with_seed(seed));
    }
}
