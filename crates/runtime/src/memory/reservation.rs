//! Addresses that the back end has given out.

use std::sync::Arc;

use anygpu_backend::Shared;
use parking_lot::Mutex;

use crate::Address;
use crate::platform::Platform;
use crate::sharing::Offer;

/// They are given back on drop. The back end hears of every free from here.
pub(crate) struct Reservation {
    pub address: Address,
    /// For other processes, once it is exported.
    pub offer: Mutex<Option<Offer>>,
    /// Once another process has asked for it.
    pub shared: Mutex<Option<Box<dyn Shared>>>,
    platform: Arc<Platform>,
}

impl Reservation {
    /// Takes over what the back end has just reserved.
    pub fn adopt(platform: &Arc<Platform>, address: Address) -> Self {
        Self { address, offer: Mutex::default(), shared: Mutex::default(), platform: platform.clone() }
    }

    pub fn commit(&self) -> anygpu_backend::Result<()> {
        self.platform.backend.commit(self.address)
    }

    pub fn decommit(&self) {
        self.platform.backend.decommit(self.address);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *self.shared.get_mut() = None;
        self.platform.backend.release(self.address);
    }
}
