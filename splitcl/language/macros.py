"""Macro definitions and their expansion, by C99's rules.

Each token remembers the macros that made it, and those never expand it again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from splitcl.errors import SourceError
from splitcl.language import limits
from splitcl.language.limits import Unreadable
from splitcl.language.tokens import TOKEN, Token, quote, spell

_NOTHING = Token("")  # Stands for an empty argument beside ##.


class Macro(NamedTuple):
    """``parameters`` is None for a macro that is not called like a function."""

    parameters: tuple[str, ...] | None
    variadic: bool
    body: Sequence[Token]


class Macros:
    """The macros defined so far."""

    def __init__(self) -> None:
        self.defined: dict[str, Macro] = {}
        self._work = 0

    def define(self, tokens: Sequence[Token]) -> None:
        """Take in what follows ``#define``."""
        name, *rest = tokens
        if not name.text.isidentifier():
            raise Unreadable(f"line {name.line}: '{name.text}' cannot name a macro")
        if not rest or rest[0].text != "(" or rest[0].spaced:
            self.defined[name.text] = Macro(None, False, rest)
            return
        close = next((at for at, token in enumerate(rest) if token.text == ")"), 0)
        written = spell(rest[1:close]).split(",") if close > 1 else []
        names = tuple(word.removesuffix("...").strip() or "__VA_ARGS__" for word in written)
        if not close or not all(word.isidentifier() for word in names):
            raise Unreadable(f"line {name.line}: the parameters of '{name.text}' are malformed")
        self.defined[name.text] = Macro(names, rest[close - 1].text == "...", rest[close + 1 :])

    def expand(self, tokens: Sequence[Token], depth: int = 0, condition: bool = False) -> list[Token]:
        """Expand every macro. In a ``condition``, the operand of ``defined`` is left alone."""
        if depth > limits.NESTING:
            raise Unreadable(f"macro calls nest more than {limits.NESTING} deep")
        pending = list(reversed(tokens))
        done: list[Token] = []
        while pending:
            token = pending.pop()
            macro = self.defined.get(token.text)
            if macro is None or token.text in token.hidden or (condition and _follows_defined(done)):
                done.append(_place(token) if token.text in ("__LINE__", "__FILE__") else token)
            elif macro.parameters is None:
                pending += reversed(self._replace(token, macro, {}, token.hidden, depth))
            elif pending and pending[-1].text == "(":
                arguments, close = self._arguments(token, macro, pending)
                pending += reversed(
                    self._replace(token, macro, arguments, token.hidden & close.hidden, depth)
                )
            else:
                done.append(token)
        return done

    def _charge(self, count: int, call: Token) -> None:
        self._work += count
        if self._work > limits.MACRO_TOKENS:
            raise SourceError(
                f"line {call.line}: macros expand to more than {limits.MACRO_TOKENS:,} tokens. "
                "Use a loop or a function."
            )

    def _arguments(
        self, call: Token, macro: Macro, pending: list[Token]
    ) -> tuple[dict[str, list[Token]], Token]:
        """Take a call's arguments off ``pending``. Also gives the closing parenthesis."""
        names = macro.parameters or ()
        arguments: list[list[Token]] = [[]]
        token, depth = pending.pop(), 1
        while depth:
            if not pending:
                raise Unreadable(f"line {call.line}: the call of '{call.text}' is never closed")
            token = pending.pop()
            depth += (token.text == "(") - (token.text == ")")
            if token.text == "," and depth == 1 and not (macro.variadic and len(arguments) == len(names)):
                arguments.append([])
            elif depth:
                arguments[-1].append(token)
        if macro.variadic and len(arguments) == len(names) - 1:
            arguments.append([])
        if len(arguments) != len(names) and (names or arguments != [[]]):
            raise Unreadable(f"line {call.line}: '{call.text}' takes {len(names)} arguments")
        return dict(zip(names, arguments, strict=False)), token

    def _replace(
        self, call: Token, macro: Macro, arguments: dict[str, list[Token]], hidden: frozenset[str], depth: int
    ) -> list[Token]:
        made: list[Token] = []
        expanded: dict[str, list[Token]] = {}
        words = ["", *(token.text for token in macro.body), ""]
        for token, before, after in zip(macro.body, words, words[2:], strict=False):
            if token.text == "##" or (token.text == "#" and after in arguments):
                continue
            if token.text not in arguments:
                piece = [token]
            elif before == "#":
                piece = [Token(quote(spell(arguments[token.text])))]
            elif "##" in (before, after):
                piece = arguments[token.text] or [_NOTHING]
            else:
                if token.text not in expanded:
                    expanded[token.text] = self.expand(arguments[token.text], depth + 1)
                piece = expanded[token.text]
            self._charge(len(piece), call)
            if before == "##" and made:
                optional = macro.variadic and token.text == (macro.parameters or ("",))[-1]
                made[-1:] = self._paste(made[-1], piece, optional, call)
            elif piece:
                made += [piece[0]._replace(spaced=token.spaced), *piece[1:]]
        self._charge(1 + len(hidden) // 16, call)
        hidden |= {call.text}
        return [
            Token(text, call.line, call.file, spaced if at else call.spaced, own | hidden if own else hidden)
            for at, (text, _, _, spaced, own) in enumerate(made)
            if text
        ]

    def _paste(self, left: Token, right: list[Token], variadic: bool, call: Token) -> list[Token]:
        if variadic and left.text == ",":  # GNU's `, ## __VA_ARGS__` drops the comma before nothing.
            return [left, *right] if right[0].text else []
        text = left.text + right[0].text
        self._charge(len(text) // 16, call)
        if text and not TOKEN.fullmatch(text):
            raise Unreadable(f"line {call.line}: pasting makes '{text}', which is not a token")
        return [Token(text, spaced=left.spaced), *right[1:]]


def _follows_defined(done: list[Token]) -> bool:
    last = [token.text for token in done[-2:]]
    return last[-1:] == ["defined"] or last == ["defined", "("]


def _place(token: Token) -> Token:
    return token._replace(text=str(token.line) if token.text == "__LINE__" else quote(token.file))
