//! Copies and fills of up to three dimensions.

use std::ptr;

use crate::{Extent, Pitched};

pub fn rows(region: Pitched, extent: Extent) -> impl Iterator<Item = *mut u8> {
    (0..extent.slices).flat_map(move |slice| {
        (0..extent.rows).map(move |row| (region.address + slice * region.slice_pitch + row * region.row_pitch) as _)
    })
}

/// # Safety
/// Every row of `to` is writable, and every row of `from` readable.
pub unsafe fn copy(to: Pitched, from: Pitched, extent: Extent) {
    for (to, from) in rows(to, extent).zip(rows(from, extent)) {
        // SAFETY: the caller vouches for the rows, and they may overlap.
        unsafe {
            // A word may be a flag that a running kernel answers, and `memmove` may store it twice.
            match extent.row_bytes {
                4 => to.cast::<u32>().write_unaligned(from.cast::<u32>().read_unaligned()),
                8 => to.cast::<u64>().write_unaligned(from.cast::<u64>().read_unaligned()),
                bytes => ptr::copy(from, to, bytes as usize),
            }
        }
    }
}

/// # Safety
/// Every row of `to` is writable.
pub unsafe fn fill(to: Pitched, pattern: &[u8], extent: Extent) {
    let bytes = extent.row_bytes as usize;
    let line: [u8; 64] = std::array::from_fn(|index| pattern[index % pattern.len()]);
    let uniform = pattern.iter().all(|&byte| byte == line[0]);
    for row in rows(to, extent) {
        // SAFETY: the caller vouches for the row, and no write passes its end.
        unsafe {
            if uniform {
                row.write_bytes(line[0], bytes);
            } else {
                let lines = bytes / line.len();
                for index in 0..lines {
                    row.cast::<[u8; 64]>().add(index).write(line);
                }
                ptr::copy_nonoverlapping(line.as_ptr(), row.add(lines * line.len()), bytes % line.len());
            }
        }
    }
}
