//! Cuts copies and fills into pieces that one call of the driver can take.

use crate::{Address, Extent, Pitched};

/// Rows that lie further apart than this are taken one at a time.
const MOST_PITCH: u64 = i32::MAX as u64;

/// Cuts regions into runs of rows that one call can take. Each has its rows, and a start and pitch in each region.
pub fn runs<const N: usize>(regions: [Pitched; N], extent: Extent) -> impl Iterator<Item = (u64, [(Address, u64); N])> {
    let at_once = regions.iter().all(|region| (extent.row_bytes..=MOST_PITCH).contains(&region.row_pitch));
    let (count, rows) = if at_once { (1, extent.rows) } else { (extent.rows, 1) };
    (0..extent.slices).flat_map(move |slice| {
        (0..count).map(move |row| {
            let start = |region: Pitched| region.address + slice * region.slice_pitch + row * region.row_pitch;
            (rows, regions.map(|region| (start(region), if rows > 1 { region.row_pitch } else { extent.row_bytes })))
        })
    })
}

/// Rows that each hold the pattern `width` times.
pub struct Fill<'a> {
    pub to: Address,
    pub pitch: u64,
    pub pattern: &'a [u8],
    pub width: u64,
    pub rows: u64,
}

/// The driver wants every row aligned to the pattern. In one that is not, each byte of the pattern is a column.
pub fn fills(to: Pitched, pattern: &[u8], extent: Extent) -> impl Iterator<Item = Fill<'_>> {
    let (size, bytes) = (pattern.len() as u64, extent.row_bytes);
    runs([to], extent).flat_map(move |(rows, [(to, pitch)])| {
        let aligned = (to | pitch | bytes).is_multiple_of(size);
        let columns = (0..if aligned { 0 } else { rows }).flat_map(move |row| {
            (0..size.min(bytes)).map(move |at| Fill {
                to: to + row * pitch + at,
                pitch: size,
                pattern: &pattern[at as usize..][..1],
                width: 1,
                rows: (bytes - at).div_ceil(size),
            })
        });
        aligned.then_some(Fill { to, pitch, pattern, width: bytes / size, rows }).into_iter().chain(columns)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_piece_of_a_fill_is_aligned_and_together_they_cover_it() {
        let shapes = [(8, 12, 8), (9, 12, 8), (8, 13, 8), (10, 14, 12), (8, 12, 7), (3, 4, 1)];
        for (address, row_pitch, row_bytes) in shapes {
            for pattern in [&[1][..], &[1, 2], &[1, 2, 3, 4]] {
                let (to, extent) =
                    (Pitched { address, row_pitch, slice_pitch: 50 }, Extent { row_bytes, rows: 3, slices: 2 });
                let (mut filled, mut expected) = ([0; 128], [0; 128]);
                for fill in fills(to, pattern, extent) {
                    assert!((fill.to | fill.pitch).is_multiple_of(fill.pattern.len() as u64));
                    let row = fill.pattern.repeat(fill.width as usize);
                    for start in (0..fill.rows).map(|index| fill.to + index * fill.pitch) {
                        filled[start as usize..][..row.len()].copy_from_slice(&row);
                    }
                }
                for start in (0..6).map(|row| address + row / 3 * 50 + row % 3 * row_pitch) {
                    (0..row_bytes as usize).for_each(|at| expected[start as usize + at] = pattern[at % pattern.len()]);
                }
                assert_eq!(filled, expected, "{to:?} {extent:?} {pattern:?}");
            }
        }
    }

    #[test]
    fn an_aligned_fill_is_one_call() {
        assert_eq!(fills(Pitched::linear(256), &[1, 2, 3, 4], Extent::linear(8 << 30)).count(), 1);
    }
}
