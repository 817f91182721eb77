use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

type Function = fn(f64) -> f64;

const EDGES: [f64; 13] =
    [0.0, -0.0, 1.0, -1.0, -2.0, 5e-324, -5e-324, 710.0, -746.0, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

/// Each function beside an independent one.
const PEERS: [(Function, Function); 6] = [
    (ln, libm::log),
    (ln_1p, libm::log1p),
    (log2, libm::log2),
    (log10, libm::log10),
    (exp, libm::exp),
    (exp_m1, libm::expm1),
];

fn inputs() -> impl Strategy<Value = f64> {
    prop_oneof![
        any::<u64>().prop_map(f64::from_bits),
        -1.0..3.0,
        -750.0..750.0,
        -1e-6..1e-6,
        prop::sample::select(&EDGES[..])
    ]
}

fn ulps_apart(a: f64, b: f64) -> u64 {
    if a.is_nan() && b.is_nan() { 0 } else { a.to_bits().abs_diff(b.to_bits()) }
}

fn check_slice<L: Logarithm>(values: &[f64], single: Function) {
    let usual: Vec<_> = [f64::NAN, 0.0].iter().chain(values).copied().filter(|&x| L::is_usual(x)).collect();
    for values in [values, &usual] {
        let mut out = Vec::new();
        L::of_each(values, &mut out);
        for (&x, result) in values.iter().zip(out) {
            let expected = if single(x).is_finite() { single(x) } else { f64::NAN };
            assert_eq!(ulps_apart(result, expected), 0, "at {x:e}");
        }
    }
}

#[test]
fn edges_follow_ieee() {
    for (index, (ours, peer)) in PEERS.into_iter().enumerate() {
        for x in EDGES.into_iter().filter(|&x| !peer(x).is_normal()) {
            assert_eq!(ulps_apart(ours(x), peer(x)), 0, "function {index} at {x:e}");
        }
    }
}

#[test]
fn exact_powers_have_exact_logs() {
    (-1074..=1023).for_each(|n| assert_eq!(log2(libm::scalbn(1.0, n)), f64::from(n)));
    (-307..=308).for_each(|n| assert_eq!(log10(format!("1e{n}").parse().unwrap()), f64::from(n)));
}

/// The expected values are the same sums over `StrictMath.log`, `log1p`, `exp` and `expm1` in Java 17.
#[test]
fn bits_match_java() {
    let digest = |function: Function| {
        let results = (-20_000..=20_000).map(|i| f64::from(i) / 2500.0).map(|t| function(t * t * t));
        results.filter(|y| y.is_finite()).fold(0, |sum, y| y.to_bits().wrapping_add(sum))
    };
    assert_eq!(
        [ln, ln_1p, exp, exp_m1].map(digest),
        [0x550438258bd5e45e, 0x7218579d1c2ef103, 0xf25ff381cf66cddf, 0x05e67ae1352e83f9]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn within_one_ulp_of_a_peer(values in prop::collection::vec(inputs(), 200)) {
        for (index, (ours, peer)) in PEERS.into_iter().enumerate() {
            for &x in &values {
                prop_assert!(ulps_apart(ours(x), peer(x)) <= 1, "function {index} at {x:e}");
            }
        }
    }

    #[test]
    fn slices_match_single_values(values in prop::collection::vec(inputs(), 0..300)) {
        check_slice::<Ln>(&values, ln);
        check_slice::<Ln1p>(&values, ln_1p);
        check_slice::<SignedLn1p>(&values, |x| ln_1p(x.abs()).copysign(x));
        check_slice::<Log2>(&values, log2);
        check_slice::<Log10>(&values, log10);
    }
}
