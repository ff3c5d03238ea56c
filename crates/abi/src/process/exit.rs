//! Lets queued work finish when `main` returns, and looks for leaks when nothing is left to free them.
//!
//! On a GPU it would have finished long since, and it may use memory that static destructors are about to free.
//! Only the main thread's locals are destroyed before those run, so the wait is the destructor of one.

use crate::process;

extern "C" fn finish() {
    if let Some(runtime) = process::started() {
        runtime.begin_exit();
    }
}

struct FinishOnExit;

impl Drop for FinishOnExit {
    fn drop(&mut self) {
        finish();
    }
}

thread_local! {
    static FINISH_ON_EXIT: FinishOnExit = const { FinishOnExit };
}

/// The loader runs this after the destructors of the program, and of every library that needs this one.
#[used]
#[unsafe(link_section = ".fini_array")]
static REPORT_LEAKS: extern "C" fn() = {
    extern "C" fn report() {
        if let Some(runtime) = process::started() {
            runtime.end_exit();
            runtime.report_leaks();
        }
    }
    report
};

/// For a process that another thread ends, or whose main thread never used the runtime. Call it once, at the start.
pub fn watch() {
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(finish) };
    prepare();
}

/// Does nothing on any thread but the main one.
pub fn prepare() {
    // SAFETY: neither call has any requirement.
    if unsafe { libc::syscall(libc::SYS_gettid) == i64::from(libc::getpid()) } {
        let _ = FINISH_ON_EXIT.try_with(|_| ());
    }
}
