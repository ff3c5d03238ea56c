//! Which HIP a caller expects.

/// The major version of the `libamdhip64` that a caller was linked against. A few answers depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Soname {
    V5,
    V6,
    V7,
}
