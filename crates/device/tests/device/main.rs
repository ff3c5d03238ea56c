//! The crate's public interface.

mod fuzz;
mod machine_files;
mod memory;
mod names;
mod pasted;
mod targets;
mod visibility;

use anygpu_device::Machine;

fn machine(gpu: &str) -> Machine {
    Machine::resolve(gpu).unwrap_or_else(|error| panic!("{gpu}: {error}"))
}
