//! Watches the pinned and managed memory of an operation that has ended, until the host has waited for it.
//!
//! Input is compared at that wait. A result's pages get a trap, but only those that hold nothing else: a system call
//! fails on such a page, and no correct program makes one.

use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::footprint::Piece;
use super::{Books, Ended, FLAG_BYTES, Purpose, Use};
use crate::{ALLOCATION_GRAIN, Address, Checker, HostStack, Residence, Trap, overlap};

const MOST_WATCHES: usize = 256;
/// Of one operation's inputs, and again of its results.
const MOST_OF_ONE: usize = 16;
/// Of one input.
const MOST_BYTES: u64 = 1 << 20;

pub(super) struct Watch {
    pub ended: Arc<Ended>,
    pub piece: Piece,
    means: Means,
}

enum Means {
    Hash(u64),
    /// On these pages.
    Trap(Range<Address>),
}

impl Checker {
    fn hash(&self, bytes: &Range<Address>) -> Option<u64> {
        self.memory().read(bytes.clone()).map(|contents| xxh3_64(&contents))
    }

    pub(super) fn start_watches(&self, books: &mut Books, ended: &Arc<Ended>) {
        let (operation, footprint) = (&ended.operation, &ended.deeds.footprint);
        let written =
            || books.uses.iter().filter(|(user, _, how)| user.number == operation.number && *how == Use::Write);
        let is_stale = |watch: &Watch| written().any(|(_, place, _)| place.serial == watch.piece.place.serial);
        books.watches.retain(|watch| matches!(watch.means, Means::Trap(_)) || !is_stale(watch));
        let moves_data = matches!(operation.purpose, Purpose::Kernel | Purpose::Copy | Purpose::Fill);
        // HSA's work may start long after the call, so whether the host is caught would be chance.
        let is_watched = moves_data && !operation.stream.role.is_hsas();
        if !is_watched || books.watches.len() >= MOST_WATCHES || operation.is_before(&books.timeline.host) {
            return;
        }
        let inputs = footprint.reads.iter().filter(|piece| piece.place.residence.is_the_hosts() && !piece.is_widened);
        for piece in inputs.take(MOST_OF_ONE) {
            let bytes = piece.bytes.start..piece.bytes.end.min(piece.bytes.start + MOST_BYTES);
            if let Some(hash) = self.hash(&bytes) {
                books.watches.push(Watch {
                    ended: ended.clone(),
                    piece: Piece { bytes, ..*piece },
                    means: Means::Hash(hash),
                });
            }
        }
        for piece in results(ended).into_iter().take(MOST_OF_ONE) {
            if let Some(pages) = self.claim_pages(&piece) {
                self.lift_traps(books, &pages);
                self.memory().set_trap(pages.clone(), Trap::Everything);
                books.watches.push(Watch { ended: ended.clone(), piece, means: Means::Trap(pages) });
            }
        }
    }

    /// The pages whose allocated bytes all lie in a piece, if there are any.
    fn claim_pages(&self, piece: &Piece) -> Option<Range<Address>> {
        let (record, page) = (self.ledger.holding(piece.bytes.start)?, self.memory().page_bytes());
        let takes_last = piece.bytes.end == record.range.end && page == ALLOCATION_GRAIN;
        let end = if takes_last { piece.bytes.end.next_multiple_of(page) } else { piece.bytes.end / page * page };
        let (pages, mut state) = (piece.bytes.start.next_multiple_of(page)..end, record.state.lock());
        let is_claimed = !pages.is_empty() && state.live;
        state.was_trapped |= is_claimed;
        is_claimed.then_some(pages)
    }

    /// Ends those that the host has now waited for, and gives the inputs that it has changed.
    pub(super) fn end_watches(&self, books: &mut Books) -> Vec<Watch> {
        let is_being_written = |watch: &Watch| {
            books.uses.iter().any(|(_, place, how)| *how == Use::Write && place.serial == watch.piece.place.serial)
        };
        let has_changed = |watch: &Watch| match &watch.means {
            Means::Hash(old) => {
                !is_being_written(watch) && self.hash(&watch.piece.bytes).is_some_and(|new| new != *old)
            }
            Means::Trap(pages) => {
                self.memory().set_trap(pages.clone(), Trap::Nothing);
                false
            }
        };
        let over = books.watches.extract_if(.., |watch| watch.ended.operation.is_before(&books.timeline.host));
        over.filter(has_changed).collect()
    }

    /// Gives the watches whose traps lay in a range.
    pub(super) fn lift_traps(&self, books: &mut Books, range: &Range<Address>) -> Vec<Watch> {
        let lift = |watch: &mut Watch| match &watch.means {
            Means::Trap(pages) if !overlap(pages, range).is_empty() => {
                self.memory().set_trap(pages.clone(), Trap::Nothing);
                true
            }
            _ => false,
        };
        books.watches.extract_if(.., lift).collect()
    }

    /// Comes before anygpu itself reads the whole allocation at an address, for another process.
    pub fn lift_all_traps(&self, address: Address) {
        if let Some(record) = self.ledger.holding(address) {
            self.lift_traps(&mut self.order.books.lock(), &record.range);
            self.note_host_write(&record);
        }
    }

    /// Whether a fault at an address may come from a trap.
    pub fn may_have_trap(&self, address: Address) -> bool {
        let page = address / ALLOCATION_GRAIN * ALLOCATION_GRAIN;
        self.ledger.holding(page).is_some_and(|record| record.state.lock().was_trapped)
    }

    /// Lets an access to such an address go on. With a stack it is the host's, and else a kernel's.
    pub fn catch_access(&self, address: Address, stack: Option<HostStack>) {
        let page_start = address / ALLOCATION_GRAIN * ALLOCATION_GRAIN;
        if let Some(record) =
            self.ledger.holding(page_start).filter(|record| matches!(record.residence, Residence::Device(_)))
        {
            return self.note_host_write(&record);
        }
        let mut books = self.order.books.lock();
        let lifted = self.lift_traps(&mut books, &(address..address + 1));
        // Another thread may have been first.
        let page = self.memory().page_bytes();
        self.memory().set_trap(address / page * page..(address / page + 1) * page, Trap::Nothing);
        drop(books);
        // String functions read a little beyond what they are asked to.
        if let Some((watch, stack)) = lifted.iter().find(|watch| watch.piece.bytes.contains(&address)).zip(stack) {
            self.report_early_access(watch, address, stack);
        }
    }
}

/// What it wrote in memory that anygpu gave the host, with neighbouring pieces joined.
fn results(ended: &Ended) -> Vec<Piece> {
    let is_ours = |piece: &&Piece| matches!(piece.place.residence, Residence::Pinned | Residence::Managed);
    let mut pieces: Vec<_> = ended.deeds.footprint.writes.iter().filter(is_ours).cloned().collect();
    pieces.dedup_by(|next, last| {
        let continues = next.bytes.start == last.bytes.end && next.place == last.place;
        if continues {
            last.bytes.end = next.bytes.end;
        }
        continues
    });
    // The host may poll a word that a kernel writes.
    pieces
        .retain(|piece| ended.operation.purpose != Purpose::Kernel || piece.bytes.end - piece.bytes.start > FLAG_BYTES);
    pieces
}
