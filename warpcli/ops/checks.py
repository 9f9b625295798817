"""Argument checks that the NumPy and the torch faces share. Each error names the argument."""

from collections.abc import Collection, Sequence

FLOATS = ("float16", "bfloat16", "float32", "float64")
PIXELS = ("uint8", "uint16", *FLOATS)
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
LABELS = ("bool", "int8", "int16", "int32", "int64")  # these are moved, and never blended
MOVABLE = (*PIXELS, *LABELS)
# A kernel moves a narrow label as the pixel of the same size.
MOVED_AS = {"bool": "uint8", "int8": "uint8", "int16": "uint16"}

# With flow of at most LARGEST_FLOW, a position then fits a 32-bit integer.
MAX_SIDE = 2**30


def real_dtype(image_dtype: str) -> str:
    """What the arithmetic is done in, and so what the kernels take a flow, a guide or a grid as."""
    return "float64" if image_dtype == "float64" else "float32"


# Our word for an option's value, and what torch, OpenCV, SciPy and softmax splatting call the same thing.
_OTHER_WORDS = {
    "bilinear": ("linear",),
    "bicubic": ("cubic",),
    "nearest": ("nearest-exact", "point"),
    "zeros": ("constant", "grid-constant", "zero"),
    "edge": ("border", "clamp", "nearest", "replicate", "replication"),
    "reflect": ("mirror", "reflect101", "reflect_101", "reflection"),
    "sum": ("summation",),
    "average": ("avg", "mean"),
    "linear": ("linear-addeps", "linear-clipeps", "linear-zeroeps"),
    "softmax": ("soft", "soft-addeps", "soft-clipeps", "soft-zeroeps"),
}


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        meant = [word for word in choices if str(value).lower() in (word, *_OTHER_WORDS.get(word, ()))]
        hint = f" (warpcli's word for it is {meant[0]!r})" if meant else ""
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(map(repr, choices))}{hint}")


def check_blending(dtype: str, interpolation: str) -> None:
    if dtype in LABELS and interpolation != "nearest":
        raise TypeError(
            f"image has dtype {dtype}, which holds labels that {interpolation} would blend; "
            "expected interpolation='nearest', or an unsigned or floating-point image"
        )


def check_dtype(name: str, dtype: str, allowed: Collection[str]) -> None:
    if dtype not in allowed:
        raise TypeError(f"{name} has dtype {dtype}; expected one of {', '.join(allowed)}")


def check_shape(name: str, shape: Sequence[int], axes: str, *expected: int | None) -> None:
    """`axes` spells the layout, as in "N,2,H,W"; None stands for any size."""
    if len(shape) == len(expected):
        for size, wanted in zip(shape, expected):  # noqa: B905
            if wanted is not None and size != wanted:
                break
        else:
            return
    sizes = [axis if size is None else str(size) for axis, size in zip(axes.split(","), expected, strict=True)]
    detail = "" if sizes == axes.split(",") else f" = ({', '.join(sizes)})"
    raise ValueError(f"{name} has shape {tuple(shape)}; expected {axes}{detail}")


def check_sides(height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE:
        raise ValueError(f"image is {width}x{height}; expected no side over {MAX_SIDE}")
