//! One of the driver's events.

use std::any::Any;
use std::sync::Arc;

use super::card::{Card, Described};
use super::driver::{Handle, Status};
use crate::{Marker, Result};

pub struct CudaMarker {
    card: &'static Card,
    pub event: Handle,
    /// The kernels before it, since it may be the first to learn of their fault.
    suspects: Vec<Arc<Described>>,
}

impl CudaMarker {
    /// Takes over a new event.
    pub fn adopt(card: &'static Card, event: Handle, suspects: Vec<Arc<Described>>) -> Self {
        Self { card, event, suspects }
    }

    pub fn of(marker: &dyn Marker) -> &Self {
        (marker as &dyn Any).downcast_ref().expect("a back end gets its own markers")
    }
}

impl Marker for CudaMarker {
    fn is_passed(&self) -> Result<bool> {
        self.card.enter()?;
        // SAFETY: the event is this marker's.
        match unsafe { (self.card.driver.query_event)(self.event) } {
            Status::NOT_READY => Ok(false),
            status => self.card.check_after(&self.suspects, "query an event", status).map(|()| true),
        }
    }

    fn wait(&self) -> Result<()> {
        self.card.enter()?;
        // SAFETY: the event is this marker's.
        let status = unsafe { (self.card.driver.synchronize_event)(self.event) };
        self.card.check_after(&self.suspects, "wait for an event", status)
    }

    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f32> {
        start.wait().and_then(|()| self.wait())?;
        let (mut time, start) = (0.0, Self::of(start).event);
        // SAFETY: a valid place to write to, and both events exist.
        self.card.call("time events", |driver| unsafe { (driver.time_events)(&mut time, start, self.event) })?;
        Ok(time)
    }
}

impl Drop for CudaMarker {
    fn drop(&mut self) {
        // SAFETY: the event is this marker's.
        self.card.call("end an event", |driver| unsafe { (driver.destroy_event)(self.event) }).ok();
    }
}
