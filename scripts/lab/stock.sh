#!/usr/bin/env bash
# The guests linux-6.1 and linux-6.12: Debian's kernel, and the tools that build storage on it.
set -euo pipefail
# shellcheck source=scripts/lab/debian.sh
. "$(dirname "$0")/debian.sh"

use_debian amd64
add_basics btrfs-progs cryptsetup-bin lvm2 mdadm nfs-kernel-server xfsprogs
add bin cryptsetup exportfs integritysetup lvm mdadm mkfs.btrfs mkfs.xfs rpc.mountd
case $2 in
    linux-6.1) unpack_kernel linux-image-amd64 ;;
    linux-6.12) unpack_kernel linux-image-6.12-amd64 ;;
esac
add_modules btrfs xfs overlay loop nfsd nfsv4 nvme-tcp nvmet-tcp \
    raid0 raid1 raid456 dm-raid dm-crypt dm-integrity aesni-intel ecb xts
pack
