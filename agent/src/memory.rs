//! The gateway's memory, of which queries and transforms may each take a share.

use rustix::process::{Resource, getrlimit};

/// The bytes installed, or a lower limit that the agent runs under.
pub fn total() -> u64 {
    let machine = rustix::system::sysinfo();
    let installed = u128::from(machine.totalram) * u128::from(machine.mem_unit);
    let allowed = getrlimit(Resource::Data).current.unwrap_or(u64::MAX);
    allowed.min(installed.try_into().unwrap_or(u64::MAX))
}
