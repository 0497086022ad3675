"""The words and options of each subcommand, from which both its parser and its completion are made."""

import argparse
from dataclasses import dataclass

from sandbox_core.config.flag_table import FLAGS, Flag, split_flags

from .arguments import Parser
from .catalog import ALL_HELP

ACTIONS = ("read", "write", "connect", "tool", "command", "credential", "push")
SHELLS = ("bash", "zsh", "fish")


@dataclass(frozen=True)
class Syntax:
    # Positional arguments. A name is the attribute that gets the value.
    words: tuple[Flag, ...] = ()
    options: tuple[Flag, ...] = ()
    takes_policy_flags: bool = False
    epilog: str = ""
    usage: str | None = None
    # Any number of further words.
    rest: Flag | None = None


_JSON = Flag("--json", "print JSON")
_ALL = Flag("--all", ALL_HELP)
_ACTION = Flag("action", ", ".join(ACTIONS), "ACTION", ACTIONS)
_GRANT_WORDS = (_ACTION, Flag("rule", "a path or glob, a host, a tool's name, or a command's prefix", "RULE"))
_GRANT_OPTIONS = (
    Flag("--scope", "session, project or global (required)", "SCOPE", ("session", "project", "global")),
    Flag("--escalated", "for a command: the prefix runs outside the sandbox"),
)

SYNTAX = {
    "run": Syntax(
        options=(Flag("--timeout", "end the command after S seconds, not counting prompts", "S"),),
        takes_policy_flags=True,
        usage="%(prog)s [OPTION…] -- CMD [ARG…]",
        epilog="""\
exit status:
  the command's; 124 on a timeout; 125 if Sandgate refused or failed to start it

examples:
  sandgate run -- make test
  sandgate run --sandbox r --timeout 60 -- sh -c 'cargo check | tail'
  sandgate run -- bash""",
    ),
    "check": Syntax(
        words=(_ACTION, Flag("target", "a path, a host or URL, a tool's name, or a command line", "TARGET")),
        options=(_JSON, Flag("--escalated", "for a command: as a request to run outside the sandbox")),
        takes_policy_flags=True,
        usage="%(prog)s ACTION TARGET [OPTION…]",
        epilog="""\
exit status:
  0 allow, 1 deny, 3 ask, 2 bad usage, 125 a broken config

examples:
  sandgate check read ~/.ssh/config
  sandgate check connect example.com:443 --json
  sandgate check command 'cargo test | tail' --ask-for-approval untrusted""",
    ),
    "panel": Syntax(options=(_ALL,)),
    "prompts": Syntax(
        options=(_ALL,),
        epilog="""\
It prints {"event":"ready"}, then a line for each request, and reads answers
until stdin closes:

  {"event":"request","id":"7","action":"read","target":"/data/a","rule":"/data"}
  {"id":"7","answer":"session"}

An answer is abort, once, session, project, global or never. It may carry a
"rule" of its own, and a refusal a "message" for the agent.""",
    ),
    "allow": Syntax(
        _GRANT_WORDS,
        _GRANT_OPTIONS,
        usage="%(prog)s ACTION RULE --scope SCOPE [OPTION…]",
        epilog="""\
examples:
  sandgate allow read ../library --scope project
  sandgate allow connect '*.example.com' --scope global
  sandgate allow command 'git push' --escalated --scope session""",
    ),
    "revoke": Syntax(
        _GRANT_WORDS,
        _GRANT_OPTIONS,
        usage="%(prog)s ACTION RULE --scope SCOPE [OPTION…]",
        epilog="`sandgate status` lists the rules, each with its source.",
    ),
    "publish": Syntax(
        words=(Flag("port", "the port on which the server listens, or will", "PORT"),),
        options=(Flag("--withdraw", "stop publishing it"),),
    ),
    "trust": Syntax(
        options=(Flag("--yes", "accept without asking"),),
        epilog="exit status:\n  0 if nothing waits or it was accepted, 1 if it was not",
    ),
    "status": Syntax(
        options=(_JSON, Flag("--all", "also list the shell's runtime access")),
        takes_policy_flags=True,
        usage="%(prog)s [OPTION…]",
    ),
    "log": Syntax(
        options=(
            Flag("--json", "print JSON lines"),
            Flag("--follow", "keep printing new entries"),
            Flag("--last", "print only the last N entries", "N"),
        )
    ),
    "changes": Syntax(
        rest=Flag("words", "a change's id, to list its paths; then only these paths", "ID [PATH…]"),
        options=(
            Flag("--diff", "with an ID: show how each text file changed"),
            Flag("--json", "print JSON lines"),
            Flag("--clear", "remove the whole history, and the files that it keeps"),
        ),
        usage="%(prog)s [ID [PATH…]] [OPTION…]",
    ),
    "undo": Syntax(
        rest=Flag("words", "a change's id (default: the latest); then only these paths", "[ID] [PATH…]"),
        options=(
            Flag("--since", "undo this change and all after it", "ID"),
            Flag("--yes", "restore without asking"),
            Flag("--force", "also replace paths that have changed since; they are kept"),
        ),
        usage="%(prog)s [ID] [PATH…] [OPTION…]",
        epilog="""\
An undo is itself a change, so undoing it redoes.

exit status:
  0 if it was undone, 1 if nothing was changed, 2 bad usage

examples:
  sandgate undo
  sandgate undo 12 src/main.py
  sandgate undo --since 9 --yes""",
    ),
    "doctor": Syntax(
        options=(_JSON,),
        takes_policy_flags=True,
        usage="%(prog)s [OPTION…]",
        epilog="exit status:\n  0 if commands can run here, 1 if they cannot",
    ),
    "stop": Syntax(),
    "completion": Syntax(
        words=(Flag("shell", ", ".join(SHELLS), "SHELL", SHELLS),),
        epilog="""\
to install:
  bash  add to ~/.bashrc:  eval "$(sandgate completion bash)"
  zsh   add to ~/.zshrc, after compinit:  eval "$(sandgate completion zsh)"
  fish  sandgate completion fish > ~/.config/fish/completions/sandgate.fish""",
    ),
}


def parser_for(name: str) -> Parser:
    syntax = SYNTAX[name]
    parser = Parser(name, syntax.epilog or None, syntax.usage)
    for flag in (*syntax.words, *syntax.options):
        _add(parser, flag)
    if syntax.rest:
        parser.add_argument(syntax.rest.name, nargs="*", metavar=syntax.rest.metavar, help=syntax.rest.help)
    if syntax.takes_policy_flags:
        group = parser.add_argument_group("policy options")
        for flag in FLAGS:
            _add(group, flag, f": {', '.join(flag.choices)}" if flag.choices else "")
    return parser


def parse(name: str, args: list[str]) -> argparse.Namespace:
    """`flags` in the result holds the policy flags as they were typed."""
    flags, rest = split_flags(args) if SYNTAX[name].takes_policy_flags else ([], args)
    parser = parser_for(name)
    read = parser.parse_intermixed_args if SYNTAX[name].rest else parser.parse_args
    return read(rest, argparse.Namespace(flags=flags))


def _add(parser: "argparse._ActionsContainer", flag: Flag, more: str = "") -> None:
    text = flag.help[0].lower() + flag.help[1:] + more
    if flag.takes_value:
        parser.add_argument(flag.name, metavar=flag.metavar, choices=flag.choices or None, help=text)
    else:
        parser.add_argument(flag.name, action="store_true", help=text)
