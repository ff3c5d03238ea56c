//! What every C library of anygpu shares: shims, C's pointers and the process's one runtime.
//!
//! ```text
//! program ─> thin library ─> the core's table for that soname ─> shim ─> handler
//! ```
//!
//! A handler is an ordinary function whose parameters are the C function's, after the runtime if it needs one. The
//! [`shim`] made for it starts the runtime if so, catches panics and writes the log. C's pointers arrive as the types of
//! [`pointer`], which alone dereference them.

pub mod call;
pub mod pointer;
pub mod process;
pub mod shim;
