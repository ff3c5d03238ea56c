//! HIP's arrays are pointers in C's structs, and handles to the runtime.

use anygpu_runtime::{Array, Handle};

use crate::types::hipArray_t;

pub fn handle_of(array: hipArray_t) -> Handle<Array> {
    Handle::from_bits(array as u64)
}
