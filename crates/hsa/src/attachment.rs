//! Memory that is borrowed from another process.

use anygpu_runtime::Runtime;

/// Another process's allocation, mapped here until this is dropped.
pub struct Attachment {
    pub address: u64,
    pub runtime: &'static Runtime,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // It fails only if the program has detached the address itself.
        let _ = self.runtime.close_memory(self.address);
    }
}
