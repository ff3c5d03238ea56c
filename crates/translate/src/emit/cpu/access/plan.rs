//! Chooses how a load or store is made. It emits nothing: `anygpu translate --emit plans` prints its choices.

use std::fmt;
use std::rc::Rc;

use super::Request;
use super::pieces::{Piece, pieces};
use super::windows::{PAGE, QUAD, Windows, longest_run};
use crate::abi::shared;
use crate::emit::cpu::Cpu;
use crate::emit::cpu::gathers::is_loaded;
use crate::ir::{Function, Op, Space, Spread, Width};

/// Shorter runs of consecutive lanes are commoner, so this is less than AVX-512 has.
const GUESSED_GROUP: usize = 8;
/// Each group of a partly active load needs a test of its own.
const MOST_TESTED_GROUPS: usize = 4;
/// In operations. A store for each lane is much code, which only a small function can afford.
pub const LARGEST_WITH_SINGLES: usize = 3000;
const LARGEST_WITH_LOOPED_SINGLES: usize = 10_000;

pub enum Plan {
    /// Every lane has the same address.
    Scalar,
    /// Every lane has the same private address, which makes each word a row of the wave's private memory.
    Rows,
    /// Vector moves, if the conditions hold that only run time can tell. If not, a helper.
    Vectors(Vectors),
    /// A store for each lane, at its offset in a table, if those stay within shared memory. If not, a helper.
    Tabled,
    Helper(Obstacle),
}

pub struct Vectors {
    /// How the lanes lie.
    pub spread: Rc<Spread>,
    /// Whether they are only expected to lie so.
    pub is_guess: bool,
    pub moves: Moves,
    pub masking: Masking,
}

pub enum Moves {
    /// Runs of memory, in elements of so many bytes.
    Pieces { pieces: Vec<Piece>, element: usize },
    /// Only for loads.
    Windows(Windows),
    /// A store for each of these lanes.
    Singles(u64),
    /// A store for each four lanes.
    Quads,
    /// A move for each lane's [parcel](super::parcels) of so many words.
    Parcels(usize),
}

/// What is done about inactive lanes.
#[derive(Clone, Copy, PartialEq)]
pub enum Masking {
    /// There are none, or reading for them does no harm.
    Needless,
    /// The moves leave them out.
    Exact,
    /// They are read too, where that touches no page that the active ones do not.
    WithinPage,
    /// A helper serves any wave that has them.
    InHelper,
}

#[derive(Clone, Copy)]
pub enum Obstacle {
    /// Vector moves promise no atomicity.
    Coherent,
    Split,
    PrivateByLane,
    LoadedAddress,
    DiffersByWave,
    TooFarApart,
    ScatteredStore,
}

/// What a plan depends on, besides the access.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub function: &'a Function,
    pub varying: &'a [bool],
    pub cpu: Cpu,
    /// The wave size, or that of a slice.
    pub lanes: usize,
}

impl Planner<'_> {
    pub fn plan(self, request: &Request) -> Plan {
        let (access, address) = (request.access, &self.function[request.address]);
        let is_uniform = !self.varying[request.address.index()] || self.lanes == 1;
        let may_be_atomic = access.coherent || request.stores && is_uniform;
        let may_be_split = self.cpu == Cpu::Neon && access.bytes == 16;
        let (spread, is_guess) = match (access.space, &address.op) {
            (Space::Private, _) if is_uniform => return Plan::Rows,
            (Space::Private, _) => return Plan::Helper(Obstacle::PrivateByLane),
            (Space::Global | Space::Flat, _) if may_be_atomic && may_be_split => return Plan::Helper(Obstacle::Split),
            (Space::Global | Space::Shared, _) if is_uniform && request.room.is_none() => return Plan::Scalar,
            _ if access.coherent => return Plan::Helper(Obstacle::Coherent),
            (_, Op::Spread(spread)) => (spread.clone(), false),
            (_, Op::Tabled(_)) => return self.plan_tabled(request),
            _ if is_uniform => (self.regular(self.lanes, 0), false),
            _ if is_loaded(self.function, self.varying, request.address) => {
                return Plan::Helper(Obstacle::LoadedAddress);
            }
            // Indices that take a stride from the arguments are mostly consecutive all the same.
            (_, op) => {
                let scale = if let Op::Indexed { scale } = op { i64::from(*scale) } else { 1 };
                let step = (i64::from(access.bytes) / scale).max(1) * scale;
                (self.regular(GUESSED_GROUP, step), true)
            }
        };
        let vectors = self.moves(request, &spread).map(|moves| {
            let masking = self.masking(request, &spread, &moves, is_guess);
            Vectors { spread: spread.clone(), is_guess, moves, masking }
        });
        let is_plain = matches!(
            vectors,
            Ok(Vectors { moves: Moves::Pieces { .. }, masking: Masking::Needless | Masking::Exact, .. })
        );
        let narrowed = (!is_plain && !is_guess && request.parcel.is_none())
            .then(|| self.for_known_lanes(request, &spread))
            .flatten();
        narrowed.map_or(vectors, Ok).map_or_else(Plan::Helper, Plan::Vectors)
    }

    /// Whether it is a store with all lanes on or none. Its plan is for the first case, and a branch serves the second.
    pub fn is_skipped_or_whole(self, request: &Request) -> bool {
        request.stores && !self.varying[request.mask.index()] && self.function.constant(request.mask).is_none()
    }

    /// Moves for just the active lanes, where those are known. Each other lane takes the place of an active one.
    fn for_known_lanes(self, request: &Request, spread: &Spread) -> Option<Vectors> {
        let [bits] = self.function.operands(request.mask, Op::Lanes)?;
        let active = self.function.constant(bits).filter(|_| spread.group == self.lanes && spread.wraps.is_empty())?;
        let stand_in =
            |lane: usize| (active & u64::MAX >> (63 - lane)).checked_ilog2().unwrap_or(active.trailing_zeros());
        let offsets = (0..self.lanes).map(|lane| spread.offsets[stand_in(lane) as usize]).collect();
        let spread = Rc::new(Spread { group: self.lanes, offsets, wraps: Vec::new() });
        let moves = match self.moves(request, &spread).ok()? {
            _ if request.stores => Moves::Singles(active),
            loads => loads,
        };
        Some(Vectors { spread, is_guess: false, moves, masking: Masking::Needless })
    }

    fn plan_tabled(self, request: &Request) -> Plan {
        let is_whole_store = request.stores && self.function.constant(request.mask) == Some(1);
        let is_affordable = request.parcel.is_some() || self.affords_singles(request);
        if is_whole_store && is_affordable { Plan::Tabled } else { Plan::Helper(Obstacle::DiffersByWave) }
    }

    fn affords_singles(self, request: &Request) -> bool {
        self.function.insts.len() <= if request.is_in_loop { LARGEST_WITH_LOOPED_SINGLES } else { LARGEST_WITH_SINGLES }
    }

    /// Groups whose lanes are `step` bytes apart.
    fn regular(self, group: usize, step: i64) -> Rc<Spread> {
        let offsets = (0..self.lanes).map(|lane| (lane % group) as i64 * step).collect();
        Rc::new(Spread { group, offsets, wraps: Vec::new() })
    }

    fn moves(self, request: &Request, spread: &Spread) -> Result<Moves, Obstacle> {
        let (bytes, is_shared) = (usize::from(request.access.bytes), request.access.space == Space::Shared);
        let reach = if is_shared { shared::OFFSET_REACH } else { 1 << 40 };
        if spread.offsets.iter().any(|offset| offset.unsigned_abs() > reach) {
            return Err(Obstacle::TooFarApart);
        }
        if let Some(words) = request.parcel {
            return Ok(Moves::Parcels(words));
        }
        if bytes == 3 {
            return Ok(Moves::Quads);
        }
        let is_wide = bytes % 8 == 0 && request.data.iter().all(|&value| self.function[value].width == Width::B64);
        let cut = |element| Some((element, pieces(spread, bytes, element, self.cpu.register_lanes())?));
        let cuts = is_wide.then(|| cut(8)).flatten().or_else(|| cut(bytes.min(4)));
        let suit = |(element, pieces): &(usize, Vec<Piece>)| {
            pieces.iter().all(|piece| match request.stores {
                // Only this thread touches shared memory, so there a gap can be read and written back.
                true => piece
                    .store_order(bytes / element)
                    .is_some_and(|order| self.cpu.has_masks() || is_shared || !order.contains(&None)),
                // Only AVX-512 can pick any word of two registers in one instruction.
                false => {
                    let is_cheap = piece.is_broadcast() || piece.is_consecutive(1) || *element == 8;
                    is_cheap || (self.cpu == Cpu::Avx512 && *element == 4)
                }
            })
        };
        match cuts.filter(suit) {
            Some((element, pieces)) => Ok(Moves::Pieces { pieces, element }),
            None if request.stores && bytes <= 4 && longest_run(spread, bytes as i64) == QUAD => Ok(Moves::Quads),
            None if request.stores && self.affords_singles(request) => Ok(Moves::Singles(u64::MAX)),
            None if request.stores => Err(Obstacle::ScatteredStore),
            None => Ok(Moves::Windows(Windows::cover(spread, bytes, &request.loaded_words(self.function), is_shared))),
        }
    }

    fn masking(self, request: &Request, spread: &Spread, moves: &Moves, is_guess: bool) -> Masking {
        let (bytes, is_shared) = (usize::from(request.access.bytes), request.access.space == Space::Shared);
        if self.function.constant(request.mask) == Some(1)
            || self.is_skipped_or_whole(request)
            || (is_shared && !request.stores)
        {
            return Masking::Needless;
        }
        if let Moves::Pieces { pieces, element } = moves
            && pieces.iter().all(|piece| piece.is_consecutive(bytes / element))
            && (is_shared || (self.cpu.has_masks() && bytes == *element))
        {
            return Masking::Exact;
        }
        let mut groups = spread.offsets.chunks(spread.group);
        let is_testable = groups.len() <= MOST_TESTED_GROUPS
            && groups.all(|offsets| request.span(offsets).count() as i64 <= PAGE / 2);
        if !request.stores && !is_guess && is_testable { Masking::WithinPage } else { Masking::InHelper }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Vectors { is_guess, moves, masking, .. } = match self {
            Self::Scalar => return out.write_str("scalar"),
            Self::Rows => return out.write_str("rows of private memory"),
            Self::Tabled => return out.write_str("a store for each lane, by a table"),
            Self::Helper(obstacle) => return write!(out, "helper, since {}", obstacle.reason()),
            Self::Vectors(vectors) => vectors,
        };
        match moves {
            Moves::Pieces { pieces, .. } => write!(out, "vectors of {} lanes", pieces[0].lanes.len())?,
            Moves::Windows(windows) => write!(out, "shuffles of {} windows", windows.count())?,
            Moves::Parcels(_) => out.write_str("a copy for each lane")?,
            Moves::Quads => out.write_str("a store for each four lanes")?,
            Moves::Singles(_) => out.write_str("a store for each lane")?,
        }
        if *is_guess {
            out.write_str("; helper if the lanes are not consecutive")?;
        }
        out.write_str(match masking {
            Masking::Needless | Masking::Exact => "",
            Masking::WithinPage => "; helper if inactive lanes may cross a page",
            Masking::InHelper => "; helper if any lane is inactive",
        })
    }
}

impl Obstacle {
    fn reason(self) -> &'static str {
        match self {
            Self::Coherent => "it is coherent, and so may be atomic",
            Self::Split => "it may be atomic, and this processor may split 16 bytes",
            Self::PrivateByLane => "lanes differ in their private addresses",
            Self::LoadedAddress => "each lane loads its address",
            Self::DiffersByWave => "the lanes lie differently in each wave",
            Self::TooFarApart => "the lanes lie too far apart",
            Self::ScatteredStore => "the lanes store with gaps or overlaps",
        }
    }
}
