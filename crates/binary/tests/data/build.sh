#!/usr/bin/env bash
# Rebuilds the samples, with clang 22 and nvcc 13. They are kept in git so that `cargo test` needs neither.
set -euo pipefail
cd "$(dirname "$0")"

hip() { clang++-22 -x hip -O2 -nogpuinc -nogpulib --cuda-device-only -c sample.hip "$@"; }
targets=(--offload-arch={gfx11-generic,gfx1100,gfx90a:xnack-})
hip --offload-arch=gfx942:sramecc+:xnack- --no-gpu-bundle-output -mcode-object-version=4 -o sample.hsaco
hip "${targets[@]}" -o plain.hipfb
COMPRESSED_BUNDLE_FORMAT_VERSION=2 hip "${targets[@]}" --offload-compress -o compressed-2.hipfb
COMPRESSED_BUNDLE_FORMAT_VERSION=3 hip "${targets[@]}" --offload-compress -o compressed-3.hipfb

llvm-offload-binary-22 -o offloading.bin --image=file=sample.cu,triple=amdgcn-amd-amdhsa,arch=gfx90a:xnack- \
  --image=file=sample.cu,triple=nvptx64-nvidia-cuda,arch=sm_80

nvcc -cubin -arch=sm_90a sample.cu -o sample.cubin
nvcc -fatbin -Xfatbin=-compress-all sample.cu -o sample.fatbin -gencode 'arch=compute_80,code=[sm_80,compute_80]' \
  -gencode arch=compute_90a,code=sm_90a -gencode arch=compute_100f,code=sm_100f
# What the link step adds to every program: plain, and with each of NVIDIA's two compressions.
work=$(mktemp -d)
nvcc -c sample.cu -o "$work/sample.o"
nvlink -arch=sm_75 "$work/sample.o" -o "$work/empty.cubin"
for mode in none speed size; do
  fatbinary -64 --create="$work/$mode" --compress-all --compress-mode=$mode --image3=kind=elf,sm=75,file="$work/empty.cubin"
  cat "$work/$mode"
done >empty.fatbin
rm -r "$work"
chmod -x sample.hsaco
