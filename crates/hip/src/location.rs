//! How HIP names the place of memory, and the access that devices have to it.

use std::sync::Arc;

use anygpu_runtime::{Device, Error, Protection, Result, Runtime};

use crate::pointer::In;
use crate::types::*;

pub const CPU_DEVICE_ID: i32 = -1;
pub const INVALID_DEVICE_ID: i32 = -2;

pub fn located_device(runtime: &Runtime, location: hipMemLocation) -> Result<&Arc<Device>> {
    Error::InvalidValue.unless(location.type_ == hipMemLocationTypeDevice)?;
    runtime.device(location.id).map_err(|_| Error::InvalidValue)
}

pub fn device_location(ordinal: usize) -> hipMemLocation {
    hipMemLocation { type_: hipMemLocationTypeDevice, id: ordinal as i32 }
}

pub fn access_flags(access: Protection) -> hipMemAccessFlags {
    match access {
        Protection::None => hipMemAccessFlagsProtNone,
        Protection::Read => hipMemAccessFlagsProtRead,
        Protection::ReadWrite => hipMemAccessFlagsProtReadWrite,
    }
}

/// `unknown` is the error for a device that does not exist, and for more entries than there are devices.
pub fn access_list(
    runtime: &Runtime,
    list: In<hipMemAccessDesc>,
    count: usize,
    unknown: Error,
) -> Result<Vec<(&Arc<Device>, Protection)>> {
    unknown.unless(count <= runtime.devices().len())?;
    let read = |hipMemAccessDesc { location, flags }| {
        let access = [Protection::None, Protection::Read, Protection::ReadWrite]
            .into_iter()
            .find(|&one| access_flags(one) == flags);
        Error::InvalidValue.unless(location.type_ == hipMemLocationTypeDevice)?;
        Ok((runtime.device(location.id).map_err(|_| unknown)?, access.ok_or(Error::InvalidValue)?))
    };
    list.list(count)?.into_iter().map(read).collect()
}
