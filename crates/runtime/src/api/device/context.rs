//! The driver-style contexts. Each device has one. A thread's stack of them is apart from its current device.

use std::sync::Arc;

use crate::api::thread;
use crate::{Device, Error, Handle, Result, Runtime};

impl Runtime {
    pub fn context(&self, context: Handle<Device>) -> Result<&Arc<Device>> {
        self.devices.iter().find(|device| device.context == context).ok_or(Error::InvalidContext)
    }

    pub fn push_context(&self, device: &Device) {
        thread::with_lists(|lists| lists.contexts.push(device.ordinal));
    }

    /// Pops the top one, if it is `wanted`. As on AMD's runtime, the current device stays.
    pub fn pop_context(&self, wanted: impl FnOnce(&Device) -> bool) -> Option<&Arc<Device>> {
        let popped = thread::with_lists(|lists| lists.contexts.pop_if(|top| wanted(&self.devices[*top])));
        popped.map(|ordinal| &self.devices[ordinal])
    }
}
