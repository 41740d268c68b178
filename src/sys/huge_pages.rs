//! The size of a transparent huge page.

use std::sync::LazyLock;

/// 2M where a page is 4K, and 512M on arm64 with 64K pages. One page in a kernel without them.
pub fn size() -> usize {
    static SIZE: LazyLock<usize> = LazyLock::new(|| {
        let text = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
        text.ok().and_then(|text| text.trim().parse().ok()).unwrap_or_else(rustix::param::page_size)
    });
    *SIZE
}
