//! The numbers of streams and host threads, which are also their rows in a trace.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

thread_local! {
    static TRACK: Cell<Option<u64>> = const { Cell::new(None) };
}

/// A number for a stream or a host thread, unique within the process.
pub fn fresh() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// This thread's number. `on_first` hears of a new one.
pub fn of_this_thread(on_first: impl FnOnce(u64)) -> u64 {
    TRACK.get().unwrap_or_else(|| {
        let track = fresh();
        TRACK.set(Some(track));
        on_first(track);
        track
    })
}
