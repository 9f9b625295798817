"""Hands torch tensors to the kernels."""

from collections.abc import Collection, Sequence
from functools import cache, lru_cache

import torch
from torch import Tensor

from warpcli.errors import DeviceError
from warpcli.ops import checks
from warpcli.ops.engine import Planner, cpu_or_warn, warn_of_reference
from warpcli.ops.jit.cpu import Cpu
from warpcli.ops.jit.cuda import Gpu, find_gpu
from warpcli.ops.jit.kernel import ABSENT, MAX_ALIGNMENT, Launch, Layout

_DTYPE_NAMES = {getattr(torch, name): name for name in (*checks.PIXELS, *checks.INTEGERS)}


def dtype_name(dtype: torch.dtype) -> str:
    return _DTYPE_NAMES.get(dtype) or str(dtype).removeprefix("torch.")


def check_tensor(name: str, value: object, dtypes: Collection[str], image: Tensor | None = None) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} is a {type(value).__name__}; expected a torch.Tensor (warpcli.ops takes NumPy arrays)")
    checks.check_dtype(name, dtype_name(value.dtype), dtypes)
    if image is not None and value.device != image.device:
        raise ValueError(f"{name} is on {value.device}; expected the image's device, {image.device}")


def check_image(image: Tensor) -> None:
    check_tensor("image", image, checks.PIXELS)
    checks.check_shape("image", image.shape, "N,C,H,W", None, None, None, None)


def real_dtype(image: Tensor) -> torch.dtype:
    return torch.float64 if image.dtype == torch.float64 else torch.float32


def as_real(tensor: Tensor, image: Tensor) -> Tensor:
    dtype = real_dtype(image)
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


@cache
def processor(device: torch.device) -> Cpu | Gpu | None:
    """None where there are no kernels for this device, and the reference must run."""
    if device.type == "cpu":
        return cpu_or_warn()
    if device.type != "cuda" or torch.version.hip:
        warn_of_reference(f"there are no kernels for this {device.type} device")
        return None
    try:
        return find_gpu(device.index)
    except DeviceError as error:
        warn_of_reference(str(error))
        return None


def kernels_for(tensor: Tensor) -> Cpu | Gpu:
    """For a graph that was traced where there were kernels."""
    if (on := processor(tensor.device)) is None:
        raise DeviceError(f"no kernels can be built for {tensor.device}: see warpcli doctor")
    return on


def launch(planner: Planner, on: Cpu | Gpu, tensors: Sequence[Tensor | None]) -> None:
    """Every tensor has four axes; None stands for an optional one that is left out."""
    addresses = [0 if tensor is None else tensor.data_ptr() for tensor in tensors]
    forms = [
        None if t is None else (t.dtype, t.shape, t.stride(), address % MAX_ALIGNMENT)
        for t, address in zip(tensors, addresses, strict=True)
    ]
    # The public `torch.cuda.current_stream` builds an object, which takes as long as the launch.
    queue = torch._C._cuda_getCurrentRawStream(on.ordinal) if isinstance(on, Gpu) else torch.get_num_threads()
    _plan(planner, on, *forms)(addresses, queue)


@lru_cache(maxsize=1024)
def _plan(
    planner: Planner, on: Cpu | Gpu, *forms: tuple[torch.dtype, torch.Size, tuple[int, ...], int] | None
) -> Launch:
    layouts = [Layout(dtype_name(form[0]), tuple(form[1]), *form[2:]) if form else ABSENT for form in forms]
    checks.check_sides(*layouts[0].shape[2:])
    return planner.plan(on, layouts)
