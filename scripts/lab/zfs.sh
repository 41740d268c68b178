#!/usr/bin/env bash
# The guest zfs: Debian's Linux 6.1, with the OpenZFS of its backports compiled for it.
set -euo pipefail
# shellcheck source=scripts/lab/debian.sh
. "$(dirname "$0")/debian.sh"

require gcc-12:gcc-12 make:make
use_debian amd64 backports
echo 'APT::Default-Release "bookworm-backports";' >"$work/apt/backports"
cat "$work/apt/config" >"$work/apt/stable"
cat "$work/apt/backports" >>"$work/apt/config"
add_basics zfsutils-linux
unpack zfs-dkms
add bin zfs zpool
mv "$work/apt/stable" "$work/apt/config"

unpack_kernel linux-image-amd64
unpack "linux-headers-$release" "linux-headers-${release%-amd64}-common" linux-kbuild-6.1
headers=$tree/usr/src/linux-headers-$release
sed -i "s|/usr/src/|$tree&|" "$headers/Makefile"
# Debugging information would take a third of the time.
sed -i '/^CONFIG_DEBUG_INFO/d' "$headers/include/config/auto.conf"
export LD_LIBRARY_PATH=$work/libelf
mkdir "$LD_LIBRARY_PATH"
unpack libelf1
cp "$tree"/usr/lib/x86_64-linux-gnu/libelf* "$LD_LIBRARY_PATH"

cd "$tree"/usr/src/zfs-*
quietly ./configure --with-config=kernel --disable-dependency-tracking \
    --with-linux="${headers%-amd64}-common" --with-linux-obj="$headers"
quietly make -C module -j "$(nproc)"
find module -name '*.ko' -exec cp -t "$tree/lib/modules/$release/kernel" {} +
add_modules zfs
pack
