# Sourced after toolchain.sh. LLVM for AArch64, and ways to build and run AArch64 programs on x86-64.

# The processor of Graviton 2 and Ampere Altra. QEMU's default would spend its time on pointer authentication.
qemu_cpu=${QEMU_CPU:-neoverse-n1}

# Sets llvm to a folder that has libLLVM.so.22 and its licence. It needs `use_toolchain aarch64`.
#
# Debian's own libLLVM needs a new glibc and several other libraries. So the parts that anygpu calls are linked anew,
# from Debian's static libraries.
use_aarch64_llvm() {
  local symbols=(LLVMInitializeAMDGPU{TargetInfo,TargetMC,Disassembler})
  symbols+=(LLVMInitialize{AArch64,NVPTX}{TargetInfo,Target,TargetMC,AsmPrinter})
  mapfile -t -O ${#symbols[@]} symbols < <(grep -oP '= \KLLVM\w+' "$repo/crates/llvm/src/api.rs")
  llvm=$tools/llvm-aarch64-$({ echo "${symbols[@]}" && cat "$repo/packaging/llvm-gaps.c"; } | sha256sum | cut -c-8)
  once "$llvm" link_llvm "${symbols[@]}"
}

link_llvm() {
  local debian=$llvm/debian
  "$repo/scripts/debian-unpack" --arch arm64 bookworm-security "$debian" llvm-22-dev
  echo "{ global: $(printf '%s; ' "$@") local: *; };" >"$debian/exports"
  "$gcc-g++" -shared -s -O2 -fPIC -fno-builtin -static-libstdc++ -o "$llvm/libLLVM.so.22" \
    -Wl,--gc-sections,--no-undefined,-z,relro,--version-script="$debian/exports" "${@/#/-Wl,--require-defined=}" \
    -x c "$repo/packaging/llvm-gaps.c" -x none \
    -Wl,--start-group "$debian"/usr/lib/llvm-22/lib/libLLVM*.a -Wl,--end-group -pthread -ldl
  {
    echo "libLLVM.so.22 is linked from parts of Debian's build of LLVM (https://llvm.org), whose notice follows."
    echo "It also has parts of GCC's libstdc++, as the GCC Runtime Library Exception allows."
    echo
    cat "$debian/usr/share/doc/llvm-22-dev/copyright" "$repo/LICENSE-APACHE"
  } >"$llvm/LICENSE-LLVM.txt"
  rm -rf "$debian"
}

# usage: emulated COMMAND...
# Runs COMMAND in namespaces of its own, in which the kernel hands AArch64 programs to QEMU. That needs Linux 6.7.
emulated() {
  local qemu=$tools/qemu
  # This release's QEMU is linked statically, so LD_AUDIT does not reach it.
  once "$qemu" "$repo/scripts/debian-unpack" trixie "$qemu" qemu-user
  local elf='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
  local mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
  QEMU_CPU=$qemu_cpu unshare --user --map-root-user --mount bash -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    printf %s "$0" >/proc/sys/fs/binfmt_misc/register
    exec "$@"' ":aarch64:M::$elf:$mask:$qemu/usr/bin/qemu-aarch64:PF" "$@"
}

# Builds anygpu, unless E2E_ANYGPU names one. Sets the variables with which tests build and run AArch64 programs.
prepare_aarch64_tests() {
  use_toolchain aarch64
  use_aarch64_llvm
  if [[ -z ${E2E_ANYGPU-} ]]; then
    cargo build --release --locked --target "$triple" --package anygpu
    export E2E_ANYGPU=$target/$triple/release/anygpu
  fi
  unset RUSTC

  export QEMU_LD_PREFIX=$tools/system-aarch64
  once "$QEMU_LD_PREFIX" lay_out_oldest_system "$QEMU_LD_PREFIX"
  export ANYGPU_LLVM=$llvm/libLLVM.so.22 ANYGPU_CPU=neon E2E_SLOWDOWN=20
  # A program is found by its own sources, which do not show the time limits that it was built with.
  E2E_PROGRAMS=$dev_cache/programs-aarch64/$(cat "$repo/packaging/patience.h" - <<<$E2E_SLOWDOWN | sha256sum | cut -c-8)
  export E2E_PROGRAMS

  # scripts/hipcc takes this one for a ROCm's. It links against anygpu's own libamdhip64.
  "$repo/scripts/hipcc" --version >/dev/null
  local audit_library hipcc
  audit_library=$(emulated "$E2E_ANYGPU" env --gpu mi300x | cat - <(echo 'printf %s "$LD_AUDIT"') | bash)
  hipcc=("$repo/scripts/hipcc" --target=aarch64-conda-linux-gnu --gcc-toolchain="$tools/gcc-aarch64" --sysroot="$sysroot"
    -include "$repo/packaging/patience.h" -DSLOWDOWN="$E2E_SLOWDOWN" -fuse-ld=lld -L"${audit_library%/*}" -pthread -ldl)
  export ROCM_PATH=$target/$triple/rocm
  mkdir -p "$ROCM_PATH/bin"
  printf '#!/usr/bin/env bash\nROCM_PATH= exec %s "$@"\n' "${hipcc[*]@Q}" >"$ROCM_PATH/bin/hipcc"
  chmod +x "$ROCM_PATH/bin/hipcc"
}
