# shellcheck shell=bash
# Sourced by cross/build. Gets what cross-compiling needs, and defines `cross_compile TARGET ARGS…`.
#
# Zig links against an old glibc, so one binary serves Debian 10 and later. glibc, not musl: on
# 32-bit musl, Rust cannot read the clock after January 2038.

GLIBC=2.28
tools=${XDG_CACHE_HOME:-$HOME/.cache}/millrace-cross

if [ ! -x "$tools/zig/bin/cargo-zigbuild" ]; then
    python3 -m venv "$tools/zig"
    "$tools/zig/bin/pip" install --quiet ziglang==0.15.2 cargo-zigbuild==0.24.1
fi

has_standard_library() {
    [ -d "$(rustc --print target-libdir --target "$1")" ] || rustup target add "$1" 2>/dev/null
}

# Prints the folder that holds the standard library's source for this very compiler.
standard_library_source() {
    local version root
    version=$(rustc --version | cut -d' ' -f2)
    root=$(rustc --print sysroot)
    if [ ! -d "$root/lib/rustlib/src" ]; then
        root=$tools/rust-src-$version
        [ -d "$root/lib/rustlib/src" ] ||
            micromamba create --quiet --yes --no-deps --prefix "$root" \
                --channel conda-forge "rust-src=$version" >&2 || {
            echo "No standard library for this target: install rustup, or micromamba." >&2
            return 1
        }
    fi
    echo "$root/lib/rustlib/src/rust/library"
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
        __CARGO_TESTS_ONLY_SRC_ROOT=$(standard_library_source) || exit
        export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT
        set -- "$@" -Zbuild-std=std,panic_unwind
    fi
    cargo zigbuild --locked --package millrace --target "$target.$GLIBC" "$@"
)
