//! `libroctx64` and its successor, `librocprofiler-sdk-roctx`: a program's own marks and ranges.
//!
//! A range is written to the trace when it ends. Spans on one row must nest, so a thread's ranges have a row beside that
//! of its calls, and each range that is started by id has one to itself while it lasts.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use anygpu_abi::pointer::{Out, Text};
use anygpu_abi::shim::Plain;
use anygpu_session::Settings;
use anygpu_session::trace::{Span, Trace};
use parking_lot::{Mutex, MutexGuard};

type Status = crate::status::Status<-1, -1, -1>;

mod tables {
    use crate::roctx::{self, Status as call};

    include!(concat!(env!("OUT_DIR"), "/libroctx64.rs"));
    include!(concat!(env!("OUT_DIR"), "/librocprofiler-sdk-roctx.rs"));
}

/// Ranges may come before the runtime has started, so the trace is joined apart from it.
static TRACE: LazyLock<Option<Trace>> = LazyLock::new(|| Trace::open(&Settings::from_env().ok()?.trace?).ok());

struct Range {
    message: String,
    start: SystemTime,
}

/// The ranges that were started by id, with their rows.
struct Started {
    ranges: BTreeMap<u64, (Range, u64)>,
    free_tracks: Vec<u64>,
}

thread_local! {
    /// The ranges that this thread has pushed, which are none where there is no trace.
    static PUSHED: RefCell<Vec<Option<Range>>> = const { RefCell::new(Vec::new()) };
    static TRACK: Cell<Option<u64>> = const { Cell::new(None) };
}

impl Range {
    fn begin(message: Text) -> Option<Self> {
        TRACE.as_ref()?;
        let message = message.path().map(|bytes| bytes.to_string_lossy().into_owned()).unwrap_or_default();
        Some(Self { message, start: SystemTime::now() })
    }

    fn end(self, track: u64) {
        if let Some(trace) = &*TRACE {
            let duration = self.start.elapsed().unwrap_or_default();
            trace.span(&Span {
                name: &self.message,
                category: "roctx",
                track,
                start: self.start,
                duration,
                details: &[],
            });
        }
    }
}

fn new_track(name: &str) -> u64 {
    // Far above the numbers of the runtime's own rows.
    static NEXT: AtomicU64 = AtomicU64::new(1 << 30);
    let track = NEXT.fetch_add(1, Relaxed);
    if let Some(trace) = &*TRACE {
        trace.name_track(track, name);
    }
    track
}

fn thread_track() -> u64 {
    let track = TRACK.get().unwrap_or_else(|| new_track(&format!("roctx, thread {}", crate::thread_id())));
    TRACK.set(Some(track));
    track
}

fn started() -> MutexGuard<'static, Started> {
    static STARTED: Mutex<Started> = Mutex::new(Started { ranges: BTreeMap::new(), free_tracks: Vec::new() });
    STARTED.lock()
}

pub fn roctxMarkA(message: Text) -> Plain<()> {
    if let Some(mark) = Range::begin(message) {
        mark.end(thread_track());
    }
    Plain(())
}

/// Returns the range's depth, from 0.
pub fn roctxRangePushA(message: Text) -> Plain<i32> {
    let push = |pushed: &RefCell<Vec<_>>| {
        pushed.borrow_mut().push(Range::begin(message));
        pushed.borrow().len() as i32 - 1
    };
    Plain(PUSHED.try_with(push).unwrap_or(-1))
}

/// Returns the range's depth, or -1 if there is none.
pub fn roctxRangePop() -> Plain<i32> {
    let pop = |pushed: &RefCell<Vec<Option<Range>>>| {
        let Some(popped) = pushed.borrow_mut().pop() else { return -1 };
        if let Some(range) = popped {
            range.end(thread_track());
        }
        pushed.borrow().len() as i32
    };
    Plain(PUSHED.try_with(pop).unwrap_or(-1))
}

pub fn roctxRangeStartA(message: Text) -> Plain<u64> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    if let Some(range) = Range::begin(message) {
        let mut started = started();
        let track = started.free_tracks.pop().unwrap_or_else(|| new_track("roctx"));
        started.ranges.insert(id, (range, track));
    }
    Plain(id)
}

pub fn roctxRangeStop(id: u64) -> Plain<()> {
    let mut started = started();
    if let Some((range, track)) = started.ranges.remove(&id) {
        range.end(track);
        started.free_tracks.push(track);
    }
    Plain(())
}

/// roctracer's too.
pub fn major_version() -> Plain<u32> {
    Plain(4)
}

pub fn minor_version() -> Plain<u32> {
    Plain(1)
}

/// A hint to a profiling tool, such as to pause. AMD's library, too, succeeds when there is no tool.
pub fn hint() -> Result<(), Status> {
    Ok(())
}

pub fn roctxGetThreadId(out: Out<u64>) -> Result<(), Status> {
    Ok(out.set(crate::thread_id())?)
}
