//! How many workers, and how much memory for their tests, fit within the system's limits.

use std::sync::{LazyLock, OnceLock};

use super::MIB;
use crate::platform::{self, MemoryLimit};

/// Address space only: pages are touched as a script recurses. Unoptimised frames are far larger.
const FULL_STACK: usize = if cfg!(debug_assertions) { 1024 * MIB } else { 256 * MIB };
/// Left free for code that does not call `descend`: a library, or one long chain of operators.
pub const STACK_MARGIN: usize = FULL_STACK / 8;
/// How much of its stack a worker uses at the limit of nested calls.
const USED_STACK: usize = 64 * MIB;

/// What each attempt may use without asking. A run of small tests so never reads its cgroup.
pub const FREE_MEMORY: usize = 4 * MIB;
/// The addresses of Lab's own code, data and lesser threads, and of the allocator's spare room.
const OWN_ADDRESSES: usize = 128 * MIB;
const OWN_MEMORY: usize = 32 * MIB;
/// Memory is counted after it is allocated, and a value that doubles is held three times meanwhile.
const MEMORY_PER_BYTE: usize = 3;
/// The addresses of small values also stay reserved after they are freed.
const ADDRESSES_PER_BYTE: usize = MEMORY_PER_BYTE + 1;

static WORKERS: OnceLock<Workers> = OnceLock::new();
static SHARED_MEMORY: LazyLock<Option<SharedMemory>> = LazyLock::new(|| {
    SharedMemory::within(platform::address_limit(), platform::container_limit(), workers())
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Workers {
    count: usize,
    stack_size: usize,
}

/// What all attempts may use together, beyond their [`FREE_MEMORY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedMemory {
    pub bytes: usize,
    pub limit: MemoryLimit,
}

/// Sizes the run for `wanted` workers, and gives how many of them fit. Call it before the first
/// worker starts; without it, the run is sized for one.
pub fn fit_workers(wanted: usize) -> usize {
    WORKERS.get_or_init(|| Workers::within(platform::address_limit(), wanted)).count
}

fn workers() -> Workers {
    WORKERS.get().copied().unwrap_or_else(|| Workers::within(platform::address_limit(), 1))
}

pub fn stack_size() -> usize {
    workers().stack_size
}

/// `None` where the system sets no limit.
pub fn shared_memory() -> Option<SharedMemory> {
    *SHARED_MEMORY
}

impl Workers {
    /// Stacks get at most half of the addresses. They shrink only if that has no room for two.
    fn within(address_limit: Option<MemoryLimit>, wanted: usize) -> Self {
        let for_stacks = address_limit.map_or(usize::MAX, |limit| limit.bytes / 2);
        let stack_size = (for_stacks / 2).clamp(2 * STACK_MARGIN, FULL_STACK);
        Self { count: wanted.min(for_stacks / stack_size).max(1), stack_size }
    }
}

impl SharedMemory {
    fn within(
        address_limit: Option<MemoryLimit>,
        container_limit: Option<MemoryLimit>,
        workers: Workers,
    ) -> Option<Self> {
        let share = |limit: MemoryLimit, own: usize, stacks: usize, cost_per_byte: usize| {
            let for_values = limit.bytes.saturating_sub(own + stacks) / cost_per_byte;
            // Few attempts use all their free memory, so many workers do not take more than half.
            let free = (workers.count * FREE_MEMORY).min(for_values / 2);
            Self { bytes: for_values - free, limit }
        };
        let stacks = workers.count * workers.stack_size;
        let by_addresses =
            address_limit.map(|limit| share(limit, OWN_ADDRESSES, stacks, ADDRESSES_PER_BYTE));
        let by_container = container_limit.map(|limit| {
            let used_stacks = (workers.count * USED_STACK).min(limit.bytes / 4);
            share(limit, OWN_MEMORY, used_stacks, MEMORY_PER_BYTE)
        });
        by_addresses.into_iter().chain(by_container).min_by_key(|shared| shared.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(bytes: usize, name: &'static str) -> Option<MemoryLimit> {
        Some(MemoryLimit { bytes, name })
    }

    #[test]
    fn stacks_take_no_more_than_half_of_the_addresses() {
        let fit = |bytes, wanted| Workers::within(limit(bytes, ""), wanted);
        assert_eq!(Workers::within(None, 500), Workers { count: 500, stack_size: FULL_STACK });
        assert_eq!(fit(8 * FULL_STACK, 500), Workers { count: 4, stack_size: FULL_STACK });
        assert_eq!(fit(8 * FULL_STACK, 3).count, 3);
        assert_eq!(fit(2 * FULL_STACK, 3), Workers { count: 2, stack_size: FULL_STACK / 2 });
        assert_eq!(fit(0, 3), Workers { count: 1, stack_size: 2 * STACK_MARGIN });
    }

    #[test]
    fn the_tighter_limit_sizes_the_shared_memory() {
        let workers = Workers { count: 2, stack_size: 256 * MIB };
        let shared = |addresses, container| {
            let shared = SharedMemory::within(addresses, container, workers)?;
            Some((shared.bytes / MIB, shared.limit.name))
        };
        assert_eq!(shared(None, None), None);
        assert_eq!(shared(limit(2048 * MIB, "a"), None), Some((344, "a")));
        assert_eq!(shared(limit(2048 * MIB, "a"), limit(2048 * MIB, "c")), Some((344, "a")));
        assert_eq!(shared(limit(2048 * MIB, "a"), limit(512 * MIB, "c")), Some((109, "c")));
        assert_eq!(shared(None, limit(MIB, "c")), Some((0, "c")));
    }
}
