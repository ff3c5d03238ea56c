//! AMD machine code to LLVM IR, by way of a small wave IR.
