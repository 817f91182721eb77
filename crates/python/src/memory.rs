//! The allocator. Fresh pages take about as long to get as to fill, so freed ones are only offered back to the system,
//! which takes them when it has a use for them. Until then, the next call can have them.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel};

use mimalloc::MiMalloc;
use mimalloc::sys::{mi_free, mi_option_purge_decommits as RETURNS_PAGES};

/// mimalloc unmaps a block this large at once, so the latest is kept here.
const HUGE: usize = 256 << 20;
/// A multiple of every system's page size.
const PAGE: usize = 64 << 10;

struct Recycler(AtomicPtr<u8>);

#[global_allocator]
static ALLOCATOR: Recycler = Recycler(AtomicPtr::new(null_mut()));

pub fn recycle(is_on: bool) {
    mimalloc::option_set_enabled(RETURNS_PAGES, !(is_on && cfg!(target_os = "linux")));
}

// SAFETY: every block is mimalloc's. The spare has one owner at a time, and is
// handed out only if it suits the layout.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let spare = if layout.size() < HUGE { null_mut() } else { self.0.swap(null_mut(), AcqRel) };
        // SAFETY: the caller's layout is valid, and a spare is a live block.
        unsafe {
            if !spare.is_null() {
                let fits = (layout.size()..2 * layout.size()).contains(&mimalloc::usable_size(spare));
                if fits && spare.addr().is_multiple_of(layout.align()) {
                    return spare;
                }
                mi_free(spare.cast());
            }
            MiMalloc.alloc(layout)
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller has given the block up, so what its inner pages hold may be lost.
        unsafe {
            #[cfg(target_os = "linux")]
            if layout.size() >= HUGE && !mimalloc::option_is_enabled(RETURNS_PAGES) {
                let inner = block.add(block.align_offset(PAGE)).cast();
                if libc::madvise(inner, (layout.size() - PAGE) / PAGE * PAGE, libc::MADV_FREE) == 0 {
                    return mi_free(self.0.swap(block, AcqRel).cast());
                }
            }
            MiMalloc.dealloc(block, layout);
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}
