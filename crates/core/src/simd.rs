//! Runs a loop with the widest vector instructions that this CPU has.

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
