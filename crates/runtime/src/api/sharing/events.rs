//! Events between processes.

use crate::sharing::SharedEvent;
use crate::{Error, Event, Handle, Result, Runtime, Ticket};

impl Runtime {
    pub fn export_event(&self, event: &Event) -> Result<Ticket> {
        self.platform.sharing()?;
        event.shared.as_ref().ok_or(Error::InvalidConfiguration)?.export()
    }

    pub fn import_event(&self, ticket: Ticket) -> Result<Handle<Event>> {
        self.platform.sharing()?;
        Ok(self.add_event(false, Some(SharedEvent::import(ticket)?)))
    }
}
