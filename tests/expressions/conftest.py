from tests.expressions.support import launches, variant

__all__ = ["launches", "variant"]
