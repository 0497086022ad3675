"""Finding the commands in any line, for the lists that refuse or ask.

`parser.py` approves, so it gives up on all that it does not fully understand. Here that would make
every loop ask, so this takes its best guess instead. It reads text, and cannot see what a script,
an alias or a variable stands for.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .parser import MAX_LENGTH, MAX_PUNCTUATION
from .prefixes import Words, is_wrapper

MAX_SHELLS = 5
# How far after `sudo`, `timeout` and the like their command may start.
MAX_WRAPPER_WORDS = 16

_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh"})
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?[ \t]?[\\'\"]?(\w+)")
_SEPARATORS = re.compile(r"[|&;(){}`\n]")
_SHORT_OPTIONS = re.compile(r"-[A-Za-z]{1,4}")


def commands_in(line: str, shells: int = 0) -> list[Words]:
    found: list[Words] = []
    for words in _simple_commands(_without_documents(line)):
        starts = range(min(len(words), MAX_WRAPPER_WORDS)) if is_wrapper(words) else (0,)
        for command in (words[start:] for start in starts):
            found.append(command)
            if shells < MAX_SHELLS and (script := _script_of(command)):
                found += commands_in(script, shells + 1)
                break
    return found


def is_instance(words: Words, prefix: Words) -> bool:
    """The same program and subcommands, with the prefix's options anywhere among the arguments."""
    if not prefix or posixpath.basename(words[0]) != posixpath.basename(prefix[0]):
        return False
    wanted = [word for word in prefix[1:] if not word.startswith("-")]
    options = (word for word in prefix[1:] if word.startswith("-"))
    return _leads_with(words[1:], wanted) and all(_has_option(words[1:], option) for option in options)


def _leads_with(arguments: Words, wanted: list[str]) -> bool:
    matched, may_be_value = 0, False
    for word in arguments:
        if matched == len(wanted):
            break
        if word == wanted[matched]:
            matched += 1
        elif not (may_be_value or word.startswith("-")):
            return False
        may_be_value = word.startswith("-") and "=" not in word
    return matched == len(wanted)


def _has_option(arguments: Words, option: str) -> bool:
    if any(option in (word, word.partition("=")[0]) for word in arguments):
        return True
    # `-rf` is also `-fr` and `-r -f`.
    letters = set("".join(filter(_SHORT_OPTIONS.fullmatch, arguments)))
    return bool(_SHORT_OPTIONS.fullmatch(option)) and set(option) <= letters


def _script_of(words: Words) -> str | None:
    if words[0] == "eval":
        return " ".join(words[1:])
    if posixpath.basename(words[0]) in _SHELLS:
        for option, script in pairwise(words[1:]):
            if _SHORT_OPTIONS.fullmatch(option) and "c" in option:
                return script
    return None


def _without_documents(line: str) -> str:
    """A here-document is text, unless a shell reads it."""
    rows = line.split("\n")
    last_seen = {row.strip(): number for number, row in enumerate(rows)}
    kept, end = [], None
    for number, row in enumerate(rows):
        if end:
            end = None if row.strip() == end else end
            continue
        kept.append(row)
        if (opened := _HERE_DOCUMENT.search(row)) and last_seen.get(opened[1], 0) > number:
            programs = map(posixpath.basename, _SEPARATORS.sub(" ", row.replace("<", " ")).split())
            end = opened[1] if _SHELLS.isdisjoint(programs) else None
    return "\n".join(kept)


def _simple_commands(line: str) -> Iterator[Words]:
    if len(line) <= MAX_LENGTH and sum(map(line.count, "|&;<>(){}[]$`")) <= MAX_PUNCTUATION:
        # Of the same length as the line, for the reasons in `parser.parse`.
        source = re.sub(r"[^\t\n -~]", "%", line).replace("<<<", "<  ").replace("<<", "< ")
        root = Parser(Language(tree_sitter_bash.language())).parse(source.encode()).root_node
        yield from _from_tree(line, root)
        if not root.has_error:
            return
    for piece in _SEPARATORS.split(line):
        if words := tuple(word.strip("'\"") for word in piece.split()):
            # As if behind a wrapper, which passes over `then`, `do` and assignments.
            yield ("env", *words)


def _from_tree(line: str, root: Node) -> Iterator[Words]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.children
        if node.type == "command" and (name := node.child_by_field_name("name")):
            parts = [name, *node.children_by_field_name("argument")]
            # The grammar gives the words that follow a redirect to the redirect.
            for redirect in node.parent.children_by_field_name("redirect") if node.parent else ():
                parts += redirect.children_by_field_name("destination")[1:]
            yield tuple(_unquoted(line[part.start_byte : part.end_byte]) for part in parts)


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word
