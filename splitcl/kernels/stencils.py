"""Stencils on images and grids: ``convolve2d`` and ``jacobi_step``."""

from typing import Literal, Unpack

from splitcl.errors import ArgumentValueError
from splitcl.kernel import LaunchOptions
from splitcl.kernels.arguments import Data, Operand, apart, array, cast, common_real, real, result
from splitcl.kernels.sources import groups, load

_MODES = ("full", "same", "valid")
_BOUNDARIES = ("fill", "wrap", "symm")


def convolve2d(
    image: Operand,
    weights: Operand,
    mode: Literal["full", "same", "valid"] = "full",
    boundary: Literal["fill", "wrap", "symm"] = "fill",
    fillvalue: float = 0.0,
    *,
    out: Data | None = None,
    **options: Unpack[LaunchOptions],
) -> Data:
    """Convolve two 2-D arrays, as ``scipy.signal.convolve2d`` does.

    Parameters
    ----------
    image, weights
        The two arrays. Every device gets all of ``weights``, so it should be the smaller.
    mode
        Which part to return: all of it, the middle in the shape of ``image``, or the part that
        needs no boundary.
    boundary
        Whether ``image`` continues as ``fillvalue``, periodically, or as its mirror image.
    fillvalue
        The value beyond the edges, for ``boundary="fill"``.
    out
        Where to put the result.

    Returns
    -------
    ndarray or Array
        The convolution.
    """
    image, weights = array("convolve2d", "image", image, 2), array("convolve2d", "weights", weights, 2)
    dtype = common_real("convolve2d", image, weights)
    for name, value, choices in (("mode", mode, _MODES), ("boundary", boundary, _BOUNDARIES)):
        if value not in choices:
            raise ArgumentValueError(f"convolve2d: {name} is {value!r}, but must be one of {choices}.")
    if not image.size or not weights.size:
        raise ArgumentValueError(f"convolve2d: shapes {image.shape} and {weights.shape} must not be empty.")
    if mode == "valid" and not _covers(image, weights):
        if not _covers(weights, image):
            raise ArgumentValueError(
                f"convolve2d: in mode 'valid', one of the shapes {image.shape} and {weights.shape} must be "
                "at least as large as the other along both axes."
            )
        image, weights = weights, image
    (top, height), (left, width) = (_extent(mode, image.shape[axis], weights.shape[axis]) for axis in (0, 1))
    out = result("convolve2d", out, (height, width), dtype, image, weights)
    group, rows = 128, 8
    load("convolve2d", dtype, BOUNDARY=_BOUNDARIES.index(boundary))(
        *(*image.shape, apart(cast(image, dtype), out), *weights.shape, apart(cast(weights, dtype), out)),
        *(top, left, real("convolve2d", "fillvalue", fillvalue), height, width, out),
        global_size=(groups(width, group) * group, groups(height, rows)),
        local_size=(group, 1),
        **options,
    )
    return out


def _covers(large: Data, small: Data) -> bool:
    return large.shape[0] >= small.shape[0] and large.shape[1] >= small.shape[1]


def _extent(mode: str, size: int, taps: int) -> tuple[int, int]:
    """Return, along one axis, where in the image the first output starts, and the number of outputs."""
    if mode == "full":
        return 1 - taps, size + taps - 1
    return (-(taps // 2), size) if mode == "same" else (0, size - taps + 1)


def jacobi_step(grid: Operand, *, out: Data | None = None, **options: Unpack[LaunchOptions]) -> Data:
    """Replace each inner cell by the mean of its four neighbours: one Jacobi sweep.

    Parameters
    ----------
    grid
        A 2-D array. Its border is the boundary condition, and is copied.
    out
        Where to put the result. To iterate, alternate between two ``Array``s.

    Returns
    -------
    ndarray or Array
        The next grid.
    """
    grid = array("jacobi_step", "grid", grid, 2)
    dtype = common_real("jacobi_step", grid)
    out = result("jacobi_step", out, grid.shape, dtype, grid)
    if grid.size:
        group, block = 256, 4096
        load("jacobi_step", dtype)(
            *(*grid.shape, apart(grid, out), out),
            global_size=groups(grid.size, block) * group,
            local_size=group,
            **options,
        )
    return out
