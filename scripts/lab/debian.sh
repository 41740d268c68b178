# shellcheck shell=bash
# Builds a guest out of Debian 12's packages, without root and without touching the machine's own.
# A recipe sources this. Its first argument is an empty folder, in whose guest/ it leaves `kernel`
# and `initrd`.

work=$1
tree=$work/tree # The unpacked packages.
root=$work/root # What the guest will see.
mkdir -p "$tree" "$root"/{bin,etc,lib}
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "error: $*" >&2
    exit 1
}

# require PROGRAM:PACKAGE...
require() {
    local pair
    for pair; do
        command -v "${pair%:*}" >/dev/null || fail "${pair%:*} is missing; install ${pair#*:}"
    done
}

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || fail "$1 failed:"$'\n'"$(tail -n 30 "$work/log")"
}

# use_debian ARCHITECTURE: from here on apt has lists of its own, and nothing installed.
use_debian() {
    local mirror keys=/usr/share/keyrings/debian-archive-keyring.gpg
    require apt-get:apt cpio:cpio readelf:binutils xz:xz-utils
    [[ -f $keys ]] || fail "$keys is missing; install debian-archive-keyring"
    # shellcheck disable=SC2016 # apt expands it.
    mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' |
        sed -n 's|/debian/$|/debian|p' | sed -n 1p)}
    [[ $mirror ]] || fail "apt names no Debian mirror; set DEBIAN_MIRROR to the address of one"
    mkdir -p "$work"/apt/{lists/partial,none}
    touch "$work/apt/status"
    cat >"$work/apt/sources.list" <<END
deb [signed-by=$keys] $mirror bookworm main
deb [signed-by=$keys] $mirror-security bookworm-security main
END
    cat >"$work/apt/config" <<END
APT::Architecture "$1";
APT::Architectures { "$1"; };
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Cache "$work/apt";
Dir::Etc::PreferencesParts "$work/apt/none";
Dir::Etc::SourceList "$work/apt/sources.list";
Dir::Etc::SourceParts "$work/apt/none";
Dir::State "$work/apt";
Dir::State::Status "$work/apt/status";
END
    [[ ${2:-} != backports ]] ||
        echo "deb [signed-by=$keys] $mirror bookworm-backports main contrib" >>"$work/apt/sources.list"
    quietly apt-get -c "$work/apt/config" update
}

# The package that a metapackage stands for today.
newest() {
    apt-cache -c "$work/apt/config" depends "$1" | awk '/Depends:/ && !seen++ { print $2 }'
}

unpack() {
    local file
    mkdir "$work/debs"
    quietly env -C "$work/debs" apt-get -c "$work/apt/config" download "$@"
    for file in "$work"/debs/*.deb; do
        dpkg-deb --fsys-tarfile "$file" | tar -x --keep-directory-symlink -C "$tree"
    done
    rm -r "$work/debs"
}

unpack_with_libraries() {
    local libraries
    quietly apt-get -c "$work/apt/config" --simulate install "$@"
    mapfile -t libraries < <(sed -En 's/^Inst ((z?lib)[^ ]*) [^ ]*\(([^ ]*) .*/\1=\3/p' "$work/log" |
        grep -Ev 'perl|python|icu')
    unpack "$@" "${libraries[@]}"
}

# add FOLDER NAME...: copies programs or libraries into that folder of the guest, with all that they link to.
add() {
    local folder=$1 name file libraries
    shift
    for name; do
        [[ ! -e $root/$folder/$name ]] || continue
        file=$(find "$tree" -name "$name" \( -path "*bin/$name" -o -path "*-linux-gnu/$name" \) -print -quit)
        [[ $file ]] || fail "no package holds $name"
        # Some links are absolute, and would lead out of the tree.
        [[ $(readlink "$file") != /* ]] || file=$tree$(readlink "$file")
        cp "$file" "$root/$folder/$name"
        mapfile -t libraries < <(readelf -d "$file" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
        add lib "${libraries[@]}"
    done
}

# add_basics [PACKAGE]...: a shell and ext4's tools. The packages are unpacked along with them.
add_basics() {
    unpack_with_libraries busybox-static e2fsprogs "$@"
    add bin busybox mke2fs
    add lib libgcc_s.so.1 libm.so.6
    cp "$tree/etc/mke2fs.conf" "$root/etc/"
    ln -s lib "$root/lib64"
}

# unpack_kernel METAPACKAGE: sets `release`.
unpack_kernel() {
    local package
    require depmod:kmod
    package=$(newest "$1")
    release=${package#linux-image-}
    unpack "$package"
    [[ ! -d $tree/usr/lib/modules ]] || mv "$tree/usr/lib/modules" "$tree/lib/"
    cp "$tree/boot/vmlinuz-$release" "$work/guest/kernel"
}

# Those that every guest needs are added unasked.
add_modules() {
    local modules=$root/lib/modules/$release
    mkdir -p "$modules"
    depmod -b "$tree" "$release"
    modprobe -C /dev/null -d "$tree" -S "$release" --show-depends \
        -a virtio_pci virtio_console nvme ext4 crc32c_generic "$@" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | xargs -d '\n' cp -t "$modules"
    # Once here is quicker than at each boot of an emulated CPU.
    find "$modules" -name '*.xz' -exec unxz {} +
    cp "$tree/lib/modules/$release"/modules.{order,builtin*} "$modules"
    depmod -b "$root" "$release"
}

pack() {
    (cd "$root" && find . | cpio --quiet --create --format newc --owner 0:0) >"$work/guest/initrd"
}
