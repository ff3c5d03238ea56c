//! Sizes past which a file is refused, each well above real use.

use crate::Error;

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    what: &'static str,
    pub most: u64,
}

const GIB: u64 = 1 << 30;

/// Device variables that start as zeros count here, though they take no room in the file.
pub const IMAGE_BYTES: Limit = Limit { what: "the loaded size of a code object in bytes", most: 16 * GIB };

impl Limit {
    pub(crate) fn check(self, found: u64) -> Result<u64, Error> {
        if found > self.most { Err(Error::Limit { what: self.what, found, limit: self.most }) } else { Ok(found) }
    }
}
