//! The objects of virtual memory management: windows of addresses, blocks of memory, and mappings between them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anygpu_backend as backend;
use parking_lot::{Mutex, RwLock};

use crate::capacity::Charge;
use crate::{Address, Handle, Protection};

/// Memory with no address of its own. It lives while it is mapped, or its handle is held.
pub struct Block {
    /// The device's ordinal.
    pub device: usize,
    /// The kind of handle that it may be exported as.
    pub handle_types: u32,
    pub(crate) handle: Handle<Block>,
    pub(crate) bytes: u64,
    pub(crate) references: Mutex<u64>,
    pub(crate) memory: Box<dyn backend::Block>,
    /// An imported block counts against its owner.
    pub(crate) _charge: Option<Charge>,
}

pub(crate) struct Window {
    pub addresses: Range<Address>,
    pub memory: Box<dyn backend::Window>,
}

impl Window {
    pub fn offsets(&self, part: Range<Address>) -> Range<u64> {
        part.start - self.addresses.start..part.end - self.addresses.start
    }
}

#[derive(Default)]
pub(crate) struct Windows(pub RwLock<BTreeMap<Address, Arc<Window>>>);

impl Windows {
    pub fn find(&self, address: Address) -> Option<Arc<Window>> {
        let windows = self.0.read();
        let (_, window) = windows.range(..=address).next_back()?;
        window.addresses.contains(&address).then(|| window.clone())
    }

    pub fn contains(&self, address: Address) -> bool {
        self.find(address).is_some()
    }
}

pub struct Mapping {
    pub(crate) window: Arc<Window>,
    pub(crate) block: Arc<Block>,
    /// By each device's index in the machine.
    pub(crate) access: Mutex<BTreeMap<usize, Protection>>,
}
