//! Checking copies, fills and stream values against the book.

use std::sync::Arc;

use anygpu_session::Fault;

use crate::memory::Place;
use crate::{
    Address, Allocation, CopyRequest, Direction, Error, Extent, Fill, FillRequest, Kind, Operation, Protection, Result,
    Runtime, Side, Transfer, ValueAction, ValueOperation,
};

fn is_empty(extent: Extent) -> bool {
    extent.row_bytes == 0 || extent.rows == 0 || extent.slices == 0
}

impl Runtime {
    /// # Safety
    /// A side that HIP did not allocate is the process's own memory, and stays valid for as long as the copy may run.
    pub unsafe fn prepare_copy(&self, request: CopyRequest) -> Result<Transfer> {
        if is_empty(request.extent) {
            return Ok(Transfer { request, places: None, corrupt: false, pageable: Vec::new() });
        }
        let to = self.place(&request.to, request.extent, Protection::ReadWrite)?;
        let from = self.place(&request.from, request.extent, Protection::Read)?;
        let names_a_device = !matches!(request.direction, Direction::HostToHost | Direction::Inferred);
        let unreachable = to.is_pageable() && from.is_pageable() && !self.current_device().reaches_pageable_memory();
        Error::InvalidValue.unless(!(names_a_device && unreachable))?;
        let between_devices = to.device.zip(from.device).is_some_and(|(to, from)| to != from);
        let corrupt = between_devices && self.diagnostics().injects(Fault::PeerCopy);
        let watch = |side: Place| self.platform.checker.as_ref()?.watch_pageable(side.region.address);
        let pageable = [to, from].into_iter().filter(Place::is_pageable).filter_map(watch).collect();
        Ok(Transfer { request, places: Some([to, from]), corrupt, pageable })
    }

    pub fn prepare_fill(&self, request: FillRequest) -> Result<Fill> {
        Error::InvalidValue.unless(matches!(request.element_bytes, 1 | 2 | 4))?;
        if is_empty(request.extent) {
            return Ok(Fill { request, place: None });
        }
        let place = self.place(&request.to, request.extent, Protection::ReadWrite).map_err(|_| Error::InvalidValue)?;
        Error::InvalidValue.unless(!place.is_pageable())?;
        Ok(Fill { request, place: Some(place) })
    }

    pub fn prepare_values(&self, values: Vec<ValueOperation>) -> Result<Operation> {
        for value in &values {
            let access =
                if matches!(value.action, ValueAction::Write) { Protection::ReadWrite } else { Protection::Read };
            self.check_range(value.address, value.bytes(), access)?.ok_or(Error::InvalidValue)?;
        }
        Ok(Operation::Values(Arc::from(values)))
    }

    fn place(&self, side: &Side, extent: Extent, access: Protection) -> Result<Place> {
        let (region, span) = side.locate(extent)?;
        let refuse = |_: &Error| self.bad_copy(region.address..region.address + span, access);
        let found = self.check_range(region.address, span, access).inspect_err(refuse)?;
        // An offset must not carry a copy out of its allocation and into plain host memory.
        Error::InvalidValue
            .unless(found.is_some() || self.allocations.find(side.base).is_none())
            .inspect_err(refuse)?;
        Ok(Place::new(region, found.as_deref()))
    }

    /// Finds the allocation that a range lies in, or none for pageable memory. Every range that a copy, fill or
    /// stream value may not touch is refused here.
    pub(crate) fn check_range(
        &self,
        address: Address,
        bytes: u64,
        access: Protection,
    ) -> Result<Option<Arc<Allocation>>> {
        let end = address.checked_add(bytes).ok_or(Error::InvalidValue)?;
        let Some(allocation) = self.allocations.find(address) else {
            let stale = self.platform.backend.owns(address) || self.windows.contains(address);
            return Error::InvalidValue.unless(!stale).map(|()| None);
        };
        if matches!(allocation.kind, Kind::Mapped(_)) {
            self.check_mapped(address..end, access)?;
        } else {
            Error::InvalidValue.unless(end <= allocation.end())?;
        }
        Ok(Some(allocation))
    }
}
