"""How much source splitcl reads and how hard it thinks about it, and what is raised past that."""

# Past these comes a SourceError: such a source would hang a driver too.
SOURCE_CHARACTERS = 16 << 20  # With every include inlined.
INCLUDE_DEPTH = 64
SELF_INCLUDES = 3  # A file within itself, under conditions. Past this the build fails.
INCLUDES = 10_000  # Files inlined, each time counted.
MACRO_TOKENS = 500_000  # Tokens that macro expansion reads or makes.

# Past these the source is Unreadable, and runs unsplit.
TOKENS = 200_000  # Before and after preprocessing.
NESTING = 64  # Brackets within brackets, or macro calls within macro arguments.
EXPRESSION_TOKENS = 10_000  # From one semicolon or brace to the next, initializer lists aside.
FIELDS = 2_000  # In one struct, with those of the structs within it.

# Past these the kernel is refused, and runs unsplit.
TRACE_STEPS = 200_000  # Expressions and statements, with every call inlined.
CALL_DEPTH = 32

# Past these a footprint widens.
ANALYSIS_STEPS = 10_000  # Cases examined for one launch, with long ones counted more.
CONDITION_TERMS = 128  # Terms in one condition, its parts included.
FOLLOWED_ELEMENTS = 16  # Integers in a private array whose values are followed.
CASES = 32  # Cases into which one access is split.
SHAPES = 64  # Separate patterns kept for the reads or the writes of one array.

TRANSLATIONS = 256  # Translations kept in the cache.


class Unreadable(Exception):
    """splitcl cannot read the source, though a driver may. The text is a short reason."""


class Refused(Exception):
    """The source was read, but the kernel's body cannot be followed. The text is a short reason."""
