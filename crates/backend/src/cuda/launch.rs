//! Starts a kernel on the card, and stays with one that has a time limit or may call on the host.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anygpu_binary::Kernel;
use anygpu_translate::dispatch_layout;
use anygpu_translate::ptx_abi::{ALIGNMENT, Parameters, Variant, WARP};

use super::driver::{Attribute, Status};
use super::memory::Buffer;
use super::module::{CudaKernel, CudaModule};
use super::queue::CudaQueue;
use crate::{Address, Error, Launch, Queue, Result, dispatch};

/// The blocks that one of the card's launches can have.
const MOST_GROUPS: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
/// A thread's local memory, less some room for spills.
const MOST_LOCAL_BYTES: u32 = 500 << 10;
/// After this long without a call from the kernel, the thread that watches it sleeps between looks.
const ALERTNESS: Duration = Duration::from_millis(2);

impl CudaQueue {
    pub fn start(&mut self, launch: &Launch) -> Result<()> {
        let module: &CudaModule =
            (launch.module.as_ref() as &dyn Any).downcast_ref().expect("a back end gets its own modules");
        let metadata = &module.code.kernels()[launch.kernel];
        let card = self.card;
        let needs = |what: &str, needed: u64, has: u64| {
            let name = || module.code.source(launch.kernel).name();
            let refusal = || format!("the kernel {} needs {needed} {what}, and the {} has {has}", name(), card.name);
            if needed > has { Err(Error::Unsupported(refusal())) } else { Ok(()) }
        };
        let shared_bytes = dispatch::allocated_shared_bytes(launch, &module.code);
        let variant = variant(launch, metadata, shared_bytes, card.uses_tensor_cores);
        let most_private_bytes = MOST_LOCAL_BYTES / (metadata.wave_size / WARP).max(1);
        needs("bytes of private memory a thread", variant.private_bytes.into(), most_private_bytes.into())?;
        let kernel = module.kernel(launch.kernel, variant)?;
        needs("bytes of shared memory", shared_bytes.into(), kernel.most_shared_bytes.into())?;
        let (groups, warps) =
            (dispatch::groups(launch), launch.block.iter().product::<u32>().div_ceil(metadata.wave_size));
        if launch.cooperative {
            let all = groups.into_iter().fold(1, u64::saturating_mul);
            needs("blocks resident at once", all, self.resident_blocks(&kernel, warps, shared_bytes)?)?;
        }

        let mut block = vec![0; dispatch::size(launch, metadata)];
        let in_memory = kernel.needs_dispatch_in_memory || launch.cooperative;
        let address = if in_memory { self.room_for_dispatch(block.len() as u64)? } else { 0 };
        let endpoints = module.services.endpoints(metadata)?;
        dispatch::write(&mut block, address, launch, self.launched, metadata, endpoints)?;
        self.launched += 1;
        if in_memory {
            self.send(address, &block)?;
        }
        let last_size = |axis: usize| launch.grid[axis] - (groups[axis] - 1) * u64::from(launch.block[axis]);
        let mut parameters = Parameters {
            code_base: launch.module.base() + kernel.described.entry,
            kernarg: address + dispatch_layout::KERNARG,
            dispatch_packet: address + dispatch_layout::PACKET,
            queue: address + dispatch_layout::QUEUE,
            stopped: card.enter()?,
            kernel_number: kernel.number,
            shared_bytes,
            first_group: [0; 3],
            group_size: launch.block,
            last_group: groups.map(|count| (count - 1) as u32),
            last_group_size: [0, 1, 2].map(|axis| last_size(axis) as u32),
        };

        if launch.time_limit.is_some() {
            // Earlier work must not count against it.
            self.finish()?;
        }
        for (first, [x, y, z]) in parts(groups) {
            parameters.first_group = first;
            let [packet, arguments] =
                [dispatch_layout::PACKET, dispatch_layout::KERNARG].map(|at| block[at as usize..].as_ptr());
            let values: [*const c_void; 3] = [(&raw const parameters).cast(), packet.cast(), arguments.cast()];
            let (function, stream, values) = (kernel.function, self.stream, values.as_ptr());
            // SAFETY: the three values are at least as large as the entry's parameters.
            self.call("launch a kernel", |driver| unsafe {
                match launch.cooperative {
                    true => {
                        (driver.launch_cooperative)(function, x, y, z, WARP, warps, 1, shared_bytes, stream, values)
                    }
                    false => (driver.launch)(
                        function,
                        x,
                        y,
                        z,
                        WARP,
                        warps,
                        1,
                        shared_bytes,
                        stream,
                        values,
                        std::ptr::null(),
                    ),
                }
            })?;
        }
        if !self.running.iter().any(|(known, _)| Arc::ptr_eq(known, &kernel)) {
            self.running.push((kernel, launch.module.clone()));
        }
        if endpoints.hostcall_buffer != 0 || launch.time_limit.is_some() { self.watch(launch, module) } else { Ok(()) }
    }

    fn resident_blocks(&self, kernel: &CudaKernel, warps: u32, shared_bytes: u32) -> Result<u64> {
        let mut each = 0;
        // SAFETY: a loaded function, and a valid place to write to.
        self.call("report its occupancy", |driver| unsafe {
            (driver.occupancy)(&mut each, kernel.function, (warps * WARP) as i32, shared_bytes.into())
        })?;
        Ok(each as u64 * self.card.attribute(Attribute::Multiprocessors) as u64)
    }

    fn room_for_dispatch(&mut self, bytes: u64) -> Result<Address> {
        if let Some(buffer) = self.dispatch.as_ref().filter(|buffer| buffer.bytes >= bytes) {
            return Ok(buffer.address);
        }
        self.finish()?;
        Ok(self.dispatch.insert(Buffer::new(&self.memory, self.placement, bytes.max(8192))?).address)
    }

    /// Answers the kernel's calls until it ends.
    fn watch(&mut self, launch: &Launch, module: &CudaModule) -> Result<()> {
        let (start, mut last_call) = (Instant::now(), Instant::now());
        // SAFETY: the stream is this queue's.
        while unsafe { (self.card.driver.query_stream)(self.stream) } == Status::NOT_READY {
            // Nothing stops a kernel on the card but the end of the process.
            if let Some(limit) = launch.time_limit.filter(|&limit| start.elapsed() > limit) {
                let name = module.code.source(launch.kernel).name();
                return Err(self.card.lose(Error::Timeout(format!("the kernel {name} was given up after {limit:?}"))));
            }
            if module.services.serve().map_err(|error| self.card.lose(error))? {
                last_call = Instant::now();
            } else if last_call.elapsed() > ALERTNESS {
                std::thread::sleep(Duration::from_micros(50));
            }
        }
        module.services.rest();
        self.finish()
    }
}

fn variant(launch: &Launch, kernel: &Kernel, shared_bytes: u32, has_tensor_cores: bool) -> Variant {
    let pointers = kernel.arguments.iter().filter(|argument| argument.kind == "global_buffer");
    let mut low_bytes = pointers.filter_map(|pointer| launch.arguments.get(pointer.offset as usize));
    Variant {
        block: dispatch::uniform_block(launch),
        aligned: low_bytes.all(|&low| u32::from(low).is_multiple_of(ALIGNMENT)),
        is_whole_grid: parts(dispatch::groups(launch)).nth(1).is_none(),
        private_bytes: dispatch::private_bytes(launch, kernel),
        shared_bytes: Some(shared_bytes),
        has_tensor_cores,
    }
}

/// The first workgroup and the size of each of the card's launches that together make one grid.
fn parts(groups: [u64; 3]) -> impl Iterator<Item = ([u32; 3], [u32; 3])> {
    let along = move |axis: usize| {
        let firsts = (0..groups[axis]).step_by(MOST_GROUPS[axis] as usize);
        firsts.map(move |first| (first as u32, (groups[axis] - first).min(MOST_GROUPS[axis]) as u32))
    };
    along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| ([x.0, y.0, z.0], [x.1, y.1, z.1]))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_tall_grid_takes_two_launches() {
        let parts: Vec<_> = super::parts([3, 65_536, 1]).collect();
        assert_eq!(parts, [([0, 0, 0], [3, 65_535, 1]), ([0, 65_535, 0], [3, 1, 1])]);
    }
}
