//! What is known of PyTorch: its published builds, how to install one, and its own rule of compatibility.

mod builds;
pub(crate) mod install;
mod rule;

pub use builds::cpu_key;
pub use rule::{Installation, Releases, capability_warnings, code_compatible_with_device, unknown_code_warning};
