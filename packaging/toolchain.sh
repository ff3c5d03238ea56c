# Sourced after scripts/common.sh. Compilers whose output runs on either CPU, and on an old glibc.

# The oldest glibc that a release runs on. PyTorch's wheels ask for the same.
oldest_glibc=2.28
tools=$dev_cache/release

# usage: once FOLDER COMMAND...
# Has COMMAND fill FOLDER, unless it has done so before.
once() {
  locked "release-${1##*/}" fill_once "$@"
}

fill_once() {
  [[ ! -e $1/ready ]] || return 0
  echo "preparing $1" >&2
  rm -rf "$1"
  "${@:2}" >&2
  touch "$1/ready"
}

# usage: conda_install FOLDER PACKAGE...
conda_install() {
  hash micromamba 2>/dev/null || die "this needs micromamba" "see https://mamba.readthedocs.io"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

# usage: use_toolchain ARCH
# Sets triple, sysroot, platform (conda's name for ARCH) and gcc (the prefix of GCC's commands).
# `cargo --target $triple` then links with them.
use_toolchain() {
  local arch=$1
  [[ $(uname -m) == x86_64 ]] || die "releases are built on x86-64, for both CPUs"
  case $arch in
  x86_64) platform=linux-64 ;;
  aarch64) platform=linux-aarch64 ;;
  *) die "anygpu runs on x86_64 and aarch64, not on $arch" ;;
  esac
  local folder=$tools/gcc-$arch
  once "$folder" install_gcc "$folder" "$platform"
  triple=$arch-unknown-linux-gnu
  gcc=$folder/bin/$arch-conda-linux-gnu
  sysroot=$folder/$arch-conda-linux-gnu/sysroot

  local name=${triple//-/_}
  export "CARGO_TARGET_${name^^}_LINKER=$gcc-gcc" "CC_$name=$gcc-gcc" "AR_$name=$gcc-ar"
  if [[ ! -d $("${RUSTC:-rustc}" --print target-libdir --target "$triple") ]]; then
    local rust=$tools/rust-$(rustc --version | cut -d' ' -f2)-$arch
    once "$rust" build_standard_library "$rust"
    export RUSTC=$rust/bin/rustc
  fi
}

install_gcc() {
  conda_install "$1" "gxx_impl_$2=15.2" "sysroot_$2=$oldest_glibc"
  # All that this file does is to put the compiler's own folder on every program's search path.
  rm "$1"/lib/gcc/*/*/specs
}

# Stands in for `rustup target add`, where that cannot be had.
build_standard_library() {
  local folder=$1 root libraries=$1/lib/rustlib/$triple/lib
  root=$(rustc --print sysroot)
  conda_install "$folder/source" --no-deps "rust-src=$(rustc --version | cut -d' ' -f2)"
  RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes" \
    cargo build --quiet --release --locked --features backtrace --target "$triple" --target-dir "$folder/build" \
    --manifest-path "$folder/source/lib/rustlib/src/rust/library/sysroot/Cargo.toml"
  mkdir -p "$folder/bin" "$libraries"
  cp "$folder/build/$triple"/release/deps/*.{rlib,rmeta} "$libraries"
  printf '#!/usr/bin/env bash\nexec %q --sysroot %q "$@"\n' "$root/bin/rustc" "$folder" >"$folder/bin/rustc"
  chmod +x "$folder/bin/rustc"
  ln -s "$root/share" "$folder"
  ln -s "$root/lib/rustlib/x86_64-unknown-linux-gnu" "$folder/lib/rustlib"
  rm -rf "$folder/source" "$folder/build"
}

# usage: lay_out_oldest_system FOLDER
# The oldest glibc, and GCC's libraries, for the toolchain in use.
lay_out_oldest_system() {
  mkdir -p "$1/lib64"
  ln -s lib64 "$1/lib"
  cp -L "$sysroot"/lib64/{ld-linux*,lib{c,dl,m,pthread,resolv,rt,util}.so.?} "$1/lib64"
  cp -L "$("$gcc-gcc" -print-file-name=libgcc_s.so.1)" "$("$gcc-gcc" -print-file-name=libstdc++.so.6)" "$1/lib64"
}

# Puts maturin and auditwheel first on the path.
use_release_tools() {
  once "$tools/python" install_release_tools
  export PATH=$tools/python/bin:$PATH
}

install_release_tools() {
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install -q --disable-pip-version-check 'maturin>=1.13,<2' 'auditwheel>=6.4'
}
