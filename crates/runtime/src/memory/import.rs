//! Another process's allocation.

use std::sync::Arc;

use anygpu_backend::Attached;

use crate::platform::Platform;
use crate::{Pool, Ticket};

pub struct Import {
    pub(crate) ticket: Ticket,
    /// One that came through a pool is freed, and any other is closed.
    pub pool: Option<Arc<Pool>>,
    pub(crate) memory: Box<dyn Attached>,
    pub(crate) platform: Arc<Platform>,
}

impl Drop for Import {
    fn drop(&mut self) {
        self.platform.tell(|checker| checker.ledger.retire(self.memory.address()));
    }
}
