"""A kernel's argument struct is checked against what Python passes, by both compilers."""

import pytest

from warpcli.errors import BuildError
from warpcli.ops.jit import nvrtc
from warpcli.ops.jit.cpu import Cpu, find_compiler
from warpcli.ops.jit.kernel import ABSENT, Arguments, Kernel, Layout, Struct

BYTES, HALVES, FLOATS, DOUBLES = (
    Layout(dtype, (1, 1, 1, 1), (1, 1, 1, 1)) for dtype in ("uint8", "float16", "float32", "float64")
)
NESTED = """
enum class Mode : i64 { on };
struct Vector { double u, v; };
struct Pair { Tensor<const f16> planes[2]; };
struct Base { Tensor<const u8> image; Pair pair; };
struct Args : Base { Tensor<Vector> flow; Tensor<float> out; Mode mode; i64 count; };
"""
TENSORS = [BYTES, HALVES, HALVES, DOUBLES, FLOATS]
NVRTC = next(nvrtc.installed(), None)
NEEDS_NVRTC = pytest.mark.skipif(NVRTC is None, reason="NVRTC is not installed")


@pytest.fixture(params=["cpu", *(pytest.param(target, marks=NEEDS_NVRTC) for target in ("sm_90", "compute_75"))])
def build(request, tmp_path, monkeypatch):
    """Writes a kernel that takes the given struct, and gives the way to prepare a call of it."""
    monkeypatch.setenv("WARPCLI_CACHE_DIR", str(tmp_path / "cache"))

    def write(struct):
        if request.param == "cpu":
            path, header, entry = tmp_path / "cpu.cpp", "cpu.h", "KERNEL(const Args*, i64, i64) {}"
        else:
            path, header, entry = tmp_path / "cuda.cu", "cuda.h", "KERNEL(32)(const Args, const Origin) {}"
        path.write_text(f'#include "include/{header}"\n{struct}\n{entry}\n')
        kernel = Kernel.of(str(path))
        if request.param == "cpu":
            return lambda *call: Cpu("portable", find_compiler()).prepare(kernel, *call, tasks=1)
        return lambda *call: Arguments(Struct.read(kernel, NVRTC.build(kernel, request.param)), *call)

    return write


def test_one_build_serves_every_call_that_fits(build, tmp_path):
    prepare = build(NESTED)
    prepare(TENSORS, [0, 1])
    prepare([BYTES, ABSENT, HALVES._replace(dtype="bfloat16"), ABSENT, FLOATS], [0, 1])
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_a_call_that_does_not_fit_is_refused(build):
    prepare = build(NESTED)
    for layouts, scalars, message in (
        (TENSORS[:4], [0, 1], "has 5 tensors, but Python passes 4"),
        ([*TENSORS, ABSENT], [0, 1], "has 5 tensors, but Python passes 6"),
        (TENSORS, [0], "has 2 scalars, but Python passes 1"),
        (TENSORS, [0, 1, 2], "has 2 scalars, but Python passes 3"),
        (TENSORS[:4], [0] * 11, "has 5 tensors, but Python passes 4"),  # as many bytes as the struct has
        ([*TENSORS[:3], FLOATS, DOUBLES], [0, 1], r"has 8-byte elements in tensor 3 \(from 0\), .* passes float32"),
    ):
        with pytest.raises(BuildError, match=rf"the argument struct of .*(cpu\.cpp|cuda\.cu) {message}"):
            prepare(layouts, scalars)


def test_a_scalar_before_a_tensor_is_refused(build):
    with pytest.raises(BuildError, match="has a scalar before a tensor"):
        build("struct Args { i64 count; Tensor<float> out; };")([FLOATS], [0])


@pytest.mark.parametrize(
    "struct",
    [
        "struct Args { Tensor<float> out; int count; };",
        "struct Args { Tensor<float> out; double scale; };",
        "struct Args { Tensor<float> out; float* more; };",
        "enum Mode { on }; struct Args { Tensor<float> out; Mode mode; };",
        "struct Args { Tensor<float> out; alignas(16) i64 count; };",
    ],
)
def test_a_struct_that_python_cannot_fill_does_not_compile(build, struct):
    with pytest.raises(BuildError, match="arguments must be a plain struct"):
        build(struct)([FLOATS], [0])
