"""`sandgate completion`. Each shell's script asks this module at every Tab, so none goes out of date.

`sandgate completion --suggest WORD… CURRENT` prints a line for each match, with a tab before its
description; or `:files`, `:folders` or `:command N` to leave the work to the shell, where N counts the
words before that command.
"""

from sandbox_core.agents import NAMES as AGENTS
from sandbox_core.config.flag_table import FLAGS, Flag

from ..catalog import SUMMARIES
from ..syntax import SYNTAX, Syntax, parse

_SCRIPTS = {
    "bash": r"""_sandgate() {
    local current=${COMP_WORDS[COMP_CWORD]} line
    [[ $current == = ]] && current=
    COMPREPLY=()
    while IFS= read -r line; do
        case $line in
            :files) compopt -o default 2>/dev/null ;;
            :folders) compopt -o dirnames 2>/dev/null ;;
            ":command $((COMP_CWORD - 1))") COMPREPLY=($(compgen -c -- "$current")) ;;
            :command*) compopt -o default 2>/dev/null ;;
            *) COMPREPLY+=("${line%%$'\t'*}") ;;
        esac
    done < <("$1" completion --suggest "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$current" 2>/dev/null)
}
complete -F _sandgate sandgate
""",
    "zsh": r"""#compdef sandgate
_sandgate() {
    local -a lines
    lines=(${(f)"$(sandgate completion --suggest "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
    case $lines[1] in
        :files) _files ;;
        :folders) _files -/ ;;
        :command*)
            local skipped=$(( ${lines[1]#:command } + 1 ))
            shift $skipped words
            (( CURRENT -= skipped ))
            _normal ;;
        *)
            lines=("${(@)lines/$'\t'/:}")
            _describe sandgate lines ;;
    esac
}
if [[ $funcstack[1] == _sandgate ]]; then _sandgate; else compdef _sandgate sandgate; fi
""",
    "fish": r"""function __sandgate_complete
    set -l words (commandline -opc)[2..]
    set -l current (commandline -ct)
    set -l lines (sandgate completion --suggest $words "$current" 2>/dev/null)
    switch "$lines[1]"
        case :files
            __fish_complete_path "$current"
        case :folders
            __fish_complete_directories "$current"
        case ':command *'
            set -l first (math (string replace ':command ' '' $lines[1]) + 1)
            complete -C (string join ' ' -- (string escape -- $words[$first..]) "$current")
        case '*'
            string join \n -- $lines
    end
end
complete -c sandgate -f -a '(__sandgate_complete)'
""",
}

_COMMON = (Flag("--project", "the project", "DIR"), Flag("--help", "show help"))


def _verbs(*verbs: str) -> tuple[Flag, ...]:
    return (Flag("verb", "", "VERB", verbs),)


# The subcommands that parse their arguments by themselves.
_ELSEWHERE = {
    **dict.fromkeys(AGENTS, Syntax(takes_policy_flags=True)),
    "container": Syntax(
        (
            *_verbs(
                "status", "doctor", "stop", "restart", "rebuild", "prune", "network", "ssh", "cwd", "skills"
            ),
            *_verbs("on", "off"),
        ),
        (Flag("--json", "status: print JSON"), Flag("--scope", "which file", "SCOPE", ("project", "global"))),
        takes_policy_flags=True,
    ),
    "setup": Syntax(_verbs(*AGENTS), (Flag("--remove", "uninstall the bridge"),)),
    "config": Syntax(
        _verbs("show", "edit", "validate", "schema", "migrate"),
        (
            Flag("--json", "show: print JSON"),
            Flag("--global", "edit: the global file"),
            Flag("--yes", "migrate: do not ask"),
            Flag("--dry-run", "migrate: change nothing"),
        ),
    ),
}


def main(args: list[str]) -> int:
    if args[:1] == ["--suggest"]:
        print(*suggestions(args[1:-1], args[-1]), sep="\n")
    else:
        print(_SCRIPTS[parse("completion", args).shell], end="")
    return 0


def suggestions(before: list[str], current: str) -> list[str]:
    words: list[str] = []
    options = {flag.name: flag for flag in _COMMON}
    syntax = Syntax()
    awaited: Flag | None = None
    for index, word in enumerate(before):
        if awaited:
            awaited = awaited if word == "=" else None  # bash splits `--name=value` into three
        elif words == ["run"] and (word == "--" or not word.startswith("-")):
            return [f":command {index + (word == '--')}"]
        elif word.startswith("-"):
            awaited = options[word] if word in options and options[word].takes_value else None
        else:
            words.append(word)
            syntax = SYNTAX.get(words[0]) or _ELSEWHERE.get(words[0]) or Syntax()
            flags = (*syntax.options, *(FLAGS if syntax.takes_policy_flags else ()))
            options |= {flag.name: flag for flag in flags}

    if awaited:
        return [":folders"] if awaited.metavar.startswith("DIR") else _choices(awaited, current)
    name, equals, value = current.partition("=")
    if equals and name in options:
        return [f"{name}={choice}" for choice in _choices(options[name], value)]
    if current.startswith("-"):
        described = {flag.name: flag.help for flag in options.values()}
        return _described(described if words else {**described, "--version": "print the version"}, current)
    if not words:
        return _described(SUMMARIES, current)
    if words == ["run"]:
        return [f":command {len(before)}"]
    if words[0] in AGENTS or (len(words) == 2 and words[1] in ("read", "write")):
        return [":files"]
    return _choices(syntax.words[len(words) - 1], current) if len(words) <= len(syntax.words) else []


def _choices(flag: Flag, current: str) -> list[str]:
    return [choice for choice in flag.choices if choice.startswith(current)]


def _described(descriptions: dict[str, str], current: str) -> list[str]:
    return [f"{word}\t{text}" for word, text in descriptions.items() if word.startswith(current)]
