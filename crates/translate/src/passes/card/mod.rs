//! The passes that only an NVIDIA card needs. Each finds what the card has a shorter way to do.

pub mod banks;
pub mod bounds;
pub mod choices;
pub mod halves;
pub mod idioms;
pub mod known_lanes;
pub mod loads;
pub mod lookups;
mod motion;
pub mod overlap;
mod samples;
pub mod sectors;
mod stores;
pub mod tensor;
#[cfg(test)]
mod tests;
