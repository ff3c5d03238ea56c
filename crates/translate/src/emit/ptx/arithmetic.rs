//! The operations that work on each lane alone, where the card has a better way than LLVM's usual one.

use super::tables::Pattern;
use super::{Emitter, WORD, truth_of};
use crate::emit::arithmetic::lanewise;
use crate::emit::writer::{Element, Val};
use crate::ir::{Compare, Factor, HalfOperation, Native, Op, Value, Width};
use crate::lift::math::Format;

/// One step of Newton's after the card's estimate. Its correction is NaN where the estimate is 0 or infinite, and exact.
const RECIPROCAL: &str = "{ .reg .f32 y, e; .reg .pred p; rcp.approx.ftz.f32 y, $1; neg.ftz.f32 e, $1; \
    fma.rn.ftz.f32 e, e, y, 0f3F800000; fma.rn.ftz.f32 $0, y, e, y; setp.num.f32 p, e, e; \
    selp.f32 $0, $0, y, p; }";
/// Likewise. `t + u` is `-x * y` exactly.
const RECIPROCAL_ROOT: &str = "{ .reg .f32 y, t, u, e; .reg .pred p; rsqrt.approx.ftz.f32 y, $1; \
    mul.rn.ftz.f32 e, $1, y; neg.f32 t, e; neg.f32 u, y; fma.rn.ftz.f32 u, $1, u, e; fma.rn.f32 e, t, y, 0f3F800000; \
    fma.rn.f32 e, u, y, e; mul.rn.f32 t, y, 0f3F000000; fma.rn.f32 $0, t, e, y; setp.num.f32 p, e, e; \
    selp.f32 $0, $0, y, p; }";

impl Emitter<'_> {
    /// Its value in each half. Equal operands give the same one, which later operations then see too.
    pub fn arithmetic(&mut self, value: Value) -> Vec<Val> {
        let inst = &self.function[value];
        let commutes = inst.op.is_commutative() || matches!(inst.op, Op::FAdd | Op::FMul | Op::FMin | Op::FMax);
        let (mut results, mut earlier) = (Vec::<Val>::new(), Vec::new());
        for half in self.halves_of(value) {
            let table = self.known_lanes[value.index()].as_ref().and_then(|known| known.half(half, inst.width.ones()));
            if let Some(table) = table.filter(|table| Pattern::of(table, inst.width).is_some_and(|it| it.is_short())) {
                results.push(self.by_thread(table, inst.width));
                continue;
            }
            if let Some([least, bytes]) = self.function.operands(value, Op::Compare(Compare::ULe))
                && let Some(least) = self.function.constant(least)
                && let Some(is_within) = self.has_bytes_left(bytes, least, value, half)
            {
                results.push(is_within);
                continue;
            }
            let args: Vec<_> = inst.args.iter().map(|&arg| self.get(arg, half)).collect();
            let mut names: Vec<_> = args.iter().map(|arg| arg.name.clone()).collect();
            if commutes {
                names.sort();
            }
            let result = if names == earlier { results[0].clone() } else { self.compute(value, &args) };
            results.push(result);
            earlier = names;
        }
        results
    }

    /// As an integer.
    fn compute(&mut self, value: Value, args: &[Val]) -> Val {
        let inst = &self.function[value];
        let result = match inst.op {
            Op::Select | Op::Merge => return self.select(&args[0], &args[1], &args[2]),
            Op::FNeg | Op::FAbs => return self.with_new_sign(&inst.op, inst.width, &args[0]),
            Op::FloatToInt { signed } if args[0].ty == WORD => {
                self.pure_assembly(&format!("cvt.rzi.{}32.f32 $0, $1;", if signed { 's' } else { 'u' }), args)
            }
            Op::DotBytes { signed } => {
                let [a, b] = signed.map(|signed| if signed { 's' } else { 'u' });
                self.w.call_for(&format!("llvm.nvvm.idp4a.{a}.{b}"), WORD, &[&args[0], &args[1], &WORD.constant(0)])
            }
            Op::Ldexp => self.ldexp(value, &args[0], &args[1]),
            Op::Native(Native::Reciprocal) => self.pure_assembly(RECIPROCAL, args),
            Op::Native(Native::ReciprocalRoot) => self.pure_assembly(RECIPROCAL_ROOT, args),
            Op::Native(Native::Root) => self.pure_assembly("sqrt.rn.ftz.f32 $0, $1;", args),
            Op::OnHalves(operation) => {
                // A named rounding keeps the driver's compiler from fusing two of them.
                let ptx = match operation {
                    HalfOperation::Add => "add.rn.f16x2 $0, $1, $2;",
                    HalfOperation::Mul => "mul.rn.f16x2 $0, $1, $2;",
                    HalfOperation::Fma => "fma.rn.f16x2 $0, $1, $2, $3;",
                };
                self.pure_assembly(ptx, args)
            }
            Op::Native(Native::PickBytes) => self.w.call_for("llvm.nvvm.prmt", WORD, &[&args[0], &args[1], &args[2]]),
            Op::Native(Native::Copy) => self.w.binary("xor", &args[0], &WORD.named("%zero")),
            Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::FDiv
            | Op::Fma
            | Op::FmaToOdd
            | Op::FMin
            | Op::FMax
            | Op::FCompare(_) => {
                let floats: Vec<_> =
                    args.iter().map(|arg| self.as_float.get(&arg.name).unwrap_or(arg).clone()).collect();
                lanewise(&mut self.w, &inst.op, inst.width, &floats)
            }
            _ => lanewise(&mut self.w, &inst.op, inst.width, args),
        };
        self.w.int(&result)
    }

    pub fn select(&mut self, condition: &Val, yes: &Val, no: &Val) -> Val {
        let is_zero_already = *no.name == *"0" && self.zero_unless.get(&yes.name) == Some(&condition.name);
        match truth_of(condition) {
            Some(false) => no.clone(),
            None if yes.name != no.name && !is_zero_already => self.w.select(condition, yes, no),
            _ => yes.clone(),
        }
    }

    /// The card's own negation and absolute value do not keep a NaN's bits. Float arithmetic takes them, at no cost.
    fn with_new_sign(&mut self, op: &Op, width: Width, x: &Val) -> Val {
        let sign = width.sign_bit() as i64;
        let bits =
            if *op == Op::FNeg { self.w.with_constant("xor", x, sign) } else { self.w.with_constant("and", x, !sign) };
        let operand = self.as_float.get(&x.name).unwrap_or(x).clone();
        let float = lanewise(&mut self.w, op, width, &[operand]);
        self.as_float.insert(bits.name.clone(), float);
        bits
    }

    /// One multiplication, unless the power of two is not a normal number.
    fn ldexp(&mut self, value: Value, x: &Val, power: &Val) -> Val {
        let (inst, x) = (&self.function[value], self.w.float(x));
        let Format { bias, fraction_bits } = Format::of(inst.width);
        let biased = self.w.with_constant("add", power, bias);
        let wide = self.w.resize(&biased, inst.width.bits());
        let factor = self.w.with_constant("shl", &wide, fraction_bits.into());
        let factor = self.w.float(&factor);
        let product = self.w.binary("fmul", &x, &factor);
        if self.gives_a_normal_factor(inst.args[1], bias) {
            return product;
        }
        let above_least = self.w.with_constant("add", power, bias - 1);
        let is_extreme = self.w.compare_to("icmp uge", &above_least, 2 * bias);
        self.only_if(&is_extreme, &[product], |e| vec![e.extreme_ldexp(&x, power, bias)]).remove(0)
    }

    /// As where `exp2f` scales a small result down by a constant.
    fn gives_a_normal_factor(&self, power: Value, bias: i64) -> bool {
        let is_normal = |power: Value| match self.function.constant(power) {
            Some(bits) => (1 - bias..=bias).contains(&Width::B32.signed(bits)),
            None => self.function[power].possible_bits <= bias as u64,
        };
        is_normal(power)
            || self.function.operands(power, Op::Select).is_some_and(|[_, a, b]| is_normal(a) && is_normal(b))
    }

    /// Three multiplications, of which only the last can round a result that is not zero.
    fn extreme_ldexp(&mut self, x: &Val, power: &Val, bias: i64) -> Val {
        let mut rest = power.clone();
        let mut factors = [(); 3].map(|()| {
            let raised = self.w.intrinsic("smax", &[&rest, &WORD.constant(1 - bias)]);
            let normal = self.w.intrinsic("smin", &[&raised, &WORD.constant(bias)]);
            rest = self.w.binary("sub", &rest, &normal);
            let biased = self.w.with_constant("add", &normal, bias);
            let wide = self.w.resize(&biased, x.ty.bits());
            self.w.with_constant("shl", &wide, if x.ty.element == Element::Float(64) { 52 } else { 23 })
        });
        factors.reverse();
        let product = factors.iter().fold(x.clone(), |product, factor| {
            let factor = self.w.float(factor);
            self.w.binary("fmul", &product, &factor)
        });
        // Without this, LLVM computes all that in every thread.
        self.w.line("call void asm sideeffect \"\", \"\"()");
        product
    }

    /// Runs PTX that gives a word, and depends on nothing but the words that it takes.
    pub fn pure_assembly(&mut self, ptx: &str, args: &[Val]) -> Val {
        let list: Vec<_> = args.iter().map(Val::to_string).collect();
        let constraints = ",r".repeat(args.len());
        self.w.define(
            WORD,
            format_args!(
                "call i32 asm \"{ptx}\", \"=&r{constraints}\"({}) memory(none) nounwind willreturn",
                list.join(", ")
            ),
        )
    }

    pub fn tensor_product(&mut self, product: Value, factors: [Factor; 2]) {
        let args: Vec<_> = self.function[product].args.iter().map(|&arg| self.get(arg, 0)).collect();
        let steps = (args.len() - 4) / 3;
        let [left, right] = factors.map(|factor| match factor {
            Factor::Half => "f16",
            Factor::Bfloat => "bf16",
            Factor::SignedByte => "s8",
            Factor::UnsignedByte => "u8",
        });
        let (depth, sum) = (steps as u32 * 128 / factors[0].bits(), if factors[0].bits() == 8 { "s32" } else { "f32" });
        let mut registers = (0..).map(|at| format!("${at}"));
        let lists = [4, 2 * steps, steps, 4].map(|count| registers.by_ref().take(count).collect::<Vec<_>>().join(", "));
        let ptx =
            format!("mma.sync.aligned.m16n8k{depth}.row.col.{sum}.{left}.{right}.{sum} {{{}}};", lists.join("}, {"));
        let words = self.assembly(&ptx, 4, &args.iter().collect::<Vec<_>>());
        self.wholes.insert(product, self.halves().map(|_| words.clone()).collect());
    }
}
