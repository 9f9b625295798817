import contextlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from warpcli import io, nn

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "samples"

WILD = [float("nan"), float("inf"), -float("inf"), 1e10, -1e10, 1e9, -1e9, 2.0**31, 3e38, 5e6, -5e6, -1e-9, 1e-40]
_WHITE = {torch.uint8: 255, torch.uint16: 65535}
# Half a unit in the last place, which correct rounding costs, with float32 arithmetic's error on top.
_TOLERANCES = {
    torch.uint8: (0, 0.5 + 1e-3),
    torch.uint16: (0, 0.5 + 0.1),
    torch.float16: (2**-11, 1e-5),
    torch.bfloat16: (2**-8, 1e-5),
    torch.float32: (1e-5, 1e-5),
    torch.float64: (1e-12, 1e-12),
}


def set_seed(seed):
    """For a test of many examples. torch.manual_seed records the stack for each kind of GPU that has not started."""
    (torch.manual_seed if torch.cuda.is_available() else torch.default_generator.manual_seed)(seed)


def random_image(shape, dtype):
    return (torch.rand(shape, dtype=torch.float64) * _WHITE.get(dtype, 1)).to(dtype)


def lay_out(tensor, layout, device="cpu"):
    """The same values in other strides. Each result ends where its allocation ends, for the sanitizers' sake."""
    _, c, h, w = tensor.shape
    strides, offset = {
        "planar": ((c * h * w, h * w, w, 1), 0),
        "interleaved": ((h * w * c, 1, w * c, c), 0),
        "planar crop": ((c * h * (w + 3), h * (w + 3), w + 3, 1), 1),
        "interleaved crop": ((h * (w + 1) * c, 1, (w + 1) * c, c), 1),
        "strided": ((2 * c * h * w, 2 * h * w, 2, 2 * h), 0),
    }[layout]
    size = offset + 1 + sum((count - 1) * stride for count, stride in zip(tensor.shape, strides, strict=True))
    storage = torch.empty(size, dtype=tensor.dtype, device=device)
    return storage.as_strided(tensor.shape, strides, offset).copy_(tensor)


def sprinkle(tensor, values, share=0.05):
    chosen = torch.tensor(values, dtype=tensor.dtype)[torch.randint(len(values), tensor.shape)]
    return torch.where(torch.rand(tensor.shape) < share, chosen, tensor)


def assert_rounds(result, exact, slack=1):
    """`result` is the float64 answer, correctly rounded to its dtype. `slack` scales the arithmetic's share."""
    rtol, atol = _TOLERANCES[result.dtype]
    if result.dtype in _WHITE:
        exact, atol = exact.clamp(0, _WHITE[result.dtype]), 0.5 + (atol - 0.5) * slack
    else:
        atol *= slack
    torch.testing.assert_close(result.cpu().double(), exact, rtol=rtol, atol=atol)


def relative_error(result, exact):
    return float((result.cpu().double() - exact.cpu()).norm() / exact.norm())


def noise(shape, dtype=np.uint8, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.random(shape).astype(dtype)
    return random.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def uniform_flow(height, width, u=0, v=0):
    return np.full((height, width, 2), (u, v), np.float32)


def start_python(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
            **{k: str(v) for k, v in environment.items()},
        },
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def run_python(*arguments, status=0, **environment):
    process = start_python(*arguments, **environment)
    out, err = process.communicate(timeout=300)
    assert process.returncode == status, err
    return out, err


def gradients(function, inputs, grad, needs=None):
    """The gradient of each input that `needs` names; by default, of every floating-point one."""
    needs = needs or [t is not None and t.is_floating_point() for t in inputs]
    inputs = [t if t is None else t.detach().requires_grad_(need) for t, need in zip(inputs, needs, strict=True)]
    return torch.autograd.grad(function(*inputs), [t for t, need in zip(inputs, needs, strict=True) if need], grad)


def assert_gradients(found, exact):
    """Sums of many terms are judged against the largest of them."""
    for result, answer in zip(found, exact, strict=True):
        assert_rounds(result, answer, slack=max(1, float(answer.abs().max())))


def assert_same_on_threads(compute, counts):
    """`compute` returns tensors, which must be equal with each count of threads."""
    results, usual = [], torch.get_num_threads()
    try:
        for threads in counts:
            torch.set_num_threads(threads)
            results.append(compute())
    finally:
        torch.set_num_threads(usual)
    assert all(torch.equal(a, b) for other in results[1:] for a, b in zip(results[0], other, strict=True))


@contextlib.contextmanager
def deterministic(enabled=True):
    torch.use_deterministic_algorithms(enabled)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def write_frames(folder, numbers, shape=(6, 8, 3), name="{:04}.png"):
    """Each frame is filled with ten times its number, so that an output shows which one it was made from."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        io.write_image(Path(folder, name.format(number)), np.full(shape, 10 * number % 256, np.uint8))


def write_flows(folder, numbers, size=(6, 8), name="{:04}.flo", u=0):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        io.write_flow(Path(folder, name.format(number)), uniform_flow(*size, u))


def contents(folder):
    """The bytes of every file that is not hidden."""
    files = (path for path in sorted(Path(folder).rglob("[!.]*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def made_from(folder):
    """The number of the frame behind each output."""
    return {name: int(io.read_image(Path(folder, name)).max()) // 10 for name in contents(folder)}


def identity_grid(channels=3, size=(8, 4, 5)):
    return np.eye(channels, channels + 1, dtype=np.float32).reshape(-1, 1, 1, 1) * np.ones(size, np.float32)


def random_hdrnet(config):
    """Far from the identity, with a guide that uses all of its weights."""
    torch.manual_seed(0)
    model = nn.HDRNet(config.guide, config.channel_multiplier, config.luma_bins).eval()
    for name, value in model.state_dict().items():
        if value.is_floating_point():
            value += torch.randn_like(value) * (0.05 if name.startswith("guide.") or name.endswith("bias") else 0.02)
    return model
