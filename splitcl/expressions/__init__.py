"""NumPy-style expressions, compiled to kernels and split like any other.

Text becomes steps (``syntax``). Steps on scalars alone are computed on the host (``scalars``).
The rest are typed as NumPy types them and written as OpenCL C (``operations``, ``lowering``,
``memory``), and placed in one of two kernels (``elementwise``, ``reductions``).
"""

from splitcl.expressions.api import evaluate, reduce

__all__ = ["evaluate", "reduce"]
