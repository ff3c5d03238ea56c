//! The few LLVM calls that anygpu makes: disassemble, optimise, generate code.
//!
//! LLVM is loaded privately at the first call, so a run whose kernels are all cached never loads it.

mod api;
mod compile;
mod disassemble;
mod isolate;
mod locate;
mod old_glibc;

pub use compile::{Output, Target, compile};
pub use disassemble::Disassembler;

/// The one major version whose disassembly the translator reads.
pub const MAJOR: u32 = 22;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "translating a kernel needs LLVM {MAJOR}, and none was found{0}\n\
         hint: the wheel and the archive bring one; else run `rustup toolchain install 1.95.0`, install \
         libllvm{MAJOR}, or set ANYGPU_LLVM to the library"
    )]
    Missing(String),
    #[error("LLVM {MAJOR} does not know the target {0}")]
    UnknownTarget(String),
    #[error("LLVM refused the translated code, which is a bug in anygpu: {0}")]
    Rejected(String),
}
