//! The real cards, and how a call is made on one.

mod failures;

use std::ffi::{CStr, c_int};
use std::sync::{Arc, OnceLock};

use anygpu_device::env;
use anygpu_translate::ptx_abi::{COMPUTE_CAPABILITY, Stopped, TENSOR_CAPABILITY};
use parking_lot::Mutex;

use super::driver::{Attribute, Driver, Handle, NON_BLOCKING, PORTABLE_AND_MAPPED, Status};
use crate::{Address, Error, Result};
pub use failures::Described;

/// Every card that the driver shows. They last as long as the process.
pub fn cards() -> anygpu_device::Result<&'static [Card]> {
    static CARDS: OnceLock<anygpu_device::Result<Vec<Card>>> = OnceLock::new();
    CARDS.get_or_init(find).as_deref().map_err(Clone::clone)
}

fn find() -> anygpu_device::Result<Vec<Card>> {
    let missing = |what: &str, why: String| {
        anygpu_device::Error::new(format!("the cuda back end needs {what}: {why}"))
            .hint("check that `nvidia-smi` lists a card, or leave out `--backend cuda` to run on the CPU")
    };
    let driver = Driver::load().map_err(|error| missing("NVIDIA's driver", error.to_string()))?;
    let (driver, mut count) = (&*Box::leak(Box::new(driver)), 0);
    // SAFETY: a valid place to write to.
    let statuses = unsafe { [(driver.init)(0), (driver.device_count)(&mut count)] };
    if let Some(failure) = statuses.into_iter().find(|&status| status != Status::SUCCESS) {
        return Err(missing("an NVIDIA card", driver.describe(failure)));
    }
    let (usable, old): (Vec<_>, Vec<_>) =
        (0..count).map(|number| Card::new(driver, number)).partition(|card| card.capability() >= COMPUTE_CAPABILITY);
    if usable.is_empty() {
        let show = |(major, minor)| format!("{major}.{minor}");
        let found = old.first().map(|card| format!("{} has {}", card.name, show(card.capability())));
        let needed = format!("a card of compute capability {} or more", show(COMPUTE_CAPABILITY));
        return Err(missing(&needed, found.unwrap_or_else(|| "there is none".to_owned())));
    }
    Ok(usable)
}

pub struct Card {
    pub driver: &'static Driver,
    /// Its place in the driver's list, by which the virtual memory calls know it.
    pub number: c_int,
    /// The handle by which the other calls do.
    device: c_int,
    pub name: String,
    pub uses_tensor_cores: bool,
    /// The context, and the address of the [`Stopped`] that its kernels report to.
    started: OnceLock<Result<(Handle, Address)>>,
    /// By their numbers, which start at 1.
    kernels: Mutex<Vec<Arc<Described>>>,
    /// Set when a kernel has failed, after which the driver runs nothing more in this process.
    lost: OnceLock<Error>,
}

impl Card {
    fn new(driver: &'static Driver, number: c_int) -> Self {
        let (mut device, mut name) = (-1, [0_u8; 128]);
        // SAFETY: valid places to write to. The buffer is longer than is said, so it keeps a final NUL.
        // A card that does not answer shows no capability, and is not used.
        let _ = unsafe {
            [(driver.device)(&mut device, number), (driver.device_name)(name.as_mut_ptr().cast(), 127, device)]
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let mut card = Self {
            driver,
            number,
            device,
            name,
            uses_tensor_cores: false,
            started: OnceLock::new(),
            kernels: Mutex::default(),
            lost: OnceLock::new(),
        };
        card.uses_tensor_cores =
            card.capability() >= TENSOR_CAPABILITY && env::lookup(env::TENSOR_CORES).as_deref() != Some("0");
        card
    }

    /// 0 if the driver does not know it.
    pub fn attribute(&self, attribute: Attribute) -> c_int {
        let mut value = 0;
        // SAFETY: a valid place to write to.
        let _ = unsafe { (self.driver.device_attribute)(&mut value, attribute, self.device) };
        value
    }

    fn capability(&self) -> (i32, i32) {
        (self.attribute(Attribute::CapabilityMajor), self.attribute(Attribute::CapabilityMinor))
    }

    pub fn reaches(&self, other: &Self) -> bool {
        let mut reaches = 0;
        // SAFETY: a valid place to write to.
        let _ = unsafe { (self.driver.can_access_peer)(&mut reaches, self.device, other.device) };
        self.number == other.number || reaches != 0
    }

    fn start(&self) -> Result<(Handle, Address)> {
        let (mut context, mut report) = (0, 0);
        // SAFETY: valid places to write to, and the new memory has room for the report.
        unsafe {
            self.check("start", (self.driver.retain_context)(&mut context, self.device))?;
            self.check("start", (self.driver.set_context)(context))?;
            let bytes = size_of::<Stopped>() as u64;
            self.check("start", (self.driver.allocate_host)(&mut report, bytes, PORTABLE_AND_MAPPED))?;
            (report as *mut Stopped).write_bytes(0, 1);
        }
        Ok((context, report))
    }

    /// Makes this the calling thread's card, and gives the address that its kernels report to.
    pub fn enter(&self) -> Result<Address> {
        self.lost.get().cloned().map_or(Ok(()), Err)?;
        let (context, report) = self.started.get_or_init(|| self.start()).clone()?;
        // SAFETY: the context is never released.
        self.check("start", unsafe { (self.driver.set_context)(context) }).map(|()| report)
    }

    /// Whether the driver has shut down, as it does when the process ends.
    pub fn is_gone(&self) -> bool {
        let Some(&Ok((context, _))) = self.started.get() else { return false };
        // SAFETY: the context is never released.
        unsafe { (self.driver.set_context)(context) == Status::DEINITIALIZED }
    }

    /// Makes one call on this card. `purpose` follows "cannot" in a message.
    pub fn call(&self, purpose: &str, call: impl FnOnce(&Driver) -> Status) -> Result<()> {
        self.enter()?;
        self.check(purpose, call(self.driver))
    }

    /// Copies to the card, apart from every queue, and waits for that.
    pub fn upload(&self, to: Address, bytes: &[u8]) -> Result<()> {
        let (from, length) = (bytes.as_ptr() as Address, bytes.len() as u64);
        let mut stream = 0;
        // SAFETY: the stream is this call's own, the source is as long as is said, and the driver checks `to`.
        unsafe {
            self.call("make a stream", |driver| (driver.create_stream)(&mut stream, NON_BLOCKING))?;
            let sent = self.call("copy", |driver| (driver.copy)(to, from, length, stream));
            let finished = self.call("finish its work", |driver| (driver.synchronize_stream)(stream));
            self.call("end a stream", |driver| (driver.destroy_stream)(stream)).ok();
            sent.and(finished)
        }
    }

    /// Fails, with both figures, unless the card has that much memory free.
    pub fn has_room_for(&self, bytes: u64) -> Result<()> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: valid places to write to.
        self.call("report its memory", |driver| unsafe { (driver.memory_info)(&mut free, &mut total) })?;
        if bytes <= free {
            return Ok(());
        }
        let name = &self.name;
        Err(Error::OutOfMemory(format!("{bytes} bytes were asked for, and the real {name} has {free} free of {total}")))
    }
}
