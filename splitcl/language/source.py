"""A user's source, made self-contained: macros from the options on top, and includes inlined.

Conditions are not evaluated here, since they may depend on the device. So an include is inlined wherever
it stands, and its own guard does the rest when the text is preprocessed.
"""

import os
import re
import shlex
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from splitcl.errors import ArgumentTypeError, ArgumentValueError, SourceError
from splitcl.language import limits
from splitcl.language.tokens import COMMENT, LITERAL, line_directive, normalise

_FLAGS = ("-D", "-U", "-I")
_MACRO = re.compile(r"[A-Za-z_]\w*(\([^()]*\))?")
_COMMENT_OR_LITERAL = re.compile(f"(?P<comment>{COMMENT})|{LITERAL}")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)((?:\\\n|.)*)", re.MULTILINE)
_HEADER = re.compile(r'"([^"]+)"|<([^>]+)>')


@dataclass(frozen=True)
class Source:
    """OpenCL C that builds anywhere, with the ``options`` that remain for the driver."""

    text: str
    options: tuple[str, ...] = ()
    label: str = "<source>"

    @staticmethod
    def from_text(text: str, options: str | Sequence[str] = ()) -> Source:
        """Includes are looked for in the ``-I`` folders, in the current one, and among pyopencl's."""
        if not isinstance(text, str):
            raise ArgumentTypeError(f"The source is {type(text).__name__}, but it must be a str of OpenCL C.")
        return _assemble(text.removeprefix("\ufeff"), "<source>", None, options)

    @staticmethod
    def from_file(path: str | os.PathLike[str], options: str | Sequence[str] = ()) -> Source:
        """Includes are looked for beside the file that names them, then as in ``from_text``."""
        file = Path(path)
        return _assemble(_read(file), file.name, file, options)

    def define(self, macros: Mapping[str, object]) -> Source:
        """The same source with more macros on top."""
        return replace(self, text="".join(_define(*macro) for macro in macros.items()) + self.text)


def _assemble(text: str, label: str, file: Path | None, options: str | Sequence[str]) -> Source:
    macros, folders, remaining = [], [], []
    for flag, value in _parse_options(options):
        if flag == "-I":
            folders.append(Path(value))
        elif flag == "-D":
            name, equals, body = value.partition("=")
            macros.append(_define(name, body if equals else 1))
        elif flag == "-U":
            macros.append(f"#undef {value}\n")
        else:
            remaining.append(value)
    inliner = _Inliner([*folders, Path(), *_pyopencl_headers()])
    inliner.inline(text, label, file, certain=True)
    if inliner.computed:  # No cache can see that such a header has changed, so none may know this text.
        inliner.parts.append(f"// {uuid.uuid4()}\n")
        folders = [file.parent, *folders] if file else folders
        remaining += [word for folder in folders for word in ("-I", str(folder.resolve()))]
    whole = "".join(macros + inliner.parts)
    return Source(whole.encode(errors="replace").decode(), tuple(remaining), label)


@cache
def _pyopencl_headers() -> list[Path]:
    """pyopencl lets every kernel include its headers, for complex and random numbers."""
    package = find_spec("pyopencl")
    return [Path(package.origin).with_name("cl")] if package and package.origin else []


def _define(name: str, value: object) -> str:
    if not _MACRO.fullmatch(name) or "\n" in str(value):
        raise ArgumentValueError(f"Cannot define {name!r} as {value!r}. Write -DNAME or -DNAME=value.")
    return f"#undef {name.partition('(')[0]}\n#define {name} {value}\n"


def _parse_options(options: str | Sequence[str]) -> Iterator[tuple[str, str]]:
    """Pairs of a flag and its value. The flag is empty for an option that is the driver's."""
    words = iter(_words(options))
    for word in words:
        if not word.startswith(_FLAGS):
            yield "", word
        elif value := word[2:].strip() or next(words, ""):
            yield word[:2], value
        else:
            raise ArgumentValueError(f"The option {word} needs a value after it.")


def _words(options: str | Sequence[str]) -> list[str]:
    if isinstance(options, str):
        return _split(options)
    if not isinstance(options, Sequence) or not all(isinstance(item, str | os.PathLike) for item in options):
        raise ArgumentTypeError(f"options is {options!r}, but it must be a string or a list of strings.")
    words: list[str] = []
    for item in map(str, options):
        is_value = bool(words) and words[-1] in _FLAGS
        is_one_option = item.startswith(_FLAGS) and not re.search(r"\s-[A-Za-z]|^-I\s*[\"']", item)
        words += [item] if is_value or is_one_option else _split(item)
    return words


def _split(options: str) -> list[str]:
    lexer = shlex.shlex(options, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # Windows paths hold backslashes.
    try:
        return list(lexer)
    except ValueError as error:
        raise ArgumentValueError(f"Cannot read the options {options!r}: {error}.") from None


def _read(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(limits.SOURCE_CHARACTERS + 1)
    except OSError as error:
        raise SourceError(f"Cannot read {file}: {error.strerror}.") from error


def _blank_comments(text: str) -> str:
    """The text with spaces for its comments, so that every position stays."""
    return _COMMENT_OR_LITERAL.sub(lambda found: " " * len(found[0]) if found["comment"] else found[0], text)


def _guard(directives: list[re.Match[str]], code: str) -> str | None:
    """The macro of an include guard that encloses the whole file."""
    if len(directives) < 3 or code[: directives[0].start()].strip() or code[directives[-1].end() :].strip():
        return None
    test = re.fullmatch(
        r"ifndef\s+(\w+)\s*|if\s*!\s*defined[\s(]*(\w+)[\s)]*", "".join(directives[0].groups())
    )
    if not test or directives[1][1] != "define" or directives[1][2].split()[:1] != [test[1] or test[2]]:
        return None
    depth = 0
    for directive in directives[:-1]:
        depth += directive[1].startswith("if") - (directive[1] == "endif")
        if depth == 0 or (depth == 1 and directive[1] in ("else", "elif")):
            return None
    return test[1] or test[2]


class _Inliner:
    def __init__(self, folders: list[Path]) -> None:
        self.parts: list[str] = []
        self.computed = False  # Whether an include names its file through a macro.
        self._folders = folders
        self._size = self._count = 0
        self._open: list[Path] = []
        self._numbers: dict[Path, int] = {}
        self._shut: dict[Path, str] = {}  # Files whose guard is surely defined here, with that guard.

    def inline(self, text: str, label: str, file: Path | None, certain: bool) -> None:
        """Append a file. It is ``certain`` if no condition can skip it."""
        self._charge(len(text), label)
        if "\0" in text.rstrip("\0"):
            raise SourceError(f"{label} holds NUL characters, as UTF-16 text does. Save it as UTF-8.")
        text = normalise(text.rstrip("\0"))
        code = _blank_comments(text)
        directives = list(_DIRECTIVE.finditer(code))
        key = file.resolve() if file else Path()
        guard = _guard(directives, code)
        depth = -1 if guard else 0
        once = any(_is_once(directive) for directive in directives)
        if once:
            guard = f"SPLITCL_ONCE_{self._numbers.setdefault(key, len(self._numbers))}"
            self.parts.append(f"#ifndef {guard}\n#define {guard}\n")
        if guard:
            self._shut[key] = guard
        self.parts.append(line_directive(1, label))
        done, line, moved = 0, 1, False
        for directive in directives:
            name, rest = directive[1], directive[2].strip()
            depth += name.startswith("if") - (name == "endif")
            header = self._find(rest, file) if name == "include" else None
            if name == "undef":
                self._shut = {path: macro for path, macro in self._shut.items() if macro != rest}
            replaced = header is not None or _is_once(directive)
            # A #line within a skipped group is skipped too, so each later branch needs its own.
            if replaced or (moved and name in ("else", "elif", "endif")):
                self.parts.append(text[done : directive.start() if replaced else directive.end()] + "\n")
                if header and header.resolve() not in self._shut:
                    self._include(header, certain and depth <= 0)
                line += text.count("\n", done, directive.end() + 1)
                done, moved = directive.end() + 1, True
                self.parts.append(line_directive(line, label))
        self.parts.append(text[done:] + ("\n\n#endif\n" if once else "\n"))
        if not certain:
            self._shut.pop(key, None)

    def _include(self, header: Path, certain: bool) -> None:
        if not certain and self._open.count(header.resolve()) >= limits.SELF_INCLUDES:
            self.parts.append(f"#error {header.name} includes itself too often\n")
            return
        self._open.append(header.resolve())
        if len(self._open) > limits.INCLUDE_DEPTH:
            raise SourceError(
                f"Includes nest more than {limits.INCLUDE_DEPTH} deep at {header.name}. "
                "Give a file that includes itself a guard."
            )
        self.inline(_read(header), header.name, header, certain)
        self._open.pop()

    def _charge(self, size: int, label: str) -> None:
        self._size += size
        self._count += 1
        if self._size > limits.SOURCE_CHARACTERS or self._count > limits.INCLUDES:
            raise SourceError(
                f"With {label} the source is past the limit of {limits.SOURCE_CHARACTERS:,} characters "
                f"or {limits.INCLUDES:,} includes. Pass large tables as arrays."
            )

    def _find(self, written: str, includer: Path | None) -> Path | None:
        header = _HEADER.match(written)
        if header is None:
            self.computed = True
            return None
        folders = [includer.parent, *self._folders] if includer else self._folders
        candidates = (folder / (header[1] or header[2]) for folder in folders)
        return next((path for path in candidates if os.path.isfile(path)), None)


def _is_once(directive: re.Match[str]) -> bool:
    return directive[1] == "pragma" and directive[2].strip() == "once"
