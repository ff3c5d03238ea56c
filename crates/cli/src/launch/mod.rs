//! Starting a program with anygpu in place of AMD's runtime, and looking after it.
//!
//! `embedded` unpacks our libraries, `environment` points a program at them, `child` starts it and passes signals on,
//! and `supervisor` speaks up about kernels that hang and memory that runs short.

mod child;
mod embedded;
mod environment;
mod findings;
mod host_memory;
mod llvm;
pub mod out_of_reach;
mod reports;
mod supervisor;
pub mod tool;

pub use child::{Child, end_by_signal};
pub use environment::{Environment, LaunchArgs, Variable, refuse_nvidia};
pub use findings::judge_findings;
pub use reports::ReportFolder;
pub use supervisor::supervise;
