//! Memory and events between processes.
//!
//! ```text
//! owner:     export ─> Ticket ···· any way ····> import      :importer
//!            moves the memory to files <─ socket ─┘ └─> maps the files
//! ```
//!
//! An export only issues a ticket, and memory moves when that is first redeemed. From then on the importer needs nothing
//! of the owner: the kernel keeps the files until their last user has ended, however it ends.

mod events;
mod exchange;

use std::io;

pub(crate) use events::{EventPages, Record, SharedEvent};
pub use exchange::Ticket;
pub(crate) use exchange::{Offer, Parcel, random};

use crate::{Error, Result, diagnostics};

/// The first word of a parcel.
pub(crate) const MEMORY: u64 = 1;
const EVENT: u64 = 2;

/// What a ticket of that kind is good for. `stale` is the error if there is no such thing.
pub(crate) fn redeem(ticket: Ticket, kind: u64, stale: Error) -> Result<Parcel> {
    Error::InvalidContext.unless(!ticket.is_from_this_process())?;
    ticket.redeem().map_err(explain)?.filter(|parcel| parcel.words[0] == kind).ok_or(stale)
}

pub(crate) fn explain(cause: io::Error) -> Error {
    diagnostics::say(format_args!("cannot share between processes: {cause}"));
    Error::OperatingSystem
}
