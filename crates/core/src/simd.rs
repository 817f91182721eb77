//! Runs a loop with the widest vector instructions that this CPU has, and holds the loops that kernels share.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use pulp::{Arch, Simd, WithSimd};

/// `SAMEFIT_SIMD=off` keeps to the instructions that every CPU of the platform has. Results are the same bits.
static ARCH: LazyLock<Arch> = LazyLock::new(|| {
    if std::env::var_os("SAMEFIT_SIMD").is_some_and(|v| v == "off") { Arch::Scalar } else { Arch::new() }
});

/// Compiles `kernel` once for each instruction set. It, and all that it calls, must be `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(kernel: impl FnOnce() -> R) -> R {
    struct Kernel<F>(F);

    impl<R, F: FnOnce() -> R> WithSimd for Kernel<F> {
        type Output = R;

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> R {
            self.0()
        }
    }

    ARCH.dispatch(Kernel(kernel))
}

/// Appends `f` of each value. A large `f` must be `#[inline(always)]` to be vectorised.
#[inline(always)]
pub fn map<A: Copy, R: Copy>(values: &[A], out: &mut Vec<R>, f: impl Fn(A) -> R) {
    if size_of::<R>() == 1 && size_of::<A>() == 8 {
        return zip_to_bytes(
            values,
            values,
            out,
            #[inline(always)]
            move |value, _| f(value),
        );
    }
    zip(
        values,
        values,
        out,
        #[inline(always)]
        move |value, _| f(value),
    );
}

/// [`zip`] for a simple `f` of wide values. Bytes are packed from several vectors at once only if the compiler sees a
/// whole run of them.
#[inline(always)]
pub fn zip_to_bytes<A: Copy, R: Copy>(a: &[A], b: &[A], out: &mut Vec<R>, f: impl Fn(A, A) -> R) {
    const RUN: usize = 16;
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<RUN>(), b[..a.len()].as_chunks::<RUN>());
    let write = writer(
        #[inline(always)]
        |slots: &mut [MaybeUninit<R>]| {
            let (runs, rest) = slots.as_chunks_mut::<RUN>();
            for ((slots, a), b) in runs.iter_mut().zip(a_runs).zip(b_runs) {
                let mut run = [MaybeUninit::uninit(); RUN];
                for at in 0..RUN {
                    run[at].write(f(a[at], b[at]));
                }
                *slots = run;
            }
            for ((slot, &a), &b) in rest.iter_mut().zip(a_rest).zip(b_rest) {
                slot.write(f(a, b));
            }
        },
    );
    // SAFETY: there is a pair for each slot.
    unsafe { append(out, a.len(), write) }
}

/// Appends `f` of each pair of values.
#[inline(always)]
pub fn zip<A: Copy, B: Copy, R>(a: &[A], b: &[B], out: &mut Vec<R>, f: impl Fn(A, B) -> R) {
    let pairs = a.iter().zip(&b[..a.len()]);
    let write = writer(
        #[inline(always)]
        |slots: &mut [MaybeUninit<R>]| {
            for (slot, (&a, &b)) in slots.iter_mut().zip(pairs) {
                slot.write(f(a, b));
            }
        },
    );
    // SAFETY: there is a pair for each slot.
    unsafe { append(out, a.len(), write) }
}

/// Appends `f` of each value whose bit in `words` is set, and `absent` for the others.
#[inline(always)]
pub fn map_present<A: Copy, R: Copy>(
    values: &[A],
    mut words: impl Iterator<Item = u64>,
    out: &mut Vec<R>,
    absent: R,
    f: impl Fn(A) -> R,
) {
    #[inline(always)]
    fn run<A: Copy, R: Copy>(slots: &mut [MaybeUninit<R>], values: &[A], word: u64, absent: R, f: &impl Fn(A) -> R) {
        for (at, (slot, &value)) in slots.iter_mut().zip(values).enumerate() {
            slot.write(if word >> at & 1 == 1 { f(value) } else { absent });
        }
    }
    let write = writer(
        #[inline(always)]
        |slots: &mut [MaybeUninit<R>]| {
            let ((whole, last), (runs, rest)) = (slots.as_chunks_mut::<64>(), values.as_chunks::<64>());
            for (slots, values) in whole.iter_mut().zip(runs) {
                run(slots, values, words.next().unwrap_or(0), absent, &f);
            }
            run(last, rest, words.next().unwrap_or(0), absent, &f);
        },
    );
    // SAFETY: there is a value for each slot.
    unsafe { append(out, values.len(), write) }
}

/// Appends `yes` where `test` holds of the condition, and `no` elsewhere.
#[inline(always)]
pub fn choose<C: Copy, T: Copy>(conditions: &[C], test: impl Fn(C) -> bool, [yes, no]: [&[T]; 2], out: &mut Vec<T>) {
    let rows = conditions.iter().zip(&yes[..conditions.len()]).zip(&no[..conditions.len()]);
    let write = writer(
        #[inline(always)]
        |slots: &mut [MaybeUninit<T>]| {
            for (slot, ((&condition, &yes), &no)) in slots.iter_mut().zip(rows) {
                slot.write(select_unpredictable(test(condition), yes, no));
            }
        },
    );
    // SAFETY: there is a row for each slot.
    unsafe { append(out, conditions.len(), write) }
}

/// Makes a closure one that is called once. Any other kind is called through a shim, which may stay out of line.
#[inline(always)]
fn writer<T, F: FnOnce(&mut [MaybeUninit<T>])>(write: F) -> F {
    write
}

/// `Vec::extend` may call out of line, and so lose the instruction set.
///
/// # Safety
/// `write` must initialise all the `count` slots that it is given.
#[inline(always)]
unsafe fn append<T>(out: &mut Vec<T>, count: usize, write: impl FnOnce(&mut [MaybeUninit<T>])) {
    out.reserve(count);
    let slots = &mut out.spare_capacity_mut()[..count];
    vectorised(
        #[inline(always)]
        move || write(slots),
    );
    // SAFETY: as the caller promises.
    unsafe { out.set_len(out.len() + count) };
}

/// How many values `test` holds for.
#[inline(always)]
pub fn count<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> usize {
    vectorised(
        #[inline(always)]
        || values.iter().map(|&value| usize::from(test(value))).sum(),
    )
}

/// How many pairs `test` holds for.
#[inline(always)]
pub fn count_pairs(a: &[f64], b: &[f64], test: impl Fn(f64, f64) -> bool) -> usize {
    if let (&[a], &[b]) = (a, b) {
        return test(a, b).into();
    }
    vectorised(
        #[inline(always)]
        || a.iter().zip(b).map(|(&a, &b)| usize::from(test(a, b))).sum(),
    )
}

/// Appends a word for each 64 values, whose bits, lowest first, say which of them `test` holds for.
#[inline(always)]
pub fn bits<T: Copy>(values: &[T], out: &mut Vec<u64>, test: impl Fn(T) -> bool) {
    #[inline(always)]
    fn word<T: Copy>(values: &[T], test: &impl Fn(T) -> bool) -> u64 {
        let mut word = 0;
        for (at, &value) in values.iter().enumerate() {
            word |= u64::from(test(value)) << at;
        }
        word
    }
    let (whole, rest) = values.as_chunks::<64>();
    vectorised(
        #[inline(always)]
        || {
            for values in whole {
                out.push(word(values, &test));
            }
        },
    );
    out.extend((!rest.is_empty()).then(|| word(rest, &test)));
}

/// Calls `visit` with the position of each bit that is set.
#[inline(always)]
pub fn for_each_bit(words: impl IntoIterator<Item = u64>, mut visit: impl FnMut(usize)) {
    for (at, mut word) in words.into_iter().enumerate() {
        while word != 0 {
            visit(at * 64 + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}

/// The low bits of a whole number of less than 51 bits, in one vector instruction where `as` takes many. NaN and
/// negative numbers give something above 2^51.
#[inline(always)]
pub fn whole_bits(x: f64) -> u64 {
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits())
}
