//! The passes that only an NVIDIA card needs. Each finds what the card has a shorter way to do.

pub mod idioms;
pub mod known_lanes;
pub mod loads;
mod motion;
pub mod tensor;
