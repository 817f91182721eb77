//! How much memory a job may use.

use std::sync::LazyLock;

use samefit_core::Settings;
use sysinfo::System;

/// In bytes: the setting, or else half of what the machine or its container has.
pub fn memory_limit(settings: &Settings) -> u64 {
    static INSTALLED: LazyLock<u64> = LazyLock::new(|| {
        let mut system = System::new();
        system.refresh_memory();
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    settings.memory.unwrap_or_else(|| *INSTALLED / 2)
}
