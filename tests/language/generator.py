"""Random kernels, written with macros that have two meanings.

With ``PLAIN`` a kernel makes its accesses, and that text is analysed. With ``LOGGED`` it only writes down
their addresses, so it can run whatever they are, and signed arithmetic wraps instead of being undefined.
"""

import random
from typing import NamedTuple

LOG_LENGTH = 192  # Entries for each work-item. The first holds their count, or -1 if the item gave up.

PLAIN = """
#define ARRAYS __global const int *a, __global int *b, __global const int *data
#define PASS a, b, data
#define BEGIN
#define TICK
#define OP(T, x, op, y) ((x) op (y))
#define UPDATE(T, v, op, e) v op##= e
#define READ(e) (void)a[e]
#define READ4(e) vload4(e, a)
#define WRITE(e) b[e] = 1
#define WRITE3(e) vstore3((int3)(1), e, b)
#define WRITE_SHORT(e) ((__global short *)b)[e] = 1
#define CURSOR(p, e) __global int *p = b + (e)
#define MOVE(p, e) p += e
#define PUT(p) *p++ = 1
#define BEFORE(p, q) p < q
"""

LOGGED = f"""
#define ARRAYS __global long *log, __global const int *data
#define PASS log, data
#define BEGIN int fuel = 400;
#define TICK if (--fuel < 0) {{ own(log)[0] = -1; return; }}
#define OP(T, x, op, y) ((T)((ulong)(T)(x) op (ulong)(T)(y)))
#define UPDATE(T, v, op, e) v = OP(T, v, op, e)
#define READ(e) note(log, 0, (ulong)(e) * 4, 4)
#define READ4(e) note(log, 0, (ulong)(e) * 16, 16)
#define WRITE(e) note(log, 1, (ulong)(e) * 4, 4)
#define WRITE3(e) note(log, 1, (ulong)(e) * 12, 12)
#define WRITE_SHORT(e) note(log, 1, (ulong)(e) * 2, 2)
#define CURSOR(p, e) ulong p = (e)
#define MOVE(p, e) p += e
#define PUT(p) WRITE(p++)
#define BEFORE(p, q) (long)p < (long)q
__global long *own(__global long *log) {{
    size_t item = 0;
    for (int d = 2; d >= 0; d--)
        item = item * get_global_size(d) + get_group_id(d) * get_local_size(d) + get_local_id(d);
    return log + item * {2 * LOG_LENGTH};
}}
void note(__global long *log, int writes, ulong address, int width) {{
    log = own(log);
    if (log[0] < 0 || ++log[0] == {LOG_LENGTH}) {{ log[0] = -1; return; }}
    log[2 * log[0]] = address;
    log[2 * log[0] + 1] = writes ? -width : width;
}}
"""

_RANKS = ("int", "uint", "long", "ulong")
_EDGES = ("0x7fffffff", "0x80000000u", "0xffffffffu", "0xfffffffeu", "(-1)", "1103515245", "0x100000000l")


class Expression(NamedTuple):
    text: str
    type: str  # After promotion.


def _common(*operands: Expression) -> str:
    return max((operand.type for operand in operands), key=_RANKS.index)


def _combine(left: Expression, op: str, right: Expression) -> Expression:
    return Expression(f"OP({_common(left, right)}, {left.text}, {op}, {right.text})", _common(left, right))


class Generator:
    """``wildness`` is the chance of each step away from the plain, affine code that people mostly write."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.name = f"k{seed}"
        self.dimensions = self.random.choice((1, 1, 2, 2, 3))
        self._wildness = self.random.choice((0.0, 0.05, 0.15, 0.4))
        self._variables: list[Expression] = []
        self._cursors: list[str] = []
        self._helpers: list[str] = []
        self._count = self._loops = 0

    def kernel(self) -> str:
        ids = [self._declare(self._id(dimension)) for dimension in range(self.dimensions)]
        ids.append(f"int lent = {self._leaf().text};")
        self._variables.insert(0, Expression("lent", "int"))
        statements = [self._statement(3) for _ in range(self.random.randint(0, 3))]
        body = "\n".join([*ids, *statements, self.random.choice((self._access, self._guarded_block))()])
        head = f"__kernel void {self.name}(ARRAYS, int n, int m, uint u)"
        return f"{''.join(self._helpers)}{head} {{\nBEGIN\n{body}\nend: ;\n}}\n"

    def _wild(self) -> bool:
        return self.random.random() < self._wildness

    def _fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def _id(self, d: int) -> Expression:
        grouped = f"(get_group_id({d}) * get_local_size({d}) + get_local_id({d}))"
        return Expression(
            self.random.choice((f"get_global_id({d})", f"get_global_id({d})", grouped)), "ulong"
        )

    def _declare(self, value: Expression) -> str:
        type_ = self.random.choice(("char", "ushort", *_RANKS) if self._wild() else ("int", "int", *_RANKS))
        name = self._fresh("v")
        self._variables.append(Expression(name, type_ if type_ in _RANKS else "int"))
        return f"{type_} {name} = {value.text};"

    def _uniform(self) -> Expression:
        """A value that all work-items share. It is positive unless it is wild."""
        if self._wild():
            text = self.random.choice((*_EDGES, "u", "0", "(-3)"))
            return Expression(text, "uint" if text[-1] == "u" else "long" if text[-1] == "l" else "int")
        d = self.random.randrange(self.dimensions)
        sizes = (f"(int)get_global_size({d})", f"(int)get_local_size({d})")
        return Expression(
            self.random.choice(("1", "2", "3", "4", "8", "64", "n", "n", "m", "m", *sizes)), "int"
        )

    def _leaf(self) -> Expression:
        d = self.random.randrange(self.dimensions)
        if self._wild():
            return Expression(f"data[{self._leaf().text} & 15]", "int")
        if self.random.random() < 0.12:
            return Expression(f"(int)get_{self.random.choice(('local_id', 'group_id'))}({d})", "int")
        return self.random.choice(self._variables + self._variables[-2:])

    def _expression(self, depth: int) -> Expression:
        if depth == 0:
            return self._leaf()
        if self._wild() or self.random.random() < 0.12:
            return self._nonlinear(depth - 1)
        inner = self._expression(depth - 1)
        return self.random.choice(
            (
                inner,
                _combine(inner, self.random.choice("+-"), self._uniform()),
                _combine(self._uniform(), "-", inner),
                _combine(inner, self.random.choice("++-"), self._leaf()),
                _combine(_combine(inner, "*", self._uniform()), "+", self._leaf()),
                _combine(_combine(self._leaf(), "*", self._uniform()), "+", inner),
            )
        )

    def _nonlinear(self, depth: int) -> Expression:
        x, y = self._expression(depth), self._expression(depth) if self._wild() else self._uniform()
        both, pick = _common(x, y), self.random.choice
        divisor = pick(("2", "3", "4", "n", "m", "(-5)", f"((int)({y.text} & 7) + 1)"))
        cast = pick(("char", "uchar", "short", *_RANKS))
        same = f"({both}){x.text}, ({both}){y.text}"
        options = (
            lambda: Expression(f"({x.text} {pick('/%')} {divisor})", x.type),
            lambda: self._digits(x, pick(("2", "4", "n", "m"))),
            lambda: Expression(f"({x.text} {pick('&|^')} {y.text})", both),
            lambda: Expression(f"({x.text} & {pick(('1', '7', '12', '~3', '255'))})", x.type),
            lambda: Expression(f"({x.text} >> {pick(('1', '2', '31', '33', y.text))})", x.type),
            lambda: Expression(
                f"(({x.type})((u{x.type.lstrip('u')}){x.text} << {pick(('1', '3', '30', y.text))}))", x.type
            ),
            lambda: Expression(f"{pick(('min', 'max'))}({same})", both),
            lambda: Expression(f"clamp((int){x.text}, 0, {pick('nm')} - 1)", "int"),
            lambda: Expression(f"({self._condition(depth)} ? {x.text} : {y.text})", both),
            lambda: Expression(f"(({cast}){x.text})", cast if cast in _RANKS else "int"),
            lambda: Expression(f"(~{x.text})", x.type),
            lambda: Expression(f"abs((int)(short){x.text})", "uint"),
            lambda: Expression(f"mad24((int)(short){x.text}, n, m)", "int"),
            lambda: Expression(f"((int2)((int){x.text}, (int){y.text})).{pick(('x', 'yx.s0', 'hi'))}", "int"),
            lambda: Expression(self._condition(depth), "int"),
            lambda: self._lanes(x, y),
            lambda: _combine(x, "*", y),
            lambda: self._call(x),
            lambda: _combine(_combine(x, "*", y), pick("+-"), Expression(f"({x.text} % {divisor})", x.type)),
        )
        return pick(options)()

    def _lanes(self, x: Expression, y: Expression) -> Expression:
        pick, type_ = self.random.choice, self.random.choice(("int", "uint", "char"))
        pair, other = (
            f"({type_}2)(({type_}){x.text}, ({type_}){y.text})",
            f"({type_}2)(({type_})n, ({type_})m)",
        )
        mask = pick((f"({pair} {pick(('<', '>=', '!='))} {other})", f"({pair} && {other})"))
        options = (
            f"any({mask})",
            f"all({mask})",
            f"{mask}.x",
            f"select({pair}, {other}, {pick((mask, pair))}).x",
        )
        return Expression(f"((int){pick(options)})", "int")

    def _digits(self, whole: Expression, base: str) -> Expression:
        upper, lower = (
            Expression(f"({whole.text} {op} {base})", whole.type) for op in self.random.sample("/%", 2)
        )
        return _combine(
            _combine(upper, "*", self.random.choice((Expression(base, "int"), self._uniform()))), "+", lower
        )

    def _call(self, argument: Expression) -> Expression:
        outer, self._variables = self._variables, [Expression("x", "int")]
        body = (
            f"if ({self._condition(0)}) return {self._expression(1).text}; return {self._expression(1).text};"
        )
        name, self._variables = self._fresh(f"{self.name}_f"), outer
        self._helpers.append(f"int {name}(ARRAYS, int n, int m, uint u, int x) {{ {body} }}\n")
        return Expression(f"{name}(PASS, n, m, u, {argument.text})", "int")

    def _condition(self, depth: int) -> str:
        if depth and self.random.random() < 0.35:
            op = self.random.choice(("&&", "&&", "||", "&", "|"))
            sign = self.random.choice(("", "", "!"))
            return f"({sign}({self._condition(depth - 1)} {op} {self._condition(depth - 1)}))"
        if self.random.random() < 0.1:
            return f"(data[{self._leaf().text} & 15] > 2)"
        right = self._expression(1) if self.random.random() < 0.2 else self._uniform()
        op = self.random.choice(("<", "<", "<", "<=", ">", ">=", "==", "!="))
        return f"({self._expression(self.random.randint(0, 1)).text} {op} {right.text})"

    def _access(self) -> str:
        if self._cursors and self.random.random() < 0.5:
            cursor = self.random.choice(self._cursors)
            return self.random.choice(
                (f"PUT({cursor});", f"PUT({cursor}); MOVE({cursor}, {self._uniform().text});")
            )
        index = self._expression(self.random.randint(0, 3))
        kind = self.random.choice(("READ",) * 4 + ("WRITE",) * 6 + ("READ4", "WRITE3", "WRITE_SHORT"))
        neighbours = [
            _combine(index, "+", self._uniform()) for _ in range(self.random.choice((0, 0, 0, 1, 2)))
        ]
        return " ".join(f"{kind}({each.text});" for each in (index, *neighbours))

    def _block(self, depth: int) -> str:
        variables, cursors = list(self._variables), list(self._cursors)
        body = " ".join(self._statement(depth) for _ in range(self.random.randint(1, 2)))
        body += self._access() if self.random.random() < 0.6 else ""
        self._variables, self._cursors = variables, cursors
        return f"{{ {body} }}"

    def _statement(self, depth: int) -> str:
        simple = (self._access, self._access, self._definition, self._update, self._exit)
        simple += (self._pointer_loop, self._guarded_block, self._loan, self._array)
        nested = (
            self._branch,
            self._branch,
            self._loop,
            self._loop,
            self._loop,
            self._both_arms,
            self._switch,
        )
        if depth and self.random.random() < 0.55:
            return self.random.choice(nested)(depth - 1) + "\n"
        return self.random.choice(simple)()

    def _definition(self) -> str:
        value = self._expression(2)
        if self.random.random() < 0.7:
            return self._declare(value)
        self._cursors.append(self._fresh("p"))
        return f"CURSOR({self._cursors[-1]}, {value.text});"

    def _update(self) -> str:
        target = self.random.choice(self._variables)
        if self._wild():
            return f"{target.text} {self.random.choice(('= ' + self._expression(2).text, '>>= 1', '/= 2'))};"
        step = self._leaf() if self._wild() else self._uniform()
        op = self.random.choice("++-*" if self._wild() else "++-")
        return f"UPDATE({_common(target, step)}, {target.text}, {op}, {step.text});"

    def _loan(self) -> str:
        """A helper changes a variable through its address."""
        outer, self._variables = self._variables, [Expression("(*p)", "int"), Expression("x", "int")]
        body = f"if ({self._condition(0)}) {{ {self._update()} }} {self._update()}"
        name, self._variables = self._fresh(f"{self.name}_f"), outer
        self._helpers.append(f"void {name}(ARRAYS, int n, int m, uint u, int *p, int x) {{ {body} }}\n")
        return f"{name}(PASS, n, m, u, &lent, {self._leaf().text});"

    def _array(self) -> str:
        """An array of two elements, each of which then stands among the variables."""
        name, given = self._fresh("t"), [self._expression(1).text, self._uniform().text]
        self._variables.append(Expression(f"{name}[{self._leaf().text} & 1]", "int"))
        self._variables.append(Expression(f"{name}[{self.random.choice('01')}]", "int"))
        return f"int {name}[2] = {{{', '.join(given[self.random.randint(0, 1) :])}}};"

    def _exit(self) -> str:
        jumps = ("return", "goto end") + ("break", "break", "continue") * bool(self._loops)
        return f"if ({self._condition(1)}) {self.random.choice(jumps)};"

    def _branch(self, depth: int) -> str:
        text = f"if ({self._condition(2)}) {self._block(depth)}"
        return text + (f" else {self._block(depth)}" if self.random.random() < 0.4 else "")

    def _both_arms(self, depth: int) -> str:
        access = self._access()
        return f"if ({self._condition(1)}) {{ {access} }} else {{ {self._block(depth)} {access} }}"

    def _switch(self, depth: int) -> str:
        labels = self.random.sample(("case 0", "case 1", "case 3", "default"), 3)
        cases = (
            f"{label}: {self._block(depth)} {self.random.choice(('break;', 'break;', ''))}"
            for label in labels
        )
        return f"switch ({self._expression(1).text}) {{ {' '.join(cases)} }}"

    def _pointer_loop(self) -> str:
        cursor, end, start = self._fresh("p"), self._fresh("p"), f"(short){self._expression(1).text}"
        cursors = f"CURSOR({cursor}, {start}); CURSOR({end}, {start} + {self.random.choice('3nm')});"
        test = f"BEFORE({cursor}, {end})" if self.random.random() < 0.7 else f"{cursor} != {end}"
        return f"{{ {cursors} while ({test}) {{ TICK PUT({cursor}); }} }}"

    def _guarded_block(self) -> str:
        """A few elements for each item, perhaps with gaps or overlap, under a guard on their sum."""
        pick, step = self.random.choice, self._fresh("k")
        first = _combine(self._leaf(), "*", self._uniform())
        index = _combine(first, pick("++-"), Expression(f"{step} * {pick('112')}", "int"))
        address = pick((index, _combine(_combine(self._leaf(), "*", self._uniform()), "+", index)))
        write = f"if ({index.text} {pick(('<', '<', '>='))} {pick('nm')}) WRITE({address.text});"
        return f"for (int {step} = 0; {step} < {pick('234')}; {step}++) {{ {write} }}"

    def _loop(self, depth: int) -> str:
        pick, variables = self.random.choice, list(self._variables)
        start = pick((Expression("0", "int"), Expression("0", "int"), self._expression(1), self._leaf()))
        end = pick(
            (self._uniform(), self._uniform(), _combine(start, "+", self._uniform()), self._expression(1))
        )
        step = pick((Expression("1", "int"), Expression("1", "int"), self._uniform()))
        sign, op = pick((("+", "<"),) * 4 + (("+", "<="), ("+", "!="), ("-", ">"), ("-", ">="), ("*", "<")))
        start, end = (end, start) if sign == "-" else (start, end)
        declaration = self._declare(start)
        index = self._variables[-1]
        test = f"{index.text} {op} {end.text}" + (f" && {self._condition(0)}" if self._wild() else "")
        advance = f"UPDATE({_common(index, step)}, {index.text}, {sign}, {step.text})"
        self._loops += 1
        body = f"TICK {self._block(depth)}"
        self._loops -= 1
        loop = pick(
            (f"for (; {test}; {advance}) {{ {body} }}",) * 4
            + (f"while ({test}) {{ {body} {advance}; }}", f"do {{ {body} }} while ({advance}, {test});")
        )
        after = self._access() if self.random.random() < 0.3 else ""
        self._variables = variables
        return f"{{ {declaration} {loop} {after} }}"
