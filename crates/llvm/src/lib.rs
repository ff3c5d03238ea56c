//! The few LLVM calls: disassemble, optimise, generate code.
