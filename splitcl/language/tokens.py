"""C's preprocessing tokens: from text, and back to text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from splitcl.language import limits
from splitcl.language.limits import Unreadable

COMMENT = r"//(?:\\\n|.)*+|/\*[\s\S]*?(?:\*/|\Z)"
# As in the drivers, a literal that is never closed takes the rest of its line.
LITERAL = r""""(?:\\[\s\S]|[^"\\\n])*+"?|'(?:\\[\s\S]|[^'\\\n])*+'?"""
_WORD = r"[A-Za-z_]\w*|\.?\d(?:[eEpP][+-]|[\w.])*"
_PUNCTUATION = r"\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||\#\#|[-+*/%&|^<>=!]=|\S"
TOKEN = re.compile(f"{LITERAL}|{_WORD}|{_PUNCTUATION}")
_SCANNER = re.compile(f"(?P<gap>(?:[^\\S\\n]+|{COMMENT})++)|(?P<end>\\n)|{TOKEN.pattern}")
_SPLICED_LINE = re.compile(r"^(?:.*\\[ \t]*\n)++.*", re.MULTILINE)
_SPLICE = re.compile(r"\\[ \t]*\n")
_TRIGRAPH = re.compile(r"\?\?([=/'()!<>-])")
_TRIGRAPHS = dict(zip("=/'()!<>-", "#\\^[]|{}~", strict=True))
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_BLANK_LINES = 8


Word = tuple[str, int, bool]  # A token's text, its line in the whole text, and whether space comes before it.


class Token(NamedTuple):
    """One token. A directive that is kept for the driver is one token too, and starts with ``#``."""

    text: str
    line: int = 0
    file: str = ""
    spaced: bool = True  # Whether white space comes before it.
    hidden: frozenset[str] = frozenset()  # The macros that it came from, and may not expand again.


def normalise(text: str) -> str:
    """The text with one kind of line ending, and no trigraphs."""
    return _TRIGRAPH.sub(lambda found: _TRIGRAPHS[found[1]], text.replace("\r\n", "\n").replace("\r", "\n"))


def scan(text: str) -> Iterator[list[Word]]:
    """The words of each logical line that has any."""
    if _SPLICE.search(text):
        text = _SPLICED_LINE.sub(lambda found: _SPLICE.sub("", found[0]) + "\n" * found[0].count("\n"), text)
    tokens: list[Word] = []
    line, spaced, count = 1, True, 0
    for found in _SCANNER.finditer(text + "\n"):
        if found.lastgroup is None:
            tokens.append((found[0], line, spaced))
            spaced = False
            count += 1
            check_length(count)
            continue
        if found.lastgroup == "end" and tokens:
            yield tokens
            tokens = []
        elif "/*" in found[0] and found.end() > len(text):
            raise Unreadable("a comment is never closed")
        line += found[0].count("\n")
        spaced = True


def check_length(count: int) -> None:
    """Give up on a source of too many tokens."""
    if count > limits.TOKENS:
        raise Unreadable(f"the source has more than {limits.TOKENS:,} tokens")


def spell(tokens: Iterable[Token]) -> str:
    """The tokens on one line, spaced as they were written."""
    return "".join(" " * token.spaced + token.text for token in tokens).strip()


def quote(text: str) -> str:
    """A C string literal."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") + '"'


def unquote(literal: str) -> str:
    """The inverse of ``quote``."""
    return re.sub(r'\\(["\\])', r"\1", literal[1:-1])


def line_directive(line: int, file: str) -> str:
    """The directive after which a driver's log names ``file`` and ``line``."""
    return f"#line {line} {quote(file)}\n"


def render(tokens: Iterable[Token]) -> str:
    """Text in which every token stands on its line of its file."""
    parts: list[str] = []
    line, file, fresh = 0, None, True
    for token in tokens:
        if not token.text:
            continue
        directive = token.text[0] == "#"
        gap = token.line - line
        if token.file != file or not 0 <= gap <= _MAX_BLANK_LINES or (directive and not gap and not fresh):
            parts.append("\n" + line_directive(token.line, token.file))
        else:
            parts.append("\n" * gap or " ")
        parts.append(token.text + "\n" * directive)
        line, file, fresh = token.line + directive, token.file, directive
    return "".join(parts) + "\n"


def pair_brackets(tokens: Sequence[Token]) -> dict[int, int]:
    """The position of each bracket's partner."""
    partners: dict[int, int] = {}
    opened: list[int] = []
    for at, token in enumerate(tokens):
        if token.text in _CLOSERS:
            opened.append(at)
            if len(opened) > limits.NESTING:
                raise Unreadable(f"line {token.line}: brackets nest more than {limits.NESTING} deep")
        elif token.text in (")", "]", "}"):
            if not opened or _CLOSERS[tokens[opened[-1]].text] != token.text:
                raise Unreadable(f"line {token.line}: '{token.text}' closes nothing")
            partners[at] = opened.pop()
            partners[partners[at]] = at
    if opened:
        raise Unreadable(f"line {tokens[opened[-1]].line}: '{tokens[opened[-1]].text}' is never closed")
    return partners
