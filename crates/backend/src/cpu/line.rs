//! The unit of the buffers that kernels read.

/// Plain memory, aligned for the widest vector.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Line(#[expect(dead_code, reason = "only kernels read it")] [u64; 8]);
