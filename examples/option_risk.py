"""Estimate what the seller of a straddle can lose in ten days, from five million simulated prices."""

import numpy as np

import splitcl
from splitcl import kernels

scenarios = 5_000_000
spot, strike, years, rate, volatility = 100.0, 100.0, 0.5, 0.03, 0.25
horizon = 10 / 252

premium = float(np.sum(kernels.black_scholes([spot], [strike], [years], rate, volatility)))

# Move the stock, and price both options again in every scenario.
shocks = np.random.default_rng(0).standard_normal(scenarios, np.float32)
spots = splitcl.evaluate(
    "spot * exp((r - v**2 / 2) * t + v * t**0.5 * z)", spot=spot, r=rate, v=volatility, t=horizon, z=shocks
)
calls, puts = kernels.black_scholes(
    spots, np.full_like(spots, strike), np.full_like(spots, years - horizon), rate, volatility
)
losses = splitcl.evaluate("calls + puts - premium", calls=calls, puts=puts, premium=premium)

# A fine histogram gives a quantile without sorting.
counts, edges = kernels.histogram(losses, 4000)
at_risk = edges[1:][np.searchsorted(counts.cumsum(), 0.99 * scenarios)]
beyond = splitcl.reduce("sum", "maximum(losses - at_risk, 0)", losses=losses, at_risk=at_risk)

print(f"Premium received:        {premium:6.2f}")
print(f"99% value at risk:       {at_risk:6.2f}")
print(f"99% expected shortfall:  {at_risk + beyond / (0.01 * scenarios):6.2f}")
