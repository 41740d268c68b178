#!/usr/bin/env bash
# The guest arm64-64k: Linux 6.12 with 64K pages, as on NVIDIA's Grace. Debian ships no such kernel.
set -euo pipefail
# shellcheck source=scripts/lab/debian.sh
. "$(dirname "$0")/debian.sh"

require aarch64-linux-gnu-gcc:'gcc-aarch64-linux-gnu and libc6-dev-arm64-cross' \
    bc:bc bison:bison flex:flex make:make qemu-system-aarch64:qemu-system-arm

# The tests compile aiobench for this guest.
target=aarch64-unknown-linux-gnu
[[ -d $(rustc --print target-libdir --target $target) ]] || quietly rustup target add $target

use_debian arm64
add_basics libc6
unpack linux-source-6.12
tar -xf "$tree/usr/src/linux-source-6.12.tar.xz" -C "$work"
cd "$work/linux-source-6.12"
# /proc/self/io needs TASKSTATS and so NET, which does not link without INET.
printf 'CONFIG_%s=y\n' >"$work/wanted" \
    ARM64_64K_PAGES ARM64_VA_BITS_48 TRANSPARENT_HUGEPAGE TRANSPARENT_HUGEPAGE_MADVISE NUMA \
    BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT DEVTMPFS TMPFS HIGH_RES_TIMERS \
    PCI PCI_MSI PCI_HOST_GENERIC BLK_DEV_NVME EXT4_FS \
    SERIAL_AMBA_PL011 SERIAL_AMBA_PL011_CONSOLE VIRTIO_MENU VIRTIO_PCI VIRTIO_CONSOLE \
    NET INET UNIX TASKSTATS TASK_XACCT TASK_IO_ACCOUNTING TASK_DELAY_ACCT CGROUPS MEMCG
export ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-
quietly make allnoconfig KCONFIG_ALLCONFIG="$work/wanted"
! grep -vxFf .config "$work/wanted" || fail "the kernel did not take the settings above"
quietly make -j "$(nproc)" Image
cp arch/arm64/boot/Image "$work/guest/kernel"
pack
