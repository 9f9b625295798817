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
from warpcli.ops.jit.kernel import MAX_ALIGNMENT, Launch, Layout


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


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


def launch(planner: Planner, on: Cpu | Gpu, tensors: Sequence[Tensor]) -> None:
    """Every tensor has four axes."""
    addresses = [tensor.data_ptr() for tensor in tensors]
    forms = [(t.dtype, t.shape, t.stride(), at % MAX_ALIGNMENT) for t, at in zip(tensors, addresses, strict=True)]
    # The public `torch.cuda.current_stream` builds an object, which takes as long as the launch.
    queue = torch._C._cuda_getCurrentRawStream(on.ordinal) if isinstance(on, Gpu) else torch.get_num_threads()
    _plan(planner, on, *forms)(addresses, queue)


@lru_cache(maxsize=1024)
def _plan(planner: Planner, on: Cpu | Gpu, *forms: tuple[torch.dtype, torch.Size, tuple[int, ...], int]) -> Launch:
    layouts = [Layout(dtype_name(dtype), tuple(shape), strides, skew) for dtype, shape, strides, skew in forms]
    checks.check_sides(*layouts[0].shape[2:])
    return planner.plan(on, layouts)
