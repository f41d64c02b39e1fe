"""Shares for a launch on resident arrays. The split follows the data, and moves only for a lasting gain."""

from collections.abc import Mapping
from typing import NamedTuple

from splitcl.scheduling.estimates import TEAM_SECONDS

Shares = dict[int, float]

_HORIZON = 20  # launches over which moving data must pay for itself
_MARGIN = 1.15  # how much better a new split must look than the present one


class Site(NamedTuple):
    """One device, were it to run the whole launch. Times are in seconds."""

    compute: float
    latency: float
    move: float  # to bring it all of the resident data
    present: float  # the fraction of that data that it has
    capacity: float  # the fraction that fits


def place(sites: Mapping[int, Site], current: Shares | None) -> Shares:
    """The cheapest of: the present split, each device alone, and rate-proportional splits of the fastest."""
    ranked = sorted(sites, key=lambda device: sites[device].compute)
    options = [{device: 1.0} for device in sites]
    options += [_balance({device: sites[device] for device in ranked[:n]}) for n in range(2, len(sites) + 1)]
    best = min(options, key=lambda shares: _seconds(sites, shares))
    if (
        current
        and current.keys() <= sites.keys()
        and _seconds(sites, current) <= _MARGIN * _seconds(sites, best)
    ):
        return current
    return best


def _balance(sites: Mapping[int, Site]) -> Shares:
    """In proportion to rates, but with no device above its capacity while another has room."""
    shares: Shares = {}
    free = dict(sites)
    pooled = sum(site.capacity for site in sites.values()) >= 1
    while free:
        scale = (1 - sum(shares.values())) / sum(1 / site.compute for site in free.values())
        full = [device for device, site in free.items() if pooled and scale / site.compute > site.capacity]
        shares |= {device: free.pop(device).capacity for device in full}
        if not full:
            shares |= {device: scale / free.pop(device).compute for device in list(free)}
    return shares


def _seconds(sites: Mapping[int, Site], shares: Shares) -> float:
    def seconds(site: Site, share: float) -> float:
        arriving, spilling = max(0, share - site.present), share if share > site.capacity else 0
        return site.latency + share * site.compute + site.move * (arriving / _HORIZON + 2 * spilling)

    return max(seconds(sites[device], share) for device, share in shares.items()) + (
        TEAM_SECONDS if len(shares) > 1 else 0
    )
