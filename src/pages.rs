//! Memory straight from the kernel, so that what is resident is what was touched and not given back.
#![allow(unsafe_code, reason = "giving pages back and steering the caches have no safe form")]

use std::alloc::{Layout, handle_alloc_error};
use std::io;
use std::ops::{Deref, DerefMut, Range};

use memmap2::{MmapMut, MmapOptions, UncheckedAdvice};

/// A multiple of the page size of every system that we run on.
const RELEASE_ALIGNMENT: usize = 64 << 10;
const SMALLEST_PAGE_BYTES: usize = 4 << 10;
pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Zeroed bytes that cost nothing until they are touched.
pub(crate) struct Pages(MmapMut);

impl Pages {
    pub fn new(len: usize) -> Self {
        Self::try_new(len)
            .unwrap_or_else(|_| handle_alloc_error(Layout::new::<[u8; RELEASE_ALIGNMENT]>()))
    }

    /// Fails past a limit on the process's address space or locked memory.
    pub fn try_new(len: usize) -> io::Result<Self> {
        MmapOptions::new().len(len).no_reserve_swap().map_anon().map(Self)
    }

    /// Asks for huge pages under the first `len` bytes: random access then rarely misses the TLB.
    pub fn prefer_huge(&self, len: usize) {
        // Only advice: a kernel without huge pages refuses it, and nothing else changes.
        #[cfg(target_os = "linux")]
        let _ = self.0.advise_range(memmap2::Advice::HugePage, 0, len.min(self.len()));
        let _ = len;
    }

    /// Takes the page faults of `range` now, and leaves its contents as they are.
    pub fn touch(&mut self, range: Range<usize>) {
        for byte in self[range].iter_mut().step_by(SMALLEST_PAGE_BYTES) {
            *byte |= std::hint::black_box(0);
        }
    }

    /// Gives back everything from `start` on, and keeps a huge page from bringing any of it back.
    pub fn release_from(&mut self, start: usize) {
        #[cfg(target_os = "linux")]
        let _ = self.0.advise_range(
            memmap2::Advice::NoHugePage,
            start,
            RELEASE_ALIGNMENT.min(self.len() - start),
        );
        self.release(start..self.len());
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

/// Gives back the free pages in the middle of the heap, which glibc otherwise keeps for ever.
pub(crate) fn release_free_heap() {
    // SAFETY: it takes no pointer, and touches only memory that is free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        nix::libc::malloc_trim(0);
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

/// Copies to memory that is in no cache, and that is not about to be read. A long copy goes around
/// the caches, which spares it from loading every line that it overwrites.
pub(crate) fn copy_to_cold(target: &mut [u8], source: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    if target.len() >= SMALLEST_PAGE_BYTES {
        use std::arch::x86_64::{_mm_sfence, _mm_stream_si128};

        let (head, blocks, tail) = bytemuck::pod_align_to_mut::<u8, wide::u8x16>(target);
        let (first, rest) = source.split_at(head.len());
        let (middle, last) = rest.as_chunks::<16>();
        head.copy_from_slice(first);
        tail.copy_from_slice(last);
        // SAFETY: each block is 16 aligned bytes of `target`, and the fence precedes any use of them.
        unsafe {
            for (block, bytes) in blocks.iter_mut().zip(middle) {
                _mm_stream_si128(std::ptr::from_mut(block).cast(), bytemuck::cast(*bytes));
            }
            _mm_sfence();
        }
        return;
    }
    target.copy_from_slice(source);
}
