"""Splits a command line into stages, or says what it could not understand.

tree-sitter is built for editors: it forgives, and in corners it disagrees with bash. So only a short
list of constructs is accepted, every character between two tokens must be plain white space, and each
word's value is read from the original text. Whatever fails one of these checks is not understood.
"""

import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .words import NotUnderstood, Stage, Word

MAX_LENGTH = 20_000
MAX_STAGES = 200
MAX_NESTING = 8
# tree-sitter's recovery from errors is quadratic: 10,000 pipes took 8 s and 1.3 GB.
MAX_PUNCTUATION = 1000

_SYNTAX = "syntax that is not plain"
_GROUPS = {"program", "list", "pipeline", "redirected_statement", "subshell", "command"}
_WORDS = {"command_name", "word", "number", "string", "raw_string", "concatenation", "brace_expression"}
_OPERATORS = {"&&", "||", "|", "|&", ";", "&", "(", ")"}
_CONSTRUCTS = {
    "command_substitution": "a command substitution",
    "process_substitution": "a process substitution",
    "arithmetic_expansion": "arithmetic",
    "ansi_c_string": "a $'…' string",
    "function_definition": "a function",
    "compound_statement": "a { } group",
    **dict.fromkeys(("simple_expansion", "expansion"), "a variable"),
    **dict.fromkeys(("variable_assignment", "declaration_command", "unset_command"), "an assignment"),
    **dict.fromkeys(("for_statement", "c_style_for_statement", "while_statement"), "a loop"),
    **dict.fromkeys(("if_statement", "case_statement", "test_command", "negated_command"), "a condition"),
}
_RESERVED = re.compile(
    r"if|then|elif|else|fi|case|esac|for|select|while|until|do|done|in|function|coproc|[!{}]|\[\[|\]\]"
    # An assignment, or a subscript, in which bash reads on past white space.
    r"|\w+(?:\+?=|\[).*",
    re.DOTALL,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_GAP = re.compile(r"(?:[ \t]|(?<=[ \t])\\\n|\n)*")
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|(?:[12&]?>>?|<)[ \t]*/dev/null")
# In double quotes, a `$` is plain text only just before the closing quote.
_PIECE = re.compile(
    r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\$`]|\\.|\$(?="))*)"|\\(?P<escaped>[^\n])"""
    r"""|(?P<bare>[^ \t\n'"\\$`;&|<>()]+)""",
    re.DOTALL,
)
_EXPANDS = re.compile(r"[*?[]|(?:^|[=:])~|^[^{]*\{.*(?:,|\.\.)", re.DOTALL)


def parse(line: str) -> list[Stage]:
    if len(line) > MAX_LENGTH:
        raise NotUnderstood(f"more than {MAX_LENGTH:,} characters")
    if sum(map(line.count, "|&;<>(){}[]$`")) > MAX_PUNCTUATION:
        raise NotUnderstood(f"more than {MAX_PUNCTUATION:,} operators and brackets")
    if _CONTROL.search(line):
        raise NotUnderstood("a control character")
    # To bash, all beyond ASCII is a letter. Spelling it as one keeps offsets in step, and with the
    # here-documents gone too, the grammar's C scanner never meets the input that it handles worst.
    source = re.sub(r"[^\0-\x7f]", "%", line)
    root = Parser(Language(tree_sitter_bash.language())).parse(source.replace("<<", "< ").encode()).root_node
    if root.has_error:
        raise NotUnderstood("a here-document" if "<<" in line else "a syntax error")
    return _stages(line, root)


def _stages(line: str, root: Node) -> list[Stage]:
    stages: list[list[Word]] = []
    piped: list[bool] = []
    # The last operator, or "word", "redirect" or "start".
    last = "start"
    position = depth = 0
    for node in _tokens(root):
        gap, text = line[position : node.start_byte], line[node.start_byte : node.end_byte]
        if node.start_byte < position or not _GAP.fullmatch(gap):
            raise NotUnderstood(_SYNTAX)
        position = node.end_byte
        in_stage = last in ("word", "redirect")
        if "\n" in gap.replace("\\\n", "") and (in_stage or last == ")"):
            last, in_stage = ";", False
        if node.type in _OPERATORS:
            depth += (text == "(") - (text == ")")
            if depth > MAX_NESTING:
                raise NotUnderstood(f"more than {MAX_NESTING} levels of nesting")
            if text == "(" and (in_stage or (last == "(" and not gap)):
                raise NotUnderstood(_SYNTAX)
            last = text
        elif in_stage and not gap:
            raise NotUnderstood(_describe_redirect(text) if node.type == "file_redirect" else _SYNTAX)
        elif node.type == "comment":
            continue
        elif node.type == "file_redirect":
            if not _HARMLESS_REDIRECT.fullmatch(text) or not (in_stage or last == ")"):
                raise NotUnderstood(_describe_redirect(text))
            if text.startswith("<") and stages:
                piped[-1] = False
            last = "redirect"
        elif node.type == "command_name" and not in_stage and last != ")":
            if _RESERVED.fullmatch(text):
                raise NotUnderstood(_SYNTAX)
            if len(stages) == MAX_STAGES:
                raise NotUnderstood(f"more than {MAX_STAGES} commands")
            stages.append([_word(text)])
            piped.append(last in ("|", "|&"))
            last = "word"
        elif node.type != "command_name" and last == "word":
            stages[-1].append(_word(text))
        else:
            raise NotUnderstood(_SYNTAX)
    if not _GAP.fullmatch(line[position:]):
        raise NotUnderstood(_SYNTAX)
    return list(map(Stage, map(tuple, stages), piped))


def _tokens(root: Node) -> Iterator[Node]:
    """Words, operators, redirects and comments, in order. A long list nests deeply, hence no recursion."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in _GROUPS:
            pending += reversed(node.children)
        elif node.type in _WORDS or node.type == "file_redirect":
            _refuse_constructs(node)
            yield node
        elif node.type in _OPERATORS or node.type == "comment":
            yield node
        else:
            raise NotUnderstood(_CONSTRUCTS.get(node.type, _SYNTAX))


def _refuse_constructs(word: Node) -> None:
    pending = [word]
    while pending:
        node = pending.pop()
        if node.type in _CONSTRUCTS:
            raise NotUnderstood(_CONSTRUCTS[node.type])
        pending += node.children


def _describe_redirect(text: str) -> str:
    if "<<" in text:
        return "a here-document"
    return _SYNTAX if _HARMLESS_REDIRECT.match(text) else "a redirect"


def _word(source: str) -> Word:
    value = unquoted = ""
    position = 0
    while position < len(source):
        piece = _PIECE.match(source, position)
        if piece is None:
            raise NotUnderstood(_SYNTAX)
        text, position = piece[piece.lastgroup or 0], piece.end()
        if piece.lastgroup == "double":
            text = re.sub(r'\\([$`"\\])|\\\n', r"\1", text)
        value += text
        unquoted += text if piece.lastgroup == "bare" else "_"
    if not unquoted or unquoted.startswith("#"):
        raise NotUnderstood(_SYNTAX)
    return Word(value, exact=not _EXPANDS.search(unquoted))
