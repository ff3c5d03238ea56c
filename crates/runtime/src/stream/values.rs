//! Writing a word of memory in stream order, and holding a stream until a word has a value.

use std::time::Duration;

use anygpu_backend::{self as backend, Queue};

use crate::{Address, Device, Extent, Pitched};

const POLL_INTERVAL: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, Debug)]
pub struct ValueOperation {
    pub address: Address,
    /// 64 bits, else 32.
    pub wide: bool,
    pub value: u64,
    pub action: ValueAction,
}

#[derive(Clone, Copy, Debug)]
pub enum ValueAction {
    Write,
    /// Only the word's bits within the mask count.
    Wait {
        until: Comparison,
        mask: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    AtLeast,
    Equal,
    AnyBitInBoth,
    AnyBitInNeither,
}

impl ValueOperation {
    pub(crate) fn bytes(&self) -> u64 {
        if self.wide { 8 } else { 4 }
    }

    pub(super) fn run(self, device: &Device, queue: &mut dyn Queue) -> backend::Result<()> {
        let word = Pitched::linear(self.address);
        let extent = Extent::linear(self.bytes());
        let ValueAction::Wait { until, mask } = self.action else {
            let value = Pitched::linear(&raw const self.value as Address);
            // SAFETY: `prepare_values` found the word in the book, and the queue is finished while `self` lives.
            return unsafe { queue.copy(word, value, extent) }.and(queue.finish());
        };
        let mask = if self.wide { mask } else { mask & u64::from(u32::MAX) };
        // The kernel that was to write the word may have failed.
        while device.health().is_ok() {
            let mut seen = 0_u64;
            // SAFETY: as above, for `seen`.
            unsafe { queue.copy(Pitched::linear(&raw mut seen as Address), word, extent) }.and(queue.finish())?;
            let reached = match until {
                Comparison::AtLeast => seen & mask >= self.value,
                Comparison::Equal => seen & mask == self.value,
                Comparison::AnyBitInBoth => seen & mask & self.value != 0,
                Comparison::AnyBitInNeither => !(seen | self.value) & mask != 0,
            };
            if reached {
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}
