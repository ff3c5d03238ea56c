//! The wave IR to LLVM IR. [`writer`] and [`arithmetic`] serve every back end.

mod arithmetic;
pub mod cpu;
pub mod ptx;
mod writer;
