//! The platform without HIP's rules, for HSA: its devices, memory, code and work.
//!
//! Nothing here knows of streams, capture or sticky errors, and nothing waits for work that may use what it frees.
//! Memory goes in the same book as HIP's and counts against the same capacity.

mod engine;
mod memory;

use std::ops::Range;
use std::sync::Arc;

use anygpu_backend as backend;
pub use anygpu_backend::{Error as Failure, Packet, QUEUE_APERTURES};
use anygpu_binary::CodeObject;
use anygpu_check::Residence;
pub use anygpu_check::{Announcement, SignalOrder, Stream as CheckedStream};
use anygpu_device::Machine;
use anygpu_session::{BackendName, Check};

pub use engine::{Dispatch, Duty, Engine};
pub use memory::{Pages, Pinned};

use crate::memory::Allocations;
use crate::platform::Platform;
use crate::{Address, Allocation, Device, Kind, Result, Runtime};

/// A code object in a device's memory. Dropping it unloads it, once its running kernels have ended.
pub struct Loaded {
    pub code: Arc<CodeObject>,
    module: Arc<dyn backend::Module>,
    book: &'static Allocations,
}

impl Loaded {
    pub fn addresses(&self) -> Range<Address> {
        self.module.base()..self.module.base() + self.code.image_size()
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.book.remove_at(self.module.base());
    }
}

/// Tells the checker, while it lives, that kernels may use some memory of anygpu's own.
pub struct Admitted {
    address: Address,
    platform: Arc<Platform>,
}

impl Drop for Admitted {
    fn drop(&mut self) {
        self.platform.tell(|checker| checker.ledger.forget(self.address));
    }
}

impl Runtime {
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn backend_name(&self) -> BackendName {
        self.diagnostics().settings.backend.unwrap_or_default()
    }

    /// Whether `--check` hides device memory from the host, which a process can set up only once.
    pub fn hides_memory(&self) -> bool {
        self.diagnostics().settings.checks.has(Check::Host)
    }

    /// The devices that HSA shows, in its order. Those that only HIP's masks hide have ordinals past HIP's.
    pub fn agents(&self) -> &[Arc<Device>] {
        &self.agents
    }

    /// The device with an ordinal that the runtime gave out, whether HIP shows it or not.
    pub fn agent(&self, ordinal: usize) -> &Arc<Device> {
        self.agents.iter().find(|agent| agent.ordinal == ordinal).expect("HSA shows every device that has an ordinal")
    }

    pub fn load_directly(&self, device: &Device, code: Arc<CodeObject>) -> Result<Loaded> {
        let module = self.platform.backend.load(device.index, code.clone()).map_err(|error| device.explain(error))?;
        self.allocations.insert(Allocation::new(Kind::Variable, module.base(), code.image_size(), device.ordinal));
        Ok(Loaded { code, module, book: self.allocations })
    }

    pub fn admit(&self, addresses: Range<Address>) -> Admitted {
        let address = addresses.start;
        self.platform.tell(|checker| checker.ledger.admit(addresses, Residence::Internal));
        self.platform.tell(|checker| checker.ledger.expose(address));
        Admitted { address, platform: self.platform.clone() }
    }

    /// Under `--check`, notes that the calling thread hands some work to an engine.
    pub fn announce(&self) -> Option<Announcement> {
        self.platform.checker.as_ref().map(|checker| checker.announce())
    }

    /// Under `--check`, the books of a new signal.
    pub fn signal_order(&self, address: Address, value: i64) -> Option<SignalOrder> {
        self.platform.checker.clone().map(|checker| SignalOrder::new(checker, address, value))
    }
}
