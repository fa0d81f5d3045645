# shellcheck shell=bash
# Sourced by cross/build. Gets what cross-compiling needs, and defines `cross_compile TARGET ARGS…`.
#
# Zig links against an old glibc, so one binary serves Debian 10 and later. glibc, not musl: on
# 32-bit musl, Rust cannot read the clock after January 2038.

GLIBC=2.28
tools=${XDG_CACHE_HOME:-$HOME/.cache}/millrace-cross

[ -x "$tools/zig/bin/pip" ] || python3 -m venv "$tools/zig"
"$tools/zig/bin/pip" install --quiet --disable-pip-version-check ziglang==0.17.1 cargo-zigbuild==0.25.1

has_standard_library() {
    [ -d "$(rustc --print target-libdir --target "$1")" ] || rustup target add "$1" 2>/dev/null
}

cross_compile() (
    target=$1
    shift
    PATH=$tools/zig/bin:$PATH
    # Unwind tables are then kept only for the functions that a panic can pass through.
    compact='-C force-unwind-tables=no'
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS=$compact
    # Thumb-2, which every ARMv7 has, makes the code about a quarter smaller.
    export CARGO_TARGET_ARMV7_UNKNOWN_LINUX_GNUEABIHF_RUSTFLAGS="$compact -C target-feature=+thumb-mode"
    if ! has_standard_library "$target"; then
        [ -d "$(rustc --print sysroot)/lib/rustlib/src" ] || rustup component add rust-src || exit
        export RUSTC_BOOTSTRAP=1
        set -- "$@" -Zbuild-std=std,panic_unwind
    fi
    cargo zigbuild --locked --package millrace --target "$target.$GLIBC" "$@"
)
