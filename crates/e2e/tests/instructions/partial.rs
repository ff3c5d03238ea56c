//! Accesses that move only some of their words: those at the end of a buffer, and those that M0 masks.

use crate::case::{Case, Lane};
use crate::memory::{around, descriptor, no_offset};
use crate::target::Target;

/// Accesses from one of four words on, of which the buffer holds the first three.
fn range_checks(target: Target) -> Vec<Case> {
    let own = format!(
        "{} v_readfirstlane_b32 s16, v4; v_readfirstlane_b32 s17, v5; v_and_b32 v6, 12, v8;",
        descriptor(target, 28)
    );
    let case = |code: &str, model: fn(&mut Lane, usize)| {
        let code = around(target, "global", &format!("{own} {}", code.replace("ZERO", no_offset(target))));
        let mut case = Case::new(code, 8, move |lane| model(lane, lane[8] as usize / 4 % 4));
        case.scalar = true;
        case
    };
    let structured = if target.generation() == 9 { 0x2_7000 } else { 0x0102_7000 };
    vec![
        case("buffer_load_dwordx2 v[10:11], v6, s[16:19], ZERO offen offset:16", |lane, first| {
            (0..2).for_each(|word| lane[10 + word] = if first + word < 3 { lane[12 + first + word] } else { 0 })
        }),
        case("buffer_store_dwordx2 v[10:11], v6, s[16:19], ZERO offen offset:16", |lane, first| {
            (0..2).filter(|word| first + word < 3).for_each(|word| lane[12 + first + word] = lane[10 + word])
        }),
        case("buffer_atomic_add v10, v6, s[16:19], ZERO offen offset:16", |lane, at| {
            lane[12 + at] = lane[12 + at].wrapping_add(if at < 3 { lane[10] } else { 0 })
        }),
        case("v_or_b32 v6, 0x80000000, v6; buffer_load_dword v10, v6, s[16:19], ZERO offen", |lane, _| lane[10] = 0),
        // Three records of four bytes, behind a scalar offset.
        case(
            &format!(
                "s_or_b32 s17, s17, 0x40000; s_mov_b32 s18, 3; s_mov_b32 s19, {structured:#x}; s_mov_b32 s20, 16;\
                 v_lshrrev_b32 v6, 2, v6; buffer_load_dword v10, v6, s[16:19], s20 idxen"
            ),
            |lane, at| lane[10] = if at < 3 { lane[12 + at] } else { 0 },
        ),
    ]
}

pub fn cases(target: Target, mnemonic: &str) -> Vec<Case> {
    match mnemonic {
        "buffer_load_dwordx2" | "buffer_load_b64" => range_checks(target),
        "global_load_block" | "global_store_block" | "scratch_load_block" | "scratch_store_block" => {
            let (unit, loads) = (&mnemonic[..mnemonic.find('_').unwrap()], mnemonic.contains("load"));
            let (lanes, base) = if unit == "global" { ("v2", "s[4:5]") } else { ("v6", "off") };
            let operands = if loads { format!("v[8:39], {lanes}") } else { format!("{lanes}, v[8:39]") };
            let code = around(target, unit, &format!("s_mov_b32 m0, 13; {mnemonic} {operands}, {base} offset:16"));
            let (to, from) = if loads { (8, 12) } else { (12, 8) };
            vec![Case::new(code, 8, move |lane| {
                [0, 2, 3].into_iter().for_each(|word| lane[to + word] = lane[from + word])
            })]
        }
        _ => Vec::new(),
    }
}
