"""Programs that are known to change nothing and start nothing, judged by their flags as well."""

import re
from collections.abc import Callable
from dataclasses import replace

from .options import Arguments, Only, Without
from .words import Stage

Judge = Callable[[Arguments], bool]

_SORT = Only(
    "-b -d -f -g -h -i -M -n -r -R -s -u -V -z -c -C --reverse --unique --numeric-sort --ignore-case "
    "--human-numeric-sort --version-sort --general-numeric-sort --stable --zero-terminated --check",
    "-k -t --key --field-separator",
)
_UNIQ = Only("-c -d -D -i -u -z --count --repeated --ignore-case --unique", "-f -s -w", most=1)
_SED = Only("-n -E -r -u -z --quiet --silent --regexp-extended")
_GREP_SWITCHES = (
    "-a -b -c -E -F -G -h -H -i -n -o -P -q -s -v -w -x -z --count --color --colour --extended-regexp "
    "--fixed-strings --ignore-case --invert-match --line-buffered --line-number --only-matching --quiet"
)
_GREP_VALUED = "-A -B -C -m --after-context --before-context --context --max-count"
_ENDS = Only("-NUMBER -q -v -z", "-n -c --lines --bytes", most=0)

# Printing, deleting and substituting only: sed's other commands read, write and execute.
_SED_PATTERN = r"(?:[^/\\\[\n]|\\.|\[\^?[^/\\\[\]^\n][^/\\\[\]\n]*\])*"
_SED_ADDRESS = rf"(?:[0-9]+|\$|/{_SED_PATTERN}/)"
_SED_COMMAND = (
    rf"(?:{_SED_ADDRESS}(?:,(?:{_SED_ADDRESS}|\+[0-9]+))?)?"
    rf"(?:[pdq=]|s/{_SED_PATTERN}/(?:[^/\\\n]|\\.)*/[gpiI0-9]*)"
)
_SED_SCRIPT = re.compile(rf"{_SED_COMMAND}(?:; ?{_SED_COMMAND})*;?")
_FIND_ACTIONS = re.compile(r"-(?:exec|ok|delete|fprint|fls).*", re.DOTALL)
# The builtin assigns to a variable with -v, and with %n.
_PRINTF_FORMAT = re.compile(r"(?!-)(?:[^%]|%[-+ #0-9.]*[%sdiuxXofeEgGcbq])*")


def is_read_only(stage: Stage) -> bool:
    judge = _READ_ONLY.get(stage.program)
    return judge is not None and stage.words[0].exact and judge(stage.words[1:])


def is_filter(stage: Stage) -> bool:
    """Whether it reads its stdin and nothing else, and writes only to its stdout."""
    judge = _FILTERS.get(stage.program)
    return judge is not None and all(word.exact for word in stage.words) and judge(stage.words[1:])


def _anything(arguments: Arguments) -> bool:
    return True


def _either(*judges: Judge) -> Judge:
    return lambda arguments: any(judge(arguments) for judge in judges)


def _first(names: str, rest: Judge = _anything) -> Judge:
    """Accepts arguments that start with one of `names`."""
    return lambda arguments: bool(arguments) and arguments[0].text in names.split() and rest(arguments[1:])


def _sed(options: Only) -> Judge:
    def judge(arguments: Arguments) -> bool:
        operands = options.operands(arguments)
        if not operands or not _SED_SCRIPT.fullmatch(operands[0]):
            return False
        return all(word.exact for word in arguments if word.text == operands[0])

    return judge


def _find(arguments: Arguments) -> bool:
    return not any(word.may_become_option or _FIND_ACTIONS.fullmatch(word.text) for word in arguments)


def _printf(arguments: Arguments) -> bool:
    return bool(arguments) and arguments[0].exact and bool(_PRINTF_FORMAT.fullmatch(arguments[0].text))


def _date(arguments: Arguments) -> bool:
    # Any operand but a format sets the clock.
    operands = Only("-u -R -I --utc --iso-8601 --rfc-3339", "-r --date", most=1).operands(arguments)
    return operands is not None and all(operand.startswith("+") for operand in operands)


def _git(arguments: Arguments) -> bool:
    while arguments and arguments[0].text in ("--no-pager", "-P", "--no-optional-locks"):
        arguments = arguments[1:]
    if not arguments or not arguments[0].exact:
        return False
    judge = _GIT.get(arguments[0].text)
    return judge is not None and judge(arguments[1:])


_GIT_SHOWING = Without("--output --ext-diff --textconv --filters --show-signature --help")
_GIT_LISTING = Only(
    "-a -r -v -n --all --remotes --verbose --show-current --no-color --color --column --no-column",
    "--sort --format --contains --no-contains --merged --no-merged --points-at",
    most=0,
)
# With a name and no --list, `git branch` and `git tag` create.
_GIT_NAMES = _either(
    replace(_GIT_LISTING, switches=_GIT_LISTING.switches + " --list -l"),
    _first("--list -l", replace(_GIT_LISTING, most=None)),
    _first("--merged --no-merged --contains", Only(most=0)),
)
_GIT_CONFIG_PLACES = "--global --local --system --show-origin --show-scope"
_GIT: dict[str, Judge] = {
    **dict.fromkeys(("status", "log", "diff", "show", "blame", "shortlog", "rev-list"), _GIT_SHOWING),
    **dict.fromkeys(("rev-parse", "ls-files", "ls-tree", "cat-file", "merge-base"), _GIT_SHOWING),
    **dict.fromkeys(("describe", "show-ref", "for-each-ref", "check-ignore", "diff-tree"), _GIT_SHOWING),
    "grep": Without("-O --open-files-in-pager --textconv --ext-grep --help"),
    "branch": _GIT_NAMES,
    "tag": _GIT_NAMES,
    "remote": _either(Only("-v --verbose", most=0), _first("get-url", Only("--push --all"))),
    "stash": _first("list show", _GIT_SHOWING),
    "worktree": _first("list", Only("-v --porcelain")),
    "reflog": _either(Only("-NUMBER", "-n", most=0), _first("show", _GIT_SHOWING)),
    "config": _either(
        Only(_GIT_CONFIG_PLACES + " --list -l", most=0),
        _first("--get --get-all --get-regexp get list", Only(_GIT_CONFIG_PLACES)),
    ),
    "--version": Only(most=0),
}

# No option of these writes a file or starts a program.
_HARMLESS = (
    "basename cat cd cmp comm cut df dirname du echo egrep expand expr false fgrep fold grep head id jq ls "
    "md5sum nl nproc od paste pwd readlink realpath rev seq sha1sum sha256sum sha512sum sleep stat tac tail "
    "tr true type uname wc which whoami"
)
_READ_ONLY: dict[str, Judge] = {
    **dict.fromkeys(_HARMLESS.split(), _anything),
    "base64": Only("-d --decode", "-w --wrap", most=1),
    "command": _first("-v -V"),
    "date": _date,
    "diff": Without("-l --paginate"),
    "fd": Without("-x -X -l --exec --exec-batch --list-details"),
    "file": Without("-C -z -Z -p --compile --uncompress --uncompress-noreport --preserve-date"),
    "find": _find,
    "git": _git,
    "hostname": Only("-s -f", most=0),
    "printf": _printf,
    "rg": Without("-z --pre --hostname-bin --search-zip"),
    "sed": _sed(_SED),
    "sort": _SORT,
    # `test -v 'a[$(cmd)]'` runs cmd.
    "test": Without("-v -R"),
    "tree": Without("-o -R"),
    "uniq": _UNIQ,
}

_FILTERS: dict[str, Judge] = {
    "cat": Only("-n -b -s -v -A", most=0),
    "cut": Only("-s --complement", "-b -c -d -f --bytes --characters --delimiter --fields", most=0),
    **dict.fromkeys(
        ("grep", "egrep", "fgrep"),
        # After -e, an operand is a file.
        _either(Only(_GREP_SWITCHES, _GREP_VALUED, most=1), Only(_GREP_SWITCHES, _GREP_VALUED + " -e", 0)),
    ),
    "head": _ENDS,
    "nl": Only(valued="-b -w", most=0),
    "rev": Only(most=0),
    "sed": _sed(replace(_SED, most=1)),
    "sort": replace(_SORT, most=0),
    "tac": Only(most=0),
    "tail": _ENDS,
    "tr": Only("-c -C -d -s", most=2),
    "uniq": replace(_UNIQ, most=0),
    "wc": Only("-c -l -L -m -w --bytes --chars --lines --words", most=0),
}
