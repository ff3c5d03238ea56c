//! Tells a person at a terminal what a long wait is for.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// Runs `work`, and from its first second on keeps a line on the terminal that names the kernel.
pub fn while_translating<T>(kernel: impl Fn() -> String + Sync, work: impl FnOnce() -> T) -> T {
    if stderr().is_terminal() { show(stderr(), Duration::from_secs(1), kernel, work) } else { work() }
}

fn show<T>(
    mut out: impl Write + Send,
    tick: Duration,
    kernel: impl Fn() -> String + Sync,
    work: impl FnOnce() -> T,
) -> T {
    const ERASE_LINE: &str = "\r\x1b[K";
    let (start, (working, done)) = (Instant::now(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        let kernel = &kernel;
        scope.spawn(move || {
            let mut shown = false;
            while done.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                let seconds = start.elapsed().as_secs();
                shown = write!(out, "{ERASE_LINE}anygpu: translating {:.50} ({seconds} s)", kernel()).is_ok();
            }
            shown.then(|| write!(out, "{ERASE_LINE}"));
        });
        let _until_it_returns = working;
        work()
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn only_a_long_wait_is_shown_and_then_erased() {
        let mut out = Vec::new();
        assert_eq!(show(&mut out, Duration::from_secs(3600), || "brief".into(), || 7), 7);
        assert_eq!(out, b"");

        let first_tick = std::sync::Once::new();
        let ticked = Barrier::new(2);
        let name = || {
            first_tick.call_once(|| _ = ticked.wait());
            "slow".to_owned()
        };
        show(&mut out, Duration::from_millis(1), name, || ticked.wait());
        let text = String::from_utf8(out).unwrap();
        assert!(text.contains("anygpu: translating slow (") && text.ends_with("\r\x1b[K"), "{text:?}");
    }
}
