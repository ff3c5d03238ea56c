//! Takes the high word of a 64-bit register by a shift, where LLVM has written a move.
//!
//! NVIDIA's assembler, from CUDA 12.0 to 13.0 at least, may take such a move for a linear function. In a loop it then turns
//! `a * high(b * counter)` into `high(a * b) * counter`, which breaks divisions. It costs nothing either way.

pub fn unpack_by_shifts(ptx: &str) -> String {
    ptx.lines().map(|line| rewritten(line.trim()).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

fn rewritten(line: &str) -> Option<String> {
    let line = line.strip_prefix("{ .reg .b32 tmp;").and_then(|inner| inner.strip_suffix('}')).unwrap_or(line);
    let operands = line.trim().strip_prefix("mov.b64")?.trim().strip_prefix('{')?.strip_suffix(';')?;
    let (words, whole) = operands.split_once("}, ")?;
    let [low, high] = words.split(", ").collect::<Vec<_>>()[..] else { return None };
    let is_kept = |word: &str| word.starts_with('%');
    let low = if is_kept(low) { format!("cvt.u32.u64 {low}, {whole}; ") } else { String::new() };
    is_kept(high)
        .then(|| format!("\t{{ .reg .b64 moved; {low}shr.u64 moved, {whole}, 32; cvt.u32.u64 {high}, moved; }}"))
}

#[cfg(test)]
mod tests {
    use super::unpack_by_shifts;

    #[test]
    fn only_moves_of_a_high_word_change() {
        let shift = "shr.u64 moved, %rd3, 32; cvt.u32.u64 %r2, moved; }\n";
        for (line, low) in [
            ("\t{ .reg .b32 tmp; mov.b64 {tmp, %r2}, %rd3; }", ""),
            ("\tmov.b64 \t{_, %r2}, %rd3;", ""),
            ("\tmov.b64 \t{%r1, %r2}, %rd3;", "cvt.u32.u64 %r1, %rd3; "),
        ] {
            assert_eq!(unpack_by_shifts(line), format!("\t{{ .reg .b64 moved; {low}{shift}"));
        }
        let others = "\tmov.b64 \t%rd3, {%r1, %r2};\n\t{ .reg .b32 tmp; mov.b64 {%r1, tmp}, %rd3; }\n";
        assert_eq!(unpack_by_shifts(others), others);
    }
}
