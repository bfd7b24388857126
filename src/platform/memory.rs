//! The limits that the system puts on this process's memory.

use std::fs;
use std::path::Path;

use mimalloc::sys;

/// A cgroup of version 1 has no word for "unlimited", and gives a number above this.
const UNLIMITED: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryLimit {
    pub bytes: usize,
    /// What the user knows it as.
    pub name: &'static str,
}

/// The lower of `ulimit -v` and `ulimit -d`. Both count memory that is mapped and never used.
pub fn address_limit() -> Option<MemoryLimit> {
    let read = |(resource, name)| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to one valid structure.
        let is_set = unsafe { libc::getrlimit(resource, &mut limit) } == 0
            && limit.rlim_cur != libc::RLIM_INFINITY;
        let bytes = usize::try_from(limit.rlim_cur).ok().filter(|_| is_set)?;
        Some(MemoryLimit { bytes, name })
    };
    let resources = [(libc::RLIMIT_AS, "ulimit -v"), (libc::RLIMIT_DATA, "ulimit -d")];
    resources.into_iter().filter_map(read).min_by_key(|limit| limit.bytes)
}

/// The limit of the process's cgroup, which counts only the memory in use.
pub fn container_limit() -> Option<MemoryLimit> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let bytes = cgroup_limit(&memberships, Path::new("/sys/fs/cgroup"))?;
    Some(MemoryLimit { bytes: bytes.try_into().ok()?, name: "the container's limit" })
}

/// The lowest limit of the listed groups and the groups above them. A container may have its own
/// group mounted as the top one, so a group whose folder is missing is passed over.
fn cgroup_limit(memberships: &str, mount: &Path) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (top, file) = if controllers.is_empty() {
            (mount.to_owned(), "memory.max")
        } else if controllers.split(',').any(|name| name == "memory") {
            (mount.join("memory"), "memory.limit_in_bytes")
        } else {
            return None;
        };
        let read = |group| fs::read_to_string(top.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    memberships.lines().filter_map(limit_of).min().filter(|&bytes| bytes < UNLIMITED)
}

/// Under an address limit, keeps the allocators from reserving it: mimalloc would take 1 GiB at
/// the first allocation, which comes before `main`, and glibc 64 MiB for each thread.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn reserve_sparingly() {
        if address_limit().is_none() {
            return;
        }
        // SAFETY: the calls take no pointer, and no other thread exists yet.
        unsafe {
            // In KiB. A block outside the arenas gives its addresses back when it is freed.
            sys::mi_option_set(sys::mi_option_arena_reserve, 32 * 1024);
            sys::mi_option_set(sys::mi_option_arena_max_object_size, 4 * 1024);
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
    reserve_sparingly
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_group_and_those_above_it_holds() {
        let mount = std::env::temp_dir().join(format!("lab-cgroups-{}", std::process::id()));
        for (file, text) in [
            ("pod/memory.max", "2000\n"),
            ("pod/free/memory.max", "max\n"),
            ("pod/small:1/memory.max", "1000\n"),
            ("free/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/job/memory.limit_in_bytes", "3000\n"),
        ] {
            fs::create_dir_all(mount.join(file).parent().unwrap()).unwrap();
            fs::write(mount.join(file), text).unwrap();
        }
        for (memberships, limit) in [
            ("0::/pod/free\n", Some(2000)),
            ("0::/pod/small:1\n", Some(1000)),
            ("0::/free\n", None),
            ("5:cpu:/pod\n4:memory:/job/step\n0::/\n", Some(3000)),
            ("4:cpu,memory:/job\n", Some(3000)),
            ("4:memory:/\n", None),
            ("", None),
        ] {
            assert_eq!(cgroup_limit(memberships, &mount), limit, "{memberships}");
        }
        for memberships in ["0::/\n", "0::/docker/1f\n"] {
            assert_eq!(cgroup_limit(memberships, &mount.join("pod")), Some(2000));
        }
        fs::remove_dir_all(mount).unwrap();
    }
}
