//! What HIP keeps for each host thread.
//!
//! Static destructors call HIP after the main thread's locals have been destroyed, so nothing here ever is: a thread
//! that ends only empties its lists.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::graph::CAPTURE_MODE;
use crate::{CaptureMode, Error, Handle, Result, Soname, Stream};

/// What `<<<...>>>` says, kept until the kernel's stub asks for it.
pub struct CallConfiguration {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub stream: Handle<Stream>,
    pub arguments: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Lists {
    configurations: Vec<CallConfiguration>,
    /// The stack of contexts, by their devices' ordinals.
    pub contexts: Vec<usize>,
    /// The per-thread default streams, one for each device used.
    pub streams: Vec<Arc<Stream>>,
}

struct EmptyOnExit;

impl Drop for EmptyOnExit {
    fn drop(&mut self) {
        LISTS.with(|lists| lists.take());
    }
}

thread_local! {
    static LAST_RESULT: Cell<Result<()>> = const { Cell::new(Ok(())) };
    /// The same, but another call clears it.
    static LAST_RESULT_BEFORE_7: Cell<Result<()>> = const { Cell::new(Ok(())) };
    static LAST_FAILURE: Cell<Result<()>> = const { Cell::new(Ok(())) };
    static LISTS: ManuallyDrop<RefCell<Lists>> = ManuallyDrop::default();
    static ON_EXIT: EmptyOnExit = const { EmptyOnExit };
}

pub(super) fn with_lists<T>(action: impl FnOnce(&mut Lists) -> T) -> T {
    let _ = ON_EXIT.try_with(|_| ());
    LISTS.with(|lists| action(&mut lists.borrow_mut()))
}

pub fn push_configuration(configuration: CallConfiguration) {
    with_lists(|lists| lists.configurations.push(configuration));
}

pub fn pop_configuration() -> Result<CallConfiguration> {
    with_lists(|lists| lists.configurations.pop()).ok_or(Error::MissingConfiguration)
}

pub fn exchange_capture_mode(mode: CaptureMode) -> CaptureMode {
    CAPTURE_MODE.replace(mode)
}

/// Notes how a call ended.
pub fn record(result: Result<()>) {
    LAST_RESULT.set(result);
    LAST_RESULT_BEFORE_7.set(result);
    if result.is_err_and(|error| error != Error::NotReady) {
        LAST_FAILURE.set(result);
    }
}

/// Before soname 7, a later success erases a failure.
pub fn last_error(soname: Soname) -> Result<()> {
    if soname >= Soname::V7 { LAST_FAILURE.get() } else { LAST_RESULT_BEFORE_7.get() }
}

pub fn clear_last_error() {
    LAST_RESULT_BEFORE_7.set(Ok(()));
    LAST_FAILURE.set(Ok(()));
}

/// Returns and clears the latest call's result, whatever it was.
pub fn take_last_result() -> Result<()> {
    LAST_RESULT.replace(Ok(()))
}
