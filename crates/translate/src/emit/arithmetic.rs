//! The operations that work on each lane alone.

use super::writer::{Element, Type, Val, Writer};
use crate::ir::{Compare, Op, Width};

/// The operands all have the same number of lanes, except that a select's condition may be a scalar.
pub fn lanewise(w: &mut Writer, op: &Op, width: Width, args: &[Val]) -> Val {
    if let Op::Select | Op::Merge = op {
        return w.select(&args[0], &args[1], &args[2]);
    }
    float(w, op, width, args).unwrap_or_else(|| {
        let args: Vec<_> = args.iter().map(|arg| w.int(arg)).collect();
        integer(w, op, width, &args)
    })
}

fn integer(w: &mut Writer, op: &Op, width: Width, args: &[Val]) -> Val {
    let (a, b) = (&args[0], &args[args.len().min(2) - 1]);
    let defined_at_zero = Type::int(1).constant(0);
    let mut shift = |op| {
        let count = w.with_constant("and", b, i64::from(width.bits()) - 1);
        let count = w.resize(&count, width.bits());
        w.binary(op, a, &count)
    };
    match op {
        Op::Shl => shift("shl"),
        Op::LShr => shift("lshr"),
        Op::AShr => shift("ashr"),
        Op::Add => w.binary("add", a, b),
        Op::Sub => w.binary("sub", a, b),
        Op::Mul => w.binary("mul", a, b),
        Op::And => w.binary("and", a, b),
        Op::Or => w.binary("or", a, b),
        Op::Xor => w.binary("xor", a, b),
        Op::UMin => w.intrinsic("umin", &[a, b]),
        Op::UMax => w.intrinsic("umax", &[a, b]),
        Op::SMin => w.intrinsic("smin", &[a, b]),
        Op::SMax => w.intrinsic("smax", &[a, b]),
        Op::PopCount => w.intrinsic("ctpop", &[a]),
        Op::LeadingZeros => w.intrinsic("ctlz", &[a, &defined_at_zero]),
        Op::TrailingZeros => w.intrinsic("cttz", &[a, &defined_at_zero]),
        Op::BitReverse => w.intrinsic("bitreverse", &[a]),
        Op::Compare(compare) => {
            let test = match compare {
                Compare::Eq => "icmp eq",
                Compare::Ne => "icmp ne",
                Compare::ULt => "icmp ult",
                Compare::ULe => "icmp ule",
                Compare::SLt => "icmp slt",
                Compare::SLe => "icmp sle",
            };
            w.compare(test, a, b)
        }
        Op::Carry => {
            let sum = w.binary("add", a, b);
            w.compare("icmp ult", &sum, a)
        }
        Op::AddCarry => {
            let (sum, carry) = (w.binary("add", a, b), w.resize(&args[2], 32));
            w.binary("add", &sum, &carry)
        }
        Op::ZeroExtend | Op::Low => w.resize(a, width.bits()),
        Op::SignExtend => w.cast("sext", a, Element::Int(64)),
        Op::High => {
            let shifted = w.with_constant("lshr", a, 32);
            w.resize(&shifted, 32)
        }
        Op::Pair => {
            let (low, high) = (w.resize(a, 64), w.resize(b, 64));
            let high = w.with_constant("shl", &high, 32);
            w.binary("or", &low, &high)
        }
        Op::IntToFloat { signed } => w.cast(if *signed { "sitofp" } else { "uitofp" }, a, Element::Float(width.bits())),
        Op::HalfToFloat => {
            let bits = w.resize(a, 16);
            let half = w.float(&bits);
            w.cast("fpext", &half, Element::Float(32))
        }
        _ => unreachable!("{op:?} is expanded earlier, or lowered by each back end"),
    }
}

/// `None` if the operands of `op` are not floats.
fn float(w: &mut Writer, op: &Op, width: Width, args: &[Val]) -> Option<Val> {
    let binary = |w: &mut Writer, op: &str| {
        let (a, b) = (w.float(&args[0]), w.float(&args[1]));
        if op.starts_with("fcmp") { w.compare(op, &a, &b) } else { w.binary(op, &a, &b) }
    };
    let intrinsic = |w: &mut Writer, name| {
        let args: Vec<_> = args.iter().map(|arg| w.float(arg)).collect();
        w.intrinsic(name, &args.iter().collect::<Vec<_>>())
    };
    Some(match op {
        Op::FAdd => binary(w, "fadd"),
        Op::FSub => binary(w, "fsub"),
        Op::FMul => binary(w, "fmul"),
        Op::FDiv => binary(w, "fdiv"),
        Op::FCompare(outcomes) => {
            const TESTS: [&str; 16] = [
                "false", "olt", "oeq", "ole", "ogt", "one", "oge", "ord", "uno", "ult", "ueq", "ule", "ugt", "une",
                "uge", "true",
            ];
            binary(w, &format!("fcmp {}", TESTS[usize::from(outcomes.0)]))
        }
        Op::Fma => intrinsic(w, "fma"),
        Op::FmaToOdd => fma_to_odd(w, args),
        Op::FMin => intrinsic(w, "minimumnum"),
        Op::FMax => intrinsic(w, "maximumnum"),
        Op::FAbs => intrinsic(w, "fabs"),
        Op::Sqrt => intrinsic(w, "sqrt"),
        Op::Floor => intrinsic(w, "floor"),
        Op::Ceil => intrinsic(w, "ceil"),
        Op::Truncate => intrinsic(w, "trunc"),
        Op::RoundEven => intrinsic(w, "roundeven"),
        Op::FNeg => {
            let a = w.float(&args[0]);
            w.define(a.ty, format_args!("fneg {a}"))
        }
        Op::Ldexp => {
            let (a, power) = (w.float(&args[0]), w.int(&args[1]));
            w.call_for(&format!("llvm.ldexp.{}.{}", a.ty.suffix(), power.ty.suffix()), a.ty, &[&a, &power])
        }
        Op::FloatToFloat => {
            let a = w.float(&args[0]);
            w.cast(if width == Width::B64 { "fpext" } else { "fptrunc" }, &a, Element::Float(width.bits()))
        }
        Op::FloatToHalf => {
            let a = w.float(&args[0]);
            let half = w.cast("fptrunc", &a, Element::Float(16));
            w.resize(&half, 32)
        }
        Op::FloatToInt { signed } => {
            // LLVM's own saturating conversion goes lane by lane on x86.
            let a = w.float(&args[0]);
            let (low, high) = if *signed { (-1i64 << 31, 1i64 << 31) } else { (0, 1 << 32) };
            let exact = w.cast(if *signed { "fptosi" } else { "fptoui" }, &a, Element::Int(32));
            let under = w.compare("fcmp olt", &a, &a.ty.float(low as f64));
            let over = w.compare("fcmp oge", &a, &a.ty.float(high as f64));
            let nan = w.compare("fcmp uno", &a, &a);
            let cases = [(under, low), (over, high - 1), (nan, 0)];
            cases.iter().fold(exact, |value, (holds, limit)| w.select(holds, &value.ty.constant(*limit), &value))
        }
        _ => return None,
    })
}

/// The product of two halves is exact in a single. Taking the sum from one term and adding the other gives its error, if
/// the first is the larger. If not, that gives a zero or a number of the right sign, so both ways together give the sign.
fn fma_to_odd(w: &mut Writer, args: &[Val]) -> Val {
    let [a, b, c] = &[0, 1, 2].map(|index| w.float(&args[index]));
    let sum = w.intrinsic("fma", &[a, b, c]);
    let c_less_sum = w.binary("fsub", c, &sum);
    let shortfall = w.intrinsic("fma", &[a, b, &c_less_sum]);
    let minus_a = w.define(a.ty, format_args!("fneg {a}"));
    let sum_less_product = w.intrinsic("fma", &[&minus_a, b, &sum]);
    let excess = w.binary("fsub", &sum_less_product, c);
    let is_inexact = w.compare("fcmp one", &shortfall, &excess);
    let is_above = w.compare("fcmp olt", &shortfall, &excess);

    let (sum_bits, above) = (w.int(&sum), w.cast("sext", &is_above, Element::Int(32)));
    let negative = w.with_constant("ashr", &sum_bits, 31);
    let too_large = w.binary("xor", &above, &negative);
    let truncated = w.binary("add", &sum_bits, &too_large);
    let odd = w.with_constant("or", &truncated, 1);
    let odd = w.float(&odd);
    w.select(&is_inexact, &odd, &sum)
}
