//! The three thin `libamdhip64` libraries, which forward to anygpu's core.
//!
//! A process has one runtime, but its libraries may ask for different sonames. Each thin library has one soname and
//! AMD's symbol versions, and each of its functions is a jump through that soname's table in the core.
#![forbid(unsafe_code)]

/// The file name under which the thin libraries look for the core, in their own folder.
pub const CORE: &str = env!("CORE");

macro_rules! library {
    ($name:literal) => {
        ($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))
    };
}

/// File names and contents.
pub const LIBRARIES: [(&str, &[u8]); 3] =
    [library!("libamdhip64.so.5"), library!("libamdhip64.so.6"), library!("libamdhip64.so.7")];
