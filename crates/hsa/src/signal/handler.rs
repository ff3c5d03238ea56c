//! Functions of the program's that run when a signal meets a condition. One thread runs them all, one at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anygpu_abi::pointer::Pointer;
use parking_lot::Mutex;

use super::wait::Condition;
use super::{ANY_CHANGE, Party, Signal};
use crate::call::{Callback, Handle};
use crate::status::{Result, Status};
use crate::system;

/// Returns whether it is to run again.
type Handler = extern "C" fn(i64, Pointer) -> bool;

/// The thread ends when it has had nothing to watch for this long.
const IDLE_LIFE: Duration = Duration::from_secs(1);

enum Watch {
    Signal { signal: Arc<Signal>, condition: Condition, handler: Handler, data: Pointer },
    Once { function: extern "C" fn(Pointer), data: Pointer },
}

struct Watches {
    pending: VecDeque<Watch>,
    has_thread: bool,
}

static WATCHES: Mutex<Watches> = Mutex::new(Watches { pending: VecDeque::new(), has_thread: false });

impl Watch {
    /// The value to run with, if it is due.
    fn due(&self) -> Option<i64> {
        match self {
            Self::Signal { signal, condition, .. } => condition.met_by(signal, Party::Host),
            Self::Once { .. } => Some(0),
        }
    }

    /// Says whether to go on watching.
    fn run(&self, value: i64) -> bool {
        match *self {
            Self::Signal { handler, data, .. } => handler(value, data),
            Self::Once { function, data } => {
                function(data);
                false
            }
        }
    }

    fn start(self) -> Result {
        let mut watches = WATCHES.lock();
        if !watches.has_thread {
            system::spawn(thread::Builder::new().name("anygpu handlers".into()).stack_size(8 << 20), serve)?;
            watches.has_thread = true;
        }
        watches.pending.push_back(self);
        ANY_CHANGE.ring();
        Ok(())
    }
}

fn take_due() -> Option<(Watch, i64)> {
    let pending = &mut WATCHES.lock().pending;
    let (index, value) = pending.iter().enumerate().find_map(|(index, watch)| Some((index, watch.due()?)))?;
    Some((pending.remove(index)?, value))
}

fn serve() {
    loop {
        if let Some((watch, value)) = ANY_CHANGE.wait_until(IDLE_LIFE, take_due) {
            if watch.run(value) {
                WATCHES.lock().pending.push_back(watch);
            }
            continue;
        }
        let mut watches = WATCHES.lock();
        if watches.pending.is_empty() {
            watches.has_thread = false;
            return;
        }
    }
}

pub fn forget_all() {
    WATCHES.lock().pending.clear();
}

pub fn hsa_amd_signal_async_handler(
    signal: Handle,
    comparison: u32,
    operand: i64,
    handler: Callback<Handler>,
    data: Pointer,
) -> Result {
    let handler = handler.get()?;
    let signal = Signal::get(signal)?;
    Status::INVALID_SIGNAL.unless(signal.has_interrupt)?;
    Watch::Signal { signal, condition: Condition::new(comparison, operand)?, handler, data }.start()
}

pub fn hsa_amd_async_function(function: Callback<extern "C" fn(Pointer)>, data: Pointer) -> Result {
    system::runtime()?;
    Watch::Once { function: function.get()?, data }.start()
}
