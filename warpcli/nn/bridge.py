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

Processor = Cpu | Gpu
_Form = tuple[torch.dtype, torch.Size, tuple[int, ...], int]  # a `Layout`, as it is quickest to get

_DTYPE_NAMES = {getattr(torch, name): name for name in (*checks.MOVABLE, *checks.INTEGERS)}


def dtype_name(dtype: torch.dtype) -> str:
    return _DTYPE_NAMES.get(dtype) or str(dtype).removeprefix("torch.")


def check_tensor(name: str, value: object, dtypes: Collection[str], image: Tensor | None = None) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} is a {type(value).__name__}; expected a torch.Tensor (warpcli.ops takes NumPy arrays)")
    checks.check_dtype(name, dtype_name(value.dtype), dtypes)
    if image is not None and value.device != image.device:
        raise ValueError(f"{name} is on {value.device}; expected the image's device, {image.device}")


def check_image(image: Tensor, dtypes: Collection[str] = checks.PIXELS) -> None:
    check_tensor("image", image, dtypes)
    if image.ndim != 4:
        raise ValueError(f"image has shape {tuple(image.shape)}; expected N,C,H,W")


def as_batch(name: str, tensor: Tensor, axes: str, n: int, *sizes: int | None) -> Tensor:
    """Checks the shape, as `check_shape` does. A batch of 1 becomes a view that serves all `n`."""
    shape = tensor.shape
    if type(n) is int and shape == (n, *sizes):  # the usual case, at half the cost
        return tensor
    batch = shape[0] if shape else 0
    # A traced graph must not take two sizes for equal only because its example's are, as when one is a symbol.
    alike = type(batch) is type(n) and not torch.jit.is_tracing() and batch == n
    shared = not alike and batch == 1
    checks.check_shape(name, shape, axes, 1 if shared else n, *sizes)
    return tensor.expand(n, *shape[1:]) if shared else tensor


def as_flow(flow: Tensor, image: Tensor) -> Tensor:
    check_tensor("flow", flow, checks.FLOATS, image)
    n, _, h, w = image.shape
    return as_batch("flow", as_real(flow, image), "N,2,H,W", n, 2, h, w)


def as_plane(name: str, tensor: Tensor, image: Tensor, *, keepdim: bool) -> Tensor:
    """Takes N,1,H,W or N,H,W, and gives the first with `keepdim` and else the second."""
    n, _, h, w = image.shape
    if tensor.ndim == 4:
        tensor = as_batch(name, tensor, "N,1,H,W", n, 1, h, w)
        return tensor if keepdim else tensor.squeeze(1)
    tensor = as_batch(name, tensor, "N,H,W", n, h, w)
    return tensor.unsqueeze(1) if keepdim else tensor


def empty_planes(like: Tensor, channels: int) -> Tensor:
    """Another count of channels, in the same dtype and memory format."""
    n, _, h, w = like.shape
    return torch.empty((n, channels, h, w), dtype=like.dtype, device=like.device, memory_format=memory_format(like))


def memory_format(image: Tensor) -> torch.memory_format:
    """The one that is nearer to its strides, which may be those of a crop."""
    return torch.channels_last if image.shape[1] > 1 and image.stride(1) < image.stride(3) else torch.contiguous_format


def real_dtype(image: Tensor) -> torch.dtype:
    return torch.float64 if image.dtype == torch.float64 else torch.float32


def as_real(tensor: Tensor, image: Tensor) -> Tensor:
    dtype = real_dtype(image)
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


@cache
def processor(device: torch.device) -> Processor | None:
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


def kernels_for(tensor: Tensor) -> Processor:
    if (on := processor(tensor.device)) is None:
        raise DeviceError(f"no kernels can be built for {tensor.device}: see warpcli doctor")
    return on


def launch(planner: Planner, on: Processor, tensors: Sequence[Tensor | None]) -> None:
    """Every tensor has four axes; None stands for an optional one that is left out."""
    addresses: list[int] = []
    forms: list[_Form | None] = []
    for tensor in tensors:
        addresses.append(address := 0 if tensor is None else tensor.data_ptr())
        forms.append(None if tensor is None else (tensor.dtype, tensor.shape, tensor.stride(), address % MAX_ALIGNMENT))
    # The public `torch.cuda.current_stream` builds an object, which takes as long as the launch.
    queue = torch._C._cuda_getCurrentRawStream(on.ordinal) if isinstance(on, Gpu) else torch.get_num_threads()
    _plan(planner, on, *forms)(addresses, queue)


@lru_cache(maxsize=1024)
def _plan(planner: Planner, on: Processor, *forms: _Form | None) -> Launch:
    layouts = [Layout(_kernel_dtype(form[0]), tuple(form[1]), *form[2:]) if form else ABSENT for form in forms]
    checks.check_sides(*layouts[0].shape[2:])
    return planner.plan(on, layouts)


def _kernel_dtype(dtype: torch.dtype) -> str:
    name = dtype_name(dtype)
    return checks.MOVED_AS.get(name, name)
