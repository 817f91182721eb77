//! Count, range, mean and variance, from exact sums.

use serde::{Deserialize, Serialize};

use super::Gathers;
use super::exact::{Dyadic, ExactSum, MIN_EXPONENT, decompose};
use crate::simd::{count, vectorised};

/// Fewer values than this are quicker to add one by one.
const FEW: usize = 24;
/// How often a block is sliced, each time on a finer grid, before what is left is added one by one.
const ROUNDS: u32 = 3;
/// No slice passes 2^26, so this many products of two can be summed in an `i64`.
const BLOCK: usize = 1024;
/// How many bits each slice's unit lies below the block's largest magnitude.
const DEPTHS: [i32; 3] = [26, 53, 80];
/// The products of slices that make up a square.
const PAIRS: [(usize, usize); 6] = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)];

/// How much to gather. Each includes those before it, and takes about twice as long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Hash, Serialize, Deserialize)]
pub enum Order {
    /// The count, the least and the greatest.
    Range,
    Mean,
    #[default]
    Variance,
}

/// The moments of the finite values seen. Each result is the float nearest to the true one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    order: Order,
    count: u64,
    range: Option<(f64, f64)>,
    values: ExactSum,
    squares: ExactSum,
}

impl Moments {
    pub fn up_to(order: Order) -> Self {
        Self { order, ..Self::default() }
    }

    /// Adds `values`, skipping NaN and infinities.
    pub fn update(&mut self, values: &[f64]) {
        if values.len() < FEW {
            return values.iter().for_each(|&value| self.add(value, 1));
        }
        for block in values.chunks(BLOCK) {
            let (min, max) = range(block);
            if min.is_finite() && max.is_finite() {
                self.include(min, max);
                self.count += match self.order {
                    Order::Range => count(block, |value| !value.is_nan()) as u64,
                    _ => self.add_block(block, max.max(-min), ROUNDS),
                };
            } else if min <= max {
                self.update(&block.iter().copied().filter(|value| value.is_finite()).collect::<Vec<_>>());
            }
        }
    }

    /// Adds `value` `copies` times, unless it is NaN or infinite.
    #[inline]
    pub fn add(&mut self, value: f64, copies: u64) {
        if value.is_finite() && copies > 0 {
            self.count += copies;
            self.include(value, value);
            self.add_to_sums(value, copies);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let Some((min, max)) = other.range else { return };
        self.count += other.count;
        self.include(min, max);
        self.values.merge(&other.values);
        self.squares.merge(&other.squares);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// NaN if there are no values. Adding zero turns -0.0 into 0.0, so it doesn't matter which came first.
    pub fn min(&self) -> f64 {
        self.range.map_or(f64::NAN, |(min, _)| min + 0.0)
    }

    /// NaN if there are no values; never -0.0.
    pub fn max(&self) -> f64 {
        self.range.map_or(f64::NAN, |(_, max)| max + 0.0)
    }

    pub fn sum(&self) -> f64 {
        self.total().over(1)
    }

    /// NaN if there are no values.
    pub fn mean(&self) -> f64 {
        if self.min() < self.max() { self.total().over(self.count.into()) } else { self.min() }
    }

    /// The squared distances from the mean, summed, over `count - ddof`. NaN unless that is positive.
    pub fn variance(&self, ddof: u64) -> f64 {
        self.exact_variance(ddof).map_or(f64::NAN, |(scatter, divisor)| scatter.over(divisor))
    }

    /// The root of the exact variance, so it is right even where that is too large or small for a float.
    pub fn deviation(&self, ddof: u64) -> f64 {
        self.exact_variance(ddof).map_or(f64::NAN, |(scatter, divisor)| scatter.root_over(divisor))
    }

    fn total(&self) -> Dyadic {
        assert!(self.order >= Order::Mean, "the sum wasn't asked for");
        self.values.total()
    }

    /// The variance as the fraction `(n Σx² - (Σx)²) / (n (n - ddof))`.
    fn exact_variance(&self, ddof: u64) -> Option<(Dyadic, u128)> {
        assert!(self.order == Order::Variance, "the squares weren't asked for");
        (self.count > ddof).then(|| {
            let (sum, mut squares) = (self.values.total(), self.squares.total());
            squares.integer *= self.count;
            let scatter = squares.minus(Dyadic { integer: &sum.integer * &sum.integer, exponent: 2 * sum.exponent });
            (scatter, u128::from(self.count) * u128::from(self.count - ddof))
        })
    }

    #[inline]
    fn include(&mut self, low: f64, high: f64) {
        let (min, max) = self.range.get_or_insert((low, high));
        (*min, *max) = (lesser(low, *min), greater(high, *max));
    }

    /// Adds to the sums the values of `block`, whose magnitudes are at most `largest`, and counts them. Skips NaN.
    fn add_block(&mut self, block: &[f64], largest: f64, rounds: u32) -> u64 {
        let grid = Grid::covering(largest);
        let sums = if self.order == Order::Variance { grid.sum::<true>(block) } else { grid.sum::<false>(block) };
        let units = DEPTHS.map(|depth| grid.top - depth);
        for (sum, unit) in sums.slices.into_iter().zip(units) {
            self.values.add(sum.into(), unit);
        }
        for (sum, (i, j)) in sums.products.into_iter().zip(PAIRS) {
            self.squares.add(sum.into(), units[i] + units[j] + i32::from(i != j));
        }
        if sums.missed_any {
            let mut missed = [0.0; BLOCK];
            let missed = grid.gather_missed(block, &mut missed);
            if missed.len() < FEW || rounds == 1 {
                missed.iter().for_each(|&value| self.add_to_sums(value, 1));
            } else {
                let (min, max) = range(missed);
                self.add_block(missed, max.max(-min), rounds - 1);
            }
        }
        sums.count
    }

    #[inline]
    fn add_to_sums(&mut self, value: f64, copies: u64) {
        let (integer, exponent) = decompose(value);
        let (integer, copies) = (i128::from(integer), i128::from(copies));
        let square = integer * integer;
        self.values.add(integer * copies, exponent);
        if self.order < Order::Variance {
            return;
        }
        if copies == 1 {
            self.squares.add(square, 2 * exponent);
        } else {
            // In halves, since the whole product can pass 128 bits.
            self.squares.add((square & ((1 << 53) - 1)) * copies, 2 * exponent);
            self.squares.add((square >> 53) * copies, 2 * exponent + 53);
        }
    }
}

impl Gathers for Moments {
    fn update(&mut self, values: &[f64]) {
        self.update(values);
    }

    fn merge(&mut self, other: Self) {
        Self::merge(self, &other);
    }
}

/// The least and greatest values, ignoring NaN; `(∞, -∞)` if there are none.
fn range(values: &[f64]) -> (f64, f64) {
    const LANES: usize = 16;
    // Folding the lanes inside the kernel would stop the compiler from vectorising it.
    let (mins, maxes) = vectorised(
        #[inline(always)]
        || {
            let (mut mins, mut maxes) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
            let (chunks, rest) = values.as_chunks::<LANES>();
            let mut last = [f64::NAN; LANES];
            last[..rest.len()].copy_from_slice(rest);
            for chunks in [chunks, &[last]] {
                for chunk in chunks {
                    for lane in 0..LANES {
                        mins[lane] = lesser(chunk[lane], mins[lane]);
                        maxes[lane] = greater(chunk[lane], maxes[lane]);
                    }
                }
            }
            (mins, maxes)
        },
    );
    (mins.into_iter().fold(f64::INFINITY, f64::min), maxes.into_iter().fold(f64::NEG_INFINITY, f64::max))
}

/// One instruction, where `f64::min` takes three to allow for a NaN `bound`.
#[inline(always)]
fn lesser(value: f64, bound: f64) -> f64 {
    if value < bound { value } else { bound }
}

#[inline(always)]
fn greater(value: f64, bound: f64) -> f64 {
    if value > bound { value } else { bound }
}

/// A fixed-point scale on which a value is three small integers, its slices, that vector instructions can multiply
/// and add exactly.
#[derive(Clone, Copy)]
struct Grid {
    /// Every magnitude is below `2^top`.
    top: i32,
    /// The least magnitude whose last bit is on the grid.
    least: f64,
}

struct SliceSums {
    /// Of all values but NaN, missed or not.
    count: u64,
    slices: [i64; 3],
    products: [i64; 6],
    missed_any: bool,
}

impl Grid {
    fn covering(largest: f64) -> Self {
        // No float has bits below 2^-1074, so the grid need go no lower.
        let top = (decompose(largest).1 + 53).max(MIN_EXPONENT + DEPTHS[2]);
        Self { top, least: power_of_two(top - DEPTHS[2] + 52) }
    }

    /// Sums over the values that are on the grid.
    fn sum<const SQUARES: bool>(self, block: &[f64]) -> SliceSums {
        vectorised(
            #[inline(always)]
            move || {
                let scale = power_of_two(DEPTHS[0] - self.top);
                // Adding one of these rounds to a whole number of the slice's units, left in the low bits.
                let rounders = DEPTHS.map(|depth| 1.5 * power_of_two(52 + DEPTHS[0] - depth));
                // These start far enough below zero to cancel the rounders' own bits.
                let mut slices = rounders.map(|rounder| (rounder.to_bits() as i64).wrapping_mul(-(block.len() as i64)));
                let (mut count, mut products, mut missed) = (0, [0; 6], 0);
                for &value in block {
                    count += u64::from(!value.is_nan());
                    missed |= self.missed_bits(value);
                    let mut rest = if value.abs() >= self.least { value } else { 0.0 } * scale;
                    let mut bits = [0; 3];
                    for i in 0..3 {
                        let rounded = rest + rounders[i];
                        rest -= rounded - rounders[i];
                        bits[i] = rounded.to_bits() as i64;
                        slices[i] = slices[i].wrapping_add(bits[i]);
                    }
                    if SQUARES {
                        for (product, (i, j)) in products.iter_mut().zip(PAIRS) {
                            *product += i64::from(bits[i] as i32) * i64::from(bits[j] as i32);
                        }
                    }
                }
                SliceSums { count, slices, products, missed_any: missed != 0 }
            },
        )
    }

    /// The values too small for the grid, copied to `buffer`.
    fn gather_missed<'a>(self, block: &[f64], buffer: &'a mut [f64; BLOCK]) -> &'a [f64] {
        let mut len = 0;
        vectorised(
            #[inline(always)]
            || {
                // They are usually few, so most chunks can be passed over after a vectorised look.
                for chunk in block.chunks(32) {
                    if chunk.iter().fold(0, |bits, &value| bits | self.missed_bits(value)) != 0 {
                        for &value in chunk {
                            buffer[len] = value;
                            len += usize::from(self.missed_bits(value) != 0);
                        }
                    }
                }
            },
        );
        &buffer[..len]
    }

    /// Zero unless `value` is too small for the grid, which zero itself is not.
    #[inline(always)]
    fn missed_bits(self, value: f64) -> u64 {
        if value.abs() < self.least { value.abs().to_bits() } else { 0 }
    }
}

/// For an exponent from -1022 to 1023.
#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use num_bigint::BigInt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn of(values: &[f64]) -> Moments {
        let mut moments = Moments::default();
        moments.update(values);
        moments
    }

    fn results(m: &Moments) -> [u64; 7] {
        [m.count() as f64, m.min(), m.max(), m.sum(), m.mean(), m.variance(0), m.deviation(1)].map(f64::to_bits)
    }

    /// In units of 2^-1074.
    fn exactly(value: f64) -> BigInt {
        let (fraction, exponent) = libm::frexp(value);
        BigInt::from(libm::scalbn(fraction, 53) as i64) << (exponent + 1074) >> 53
    }

    /// Whether the true value lies between the midpoints around `result`. `excess` takes twice a number, in units of
    /// 2^-1074, and is positive if that number is above the true value.
    fn is_nearest(result: f64, excess: impl Fn(BigInt) -> BigInt) -> bool {
        let midpoint = |other| excess(exactly(result) + exactly(other));
        midpoint(result.next_down()) <= BigInt::ZERO && midpoint(result.next_up()) >= BigInt::ZERO
    }

    /// Values whose magnitudes cover a narrow or wide range anywhere, some with zeros, gaps and infinities.
    fn columns() -> impl Strategy<Value = Vec<f64>> {
        let spans = prop::sample::select(&[1, 27, 40, 100, 2000][..]);
        (prop_oneof![-1074..1000, -1074..-980, -30..30], spans, 0..2u32).prop_flat_map(|(top, span, odd)| {
            let usual = (-1.0..1.0, 0..span).prop_map(move |(x, below)| libm::scalbn(x / 3.0, top - below));
            let unusual = prop::sample::select(&[0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY][..]);
            prop::collection::vec(prop_oneof![20 => usual, odd => unusual], 20..1500)
        })
    }

    #[test]
    fn edges() {
        let empty = of(&[f64::NAN; 99]);
        assert_eq!((empty.count(), empty.sum()), (0, 0.0));
        assert!([empty.min(), empty.mean(), empty.variance(0), of(&[1.0]).deviation(1)].iter().all(|x| x.is_nan()));
        assert_eq!(results(&of(&[-0.0, 0.0]))[1..], [0; 6]);
        for x in [0.1, 2f64.next_down(), f64::MAX, 1e-320, 5e-324] {
            let (constant, pair) = (of(&[x; 3000]), of(&[x, -x].repeat(50)));
            assert_eq!((constant.mean(), constant.deviation(1), pair.mean(), pair.deviation(0)), (x, 0.0, 0.0, x));
        }
        assert_eq!(of(&[f64::MAX; 2]).sum(), f64::INFINITY);
        assert_eq!([1.0, 3.0].map(|odd| of(&[9007199254740992.0, odd]).sum() as u64), [1 << 53, (1 << 53) + 4]);
    }

    #[test]
    fn copies_count_as_values() {
        let mut moments = of(&[7.0]);
        moments.add(-0.1, 500);
        moments.add(9.0, 0);
        assert_eq!(results(&moments), results(&of(&[&[7.0][..], &[-0.1; 500]].concat())));
        let mut most = Moments::default();
        most.add(f64::MIN, u64::MAX);
        assert_eq!((most.mean(), most.variance(1)), (f64::MIN, 0.0));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn results_are_the_nearest_floats(values in columns()) {
            let moments = of(&values);
            let terms: Vec<_> = values.iter().filter(|x| x.is_finite()).map(|&x| exactly(x)).collect();
            let (n, sum) = (terms.len(), terms.iter().sum::<BigInt>());
            let scatter: BigInt = terms.iter().map(|x| (x * n - &sum).pow(2)).sum();
            prop_assert_eq!(moments.count(), n as u64);
            prop_assert!(is_nearest(moments.sum(), |twice| twice - &sum * 2));
            prop_assert!(is_nearest(moments.mean(), |twice| twice * n - &sum * 2));
            let signed_square = |x: BigInt| &x * BigInt::from(x.magnitude().clone());
            prop_assert!(is_nearest(moments.deviation(1), |twice| signed_square(twice * n) * (n - 1) - &scatter * 4));
            if moments.deviation(0) < 1e154 {
                prop_assert!(is_nearest(moments.variance(0), |twice| (twice << 1074) * n.pow(3) - &scatter * 2));
            }
        }

        #[test]
        fn no_split_or_order_changes_a_bit(values in columns(), size in 1..300usize) {
            let (mut merged, mut singly) = (Moments::default(), Moments::default());
            for part in values.chunks(size).rev() {
                merged.merge(&postcard::from_bytes(&postcard::to_stdvec(&of(part)).unwrap()).unwrap());
                part.iter().for_each(|&value| singly.add(value, 1));
            }
            prop_assert_eq!([results(&merged), results(&singly)], [results(&of(&values)); 2]);
            let [mut range, mut mean] = [Order::Range, Order::Mean].map(Moments::up_to);
            range.update(&values);
            mean.update(&values);
            let lesser = [range.count() as f64, range.min(), range.max(), mean.sum(), mean.mean()].map(f64::to_bits);
            prop_assert_eq!(&lesser[..], &results(&merged)[..5]);
        }
    }
}
