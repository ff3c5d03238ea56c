//! Events between processes. Each has counters that every process which holds the event maps.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anygpu_backend::new_shared_file;
use memmap2::MmapRaw;
use parking_lot::Mutex;

use super::exchange::{self, Parcel};
use super::{EVENT, Offer, Ticket, explain, redeem};
use crate::{Error, Result, diagnostics};

/// A program may hold more events than it may have open files.
const EVENTS_PER_FILE: usize = 256;
/// An unfinished record counts as done once the one this many later is. On AMD's runtime that is 32.
const SLOTS: usize = 63;
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// How often a waiter looks whether the recording process still lives.
const KNOCK_INTERVAL: Duration = Duration::from_millis(100);

/// Records are numbered from 1.
#[repr(C)]
struct Counters {
    issued: AtomicU64,
    latest: AtomicU64,
    slots: [Slot; SLOTS],
}

/// For the records whose numbers have one remainder.
#[repr(C)]
struct Slot {
    done: AtomicU64,
    recorder: AtomicU64,
}

/// The counters of [`EVENTS_PER_FILE`] events.
struct Pages {
    memory: MmapRaw,
    /// Only their owner keeps it.
    file: Option<File>,
}

/// The pages that new events go in, and how many they hold.
#[derive(Default)]
pub(crate) struct EventPages(Mutex<Option<(Arc<Pages>, usize)>>);

pub(crate) struct SharedEvent {
    place: Place,
    origin: Mutex<Origin>,
}

enum Origin {
    Unexported,
    Exported(Offer),
    Imported(Ticket),
}

#[derive(Clone)]
struct Place {
    pages: Arc<Pages>,
    index: usize,
}

/// One record of an event, by any process.
#[derive(Clone)]
pub(crate) struct Record {
    place: Place,
    pub number: u64,
}

impl Place {
    fn counters(&self) -> &Counters {
        assert!((self.index + 1) * size_of::<Counters>() <= self.pages.memory.len());
        // SAFETY: they lie within an aligned mapping of a file that cannot shrink, and any bytes are valid atomics.
        unsafe { &*self.pages.memory.as_ptr().cast::<Counters>().add(self.index) }
    }
}

impl EventPages {
    pub fn new_event(&self) -> Result<SharedEvent> {
        let mut current = self.0.lock();
        let (pages, index) = match current.take().filter(|&(_, count)| count < EVENTS_PER_FILE) {
            Some(roomy) => roomy,
            None => {
                let file = new_shared_file((EVENTS_PER_FILE * size_of::<Counters>()) as u64).map_err(explain)?;
                (Arc::new(Pages { memory: MmapRaw::map_raw(&file).map_err(explain)?, file: Some(file) }), 0)
            }
        };
        *current = Some((pages.clone(), index + 1));
        Ok(SharedEvent { place: Place { pages, index }, origin: Mutex::new(Origin::Unexported) })
    }
}

impl SharedEvent {
    pub fn export(&self) -> Result<Ticket> {
        let mut origin = self.origin.lock();
        match &*origin {
            Origin::Exported(offer) => Ok(offer.ticket()),
            Origin::Imported(ticket) => Ok(*ticket),
            Origin::Unexported => {
                let Place { pages, index } = self.place.clone();
                let pack = move || {
                    let file = pages.file.as_ref()?.try_clone().map_err(explain).ok()?;
                    Some(Parcel { words: [EVENT, index as u64, 0, 0], files: vec![file] })
                };
                let offer = Offer::new(pack).map_err(explain)?;
                let ticket = offer.ticket();
                *origin = Origin::Exported(offer);
                Ok(ticket)
            }
        }
    }

    pub fn import(ticket: Ticket) -> Result<Self> {
        let Parcel { words: [_, index, ..], files } = redeem(ticket, EVENT, Error::InvalidValue)?;
        // Others tell by the socket whether a process that has recorded the event still lives.
        exchange::listen().map_err(explain)?;
        let memory = MmapRaw::map_raw(files.first().ok_or(Error::InvalidValue)?).map_err(explain)?;
        let place = Place { pages: Arc::new(Pages { memory, file: None }), index: index as usize };
        Ok(Self { place, origin: Mutex::new(Origin::Imported(ticket)) })
    }

    /// Every process sees it at once as the latest, and as unfinished.
    pub fn record(&self) -> Record {
        let counters = self.place.counters();
        let record = Record { place: self.place.clone(), number: counters.issued.fetch_add(1, SeqCst) + 1 };
        record.slot().recorder.store(exchange::this_process(), SeqCst);
        counters.latest.fetch_max(record.number, SeqCst);
        record
    }

    /// It is done if there has been none.
    pub fn latest(&self) -> Record {
        Record { place: self.place.clone(), number: self.place.counters().latest.load(SeqCst) }
    }
}

impl Record {
    pub const ORPHANED: &str = "a process ended before it reached its record of an event that this one waits for";

    fn slot(&self) -> &Slot {
        &self.place.counters().slots[self.number as usize % SLOTS]
    }

    pub fn finish(&self) {
        self.slot().done.fetch_max(self.number, SeqCst);
    }

    pub fn is_done(&self) -> bool {
        self.slot().done.load(SeqCst) >= self.number
    }

    /// Whether it will never be done.
    pub fn is_orphaned(&self) -> bool {
        !self.is_done() && exchange::has_ended(self.slot().recorder.load(SeqCst)) && !self.is_done()
    }

    /// Says whether it is done, and not orphaned.
    pub fn wait(&self) -> bool {
        let mut knocked = Instant::now();
        while !self.is_done() {
            std::thread::sleep(POLL_INTERVAL);
            if knocked.elapsed() > KNOCK_INTERVAL {
                if self.is_orphaned() {
                    return false;
                }
                knocked = Instant::now();
            }
        }
        true
    }

    /// The error of a host call that meets an orphaned record.
    pub fn orphaned() -> Error {
        diagnostics::say(Self::ORPHANED);
        Error::LaunchFailure
    }
}
