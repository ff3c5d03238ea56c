//! What the driver's errors mean, and which kernel they are due to.

use std::sync::Arc;

use anygpu_translate::ptx_abi::Stopped;
use anygpu_translate::{Stop, StopKind};

use super::Card;
use crate::cuda::driver::Status;
use crate::{Error, Result};

/// A kernel as messages give it, and the reasons for which it may stop.
pub struct Described {
    pub name: String,
    pub entry: u64,
    pub stops: Vec<Stop>,
}

impl Card {
    pub fn check(&self, purpose: &str, status: Status) -> Result<()> {
        self.check_after(&[], purpose, status)
    }

    /// `running` are the kernels that the caller has not yet seen finish. The driver does not say which one faulted.
    pub fn check_after(&self, running: &[Arc<Described>], purpose: &str, status: Status) -> Result<()> {
        let cannot = || format!("the {} cannot {purpose}: {}", self.name, self.driver.describe(status));
        let fault = || {
            let names: Vec<_> = running.iter().map(|kernel| kernel.name.as_str()).collect();
            let who = match names.len() {
                0 => "a kernel".to_owned(),
                1 => format!("the kernel {}", names[0]),
                _ => format!("one of the kernels {}", names.join("; ")),
            };
            format!(
                "{who} failed on the {}: {}\nhint: the CPU back end names the address, and `--check` the cause",
                self.name,
                self.driver.describe(status)
            )
        };
        Err(match status {
            Status::SUCCESS => return Ok(()),
            Status::OUT_OF_MEMORY => Error::OutOfMemory(cannot()),
            Status::NOT_SUPPORTED => Error::Unsupported(cannot()),
            Status::CONTAINED
            | Status::ILLEGAL_ADDRESS
            | Status::MISALIGNED_ADDRESS
            | Status::INVALID_ADDRESS_SPACE => self.lose(Error::IllegalAddress(fault())),
            Status::LAUNCH_TIMEOUT => self.lose(Error::Timeout(fault())),
            Status::HARDWARE_STACK_ERROR | Status::ILLEGAL_INSTRUCTION | Status::INVALID_PC | Status::LAUNCH_FAILED => {
                self.lose(self.reported_stop().unwrap_or_else(|| Error::Trap(fault())))
            }
            _ => Error::Unavailable(cannot()),
        })
    }

    /// The first loss counts.
    pub fn lose(&self, error: Error) -> Error {
        self.lost.get_or_init(|| error).clone()
    }

    pub fn number_kernel(&self, kernel: Arc<Described>) -> u32 {
        let mut kernels = self.kernels.lock();
        kernels.push(kernel);
        kernels.len() as u32
    }

    fn reported_stop(&self) -> Option<Error> {
        let (_, report) = self.started.get()?.as_ref().ok()?;
        // SAFETY: `start` made it, and it is never freed.
        let Stopped { kernel_number, stop, group: [x, y, z] } = unsafe { (*report as *const Stopped).read_volatile() };
        let kernel = self.kernels.lock().get((kernel_number as usize).checked_sub(1)?)?.clone();
        let stop = kernel.stops.get(stop as usize)?;
        let message = format!("the kernel {}, in block ({x}, {y}, {z}), {}", kernel.name, stop.describe(kernel.entry));
        Some(if stop.kind == StopKind::Trap { Error::Trap(message) } else { Error::Unsupported(message) })
    }
}
