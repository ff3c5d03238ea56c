//! The mistakes that only the calls can tell the checker of.

use std::ops::Range;

use anygpu_check::Checker;

use crate::{Address, Error, Protection, Runtime};

impl Runtime {
    pub fn bad_free(&self, address: Address) -> Error {
        self.platform.tell(|checker| checker.bad_free(address));
        Error::InvalidValue
    }

    pub fn bad_copy(&self, range: Range<Address>, access: Protection) {
        self.platform.tell(|checker| checker.bad_copy(range, access == Protection::ReadWrite));
    }

    pub fn report_leaks(&self) {
        self.platform.tell(Checker::report_leaks);
    }
}
