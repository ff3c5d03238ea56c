//! Choosing a device, waiting for it and resetting it.

mod context;
mod peer;

use std::sync::Arc;

use crate::device::CURRENT_DEVICE;
use crate::stream::exit;
use crate::{Device, Error, Result, Runtime};

impl Runtime {
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    pub fn device(&self, ordinal: i32) -> Result<&Arc<Device>> {
        usize::try_from(ordinal).ok().and_then(|ordinal| self.devices.get(ordinal)).ok_or(Error::InvalidDevice)
    }

    /// # Panics
    /// If no device is visible.
    pub fn current_device(&self) -> &Arc<Device> {
        &self.devices[CURRENT_DEVICE.get().unwrap_or(0)]
    }

    pub fn set_device(&self, device: &Device) {
        CURRENT_DEVICE.set(Some(device.ordinal));
    }

    /// Chooses a device for a thread that has not chosen one.
    pub fn prefer_device(&self, device: &Device) {
        CURRENT_DEVICE.set(CURRENT_DEVICE.get().or(Some(device.ordinal)));
    }

    pub fn synchronize_device(&self, device: &Device) -> Result<()> {
        self.captures.forbid_all(Error::StreamCaptureUnsupported)?;
        self.streams_of(device).synchronize()?;
        device.capacity.release_past_thresholds();
        device.health()
    }

    /// Destroys a device's own memory, streams and pools, and forgets its sticky error. Events and host memory live on.
    pub fn reset_device(&self, device: &Arc<Device>) -> Result<()> {
        if let Err(error) = self.streams_of(device).drain().and_then(|()| self.free_all(device)) {
            return exit::or_leak(Err(error));
        }
        for stream in self.streams.remove_where(|stream| stream.device.ordinal == device.ordinal) {
            self.captures.abandon(&self.graphs, &stream);
        }
        self.pools.remove_where(|pool| pool.device == device.ordinal && pool.handle != device.default_pool.handle);
        for peer in &self.devices {
            // Most pairs had no access, which is all that an error here says.
            let _ = self.set_peer_access(device, peer, false);
        }
        device.reset();
        Ok(())
    }
}
