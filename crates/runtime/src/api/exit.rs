//! The end of the process. [`exit`] says how long it waits.

use std::sync::Arc;

use anygpu_device::printable;

use crate::stream::StreamFence;
use crate::stream::exit::{self, EXIT_GRACE};
use crate::{Runtime, diagnostics};

impl Runtime {
    /// Says that this thread is ending the process, and lets the queued work finish.
    pub fn begin_exit(&self) {
        exit::begin(&self.fences_at_exit());
    }

    /// Names the kernels that the process leaves running. It comes after the program's last destructor.
    pub fn end_exit(&self) {
        self.begin_exit();
        if exit::pass_at_last(&self.fences_at_exit()) {
            return;
        }
        let streams = self.device_streams.iter().flat_map(|streams| streams.busy());
        let kernels: Vec<_> = streams.filter_map(|stream| stream.running.lock().clone()).collect();
        let after = format!("{} s after the program's end, and is abandoned", EXIT_GRACE.as_secs());
        for kernel in &kernels {
            diagnostics::say(format_args!("the kernel {} still ran {after}", printable(kernel.display_name())));
        }
        if kernels.is_empty() {
            diagnostics::say(format_args!("a stream still had work {after}"));
        }
    }

    /// A host function that calls `exit` never returns to its stream.
    fn fences_at_exit(&self) -> Vec<Arc<StreamFence>> {
        let fences = self.device_streams.iter().flat_map(|streams| streams.fences());
        fences.filter(|fence| !fence.is_behind_this_thread()).collect()
    }
}
