//! The memory limit that a container or a service manager has set.

use std::fs;
use std::path::Path;

/// The tightest limit on the process's control group and those above it, in bytes.
pub fn memory_limit() -> Option<u64> {
    limit_under(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?)
}

fn limit_under(mount: &Path, memberships: &str) -> Option<u64> {
    let limits = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (hierarchy, file) = match controllers {
            "" => (mount.into(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        // A container may see its own group as the root, under a name that leads nowhere.
        let limits = Path::new(group).ancestors().filter_map(|group| {
            fs::read_to_string(hierarchy.join(group).join(file)).ok()?.trim().parse().ok()
        });
        limits.min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_on_the_way_to_the_root_counts_in_either_version() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("pods/memory.max", "1000\n"),
            ("pods/loose/memory.max", "max\n"),
            ("pods/tight/memory.max", "500\n"),
            ("memory/memory.limit_in_bytes", "2000\n"),
        ] {
            let file = mount.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, limit).unwrap();
        }
        let limit = |memberships| limit_under(mount.path(), memberships);
        assert_eq!(limit("0::/pods/loose\n"), Some(1000));
        assert_eq!(limit("0::/pods/tight\n"), Some(500));
        assert_eq!(limit("5:cpu:/pods\n4:memory:/docker/unseen\n0::/\n"), Some(2000));
        assert_eq!(limit("0::/\n"), None);
    }
}
