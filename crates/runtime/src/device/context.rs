//! The driver-style contexts. Each device has one, and making it current chooses the device.

use std::sync::Arc;

use crate::{Device, Error, Handle, Result, Runtime, thread};

impl Runtime {
    pub fn context(&self, context: Handle<Device>) -> Result<&Arc<Device>> {
        self.devices.iter().find(|device| device.context == context).ok_or(Error::InvalidContext)
    }

    pub fn push_context(&self, device: &Device) {
        let previous = self.current_device().ordinal;
        thread::with_lists(|lists| lists.contexts.push(previous));
        self.set_device(device);
    }

    /// Returns the device that was current.
    pub fn pop_context(&self) -> Result<&Arc<Device>> {
        let previous = thread::with_lists(|lists| lists.contexts.pop()).ok_or(Error::InvalidContext)?;
        let popped = self.current_device();
        self.set_device(&self.devices[previous]);
        Ok(popped)
    }
}
