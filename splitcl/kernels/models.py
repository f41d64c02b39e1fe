"""Kernels that compute much and move little: ``black_scholes``, ``mandelbrot`` and ``nbody``."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import DTypeLike

from splitcl.errors import ArgumentTypeError, ArgumentValueError
from splitcl.kernel import LaunchOptions
from splitcl.kernels.arguments import (
    REALS,
    Data,
    Operand,
    apart,
    array,
    cast,
    common_real,
    count,
    real,
    require_shape,
    result,
)
from splitcl.kernels.sources import groups, load


def black_scholes(
    spot: Operand,
    strike: Operand,
    years: Operand,
    rate: float,
    volatility: float,
    *,
    out: tuple[Data, Data] | None = None,
    **options: Unpack[LaunchOptions],
) -> tuple[Data, Data]:
    """Price European options by the Black-Scholes formula.

    Parameters
    ----------
    spot, strike, years
        Arrays of one shape: the price of the stock, the strike price and the time to expiry.
    rate, volatility
        The continuously compounded risk-free rate and the volatility, both for a year.
    out
        Where to put the calls and the puts.

    Returns
    -------
    tuple of ndarray or Array
        The prices of the calls and of the puts.
    """
    function = "black_scholes"
    spot = array(function, "spot", spot)
    strike, years = array(function, "strike", strike), array(function, "years", years)
    require_shape(function, "strike", strike, spot.shape)
    require_shape(function, "years", years, spot.shape)
    dtype = common_real(function, spot, strike, years)
    rate, volatility = real(function, "rate", rate), real(function, "volatility", volatility)
    if volatility < 0:
        raise ArgumentValueError(f"{function}: volatility is {volatility}, but must not be negative.")
    if out is not None and (not isinstance(out, tuple | list) or len(out) != 2):
        raise ArgumentTypeError(f"{function}: out must be a pair of different arrays, (call, put).")
    call, put = (result(function, one, spot.shape, dtype, spot, strike, years) for one in out or (None, None))
    if out is not None and apart(call, put) is not call:
        raise ArgumentTypeError(f"{function}: out must be a pair of different arrays, (call, put).")
    if spot.size:
        group, block = 256, 4096
        load(function, dtype)(
            *(spot.size, cast(spot, dtype), cast(strike, dtype), cast(years, dtype)),
            *(rate, volatility, call, put),
            global_size=groups(spot.size, block) * group,
            local_size=group,
            **options,
        )
    return call, put


def mandelbrot(
    width: int,
    height: int,
    *,
    extent: Sequence[float] = (-2.0, 1.0, -1.5, 1.5),
    max_iterations: int = 256,
    dtype: DTypeLike = np.float32,
    out: Data | None = None,
    **options: Unpack[LaunchOptions],
) -> Data:
    """Count the iterations of ``z = z**2 + c``, from 0, after which ``abs(z) > 2``.

    Parameters
    ----------
    width, height
        The size of the picture.
    extent
        ``(left, right, bottom, top)``. Pixel ``[y, x]`` is ``c = left + x * (right - left) / width
        + 1j * (bottom + y * (top - bottom) / height)``.
    max_iterations
        The count of a pixel that does not escape.
    dtype
        The precision of the iteration, float32 or float64.
    out
        Where to put the result.

    Returns
    -------
    ndarray or Array
        int32 counts, of shape ``(height, width)``. They are the same on every device.
    """
    width, height = count("mandelbrot", "width", width), count("mandelbrot", "height", height)
    limit = count("mandelbrot", "max_iterations", max_iterations)
    if not hasattr(extent, "__len__") or len(extent) != 4:
        raise ArgumentValueError(f"mandelbrot: extent is {extent!r}, but must be (left, right, bottom, top).")
    left, right, bottom, top = (real("mandelbrot", "an edge of extent", edge) for edge in extent)
    try:
        precision = REALS[REALS.index(np.dtype(dtype))]
    except TypeError, ValueError:
        raise ArgumentTypeError(f"mandelbrot: dtype is {dtype!r}, but must be float32 or float64.") from None
    out = result("mandelbrot", out, (height, width), np.dtype(np.int32))
    if out.size:
        group = 64
        load("mandelbrot", precision, MASK=np.dtype(f"i{precision.itemsize}"))(
            *(width, left, bottom, (right - left) / width, (top - bottom) / height, limit, out),
            global_size=(groups(width, group) * group, height),
            local_size=(group, 1),
            **options,
        )
    return out


def nbody(
    positions: Operand,
    masses: Operand,
    softening: float = 0.0,
    *,
    out: Data | None = None,
    **options: Unpack[LaunchOptions],
) -> Data:
    """Sum the gravitational pull of every body on every other, with G = 1.

    Parameters
    ----------
    positions
        Shape ``(n, 3)``. Bodies at one point do not pull on each other.
    masses
        Shape ``(n,)``.
    softening
        A length whose square is added to each squared distance.
    out
        Where to put the result.

    Returns
    -------
    ndarray or Array
        The accelerations, of shape ``(n, 3)``.
    """
    positions, masses = array("nbody", "positions", positions, 2), array("nbody", "masses", masses, 1)
    require_shape("nbody", "positions", positions, (masses.size, 3))
    dtype = common_real("nbody", positions, masses)
    softening = real("nbody", "softening", softening)
    out = result("nbody", out, positions.shape, dtype, positions, masses)
    if out.size:
        group = 128
        load("nbody", dtype)(
            *(masses.size, apart(cast(positions, dtype), out), cast(masses, dtype)),
            *(softening * softening, out),
            global_size=groups(masses.size, group) * group,
            local_size=group,
            **options,
        )
    return out
