//! Sines of an angle given as a place in a cycle, which are exact at quarter turns.

use std::f64::consts::TAU;

use super::{polynomial, round, select};

/// Past this many turns, a float no longer tells where in its cycle it is.
pub const MOST_TURNS: f64 = (1u64 << 46) as f64;

/// Taylor's series for the cosine (`first` is 0) or for `sin(a) / a` (1), in powers of `a²`.
const fn series(first: usize) -> [f64; 9] {
    let (mut terms, mut at) = ([1.0; 9], 1);
    while at < terms.len() {
        let degree = 2 * at + first;
        terms[at] = -terms[at - 1] / (degree * (degree - 1)) as f64;
        at += 1;
    }
    terms
}

/// Where in its cycle `x` is, from -1/2 to 1/2 of a turn. NaN if it is too many turns from zero to tell.
#[inline(always)]
pub fn turns(x: f64, period: f64) -> f64 {
    let whole = round(x / period);
    // By taking the periods from `x` itself, whole numbers that are a period apart give the same result.
    select(whole.abs() < MOST_TURNS, (x - whole * period) / period, f64::NAN)
}

/// `sin(2π (place + quarters / 4))`, for a `place` from [`turns`] and 0 or 1 `quarters`.
#[inline(always)]
pub fn wave(place: f64, quarters: f64) -> f64 {
    let nearest = round(4.0 * place);
    let angle = (place - 0.25 * nearest) * TAU;
    let sine = angle * polynomial(angle * angle, const { series(1) });
    let cosine = polynomial(angle * angle, const { series(0) });
    let quadrant = nearest + quarters;
    let size = select((quadrant.abs() == 1.0) | (quadrant == 3.0), cosine, sine);
    select((quadrant == 0.0) | (quadrant == 1.0), size, -size) + 0.0
}
