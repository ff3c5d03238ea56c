//! Starting a program with anygpu in place of AMD's runtime, and looking after it.
//!
//! `embedded` unpacks our libraries, `sysfs_tree` writes the machine's files beside them,
//! `environment` points a program at them, and `execution` runs it: `child` starts it and passes signals on,
//! `supervisor` speaks up about kernels that hang and memory that runs short, and `outcome` judges the run.

mod child;
mod embedded;
mod environment;
mod execution;
mod host_memory;
mod llvm;
mod out_of_reach;
pub mod outcome;
mod process_tree;
mod procfs;
mod profile;
mod report_file;
mod reports;
mod sarif;
mod supervisor;
mod sysfs_tree;
mod tee;
pub mod tool;

pub use child::{end_by_signal, pending_stop_request};
pub use environment::{Environment, LaunchArgs, Variable, machine_variable};
pub use execution::{Execution, Finished, Oversight, ProgramArgs};
pub use report_file::ReportFile;
pub use tee::Output;
