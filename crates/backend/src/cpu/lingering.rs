//! A short wait without sleeping. Frameworks launch kernels that take less time than waking a thread does.

use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_micros(150);

/// Calls `pass_time` until `is_over`, but only for a moment.
pub fn linger(is_over: impl Fn() -> bool, pass_time: fn()) {
    if is_over() {
        return;
    }
    let start = Instant::now();
    while !is_over() && start.elapsed() < LONGEST {
        pass_time();
    }
}
