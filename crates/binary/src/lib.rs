//! What a file carries, and which of it fits a device.

pub struct CodeObject;
