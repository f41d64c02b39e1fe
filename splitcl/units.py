"""Quantities as people read them."""


def size(nbytes: float) -> str:
    """Bytes in binary units: ``64 KiB``, ``19.8 GiB``."""
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if abs(nbytes) < 1024 or unit == "TiB":
            break
        nbytes /= 1024
    return f"{figure(nbytes)} {unit}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a time, and how many of it make a second."""
    return ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)


def duration(seconds: float) -> str:
    """A time such as ``13 us`` or ``2.41 ms``."""
    unit, scale = time_unit(seconds)
    return f"{figure(seconds * scale)} {unit}" if seconds else "0"


def figure(value: float) -> str:
    """Three significant digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    """``1 chunk``, ``2,048 chunks``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
