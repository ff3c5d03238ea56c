//! Whether the plain host memory that a graph's copy names is still the program's when the graph is launched.
//!
//! The audit library shows us each `free`. Memory on a stack is gone once the call whose frame held it has returned.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use anygpu_session::Check;
use anygpu_session::finding::{Finding, Kind};
use parking_lot::Mutex;

use crate::findings::Key;
use crate::host_stack::Library;
use crate::{Address, Checker, HostStack};

/// Any further copies are not watched.
const SLOTS: usize = 256;
/// No more than this far above the current frame is an address looked for on the stack.
const LARGEST_STACK: u64 = 64 << 20;
const VACANT: Address = 0;
const FREED: Address = 1;

/// Every `free` of the process reads these, and takes no lock for it.
static WATCHED: [AtomicU64; SLOTS] = [const { AtomicU64::new(VACANT) }; SLOTS];
static SLOTS_USED: AtomicUsize = AtomicUsize::new(0);
static FREED_BY: [Mutex<Option<HostStack>>; SLOTS] = [const { Mutex::new(None) }; SLOTS];

/// One side of a copy.
pub struct Pageable {
    address: Address,
    named_by: HostStack,
    owner: Owner,
}

enum Owner {
    /// With its slot.
    Heap(usize),
    Stack {
        call: Call,
        outermost: Call,
    },
}

/// A call that has not returned: where its frame ends, and where it returns to.
type Call = (Address, Address);

impl Drop for Pageable {
    fn drop(&mut self) {
        if let Owner::Heap(slot) = self.owner {
            let _old = FREED_BY[slot].lock().take();
            WATCHED[slot].store(VACANT, Relaxed);
        }
    }
}

impl Checker {
    /// Comes when the program names the memory.
    pub fn watch_pageable(&self, address: Address) -> Option<Pageable> {
        let owner = self.checks.has(Check::Bounds).then(|| on_stack(address).or_else(|| on_heap(address)))??;
        Some(Pageable { address, named_by: HostStack::capture(), owner })
    }

    /// Comes when a graph with that copy is launched.
    pub fn check_pageable(&self, memory: &Pageable) {
        let freed_by = match memory.owner {
            Owner::Heap(slot) if WATCHED[slot].load(Relaxed) == FREED => FREED_BY[slot].lock().clone(),
            Owner::Stack { call, outermost } if has_returned(call, outermost) => None,
            _ => return,
        };
        self.findings.add(Kind::UseAfterFree, Key::Host(memory.named_by.clone()), 1, || {
            let fate = match memory.owner {
                Owner::Heap(_) => "was freed",
                Owner::Stack { .. } => "belonged to a function that has returned",
            };
            let message = format!("a graph's copy uses host memory at {:#x} that {fate}", memory.address);
            let stacks = [memory.named_by.resolve("at"), HostStack::capture().resolve("launched by")];
            let stacks = stacks.into_iter().chain(freed_by.map(|stack| stack.resolve("freed by")));
            Finding::new(Kind::UseAfterFree, message, stacks.collect()).hint(
                "a graph keeps the address and not the bytes; keep the memory for as long as the graph is launched",
            )
        });
        self.findings.flush();
    }
}

fn on_heap(address: Address) -> Option<Owner> {
    static OBSERVING: Once = Once::new();
    OBSERVING.call_once(start_observing);
    let takes = |slot: &AtomicU64| address > FREED && slot.compare_exchange(VACANT, address, Relaxed, Relaxed).is_ok();
    let slot = WATCHED.iter().position(takes)?;
    SLOTS_USED.fetch_max(slot + 1, Relaxed);
    Some(Owner::Heap(slot))
}

/// A program with an allocator of its own does not call the audit library's `free`.
fn start_observing() {
    // SAFETY: the name is a C string.
    let free = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"free".as_ptr()) };
    if Library::holding(free as Address).is_some_and(|library| library.is_audit()) {
        type Hook = unsafe extern "C" fn(usize, unsafe extern "C" fn(*mut c_void));
        // SAFETY: that is how the hook takes its observer, and our library is never unloaded.
        unsafe { std::mem::transmute::<*mut c_void, Hook>(free)(usize::MAX, observe) };
    }
}

/// # Safety
/// The pointer is null, or a block of libc's that is about to be freed.
unsafe extern "C" fn observe(block: *mut c_void) {
    // SAFETY: the caller's promise.
    let bytes = std::cell::LazyCell::new(|| unsafe { libc::malloc_usable_size(block) } as u64);
    for slot in 0..SLOTS_USED.load(Relaxed) {
        let address = WATCHED[slot].load(Relaxed);
        let is_inside = address > FREED && address >= block as Address && address - (block as Address) < *bytes;
        if is_inside && WATCHED[slot].compare_exchange(address, FREED, Relaxed, Relaxed).is_ok() {
            let stack = HostStack::capture();
            let _old = FREED_BY[slot].lock().replace(stack);
        }
    }
}

fn on_stack(address: Address) -> Option<Owner> {
    let here = &raw const address as Address;
    let calls = (address.wrapping_sub(here) < LARGEST_STACK).then(calls)?;
    let owner = calls.windows(2).find(|pair| (pair[0].0..pair[1].0).contains(&address))?;
    Some(Owner::Stack { call: owner[1], outermost: *calls.last()? })
}

/// It cannot tell on another stack.
fn has_returned(call: Call, outermost: Call) -> bool {
    let calls = calls();
    calls.last() == Some(&outermost) && !calls.contains(&call)
}

/// The innermost first.
fn calls() -> Vec<Call> {
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
            calls: *mut c_void,
        ) -> c_int;
        fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
        fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    }
    unsafe extern "C" fn visit(frame: *mut c_void, calls: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a valid frame, and the list below.
        unsafe {
            (*calls.cast::<Vec<Call>>()).push((_Unwind_GetCFA(frame) as Address, _Unwind_GetIP(frame) as Address))
        };
        0
    }
    let mut calls = Vec::<Call>::new();
    // SAFETY: the unwinder only passes its second argument on to the first.
    unsafe { _Unwind_Backtrace(visit, (&raw mut calls).cast()) };
    calls
}
