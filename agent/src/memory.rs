//! The gateway's memory: how much there is, and giving back what the agent no longer needs.

use rustix::process::{Resource, getrlimit};

/// The bytes installed, or a lower limit that the agent runs under.
pub fn total() -> u64 {
    let machine = rustix::system::sysinfo();
    let installed = u128::from(machine.totalram) * u128::from(machine.mem_unit);
    let allowed = getrlimit(Resource::Data).current.unwrap_or(u64::MAX);
    allowed.min(installed.try_into().unwrap_or(u64::MAX))
}

/// glibc otherwise keeps for good the most that any drain, reload or query has needed.
pub fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    #[allow(unsafe_code)]
    // SAFETY: it takes no pointers, and glibc holds each heap's lock while it trims that heap.
    unsafe {
        libc::malloc_trim(0);
    }
}
