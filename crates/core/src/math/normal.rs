//! The standard normal distribution, between shares of 1e-7 and 1 - 1e-7.

use std::f64::consts::FRAC_1_SQRT_2;

use super::{ln, polynomial, select};

/// Nearer to 0 or 1 than this, a share counts as this near, so that its quantile is finite.
pub const LEAST_SHARE: f64 = 1e-7;

/// Numerators and denominators from Wichura's algorithm AS 241 (Applied Statistics 37, 1988).
pub const CENTRE: [[f64; 8]; 2] = [
    [
        3.3871328727963665,
        133.14166789178438,
        1971.5909503065513,
        13731.69376550946,
        45921.95393154987,
        67265.7709270087,
        33430.57558358813,
        2509.0809287301227,
    ],
    [
        1.0,
        42.31333070160091,
        687.1870074920579,
        5394.196021424751,
        21213.794301586597,
        39307.89580009271,
        28729.085735721943,
        5226.495278852854,
    ],
];
pub const TAIL: [[f64; 8]; 2] = [
    [
        1.4234371107496835,
        4.630337846156546,
        5.769497221460691,
        3.6478483247632045,
        1.2704582524523684,
        0.2417807251774506,
        0.022723844989269184,
        0.0007745450142783414,
    ],
    [
        1.0,
        2.053191626637759,
        1.6763848301838038,
        0.6897673349851,
        0.14810397642748008,
        0.015198666563616457,
        0.0005475938084995345,
        1.0507500716444169e-9,
    ],
];

/// The value that has this share of the distribution below it.
#[inline(always)]
pub fn normal_quantile(share: f64) -> f64 {
    let offset = share - 0.5;
    let beyond = select(offset < 0.0, share, 1.0 - share);
    let near = 0.180625 - offset * offset;
    let far = (-ln(select(beyond < LEAST_SHARE, LEAST_SHARE, beyond))).sqrt() - 1.6;
    let is_central = offset.abs() <= 0.425;
    let above = select(is_central, offset * polynomial(near, CENTRE[0]), polynomial(far, TAIL[0]).copysign(offset));
    above / select(is_central, polynomial(near, CENTRE[1]), polynomial(far, TAIL[1]))
}

/// The inverse of [`normal_quantile`]. Its two ends, even after some rounding, give 0 and 1.
pub fn normal_share(z: f64) -> f64 {
    let beyond = 0.5 * libm::erfc(z.abs() * FRAC_1_SQRT_2);
    let beyond = select(beyond < 1.0001 * LEAST_SHARE, 0.0, beyond);
    select(z < 0.0, beyond, 1.0 - beyond)
}
