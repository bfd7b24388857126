#!/bin/sh
# Installs Lab from a release archive: install.sh PATH_OR_URL
# The archive's checksum must be beside it, as ARCHIVE.sha256. LAB_INSTALL_DIR says where it goes.
set -eu

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

fetch() {
    case $1 in
    http://* | https://*)
        if command -v curl >/dev/null; then curl -fsSL -o "$2" "$1"; else wget -q -O "$2" "$1"; fi
        ;;
    *) cp -- "${1#file://}" "$2" ;;
    esac || fail "cannot get $3"
}

[ $# -eq 1 ] || fail "usage: install.sh PATH_OR_URL_OF_ARCHIVE"
folder=${LAB_INSTALL_DIR:-$HOME/.local/bin}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

fetch "$1" "$work/archive" "the archive"
fetch "$1.sha256" "$work/checksum" "the archive's .sha256 file"
expected=$(awk '{ print tolower($1); exit }' "$work/checksum" | tr -d '\r')
actual=$(sha256sum <"$work/archive" | awk '{ print $1 }')
[ "$expected" = "$actual" ] || fail "the archive's checksum is $actual, not $expected; nothing was installed"

tar -xzf "$work/archive" -C "$work" lab || fail "the archive holds no lab binary"
mkdir -p -- "$folder"
# A rename replaces even a binary that is running.
install -m 755 -- "$work/lab" "$folder/.lab.new"
mv -f -- "$folder/.lab.new" "$folder/lab"
echo "Installed $folder/lab"
case :$PATH: in
*":$folder:"*) ;;
*) echo "Add $folder to your PATH to run it as lab." ;;
esac
