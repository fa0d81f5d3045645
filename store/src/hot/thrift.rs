//! What keeps a series of small sled databases cheap. Without it they take three times the memory.

use std::num::NonZeroU64;

use rustix::thread::set_current_timer_slack;

/// sled's first flush starts seven threads, and each wakes every second to find nothing to do. They
/// inherit the kernel's leave to end a timed wait late. Work still wakes them at once.
pub fn with_sleepy_threads<T>(flush: impl FnOnce() -> T) -> T {
    const FOUR_SECONDS: Option<NonZeroU64> = NonZeroU64::new(4_000_000_000);
    let _ = set_current_timer_slack(FOUR_SECONDS);
    let outcome = flush();
    let _ = set_current_timer_slack(None);
    outcome
}

/// Left to itself, sled frees its buffers and old pages megabytes late.
pub fn free_garbage() {
    // Garbage is freed two epochs after it was made, and each flush begins one. It includes work
    // that sled has put off, which panics on a disk that fails.
    let _ = std::panic::catch_unwind(|| (0..3).for_each(|_| crossbeam_epoch::pin().flush()));
}

/// Each database has 6 MiB of page tables, nearly all of it never touched. Once the first have been
/// freed, glibc would take the next from the heap and zero them, which makes them resident.
pub fn keep_large_blocks_mapped() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: it takes no pointers, and glibc changes the setting under its own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}
