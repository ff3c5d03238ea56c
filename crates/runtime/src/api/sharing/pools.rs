//! Pools between processes. A pool is only an account, so its file holds just which devices have access.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anygpu_backend::new_shared_file;

use crate::sharing::explain;
use crate::{Address, Error, Handle, Pool, Protection, Result, Runtime, Ticket};

/// A byte for each device follows it.
const MAGIC: &[u8] = b"anygpu pool\n";
const ACCESSES: [Protection; 3] = [Protection::None, Protection::Read, Protection::ReadWrite];

impl Runtime {
    pub fn export_pool(&self, pool: &Pool) -> Result<File> {
        self.platform.sharing()?;
        let contents: Vec<u8> =
            MAGIC.iter().copied().chain(self.devices.iter().map(|device| pool.access(device.ordinal) as u8)).collect();
        let file = new_shared_file(contents.len() as u64).map_err(explain)?;
        file.write_all_at(&contents, 0).map_err(explain)?;
        Ok(file)
    }

    /// As on AMD's runtime, the new pool is the first device's, and every failure is a lack of memory.
    pub fn import_pool(&self, file: &File) -> Result<Handle<Pool>> {
        self.platform.sharing()?;
        let mut contents = vec![0; MAGIC.len() + self.devices.len()];
        file.read_at(&mut contents, 0).map_err(|_| Error::OutOfMemory)?;
        let accesses = contents.strip_prefix(MAGIC).ok_or(Error::OutOfMemory)?;
        let pool = self.pools.get(self.create_pool(&self.devices[0], None, 0))?;
        for (device, &access) in self.devices.iter().zip(accesses).skip(1) {
            // A device that this process cannot link to gets none.
            let _ = self.set_pool_access(
                &pool,
                device,
                ACCESSES.get(usize::from(access)).copied().unwrap_or(Protection::None),
            );
        }
        Ok(pool.handle)
    }

    /// Maps another process's allocation, to be freed like any of the pool's.
    pub fn import_from_pool(&self, pool: Arc<Pool>, ticket: Ticket) -> Result<Address> {
        self.attach(ticket, &self.devices[pool.device], Some(pool))
    }
}
