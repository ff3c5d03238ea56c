//! Accesses whose lanes lie at any known offsets: fields of structs, bytes of pixels, packed blocks, columns of tiles.
//!
//! Each four lanes, a *quad*, read the few 16-byte *windows* that hold their data, and shuffle it into place. Every
//! instruction set has that shuffle within 16 bytes, where AVX2 has no good one across a whole register.

use crate::emit::writer::{Type, Val, Writer};
use crate::ir::Spread;

/// The smallest page of any host.
pub const PAGE: i64 = 4096;
pub const QUAD: usize = 4;
const WINDOW_BYTES: usize = 16;
/// The bytes that two quads' windows take side by side.
const PAIR_BYTES: usize = 2 * WINDOW_BYTES;

/// Gives where a lane's access starts.
pub type LanePointer<'a> = &'a dyn Fn(&mut Writer, usize) -> Val;

pub struct Windows {
    group: usize,
    /// The bytes of a lane's word that come from memory.
    word_bytes: usize,
    quads: Vec<Quad>,
}

struct Quad {
    /// Where each lane's data and each window starts, from the base of the group.
    lanes: [i64; QUAD],
    windows: Vec<i64>,
    /// The bytes that are read for each window. Fewer than 16 where more might reach another page.
    length: usize,
}

/// Where a lane's word is: in which of the windows that its quad needs for that word, and from which byte.
#[derive(Clone, Copy)]
struct Source {
    window: usize,
    byte: usize,
}

impl Windows {
    /// For lanes that each load `bytes`, of which those `words` are used. With `may_overrun`, any byte nearby can be read.
    pub fn cover(spread: &Spread, bytes: usize, words: &[usize], may_overrun: bool) -> Self {
        let word_bytes = bytes.min(4);
        // Its windows stay between the first and the last byte of those `neighbours`.
        let quad = |lanes: &[i64; QUAD], neighbours: &[i64]| {
            let length = if may_overrun || is_dense(neighbours, bytes) { WINDOW_BYTES } else { bytes };
            let end = neighbours.iter().max().expect("there are lanes") + bytes as i64;
            let mut wanted: Vec<_> =
                lanes.iter().flat_map(|lane| words.iter().map(move |&word| lane + 4 * word as i64)).collect();
            wanted.sort_unstable();
            let mut windows: Vec<i64> = Vec::new();
            for start in wanted {
                if windows.last().is_none_or(|window| start + word_bytes as i64 > window + length as i64) {
                    windows.push(if may_overrun { start } else { start.min(end - length as i64) });
                }
            }
            Quad {
                lanes: *lanes,
                windows: if length == WINDOW_BYTES && bytes < length { windows } else { lanes.into() },
                length,
            }
        };
        let of_group = |offsets: &[i64]| -> Vec<_> {
            let is_one_stretch = is_dense(offsets, bytes);
            offsets
                .as_chunks()
                .0
                .iter()
                .map(|lanes| quad(lanes, if is_one_stretch { offsets } else { lanes }))
                .collect()
        };
        Self {
            group: spread.group,
            word_bytes,
            quads: spread.offsets.chunks(spread.group).flat_map(of_group).collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.quads.iter().map(|quad| quad.windows.len()).sum()
    }

    /// Those words of every lane, given a pointer for each group. LLVM shares the loads among the words, and eight lanes
    /// at a time keep them in registers.
    pub fn load(&self, w: &mut Writer, bases: &[Val], words: &[usize]) -> Vec<Val> {
        let mut eights = vec![Vec::new(); words.len()];
        for (index, pair) in self.quads.as_chunks::<2>().0.iter().enumerate() {
            for (&word, eights) in words.iter().zip(&mut eights) {
                eights.push(self.load_pair(w, &bases[2 * QUAD * index / self.group], pair, word));
            }
        }
        eights.iter().map(|eights| w.concat(eights)).collect()
    }

    fn load_pair(&self, w: &mut Writer, base: &Val, pair: &[Quad; 2], word: usize) -> Val {
        let [(lower, lower_sources), (upper, upper_sources)] = pair.each_ref().map(|quad| self.sources(quad, word));
        let both = |index: usize| {
            let halves = [(&pair[0], &lower), (&pair[1], &upper)]
                .map(|(quad, starts)| quad.read(w, base, starts[index.min(starts.len() - 1)]));
            w.concat(&halves)
        };
        let windows: Vec<_> = (0..lower.len().max(upper.len())).map(both).collect();
        let sources = [lower_sources, upper_sources].concat();
        let is_column =
            |(lane, source): (usize, &Source)| source.window == lane % QUAD && source.byte == sources[0].byte;
        let words = match sources[0].byte {
            byte if byte % 4 == 0 && sources.iter().enumerate().all(is_column) => column(w, &windows, byte / 4),
            _ => self.pick(w, &windows, &sources),
        };
        let unused_bits = 32 - 8 * self.word_bytes;
        if unused_bits == 0 { words } else { w.with_constant("and", &words, i64::from(u32::MAX >> unused_bits)) }
    }

    /// The windows that a quad needs for that word, and each lane's place in them.
    fn sources(&self, quad: &Quad, word: usize) -> (Vec<i64>, [Source; QUAD]) {
        let mut needed = Vec::new();
        let sources = quad.lanes.map(|lane| {
            let start = lane + 4 * word as i64;
            let holds = |window: &i64| (0..=(quad.length - self.word_bytes) as i64).contains(&(start - window));
            let window = needed.iter().position(holds).unwrap_or_else(|| {
                needed.push(quad.windows.iter().copied().find(holds).expect("the windows cover every used word"));
                needed.len() - 1
            });
            Source { window, byte: (start - needed[window]) as usize }
        });
        (needed, sources)
    }

    /// Takes each lane's bytes from its window, one window after another.
    fn pick(&self, w: &mut Writer, windows: &[Val], sources: &[Source]) -> Val {
        let place = |at: usize| {
            let source = sources[at / 4];
            at / WINDOW_BYTES * WINDOW_BYTES + source.byte + (at % 4).min(self.word_bytes - 1)
        };
        let from_first_two = (0..PAIR_BYTES).map(|at| place(at) + PAIR_BYTES * sources[at / 4].window.min(1));
        let mut picked = w.shuffle(&windows[0], windows.get(1), from_first_two);
        for (index, window) in windows.iter().enumerate().skip(2) {
            let picks =
                (0..PAIR_BYTES).map(|at| if sources[at / 4].window == index { PAIR_BYTES + place(at) } else { at });
            picked = w.shuffle(&picked, Some(window), picks);
        }
        w.bitcast(&picked, Type::int(32).times(2 * QUAD))
    }
}

impl Quad {
    /// A window's 16 bytes, with zeros past those that are read.
    fn read(&self, w: &mut Writer, base: &Val, start: i64) -> Val {
        let (pointer, ty) = (w.offset_by(base, start), Type::int(8).times(self.length));
        let bytes = w.load(ty, &pointer, 1);
        match self.length {
            WINDOW_BYTES => bytes,
            length => w.shuffle(&bytes, Some(&ty.constant(0)), (0..WINDOW_BYTES).map(|at| at.min(length))),
        }
    }
}

/// Whether a window may start at any byte between these lanes' first and last without touching a further page.
fn is_dense(offsets: &[i64], bytes: usize) -> bool {
    let mut sorted = offsets.to_vec();
    sorted.sort_unstable();
    let span = sorted[sorted.len() - 1] - sorted[0] + bytes as i64;
    span >= WINDOW_BYTES as i64 && sorted.windows(2).all(|pair| pair[1] - pair[0] <= PAGE)
}

/// The same word of four windows, as in a transposition: two words share each first step.
fn column(w: &mut Writer, windows: &[Val], word: usize) -> Val {
    let rows: Vec<_> = windows.iter().map(|window| w.bitcast(window, Type::int(32).times(2 * QUAD))).collect();
    let in_both_halves = |picks: [usize; QUAD]| picks.into_iter().chain(picks.map(|pick| pick + QUAD));
    let (even, within) = (word / 2 * 2, word % 2 * 2);
    let [front, back] = [0, 2]
        .map(|row| w.shuffle(&rows[row], Some(&rows[row + 1]), in_both_halves([even, 8 + even, even + 1, 9 + even])));
    w.shuffle(&front, Some(&back), in_both_halves([within, within + 1, 8 + within, 9 + within]))
}

/// The other way round: turns `words` into a window for each of `lanes`, and stores its first `bytes`. The highest lane wins.
/// `offsets` are the lanes' own, as far as they are known.
pub fn store_singles(w: &mut Writer, words: &[Val], bytes: u32, lanes: u64, offsets: &[i64], pointer: LanePointer) {
    let is_in_run = |lane: usize| {
        let first = lane / QUAD * QUAD;
        let is_whole = bytes == 4 && lanes >> first & 0b1111 == 0b1111;
        is_whole && offsets.get(first..first + QUAD).is_some_and(|quad| is_stretch(quad, 4))
    };
    for first in (0..words[0].ty.lanes).step_by(2 * QUAD) {
        let rows: Vec<_> =
            (0..QUAD).map(|row| w.slice(&words[row.min(words.len() - 1)], first..first + 2 * QUAD)).collect();
        for lane in (0..2 * QUAD).filter(|lane| lanes >> (first + lane) & 1 == 1) {
            let data = if is_in_run(first + lane) {
                if lane % QUAD != 0 {
                    continue;
                }
                w.slice(&rows[0], lane..lane + QUAD)
            } else if words.len() == 1 {
                let word = w.extract(&rows[0], &Type::int(32).constant(lane as i64));
                w.resize(&word, 8 * bytes)
            } else {
                let (windows, start) = (column(w, &rows, lane % QUAD), lane / QUAD * QUAD);
                w.slice(&windows, start..start + words.len())
            };
            let pointer = pointer(w, first + lane);
            w.store(&data, &pointer, 1);
        }
    }
}

/// Stores the low `bytes` of every lane's word, where each quad's lie together.
pub fn store_quads(w: &mut Writer, word: &Val, bytes: u32, pointer: LanePointer) {
    let bytes = bytes as usize;
    for first in (0..word.ty.lanes).step_by(2 * QUAD) {
        let eight = w.slice(word, first..first + 2 * QUAD);
        let eight = w.bitcast(&eight, Type::int(8).times(PAIR_BYTES));
        let to_the_front = |at: usize| {
            at / WINDOW_BYTES * WINDOW_BYTES + (at % WINDOW_BYTES / bytes).min(QUAD - 1) * 4 + at % WINDOW_BYTES % bytes
        };
        let packed = w.shuffle(&eight, None, (0..PAIR_BYTES).map(to_the_front));
        let packed = w.bitcast(&packed, Type::int(32).times(2 * QUAD));
        for quad in [0, QUAD] {
            let (own, to) = (w.slice(&packed, quad..quad + bytes), pointer(w, first + quad));
            w.store(&own, &to, 1);
        }
    }
}

/// How many lanes at a time, of up to four, touch one stretch of memory when each takes so many `bytes`.
pub fn longest_run(spread: &Spread, bytes: i64) -> usize {
    [QUAD, 2].into_iter().find(|&run| spread.offsets.chunks(run).all(|lanes| is_stretch(lanes, bytes))).unwrap_or(1)
}

fn is_stretch(offsets: &[i64], bytes: i64) -> bool {
    offsets.windows(2).all(|pair| pair[1] - pair[0] == bytes)
}
