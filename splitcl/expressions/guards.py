"""Guards around the vector built-ins that one unusual lane can upset.

On PoCL 3.1, a lane of 2**23 or more spoils the other lanes of a float ``sin``, ``cos`` or ``tan``.
A zero, subnormal, infinite or NaN lane spoils those of a double ``pow``, and can make a double
``fmod`` loop forever. The scalar built-ins are right, so such a vector goes lane by lane.
"""

_LARGE = "fabs(a) >= 8e6f"
_UNUSUAL = "!(fabs(a) > 1e-100 && fabs(a) < 1e100 && fabs(b) > 1e-100 && fabs(b) < 1e100)"

#: For a built-in and a type: its arguments, and the lanes that it cannot be trusted with.
GUARDS = {
    ("sin", "float"): ("a", _LARGE),
    ("cos", "float"): ("a", _LARGE),
    ("tan", "float"): ("a", _LARGE),
    ("pow", "double"): ("ab", _UNUSUAL),
    ("fmod", "double"): ("ab", _UNUSUAL),
}


def guarded(name: str, builtin: str, held: str) -> str:
    """Return a function that computes ``builtin`` for any vectors of ``held``."""
    arguments, doubtful = GUARDS[builtin, held]

    def each(template: str, separator: str = ", ") -> str:
        return separator.join(template.format(argument) for argument in arguments)

    return f"""
INLINE V({held}) {name}({each(f"V({held}) {{0}}")}) {{
#if WIDTH > 1
    if (ANY({doubtful})) {{
        {held} {each("{0}_lanes[WIDTH]")};
        {each("STORE({0}, {0}_lanes);", " ")}
#pragma unroll 1
        for (int lane = 0; lane < WIDTH; lane++) a_lanes[lane] = {builtin}({each("{0}_lanes[lane]")});
        return LOAD(a_lanes);
    }}
#endif
    return {builtin}({each("{0}")});
}}"""
