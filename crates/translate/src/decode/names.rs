//! One name for each instruction that several families spell differently.

type Pairs = &'static [(&'static str, &'static str)];

/// Whole mnemonics.
const RENAMED: Pairs = &[
    ("s_add_co_i32", "s_add_i32"),
    ("s_add_co_u32", "s_add_u32"),
    ("s_add_co_ci_u32", "s_addc_u32"),
    ("s_addk_co_i32", "s_addk_i32"),
    ("s_sub_co_i32", "s_sub_i32"),
    ("s_sub_co_u32", "s_sub_u32"),
    ("s_sub_co_ci_u32", "s_subb_u32"),
    ("s_ff1_i32_b32", "s_ctz_i32_b32"),
    ("s_ff1_i32_b64", "s_ctz_i32_b64"),
    ("s_flbit_i32_b32", "s_clz_i32_u32"),
    ("s_flbit_i32_b64", "s_clz_i32_u64"),
    ("s_flbit_i32", "s_cls_i32"),
    ("s_flbit_i32_i64", "s_cls_i32_i64"),
    ("v_addc_co_u32", "v_add_co_ci_u32"),
    ("v_subb_co_u32", "v_sub_co_ci_u32"),
    ("v_subbrev_co_u32", "v_subrev_co_ci_u32"),
    ("v_mad_co_u64_u32", "v_mad_u64_u32"),
    ("v_mad_co_i64_i32", "v_mad_i64_i32"),
    ("v_ffbh_u32", "v_clz_i32_u32"),
    ("v_ffbl_b32", "v_ctz_i32_b32"),
    ("v_ffbh_i32", "v_cls_i32"),
    ("v_accvgpr_read_b32", "v_mov_b32"),
    ("v_accvgpr_write_b32", "v_mov_b32"),
    ("v_accvgpr_mov_b32", "v_mov_b32"),
    ("v_cvt_pkrtz_f16_f32", "v_cvt_pk_rtz_f16_f32"),
    ("v_cvt_flr_i32_f32", "v_cvt_floor_i32_f32"),
    ("v_cvt_rpi_i32_f32", "v_cvt_nearest_i32_f32"),
    ("v_mul_legacy_f32", "v_mul_dx9_zero_f32"),
    ("v_fma_legacy_f32", "v_fma_dx9_zero_f32"),
    ("v_fmac_legacy_f32", "v_fmac_dx9_zero_f32"),
    ("v_dot2c_f32_f16", "v_dot2acc_f32_f16"),
    ("global_load_dword_addtid", "global_load_addtid_b32"),
    ("global_store_dword_addtid", "global_store_addtid_b32"),
];

/// Parts of the mnemonics that have a given start, replaced in this order.
const REPLACED: &[(&[&str], Pairs)] = &[
    (&["v_", "s_"], &[("v_dual_", "v_"), ("_nc_", "_"), ("_num_", "_"), ("pknorm", "pk_norm")]),
    (
        &["ds_"],
        &[
            ("read2st64", "load_2addr_stride64"),
            ("write2st64", "store_2addr_stride64"),
            ("read2", "load_2addr"),
            ("write2", "store_2addr"),
            ("read", "load"),
            ("write", "store"),
            ("wrxchg2st64", "storexchg_2addr_stride64"),
            ("wrxchg2", "storexchg_2addr"),
            ("wrxchg", "storexchg"),
            ("_num_", "_"),
        ],
    ),
    (
        &["global_", "flat_", "scratch_", "buffer_", "s_load_", "s_buffer_", "s_store_", "s_atomic_"],
        &[
            ("dwordx16", "b512"),
            ("dwordx8", "b256"),
            ("dwordx4", "b128"),
            ("dwordx3", "b96"),
            ("dwordx2", "b64"),
            ("dword", "b32"),
            ("ubyte", "u8"),
            ("sbyte", "i8"),
            ("byte", "b8"),
            ("ushort", "u16"),
            ("sshort", "i16"),
            ("short", "b16"),
            ("_num_", "_"),
        ],
    ),
];

pub fn normalise(mnemonic: &str) -> String {
    let bare =
        ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(mnemonic, |name, end| name.strip_suffix(end).unwrap_or(name));
    let mut name = RENAMED.iter().find(|pair| pair.0 == bare).map_or(bare, |pair| pair.1).to_owned();
    // Where old names count an inverted operand from 1, new ones count from 0.
    for (old, new) in [("andn1", "and_not0"), ("andn2", "and_not1"), ("orn1", "or_not0"), ("orn2", "or_not1")] {
        replace(&mut name, old, new);
    }
    for (starts, replacements) in REPLACED {
        if starts.iter().any(|start| name.starts_with(start)) {
            for (old, new) in replacements.iter() {
                replace(&mut name, old, new);
            }
        }
    }
    name
}

fn replace(name: &mut String, old: &str, new: &str) {
    if let Some(at) = name.find(old) {
        name.replace_range(at..at + old.len(), new);
    }
}
