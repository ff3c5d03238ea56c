//! Device memory that the program cannot dereference. It is mapped twice: the program gets the addresses of a view with
//! no access, and kernels and copies use the one that follows it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anygpu_check::{Checker, HostStack};
use anygpu_translate::abi::check::HIDDEN_BYTES;
use parking_lot::Mutex;

use super::mapping::{PAGE, advise};
use super::moving::READ_WRITE;
use super::windows::CpuBlock;
use super::{Blocks, CpuWindow};
use crate::cpu::faults::{Attempt, Cause, Watch};
use crate::free_ranges::FreeRanges;
use crate::{Address, Error, Protection, Result, Window};

/// The fault handler has no other way to it.
static HIDDEN: OnceLock<Hidden> = OnceLock::new();

pub struct Hidden {
    checker: Arc<Checker>,
    window: CpuWindow,
    block: CpuBlock,
    books: Mutex<Books>,
    _watch: Watch,
}

/// In offsets into the window.
#[derive(Default)]
struct Books {
    free: FreeRanges,
    /// Each reservation's end, by its start.
    ends: BTreeMap<u64, u64>,
}

impl Hidden {
    pub fn start(checker: &Arc<Checker>) -> Result<&'static Self> {
        let window = CpuWindow::new(2 * HIDDEN_BYTES, PAGE)?;
        let block = Blocks::default().create(HIDDEN_BYTES)?;
        window.map(0..HIDDEN_BYTES, &block)?;
        window.map(HIDDEN_BYTES..2 * HIDDEN_BYTES, &block)?;
        window.protect(HIDDEN_BYTES..2 * HIDDEN_BYTES, &[(0, Protection::ReadWrite)])?;
        let mut books = Books::default();
        books.free.give(PAGE..HIDDEN_BYTES - PAGE);
        let books = Mutex::new(books);
        Cause::Hidden.remedy_with(Self::catch);
        Ok(HIDDEN.get_or_init(|| Self { checker: checker.clone(), window, block, books, _watch: Watch::new() }))
    }

    pub fn base(&self) -> Address {
        self.window.base()
    }

    pub fn holds(&self, address: Address) -> bool {
        address.wrapping_sub(self.base()) < HIDDEN_BYTES
    }

    pub fn alias(address: Address) -> Address {
        address + HIDDEN_BYTES
    }

    pub fn reserve(&self, bytes: u64) -> Result<Address> {
        let bytes = bytes.min(HIDDEN_BYTES).next_multiple_of(PAGE);
        let Books { free, ends } = &mut *self.books.lock();
        let full = || Error::OutOfMemory(format!("--check=host has no addresses left for {bytes} more bytes"));
        let start = free.take(bytes).ok_or_else(full)?;
        ends.insert(start, start + bytes);
        Ok(self.base() + start)
    }

    /// Makes a reservation zero, and hides it again.
    pub fn clear(&self, address: Address) {
        let Some(offsets) = self.reservation(address) else { return };
        let second = Self::alias(self.base());
        // SAFETY: the range is a reservation whose owner gives up its contents.
        unsafe { advise(&(second + offsets.start..second + offsets.end), libc::MADV_REMOVE) };
        self.window.protect(offsets, &[]).ok();
    }

    /// The addresses of the reservation that starts at one.
    pub fn addresses(&self, address: Address) -> Range<Address> {
        address..self.base() + self.books.lock().ends[&(address - self.base())]
    }

    /// Puts both views of a reservation back, after other memory has been mapped there.
    pub fn map_again(&self, addresses: &Range<Address>) {
        let Range { start, end } = *addresses;
        // SAFETY: both ranges are views of the reservation, whose owner gives up its contents.
        unsafe {
            self.block.show(addresses, libc::PROT_NONE, start - self.base()).ok();
            self.block.show(&(Self::alias(start)..Self::alias(end)), READ_WRITE, start - self.base()).ok();
        }
    }

    pub fn release(&self, address: Address) {
        let (start, Books { free, ends }) = (address - self.base(), &mut *self.books.lock());
        if let Some(end) = ends.remove(&start) {
            free.give(start..end);
        }
    }

    /// If a fault is the program's use of this memory, reports it and lets the program go on.
    fn catch(&Attempt { address, host_instruction, .. }: &Attempt) -> bool {
        let Some(instruction) = host_instruction else { return false };
        let Some(hidden) = HIDDEN.get().filter(|hidden| hidden.holds(address)) else { return false };
        let stack = HostStack::interrupted_at(instruction);
        // A handler's stack may be too small to look up names on.
        std::thread::scope(|scope| _ = scope.spawn(|| hidden.checker.host_dereference(address, stack)));
        let opened =
            hidden.reservation(address).map(|offsets| hidden.window.protect(offsets, &[(0, Protection::ReadWrite)]));
        opened.is_some_and(|outcome| outcome.is_ok())
    }

    fn reservation(&self, address: Address) -> Option<Range<u64>> {
        let offset = address - self.base();
        let last = self.books.lock().ends.range(..=offset).next_back().map(|(&start, &end)| start..end);
        last.filter(|found| offset < found.end)
    }
}
