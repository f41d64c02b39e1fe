"""The units in which two devices' writes to one array can be told apart."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from splitcl.language.forms import Form
from splitcl.language.machine import Extent

_LONGEST_PERIOD = 1 << 16


class Store(NamedTuple):
    address: Form
    extent: Extent
    element: int  # The size of what its parameter points to.


def cells(stores: Iterable[Store]) -> tuple[int, ...]:
    """The widest cells, repeating from byte 0, of which no store covers only a part."""
    edges: set[tuple[int, int]] = set()  # A store may start or end at each `offset + n * period`.
    for address, extent, element in stores:
        period = math.gcd(math.lcm(element or 1, extent.width or 1), *(factor for _, factor in address.terms))
        start = address.constant
        promised = math.gcd(extent.align, extent.width, element or 1)
        if period % promised:  # The form hides an alignment that the types promise.
            period, start = promised, 0
        edges.update(((start + end) % period, period) for piece in extent.stores for end in piece)
    length = math.lcm(*(period for _, period in edges))
    if not edges or length > _LONGEST_PERIOD:
        return (math.gcd(*(number for edge in edges for number in edge)) or 1,)
    cuts = sorted({0, length}.union(*(range(offset, length, period) for offset, period in edges)))
    widths = [stop - start for start, stop in pairwise(cuts)]
    counts = (count for count in range(1, len(widths) + 1) if len(widths) % count == 0)
    return next(
        tuple(widths[:count]) for count in counts if widths == widths[:count] * (len(widths) // count)
    )
