//! Launching kernels.

use std::sync::Arc;

use anygpu_backend::Placement;

use crate::{
    Address, Arguments, Error, Function, Geometry, KernelLaunch, Operation, Result, Runtime, ShapeErrors, Soname,
    Stream, code, diagnostics,
};

impl Runtime {
    /// From soname 7 on, a launch must go to a stream of the current device, unless it is captured.
    pub fn forbid_foreign_stream(&self, stream: &Stream, soname: Soname) -> Result<()> {
        let ordinal = stream.device.ordinal;
        let current = self.current_device().ordinal;
        if ordinal == current || soname < Soname::V7 || self.captures.includes(stream)? {
            return Ok(());
        }
        diagnostics::say(format_args!(
            "a kernel was launched in a stream of device {ordinal} while device {current} was current, which HIP 7 \
             refuses\nhint: call hipSetDevice({ordinal}) first"
        ));
        Err(Error::InvalidHandle)
    }

    pub fn launch(&self, stream: &Arc<Stream>, launch: Arc<KernelLaunch>) -> Result<()> {
        Error::InvalidDevice.unless(launch.function.device.ordinal == stream.device.ordinal)?;
        self.submit(stream, Operation::Kernel(launch))
    }

    pub fn prepare_launch(
        &self,
        function: Arc<Function>,
        named_as: Address,
        geometry: Geometry,
        arguments: Arguments,
        errors: ShapeErrors,
    ) -> Result<Arc<KernelLaunch>> {
        KernelLaunch::new(function, named_as, geometry, arguments, errors).map(Arc::new)
    }

    /// Makes cooperative launches, each for another device, the grids of one group.
    pub fn join_grids(&self, launches: &[Arc<KernelLaunch>]) -> Result<Vec<Arc<KernelLaunch>>> {
        let device = self.current_device();
        if !device.joins_grids() {
            return Err(self.diagnostics().refuse("a cooperative launch on several devices with --backend cuda"));
        }
        let memory = self.reserve_committed(device, Placement::Host, code::records_bytes(launches.len()))?;
        // SAFETY: the memory is as large as that.
        unsafe { code::join_grids(launches, device, Arc::new(memory)) }
    }
}
