//! Logarithms. Each writes its argument as `2^k (1 + f)` with `1 + f` between about √½ and √2. Then, with
//! `s = f / (2 + f)`, `ln(1 + f) = 2 atanh(s) = 2s + s tail(s²)`, and a short polynomial gives the tail.

use super::{LN_2, Split, TWO_52, from_high_word, polynomial, select};
use crate::simd::{count, vectorised};

const CHUNK: usize = 128;
/// The chunks of what is left over, and of one row's columns.
const FEW: usize = 4;

/// The minimax fit of `tail(z) / z = 2/3 + 2z/5 + 2z²/7 + ...`
const TAIL: [f64; 7] = [
    0.6666666666666735,
    0.3999999999940942,
    0.2857142874366239,
    0.22222198432149784,
    0.1818357216161805,
    0.15313837699209373,
    0.14798198605116586,
];

const LOG2_E: Split = Split { high: 1.4426950407214463, low: 1.6751713164886512e-10 };
const LOG10_E: Split = Split { high: 0.4342944818781689, low: 2.5082946711645275e-11 };
const LOG10_2: Split = Split { high: 0.30102999566361177, low: 3.694239077158931e-13 };

/// A logarithm, in three stages.
///
/// Together they are one chain of dependent operations, too long for a CPU to overlap with the next value's. So for
/// many values, [`Logarithm::of_each`], which makes a pass for each stage, is much quicker than a loop over one call.
///
/// With `USUAL`, a stage leaves out the cases that a [usual](Logarithm::is_usual) value doesn't have.
pub trait Logarithm {
    /// Whether `x` is NaN, or else inside the domain and far from its ends.
    #[inline(always)]
    fn is_usual(x: f64) -> bool {
        x.is_nan() | within(x, f64::MIN_POSITIVE, f64::INFINITY)
    }

    /// The number whose logarithm is taken, which decides the domain.
    #[inline(always)]
    fn argument(x: f64) -> f64 {
        x
    }

    #[inline(always)]
    fn reduce<const USUAL: bool>(x: f64) -> Reduced {
        let is_subnormal = !USUAL && x < f64::MIN_POSITIVE;
        let (k, f) = split(x * select(is_subnormal, TWO_52, 1.0), 0x3fe6_a09c);
        Reduced::new(k - select(is_subnormal, 52.0, 0.0), select(USUAL && x.is_nan(), x, f), 0.0)
    }

    #[inline(always)]
    fn tail(s: f64) -> f64 {
        let z = s * s;
        let w = z * z;
        let [c0, c1, c2, c3, c4, c5, c6] = TAIL;
        z * polynomial(w, [c0, c2, c4, c6]) + w * polynomial(w, [c1, c3, c5])
    }

    /// The result, for an `x` inside the domain.
    fn finish<const USUAL: bool>(x: f64, reduced: Reduced, tail: f64) -> f64;

    /// The result for any `x`, as IEEE 754 defines it.
    #[inline(always)]
    fn of(x: f64) -> f64 {
        let (argument, reduced) = (Self::argument(x), Self::reduce::<false>(x));
        let inside = Self::finish::<false>(x, reduced, Self::tail(reduced.s));
        let outside = select(argument == 0.0, f64::NEG_INFINITY, f64::NAN);
        select(argument > 0.0, select(argument < f64::INFINITY, inside, x), outside)
    }

    /// `result` if `x` has a finite logarithm, or else NaN.
    #[inline(always)]
    fn keep_finite(x: f64, result: f64) -> f64 {
        let argument = Self::argument(x);
        select((argument > 0.0) & (argument < f64::INFINITY), result, f64::NAN)
    }

    /// Writes to `out` the result for each of `values`, or NaN where that isn't finite.
    fn of_each(values: &[f64], out: &mut Vec<f64>) {
        out.resize(values.len(), 0.0);
        let is_usual = count(values, |x| !Self::is_usual(x)) == 0;
        let of_chunks = if is_usual { Self::of_chunks::<true, CHUNK> } else { Self::of_chunks::<false, CHUNK> };
        let of_few = if is_usual { Self::of_chunks::<true, FEW> } else { Self::of_chunks::<false, FEW> };
        let ((chunks, rest), (out_chunks, out_rest)) = (values.as_chunks(), out.as_chunks_mut());
        if !chunks.is_empty() {
            of_chunks(chunks, out_chunks);
        }
        let ((chunks, rest), (out_chunks, out_rest)) = (rest.as_chunks(), out_rest.as_chunks_mut());
        of_few(chunks, out_chunks);
        rest.iter().zip(out_rest).for_each(|(&x, out)| *out = Self::keep_finite(x, Self::of(x)));
    }

    fn of_chunks<const USUAL: bool, const N: usize>(values: &[[f64; N]], out: &mut [[f64; N]]) {
        vectorised(
            #[inline(always)]
            move || {
                let [mut k, mut f, mut s, mut low, mut tail] = [[0.0; N]; 5];
                for (values, out) in values.iter().zip(out) {
                    for i in 0..N {
                        Reduced { k: k[i], f: f[i], s: s[i], low: low[i] } = Self::reduce::<USUAL>(values[i]);
                    }
                    for i in 0..N {
                        tail[i] = Self::tail(s[i]);
                    }
                    for i in 0..N {
                        let reduced = Reduced { k: k[i], f: f[i], s: s[i], low: low[i] };
                        let result = Self::finish::<USUAL>(values[i], reduced, tail[i]);
                        out[i] = if USUAL { result } else { Self::keep_finite(values[i], result) };
                    }
                }
            },
        );
    }
}

#[derive(Clone, Copy)]
pub struct Reduced {
    k: f64,
    f: f64,
    s: f64,
    /// For `ln_1p`, the small terms to add to `k * LN_2.high + ln(1 + f)`.
    low: f64,
}

impl Reduced {
    #[inline(always)]
    fn new(k: f64, f: f64, low: f64) -> Self {
        Self { k, f, s: f / (2.0 + f), low }
    }
}

pub struct Ln;

impl Logarithm for Ln {
    #[inline(always)]
    fn finish<const USUAL: bool>(_: f64, Reduced { k, f, s, .. }: Reduced, tail: f64) -> f64 {
        let (half_square, low) = (0.5 * f * f, k * LN_2.low);
        // Three forms of `f - ln(1 + f) - low`, by the size of `f`.
        let near = f * f * (0.5 - 1.0 / 3.0 * f) - low;
        let middle = s * (f - tail) - low;
        let far = half_square - (s * (half_square + tail) + low);
        let is_near = within(f, from_high_word(0x3fef_fffe) - 1.0, from_high_word(0x3ff0_0001) - 1.0);
        let is_middle = within(f, from_high_word(0x3fe6_b852) - 1.0, from_high_word(0x3ff6_147a) - 1.0);
        k * LN_2.high - (select(is_near, near, select(is_middle, middle, far)) - f)
    }
}

/// Below this, `ln(1 + x)` is `x - x²/2`.
const TINY: f64 = from_high_word(0x3e20_0000);

pub struct Ln1p;

impl Logarithm for Ln1p {
    #[inline(always)]
    fn is_usual(x: f64) -> bool {
        !((x < TINY) & (x.to_bits() != 0) | (x >= 2.0 * TWO_52))
    }

    #[inline(always)]
    fn argument(x: f64) -> f64 {
        1.0 + x
    }

    #[inline(always)]
    fn reduce<const USUAL: bool>(x: f64) -> Reduced {
        let one = select(USUAL || x < 2.0 * TWO_52, 1.0, 0.0);
        let sum = x + one;
        let (k, f) = split(sum, 0x3fe6_a09e);
        // The share of the logarithm that rounding the sum lost.
        let lost = (x - (sum - one)) / sum;
        // Here `x` itself can serve as `f`, and nothing is lost.
        let is_small = (USUAL || x >= from_high_word(0xbfd2_bec4)) & (x < from_high_word(0x3fda_827a));
        Reduced::new(select(is_small, 0.0, k), select(is_small, x, f), select(is_small, 0.0, k * LN_2.low + lost))
    }

    #[inline(always)]
    fn tail(s: f64) -> f64 {
        s * s * polynomial(s * s, TAIL)
    }

    #[inline(always)]
    fn finish<const USUAL: bool>(x: f64, Reduced { k, f, s, low }: Reduced, tail: f64) -> f64 {
        let half_square = 0.5 * f * f;
        let shortfall = half_square - (s * (half_square + tail) + low);
        select(!USUAL && x.abs() < TINY, x - half_square, k * LN_2.high - (shortfall - f))
    }
}

/// `ln(1 + |x|)` with the sign of `x`.
pub struct SignedLn1p;

impl Logarithm for SignedLn1p {
    #[inline(always)]
    fn is_usual(x: f64) -> bool {
        Ln1p::is_usual(x.abs())
    }

    #[inline(always)]
    fn argument(x: f64) -> f64 {
        Ln1p::argument(x.abs())
    }

    #[inline(always)]
    fn reduce<const USUAL: bool>(x: f64) -> Reduced {
        Ln1p::reduce::<USUAL>(x.abs())
    }

    #[inline(always)]
    fn tail(s: f64) -> f64 {
        Ln1p::tail(s)
    }

    #[inline(always)]
    fn finish<const USUAL: bool>(x: f64, reduced: Reduced, tail: f64) -> f64 {
        Ln1p::finish::<USUAL>(x.abs(), reduced, tail).copysign(x)
    }
}

pub struct Log2;

impl Logarithm for Log2 {
    #[inline(always)]
    fn finish<const USUAL: bool>(_: f64, reduced: Reduced, tail: f64) -> f64 {
        change_base(reduced, tail, Split { high: 1.0, low: 0.0 }, LOG2_E)
    }
}

pub struct Log10;

impl Logarithm for Log10 {
    #[inline(always)]
    fn finish<const USUAL: bool>(_: f64, reduced: Reduced, tail: f64) -> f64 {
        change_base(reduced, tail, LOG10_2, LOG10_E)
    }
}

/// `k log(2) + ln(1 + f) log(e)`, carried in two floats until the last addition.
#[inline(always)]
fn change_base(Reduced { k, f, s, .. }: Reduced, tail: f64, log_2: Split, log_e: Split) -> f64 {
    let half_square = 0.5 * f * f;
    let high = from_high_word(((f - half_square).to_bits() >> 32) as u32);
    let low = (f - high) - half_square + s * (half_square + tail);
    let (whole, fraction) = (k * log_2.high, high * log_e.high);
    let sum = whole + fraction;
    let rest = k * log_2.low + (low + high) * log_e.low + low * log_e.high;
    sum + (rest + ((whole - sum) + fraction))
}

/// `(k, f)` of a positive normal `x`, where `1 + f` is at least the float with the high word `least`.
#[inline(always)]
fn split(x: f64, least: u32) -> (f64, f64) {
    let least = from_high_word(least).to_bits();
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - least);
    // An integer written into the low bits of 2^52 is added to it.
    let k = f64::from_bits(TWO_52.to_bits() | shifted >> 52) - (TWO_52 + 1023.0);
    (k, f64::from_bits((shifted & ((1 << 52) - 1)) + least) - 1.0)
}

#[inline(always)]
fn within(x: f64, start: f64, end: f64) -> bool {
    (x >= start) & (x < end)
}
