//! Checking a kernel launch and packing its arguments.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use anygpu_backend::Launch;

use crate::memory::Reservation;
use crate::{Address, Device, Error, Function, Result, Soname, limits};

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The last block of a dimension may be partial.
    pub grid_threads: [u64; 3],
    pub block: [u32; 3],
    pub shared_bytes: u64,
    pub cooperative: bool,
}

impl Geometry {
    pub fn of_blocks(grid: [u32; 3], block: [u32; 3], shared_bytes: u64) -> Self {
        let grid_threads = array::from_fn(|axis| u64::from(grid[axis]) * u64::from(block[axis]));
        Self { grid_threads, block, shared_bytes, cooperative: false }
    }

    /// As on AMD's runtime, a block is never larger than the grid.
    fn fitted_block(&self) -> [u32; 3] {
        array::from_fn(|axis| self.block[axis].min(self.grid_threads[axis] as u32))
    }

    fn has_whole_blocks(&self) -> bool {
        self.grid_threads.iter().zip(self.fitted_block()).all(|(grid, block)| grid.is_multiple_of(block.into()))
    }

    fn grid_blocks(&self) -> [u64; 3] {
        array::from_fn(|axis| self.grid_threads[axis].div_ceil(self.block[axis].into()))
    }
}

/// The codes for a shape that no device could run. They depend on the call, and HIP 7 changed some.
#[derive(Clone, Copy)]
pub struct ShapeErrors {
    empty: Error,
    large_block: Error,
    large_grid: Error,
    large_shared: Error,
    /// Whether the call heeds the bounds of a grid's blocks on every chip.
    bounds_grid: bool,
}

impl ShapeErrors {
    /// Of `<<<...>>>`, its kin and kernel nodes.
    pub fn of_launch(soname: Soname) -> Self {
        let error = if soname >= Soname::V7 { Error::InvalidConfiguration } else { Error::InvalidValue };
        let (large_grid, large_shared) = (Error::InvalidConfiguration, Error::InvalidValue);
        Self { empty: error, large_block: error, large_grid, large_shared, bounds_grid: false }
    }

    pub fn of_cooperative_launch(soname: Soname) -> Self {
        let (large_block, large_shared) = (Error::InvalidConfiguration, Error::CooperativeLaunchTooLarge);
        Self { large_block, large_shared, ..Self::of_launch(soname) }
    }

    pub fn of_module_launch(soname: Soname) -> Self {
        let large_grid = if soname >= Soname::V7 { Error::InvalidValue } else { Error::InvalidConfiguration };
        Self { large_grid, bounds_grid: true, ..Self::of_launch(Soname::V6) }
    }
}

pub enum Arguments<'a> {
    /// Copies the nth argument into its slot.
    Separate(&'a dyn Fn(usize, &mut [u8]) -> Result<()>),
    /// All of them, each at its offset.
    Packed(&'a [u8]),
}

/// A launch that has been checked.
#[derive(Clone)]
pub struct KernelLaunch {
    pub function: Arc<Function>,
    /// What the program called the kernel: a host stub or a handle.
    pub named_as: Address,
    pub(crate) launch: Launch,
    /// What it shares with the other grids of a launch on several devices.
    #[expect(dead_code, reason = "only kernels read it")]
    pub(super) group: Option<Arc<Reservation>>,
}

impl Function {
    /// Where each explicit argument lies among the packed ones.
    pub fn argument_slots(&self) -> impl Iterator<Item = Range<usize>> {
        let explicit = self.kernel().arguments.iter().filter(|argument| !argument.is_hidden());
        explicit.map(|argument| argument.offset as usize..(argument.offset + argument.size) as usize)
    }

    fn pack(&self, arguments: Arguments) -> Result<Vec<u8>> {
        let most = self.kernel().kernarg_bytes as usize;
        limits::ARGUMENT_BYTES.check(most)?;
        let mut packed = vec![0; self.argument_slots().map(|slot| slot.end).max().unwrap_or(0)];
        match arguments {
            Arguments::Separate(read) => {
                self.argument_slots().enumerate().try_for_each(|(index, slot)| read(index, &mut packed[slot]))?;
            }
            // Hand-written kernels may take more than their metadata lists.
            Arguments::Packed(bytes) => {
                let bytes = &bytes[..bytes.len().min(most)];
                packed.resize(packed.len().max(bytes.len()), 0);
                packed[..bytes.len()].copy_from_slice(bytes);
                super::hidden::clear(self.kernel(), &mut packed);
            }
        }
        Ok(packed)
    }

    fn check(&self, geometry: &Geometry, has_arguments: bool, errors: ShapeErrors) -> Result<()> {
        let threads = geometry.block.iter().fold(1_u32, |threads, &side| threads.saturating_mul(side));
        let block_fits = errors.large_block.unless(threads <= Device::MAX_BLOCK_THREADS);
        let shared_fits = errors.large_shared.unless(geometry.shared_bytes <= self.spare_shared_bytes().into());
        if errors.large_shared == Error::CooperativeLaunchTooLarge {
            block_fits.and(shared_fits)?;
        }
        errors.empty.unless(!geometry.grid_threads.contains(&0))?;
        Error::InvalidConfiguration.unless(threads != 0)?;
        let blocks = geometry.grid_blocks();
        let fits = blocks.iter().zip(Device::MAX_GRID_BLOCKS).all(|(&blocks, most)| blocks <= most.into());
        Error::InvalidValue.unless(fits || !errors.bounds_grid)?;
        errors.large_grid.unless(geometry.grid_threads.iter().all(|&side| side <= u32::MAX.into()))?;
        // Earlier chips take taller grids than their properties admit, and programs rely on it.
        errors.large_grid.unless(fits || self.device.target.processor.major < 12)?;
        shared_fits.and(block_fits)?;
        Error::InvalidValue.unless(has_arguments)?;
        Error::LaunchFailure.unless(threads <= self.kernel().max_block_threads)?;
        Error::InvalidValue.unless(geometry.has_whole_blocks() || !self.kernel().needs_whole_blocks)?;
        if geometry.cooperative {
            let resident = self.occupancy(threads, geometry.shared_bytes)?.blocks_per_device;
            let blocks = blocks.iter().fold(1_u64, |blocks, &side| blocks.saturating_mul(side));
            Error::CooperativeLaunchTooLarge.unless(blocks <= resident.into())?;
        }
        Ok(())
    }
}

impl KernelLaunch {
    pub(crate) fn new(
        function: Arc<Function>,
        named_as: Address,
        geometry: Geometry,
        arguments: Arguments,
        errors: ShapeErrors,
    ) -> Result<Self> {
        let arguments = function.pack(arguments);
        function.check(&geometry, arguments.is_ok(), errors)?;
        let launch = Launch {
            module: function.loaded.clone(),
            kernel: function.index,
            grid: geometry.grid_threads,
            block: geometry.fitted_block(),
            dynamic_shared_bytes: geometry.shared_bytes as u32,
            stack_bytes: function.device.stack_bytes() as u32,
            clock_mhz: function.device.profile.clock_mhz,
            arguments: arguments?,
            packet: None,
            cooperative: geometry.cooperative,
            time_limit: function.device.platform.diagnostics.settings.kernel_timeout,
        };
        Ok(Self { function, named_as, launch, group: None })
    }

    pub fn geometry(&self) -> Geometry {
        let Launch { grid, block, dynamic_shared_bytes, cooperative, .. } = self.launch;
        Geometry { grid_threads: grid, block, shared_bytes: dynamic_shared_bytes.into(), cooperative }
    }

    pub fn grid_blocks(&self) -> [u32; 3] {
        self.geometry().grid_blocks().map(|blocks| blocks as u32)
    }

    pub fn arguments(&self) -> &[u8] {
        &self.launch.arguments
    }

    pub(crate) fn with_cooperative(&self, cooperative: bool) -> Result<Arc<Self>> {
        self.function.check(&Geometry { cooperative, ..self.geometry() }, true, ShapeErrors::of_launch(Soname::V7))?;
        let launch = Launch { cooperative, ..self.launch.clone() };
        Ok(Arc::new(Self { launch, ..self.clone() }))
    }

    pub(crate) fn details(&self) -> Vec<(&'static str, String)> {
        vec![("grid", format!("{:?}", self.grid_blocks())), ("block", format!("{:?}", self.launch.block))]
    }
}
