"""A model of how `re` searches, which counts its steps, and the regular expressions in the source."""

import ast
import importlib
import re
from re import _compiler, _parser
from re import _constants as ops

from tests.support.world import REPOSITORY

_SEARCHES = {"search", "sub", "subn", "split", "findall", "finditer"}
_USES = {*_SEARCHES, "match", "fullmatch"}
_REPEATS = (ops.MAX_REPEAT, ops.MIN_REPEAT, ops.POSSESSIVE_REPEAT)
# A bounded repeat is linear, but looks quadratic in a text that is shorter than its bound.
_LARGEST_BOUND = 4


def expressions():
    """Each as its module, the compiled pattern, and `search`, `match` or `fullmatch`."""
    sources = {}
    for folder, package in (("app", "sandgate_app"), ("sandbox_core", "sandbox_core")):
        for path in sorted((REPOSITORY / folder).rglob("*.py")):
            parts = path.relative_to(REPOSITORY / folder).with_suffix("").parts
            if re.search(r"(?m)^import re$", text := path.read_text()):
                sources[".".join((package, *parts))] = ast.parse(text)
    for name, tree in sources.items():
        scope = vars(importlib.import_module(name))
        uses = {}
        for node in ast.walk(tree):
            if (
                isinstance(node, ast.Call)
                and isinstance(node.func, ast.Attribute)
                and node.func.attr in _USES
            ):
                how, owner = "search" if node.func.attr in _SEARCHES else node.func.attr, node.func.value
                is_inline = isinstance(owner, ast.Name) and owner.id == "re"
                found = _value(node.args[0] if is_inline else owner, scope)
                if is_inline and found:
                    flags = [_value(each, scope) for each in (*node.args, *(k.value for k in node.keywords))]
                    found = re.compile(found, next((f for f in flags if isinstance(f, re.RegexFlag)), 0))
                if isinstance(found, re.Pattern):
                    uses.setdefault(found, set()).add(how)
        # One that is used through a table, or from another module, is taken at its worst.
        for pattern in _within([value for key, value in scope.items() if not key.startswith("__")]):
            for how in sorted(uses.pop(pattern, None) or ["search"]):
                yield name, pattern, how
        yield from ((name, pattern, how) for pattern, hows in uses.items() for how in sorted(hows))


def _value(node, scope):
    if any(isinstance(inner, ast.Call) for inner in ast.walk(node)):
        return None
    try:
        return eval(compile(ast.Expression(node), "", "eval"), dict(scope))
    except NameError:
        return None


def _within(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _within(item)


class Model:
    def __init__(self, pattern):
        source = pattern.pattern
        self._tree = _parser.parse(
            source if isinstance(source, str) else source.decode("latin-1"), pattern.flags
        )
        self.unbounded = False
        # The runs of plain text in the pattern, and a member of each class: what a slow text is made of.
        self.words = {}
        self._singles = {}
        self._ending = None
        self._first = self._sequence(self._tree, lambda at: self._ending(at))

    def steps(self, text, how, most):
        """How many steps it takes to find all matches. Raises OverflowError beyond `most`."""
        self._text, self._steps, self._most = text, 0, most
        self._ending = lambda at: at if how != "fullmatch" or at == len(text) else None
        at = 0
        while at <= (len(text) if how == "search" else 0):
            at = max(self._first(at) or 0, at + 1)
        return self._steps

    def example(self, draw, items=None):
        """A text that comes close to matching: look-arounds and anchors are left out."""
        text = ""
        for op, value in self._tree if items is None else items:
            if op in (ops.SUBPATTERN, ops.ATOMIC_GROUP):
                text += self.example(draw, value[3] if op is ops.SUBPATTERN else value)
            elif op is ops.BRANCH:
                text += self.example(draw, draw.choice(value[1]))
            elif op in _REPEATS:
                count = min(value[0] + draw.randint(0, 2), value[1], _LARGEST_BOUND)
                text += "".join(self.example(draw, value[2]) for _ in range(count))
            elif op is ops.LITERAL:
                text += chr(value)
            elif op in (ops.NOT_LITERAL, ops.ANY, ops.IN):
                fitting = filter(self._single(op, value).match, ["a", "A", "1", " ", *"".join(self.words)])
                text += draw.choice([*fitting] or [""])
        return text

    def _single(self, op, value):
        key = repr((op, value))
        if key not in self._singles:
            self._singles[key] = _compiler.compile(_parser.SubPattern(self._tree.state, [(op, value)]))
        return self._singles[key]

    def _sequence(self, items, then):
        """A function from a position to where the whole match ends, or None."""
        run = "".join(chr(value) if op is ops.LITERAL else "\0" for op, value in items)
        self.words |= dict.fromkeys(filter(None, run.split("\0")))
        for op, value in reversed(list(items)):
            then = self._item(op, value, then)
        return then

    def _item(self, op, value, then):
        if op is ops.SUBPATTERN:
            return self._sequence(value[3], then)
        if op is ops.BRANCH:
            choices = [self._sequence(choice, then) for choice in value[1]]
            return lambda at: next((end for choice in choices if (end := choice(at)) is not None), None)
        if op in _REPEATS:
            return self._repeat(op, *value, then)
        if op is ops.ATOMIC_GROUP:
            return _committed(self._sequence(value, _stop), then)
        if op in (ops.ASSERT, ops.ASSERT_NOT):
            inner, back = self._sequence(value[1], _stop), value[1].getwidth()[0] if value[0] < 0 else 0
            wanted = op is ops.ASSERT
            return lambda at: then(at) if (at >= back and inner(at - back) is not None) == wanted else None
        if op is ops.FAILURE:
            return lambda at: None
        assert op in (ops.LITERAL, ops.NOT_LITERAL, ops.ANY, ops.IN, ops.AT), op
        single = self._single(op, value)
        if op is ops.IN:
            self.words |= dict.fromkeys(chr(member) for kind, member in value if kind is ops.LITERAL)

        def step(at):
            self._steps += 1
            if self._steps > self._most:
                raise OverflowError
            found = single.match(self._text, at)
            return found and then(found.end())

        return step

    def _repeat(self, op, least, most, items, then):
        self.unbounded |= most is ops.MAXREPEAT
        least, most = min(least, _LARGEST_BOUND), most if most is ops.MAXREPEAT else min(most, _LARGEST_BOUND)
        after = _stop if op is ops.POSSESSIVE_REPEAT else then
        rounds = []

        def again(at, count=0):
            if op is ops.MIN_REPEAT and count >= least and (end := after(at)) is not None:
                return end
            if count < most:
                rounds.append((at, count + 1))
                end = body(at)
                rounds.pop()
                if end is not None:
                    return end
            return after(at) if op is not ops.MIN_REPEAT and count >= least else None

        def next_round(at):
            began, count = last = rounds.pop()
            end = again(at, count) if at > began else after(at)
            rounds.append(last)
            return end

        body = self._sequence(items, next_round)
        return _committed(again, then) if op is ops.POSSESSIVE_REPEAT else again


def _stop(at):
    return at


def _committed(inner, then):
    return lambda at: None if (end := inner(at)) is None else then(end)
