//! Memory straight from the kernel, so that what is resident is what was touched and not given back.
#![allow(unsafe_code, reason = "giving pages back and prefetching have no safe form")]

use std::alloc::{Layout, handle_alloc_error};
use std::ops::{Deref, DerefMut, Range};

use memmap2::{MmapMut, UncheckedAdvice};

/// A multiple of the page size of every system that we run on.
const RELEASE_ALIGNMENT: usize = 64 << 10;

/// Zeroed bytes that cost nothing until they are touched.
pub(crate) struct Pages(MmapMut);

impl Pages {
    pub fn new(len: usize) -> Self {
        let map = MmapMut::map_anon(len);
        Self(map.unwrap_or_else(|_| handle_alloc_error(Layout::new::<[u8; RELEASE_ALIGNMENT]>())))
    }

    /// Asks for huge pages under the first `len` bytes: random access then rarely misses the TLB.
    pub fn prefer_huge(self, len: usize) -> Self {
        // Only advice: a kernel without huge pages refuses it, and nothing else changes.
        #[cfg(target_os = "linux")]
        let _ = self.0.advise_range(memmap2::Advice::HugePage, 0, len);
        let _ = len;
        self
    }

    /// Gives back the whole pages inside `range`. Their contents are then unspecified.
    pub fn release(&mut self, range: Range<usize>) {
        let start = range.start.next_multiple_of(RELEASE_ALIGNMENT);
        let end = range.end.min(self.len()) / RELEASE_ALIGNMENT * RELEASE_ALIGNMENT;
        if start < end {
            // SAFETY: the range is inside the map, and `&mut self` shows that none of it is
            // borrowed. The call fails only on locked memory, which is meant to stay.
            let _ = unsafe {
                self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start)
            };
        }
    }
}

impl Deref for Pages {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Pages {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Starts loading a cache line, so that the misses of a whole batch overlap.
#[inline]
pub(crate) fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch is a hint. It never faults, whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
