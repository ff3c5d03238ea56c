//! HIP's C ABI: convert, call the runtime, map the error.
