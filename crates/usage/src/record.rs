//! A process's own side: the counters that it keeps for the others to read.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use anygpu_device::Machine;
use memmap2::{Advice, MmapRaw};
use parking_lot::{Mutex, MutexGuard};

use crate::counters::{Counters, DeviceCounters};
use crate::folder;
use crate::load::{self, Load};

pub struct Record {
    counters: Counters,
    activity: Vec<Mutex<Activity>>,
    /// A mapping keeps a file's lock without a descriptor, which the program might close.
    lock: io::Result<MmapRaw>,
}

#[derive(Default)]
struct Activity {
    kernels: usize,
    load: Load,
}

/// A process's counters for one device.
#[derive(Clone)]
pub struct Meter {
    record: Arc<Record>,
    device: usize,
}

/// The device counts as busy until this is dropped.
pub struct Busy<'a>(&'a Meter);

impl Record {
    /// Joins the machine's processes. If that fails, the counters still work: see [`Record::sharing_failure`].
    pub fn open(machine: &Machine) -> io::Result<Arc<Self>> {
        crate::sweep();
        let devices = machine.devices.len();
        let (counters, lock) = match publish(machine) {
            Ok((counters, lock)) => (counters, Ok(lock)),
            Err(error) => (Counters::unshared(devices)?, Err(error)),
        };
        Ok(Arc::new(Self { counters, activity: (0..devices).map(|_| Mutex::default()).collect(), lock }))
    }

    /// Why other processes do not see this one, if they do not.
    pub fn sharing_failure(&self) -> Option<&io::Error> {
        self.lock.as_ref().err()
    }

    /// `device` is a place in [`Machine::devices`].
    pub fn meter(self: &Arc<Self>, device: usize) -> Meter {
        Meter { record: self.clone(), device }
    }
}

fn publish(machine: &Machine) -> io::Result<(Counters, MmapRaw)> {
    let (path, mut file) = create_locked(machine)?;
    // A full disk fails here, and not as a signal at a later store.
    file.write_all(&vec![0; Counters::bytes(machine.devices.len())])?;
    // A forked child must not keep the lock after its parent has gone. The counters are mapped apart, as it may touch them.
    let lock = MmapRaw::map_raw(&file)?;
    lock.advise(Advice::DontFork)?;
    let counters = Counters::of_file(&folder::open(&path)?, machine.devices.len())?;
    Ok((counters.ok_or(io::ErrorKind::UnexpectedEof)?, lock))
}

/// Until the file is locked, another process may take it for a dead one's and remove it. Then a new one is made.
fn create_locked(machine: &Machine) -> io::Result<(PathBuf, File)> {
    loop {
        // Process ids come round again, and survive an exec.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let path = folder::path()?.join(format!("{}{}-{now}", folder::prefix(machine), std::process::id()));
        let file = File::create_new(&path)?;
        match file.try_lock() {
            Ok(()) if file.metadata()?.nlink() > 0 => return Ok((path, file)),
            Ok(()) | Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

impl Meter {
    /// The bytes that this process has allocated on the device. The caller keeps the count.
    pub fn memory_bytes(&self) -> &AtomicU64 {
        &self.counters().memory_bytes
    }

    /// Call it when a kernel begins to execute.
    #[must_use]
    pub fn kernel(&self) -> Busy<'_> {
        let mut activity = self.activity();
        activity.kernels += 1;
        if activity.kernels == 1 {
            self.switch(&mut activity.load);
        }
        Busy(self)
    }

    fn switch(&self, load: &mut Load) {
        let now = load::now();
        if load.is_busy {
            self.counters().busy_nanoseconds.fetch_add(now.saturating_sub(load.since).as_nanos() as u64, Relaxed);
        }
        *load = load.switched_at(now);
        self.counters().load.store(load.pack(), Relaxed);
    }

    fn counters(&self) -> &DeviceCounters {
        &self.record.counters.devices()[self.device]
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.record.activity[self.device].lock()
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let mut activity = self.0.activity();
        activity.kernels -= 1;
        if activity.kernels == 0 {
            self.0.switch(&mut activity.load);
        }
    }
}
