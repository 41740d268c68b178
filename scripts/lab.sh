#!/usr/bin/env bash
# Prepares the lab's guests and runs its tests. See docs/lab.md.
set -euo pipefail
cd "$(dirname "$0")/.."

core=(linux-6.1 linux-6.12)
lab=${AIOBENCH_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/aiobench-lab}

# A guest is built again only when the scripts that built it have changed.
prepare() {
    local guest recipe niceness checksum work
    for guest; do
        case $guest in
            linux-6.1 | linux-6.12) recipe=scripts/lab/stock.sh niceness=0 ;;
            zfs | arm64-64k) recipe=scripts/lab/$guest.sh niceness=10 ;; # They compile for minutes.
            *)
                echo "error: there is no guest '$guest'; choose from ${core[*]} zfs arm64-64k" >&2
                exit 2
                ;;
        esac
        checksum=$(cat scripts/lab/debian.sh "$recipe" | cksum)
        [[ $(cat "$lab/$guest/checksum" 2>/dev/null) != "$checksum" ]] || continue
        echo "Preparing $guest in $lab" >&2
        mkdir -p "$lab"
        work=$(mktemp -d "$(realpath "$lab")/building.XXXXXX")
        # shellcheck disable=SC2064 # The folder's name is wanted now.
        trap "rm -rf ${work@Q}" EXIT
        mkdir "$work/guest"
        nice -n "$niceness" "$recipe" "$work" "$guest"
        echo "$checksum" >"$work/guest/checksum"
        rm -rf "${lab:?}/$guest"
        mv "$work/guest" "$lab/$guest"
        rm -rf "$work"
    done
}

case ${1:-} in
    -h | --help)
        echo "usage: scripts/lab.sh [TEST]...           prepare every guest, and run the tests"
        echo "       scripts/lab.sh prepare [GUEST]...  only prepare [default: ${core[*]}]"
        ;;
    prepare)
        shift
        [[ $# -gt 0 ]] || set -- "${core[@]}"
        prepare "$@"
        ;;
    *)
        prepare "${core[@]}" zfs arm64-64k
        cargo test --test lab -- --include-ignored "$@"
        ;;
esac
