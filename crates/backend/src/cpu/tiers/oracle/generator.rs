//! Writes random kernels in assembly, so that they also do what no compiler would.
//!
//! | registers | hold |
//! |---|---|
//! | `v1`, `v2`, `s[4:5]` | Four times the thread's number in the grid, and in its block; the address of the data |
//! | `v4` to `v7`, `s6` to `s9` | Whatever one step needs |
//! | `v8` to `v19`, `s20` to `s25` | Integers. The last two start as the kernel's arguments |
//! | `v20` to `v29` | Six floats and two doubles. Their bits reach no integer, since those of a NaN may differ |
//! | `v30` on, `s32` on, `s48` on | For each depth: a lane's turns left, a saved mask, the wave's turns left |

use fastrand::Rng;

pub const THREADS: usize = 256;
pub const INPUT_WORDS: usize = 4096;
/// Each thread's word of each of these rows follows the input.
pub const INTEGER_ROWS: usize = 20;
pub const FLOAT_ROWS: usize = 8;
const DEEPEST: usize = 3;

#[rustfmt::skip]
const LANEWISE: &[&str] = &[
    "v_add3_u32 $v, $v, $x, $k", "v_xor_b32 $v, $x, $v", "v_and_b32 $v, $x, $v", "v_or_b32 $v, $x, $v", "v_mov_b32 $v, $x",
    "v_mul_lo_u32 $v, $v, $x", "v_mul_hi_i32 $v, $v, $x", "v_lshl_add_u32 $v, $v, $k, $x", "v_lshrrev_b32 $v, $x, $v",
    "v_ashrrev_i32 $v, $k, $v", "v_min_u32 $v, $x, $v", "v_max_i32 $v, $x, $v", "v_bfe_i32 $v, $v, $k, $x",
    "v_bfrev_b32 $v, $v", "v_ffbh_u32 $v, $v", "v_ffbl_b32 $v, $v", "v_bcnt_u32_b32 $v, $v, $x", "v_perm_b32 $v, $v, $v, $x",
    "v_alignbit_b32 $v, $v, $v, $x", "v_dot4_u32_u8 $v, $v, $v, $v", "v_pk_add_u16 $v, $v, $v", "v_lshrrev_b32 $v, $k, v1",
    "$c; v_cndmask_b32 $v, $v, $v, VCC", "v_mad_u64_u32 $w, VCC, $v, $x, $w", "v_lshlrev_b64 $w, $x, $w",
    "v_ashrrev_i64 $w, $k, $w", "v_add_co_u32 v16, VCC, $v, v16; ADDC v17, VCC, $v, v17, VCC", "v_mov_b32 $v, v17",
    "v_mov_b32 $v, v18", "v_ashrrev_i32 v19, 31, v18", "v_add_f32 $f, $f, $f", "v_mul_f32 $f, $f, $f",
    "v_fma_f32 $f, $f, -$f, abs($f)", "v_min_f32 $f, $f, $f", "v_max_f32 $f, $f, $f", "v_rcp_f32 $f, $f", "v_sqrt_f32 $f, $f",
    "v_rndne_f32 $f, $f", "v_floor_f32 $f, $f", "v_exp_f32 $f, $f", "v_ldexp_f32 $f, $f, $x", "v_cvt_f32_i32 $f, $v",
    "v_cvt_f32_u32 $f, $x", "v_cvt_i32_f32 $v, $f", "v_cvt_u32_f32 $v, $f", "v_cvt_f16_f32 v4, $f; v_cvt_f32_f16 $f, v4",
    "v_cvt_f32_f16 $f, $v", "v_cvt_f64_f32 $d, $f", "v_cvt_f32_f64 $f, $d", "v_fma_f64 $d, $d, $d, $d", "v_max_f64 $d, $d, $d",
    "v_cvt_i32_f64 $v, $d", "v_cvt_f64_u32 $d, $v",
    "$a; global_load_dword $v, v4, s[4:5] offset:8", "$a; global_load_sbyte $v, v4, s[4:5] offset:$k",
    "$a; global_load_dwordx2 $w, v4, s[4:5]", "$a; global_load_dword $f, v4, s[4:5]",
    "$a; v_mov_b32 v6, s4; v_mov_b32 v7, s5; v_mad_u64_u32 v[6:7], VCC, v4, 1, v[6:7]; flat_load_dword $v, v[6:7]",
    "$a; v_and_b32 v4, 0xfc, v4; ds_read_b32 $v, v4", "v_sub_co_u32 v18, VCC, v18, $v; SUBB v19, VCC, v19, $v, VCC",
    "v_lshrrev_b32 v4, 6, v2; v_and_b32 v4, 0x1c, v4; v_xor_b32 v4, v4, v2; ds_read_b32 $v, v4",
];

/// A lane's result depends on others, so a divergent loop has none of these: see `passes::free_loops`.
#[rustfmt::skip]
const WAVEWIDE: &[&str] = &[
    "s_add_u32 $s, $s, $s", "s_mul_i32 $s, $s, $s", "s_lshr_b32 $s, $s, $k", "s_cmp_lt_i32 $s, $s; s_cselect_b32 $s, $s, $k",
    "s_add_u32 s20, s20, $s; s_addc_u32 s21, s21, $s", "v_readfirstlane_b32 $s, $v", "v_readlane_b32 $s, $v, $k",
    "v_writelane_b32 $v, $s, $k", "$c; s_bcnt1_i32_MASK $s, VCC", "s_mov_b32 $s, exec_lo",
    "s_and_b32 s6, $s, 0xffc; s_load_dword $s, s[4:5], s6", "v_mov_b32_dpp $v, $v row_shr:1 bound_ctrl:1",
    "v_xor_b32_dpp $v, $v, $v quad_perm:[1,0,3,3]", "v_mov_b32_dpp $v, $v row_mirror bank_mask:5", "ds_bpermute_b32 $v, $v, $v",
    "ds_permute_b32 $v, $v, $v", "ds_swizzle_b32 $v, $v offset:0x41f", "v_mbcnt_lo_u32_b32 $v, exec_lo, $v",
    "s_and_b32 m0, $s, 3; READ_INDEXED", "FIRST_ONE s6, s20; s_lshl_b32 s6, 1, s6; s_andn2_b32 s20, s20, s6",
];

#[rustfmt::skip]
const CONDITIONS: &[&str] = &[
    "v_cmp_lt_u32 VCC, $x, $v", "v_cmp_gt_i32 VCC, $x, $v", "v_cmp_nlt_f32 VCC, $f, $f", "v_cmp_lt_u64 VCC, $w, $w",
    "v_and_b32 v5, $k, $v; v_cmp_ne_u32 VCC, 0, v5", "v_cmp_gt_u32 VCC, $k, v2", "v_cmp_lt_u32 VCC, 0x7f, v2",
    "v_cmp_le_u32 VCC, $x, $v; s_mov_MASK SPARE, VCC; v_cmp_gt_f32 VCC, $f, $f; s_xor_MASK VCC, VCC, SPARE",
];

/// Each leaves an offset into the input in `v4`: scattered, regular or uniform.
#[rustfmt::skip]
const OFFSETS: &[&str] = &[
    "v_and_b32 v4, 0xffc, $v", "v_mov_b32 v4, v1", "v_lshl_add_u32 v4, v1, 1, 12", "v_and_b32 v4, 0x7c, v2",
    "v_mul_lo_u32 v4, v2, 3", "v_mov_b32 v4, $s; v_and_b32 v4, 0xffc, v4", "v_mov_b32 v4, $s; v_and_b32 v4, 0xffc, v4; v_add3_u32 v4, v4, v1, 0",
];

pub struct Generator {
    random: Rng,
    labels: usize,
    is_in_divergent_loop: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), labels: 0, is_in_divergent_loop: false }
    }

    /// HIP source for gfx942 and gfx1100.
    pub fn source(&mut self, kernels: usize) -> String {
        let vectors = (1..34).map(|number| format!("\"v{number}\""));
        let clobbers: Vec<_> = vectors
            .chain((4..52).filter(|number| !(30..34).contains(number)).map(|number| format!("\"s{number}\"")))
            .collect();
        let mut kernel = |number: usize| {
            let code = self.kernel();
            format!(
                "extern \"C\" __global__ void k{number}(unsigned* data, unsigned size, unsigned count) {{\n#ifdef __GFX9__\n  asm volatile(\"{}\"\n#else\n  \
                 asm volatile(\"{}\"\n#endif\n  :: \"s\"(data), \"v\"(blockIdx.x * blockDim.x + threadIdx.x), \"v\"(threadIdx.x), \"s\"(size), \"s\"(count) \
                 : {}, \"vcc\", \"scc\", \"memory\");\n}}\n",
                spell(&code, 64),
                spell(&code, 32),
                clobbers.join(", ")
            )
        };
        (0..kernels).fold("#include <hip/hip_runtime.h>\n".to_owned(), |text, number| text + &kernel(number))
    }

    fn kernel(&mut self) -> String {
        let mut code = "s_mov_b64 s[4:5], %0; v_lshlrev_b32 v1, 2, %1; v_lshlrev_b32 v2, 2, %2".to_owned();
        for register in 8..30 {
            code += &format!("; global_load_dword v{register}, v1, s[4:5] offset:{}", 132 * register);
        }
        for register in 20..26 {
            code += &format!("; s_load_dword s{register}, s[4:5], {}", 4 * register);
        }
        code += "; s_waitcnt 0; s_mov_b32 s24, %3; s_mov_b32 s25, %4";
        for _ in 0..2 {
            code += &self.fill("; s_barrier; ds_write_b32 v2, $v; s_waitcnt 0; s_barrier; ");
            code += &self.block(0);
        }
        code += "; v_mov_b32 v4, s20; v_mov_b32 v5, s21; v_cvt_f32_f64 v26, v[26:27]; v_cvt_f32_f64 v27, v[28:29]";
        // What is not stored is dead, which gives the passes more to remove.
        for (row, register) in (8..20).chain([4, 5]).enumerate().chain((INTEGER_ROWS..).zip(20..28)) {
            if self.random.bool() {
                code += &format!("; {}", store(row, &format!("v{register}")));
            }
        }
        code
    }

    fn block(&mut self, depth: usize) -> String {
        let steps: Vec<_> = (0..self.random.usize(2..7)).map(|_| self.step(depth)).collect();
        steps.join("; ")
    }

    fn step(&mut self, depth: usize) -> String {
        match self.random.usize(..10) {
            0..4 if depth < DEEPEST => self.nested(depth),
            4 | 5 if !self.is_in_divergent_loop => self.pick(WAVEWIDE),
            6 if !self.is_in_divergent_loop => store(self.random.usize(14..INTEGER_ROWS), &self.fill("$v")),
            _ => {
                let length = if self.random.u8(..8) == 0 { 16 } else { 2 };
                (0..length).map(|_| self.pick(LANEWISE)).collect::<Vec<_>>().join("; ")
            }
        }
    }

    fn nested(&mut self, depth: usize) -> String {
        let template = match self.random.usize(..8) {
            0 | 1 => "$c; s_and_saveexec_MASK SAVED, VCC; s_cbranch_execz END; $b; END:; s_or_MASK exec_, exec_, SAVED",
            2 => {
                "$c; s_and_saveexec_MASK SAVED, VCC; $b; s_xor_MASK exec_, exec_, SAVED; s_cbranch_execz END; $b; END:;\
                 s_mov_MASK exec_, SAVED"
            }
            3 => "s_mov_b32 TURNS, 3; TOP:; $b; s_sub_u32 TURNS, TURNS, 1; s_cmp_lg_u32 TURNS, 0; s_cbranch_scc1 TOP",
            // Too long to be compiled unless it has run.
            4 => "s_bitcmp1_b32 $s, $k; s_cbranch_scc0 END; .rept 210; s_nop 0; .endr; $b; END:",
            // The threads stride through a few hundred words.
            5 => {
                "v_mov_b32 LEFT, v2; s_mov_MASK SAVED, exec_; TOP:; $l; v_add3_u32 $v, $v, LEFT, 0;\
                 v_mov_b32 v4, 0x140; v_add3_u32 LEFT, LEFT, v4, 0; v_cmp_gt_u32 VCC, 0x2c8, LEFT; s_and_MASK exec_, exec_, VCC;\
                 s_cbranch_execnz TOP; s_mov_MASK exec_, SAVED"
            }
            _ => {
                "v_and_b32 LEFT, 3, $v; s_mov_MASK SAVED, exec_; TOP:; $l; v_add3_u32 LEFT, LEFT, -1, 0;\
                 v_cmp_gt_i32 VCC, 0, LEFT; s_andn2_MASK exec_, exec_, VCC; s_cbranch_execnz TOP; s_mov_MASK exec_, SAVED"
            }
        };
        self.labels += 1;
        let saved = 34 + 2 * depth;
        let named = template
            .replace("END", &format!(".Lend{}", self.labels))
            .replace("TOP", &format!(".Ltop{}", self.labels))
            .replace("SAVED", &format!("MASK_IN_{saved}"))
            .replace("TURNS", &format!("s{}", 48 + depth))
            .replace("LEFT", &format!("v{}", 30 + depth));
        self.fill_at(&named, depth)
    }

    fn pick(&mut self, templates: &[&str]) -> String {
        let template = templates[self.random.usize(..templates.len())];
        self.fill(template)
    }

    fn fill(&mut self, template: &str) -> String {
        self.fill_at(template, DEEPEST)
    }

    /// Replaces each `$letter`.
    fn fill_at(&mut self, template: &str, depth: usize) -> String {
        let mut pieces = template.split('$');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| text + &self.make(&piece[..1], depth) + &piece[1..])
    }

    fn make(&mut self, letter: &str, depth: usize) -> String {
        match letter {
            "v" => format!("v{}", self.random.usize(8..16)),
            "f" => format!("v{}", self.random.usize(20..26)),
            "s" => format!("s{}", self.random.usize(20..26)),
            "k" => self.random.usize(1..32).to_string(),
            "w" => self.pick(&["v[16:17]", "v[18:19]"]),
            "d" => self.pick(&["v[26:27]", "v[28:29]"]),
            "x" => self.pick(&["$v", "$v", "$s", "$k", "v2"]),
            "c" => self.pick(CONDITIONS),
            "a" => self.pick(OFFSETS),
            "b" => self.block(depth + 1),
            _ => {
                let was_in_one = std::mem::replace(&mut self.is_in_divergent_loop, true);
                let body = self.block(depth + 1);
                self.is_in_divergent_loop = was_in_one;
                body
            }
        }
    }
}

fn store(row: usize, register: &str) -> String {
    let offset = 4 * (INPUT_WORDS + row * THREADS);
    format!("s_add_u32 s6, s4, {offset}; s_addc_u32 s7, s5, 0; global_store_dword v1, {register}, s[6:7]")
}

/// As the text of a C string, for the target with waves of that size.
fn spell(code: &str, lanes: usize) -> String {
    let mask_in = |first: usize| if lanes == 64 { format!("s[{first}:{}]", first + 1) } else { format!("s{first}") };
    let saved = (0..DEEPEST).map(|depth| 34 + 2 * depth);
    let code = saved.fold(code.replace("SPARE", &mask_in(8)), |code, first| {
        code.replace(&format!("MASK_IN_{first}"), &mask_in(first))
    });
    let words = [
        ("VCC", ["vcc_lo", "vcc"]),
        ("exec_,", ["exec_lo,", "exec,"]),
        ("exec_;", ["exec_lo;", "exec;"]),
        ("MASK", ["b32", "b64"]),
        ("SUBB", ["v_sub_co_ci_u32", "v_subb_co_u32"]),
        ("FIRST_ONE", ["s_ctz_i32_b32", "s_ff1_i32_b32"]),
        ("ADDC", ["v_add_co_ci_u32", "v_addc_co_u32"]),
        (
            "READ_INDEXED",
            ["v_movrels_b32 v15, v8", "s_set_gpr_idx_on m0, gpr_idx(SRC0); v_mov_b32 v15, v8; s_set_gpr_idx_off"],
        ),
        (";", ["\\n"; 2]),
    ];
    words.into_iter().fold(code, |code, (word, spellings)| code.replace(word, spellings[lanes / 64]))
}
