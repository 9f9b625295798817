#!/usr/bin/env bash
# The tests on 64-bit ARM Linux, under QEMU. It is slow, so by default they are the kernels' and the manual's.
source "$(dirname "$0")/common.sh"
need micromamba qemu-aarch64 aarch64-linux-gnu-g++
env=$PLACE/arm

foreign_python "$env" linux-aarch64
# Later builds of torch for ARM bring CUDA's libraries.
foreign_packages "$env/lib/python3.11/site-packages" aarch64-manylinux_2_28 'torch<2.10'
[ $# -gt 0 ] || set -- tests/ops tests/nn tests/enhance tests/flow tests/test_docs.py -m 'not gpu' \
    --ignore tests/nn/test_export.py \
    -k '(agrees_with_the_reference and not avx) or README'
# The cross-compiler runs natively.
CXX=aarch64-linux-gnu-g++ qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "$env/bin/python3.11" -m pytest -q "$@"
