//! Times launches and translations under `--profile`. Without it, each of these only tests a flag.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anygpu_device::env;
use anygpu_session::Settings;
use anygpu_session::costs::{Cost, CostFile};
use parking_lot::Mutex;

thread_local! {
    /// All the time that this thread has spent translating.
    static TRANSLATED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub fn are_wanted() -> bool {
    static WANTED: LazyLock<bool> = LazyLock::new(|| Settings::from_env().is_ok_and(|settings| settings.profile));
    *WANTED
}

/// Outside `anygpu run`, nobody listens.
pub fn add(kernel: &str, cost: Cost) {
    static FILE: LazyLock<Option<Mutex<CostFile>>> =
        LazyLock::new(|| CostFile::create(std::env::var_os(env::REPORT)?.as_ref()).ok().map(Mutex::new));
    if let Some(file) = &*FILE {
        file.lock().add(kernel, cost);
    }
}

/// Measures this thread's time, less what it spends translating.
pub struct Stopwatch {
    start: Instant,
    translated_before: Duration,
}

impl Stopwatch {
    pub fn start_if_wanted() -> Option<Self> {
        are_wanted().then(|| Self { start: Instant::now(), translated_before: TRANSLATED.get() })
    }

    fn elapsed(&self) -> Duration {
        self.start.elapsed().saturating_sub(TRANSLATED.get() - self.translated_before)
    }

    /// The cost of one launch that has just ended.
    pub fn launch(&self) -> Cost {
        Cost { launches: 1, running_nanos: self.elapsed().as_nanos() as u64, ..Cost::default() }
    }
}

/// Counts `work` as translation of the kernel. Reading the cache is that too.
pub fn translating<T>(kernel: impl FnOnce() -> String, work: impl FnOnce() -> T) -> T {
    let Some(stopwatch) = Stopwatch::start_if_wanted() else { return work() };
    let result = work();
    let time = stopwatch.elapsed();
    TRANSLATED.set(TRANSLATED.get() + time);
    add(&kernel(), Cost { translating_nanos: time.as_nanos() as u64, ..Cost::default() });
    result
}
