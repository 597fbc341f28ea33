"""Reads from a shell's script whether the failure of the command that it waits for is its end.

The answer is yes if that command is the script's last or runs under `set -e`, outside any
condition, loop or function, and with no trap on exit. For any other script it is no, and the agent
waits for the shell.
"""

from __future__ import annotations

import re
from os.path import basename

_HEREDOC = r"""(?ms)<<-?[ \t]*['"\\]?(\w+)['"]?([^\n]*\n).*?^\t*\1$\n?"""
_TOKEN = (
    r"""(?s)(?<!\S)#[^\n]*|(\|\||&&|\|&|[;|()\n]|&(?!>))"""
    r"""|((?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|\$\{[^}]*\}|[^\s;&|()])+)"""
)
_OPENERS = {"if": "fi", "case": "esac", "{": "}", "for": "done", "while": "done", "until": "done"}
_KEYWORDS = {*_OPENERS, *_OPENERS.values(), "then", "else", "elif", "do", "!"}
# These run the rest of their words, and leave no process of their own.
_PREFIXES = {"exec", "env", "time", "nohup", "command", "eval"}
_LITERAL = r"[\w./:,+@%-]+"


class _Command:
    def __init__(self, *, nested: bool) -> None:
        self.words: list[str] = []
        self.nested = nested
        """It is in a loop, a condition, a function or a subshell."""
        self.then = ";"
        """The operator that follows it."""

    def may_be(self, arguments: list[str]) -> bool:
        """Whether it can have started a process with these arguments."""
        known, words = {*arguments, *map(basename, arguments), *_PREFIXES}, self.words
        redirection = next(
            (i for i, each in enumerate(words) if re.match(r"\d?&?[<>]", each)), None
        )
        words = [each for each in words[:redirection] if not re.match(r"\w+=", each)]
        literals = (each for each in words if re.fullmatch(_LITERAL, each))
        is_test = words[:1] in (["["], ["[["])
        return bool(words) and not is_test and all(each in known for each in literals)


def ends_with(script: str, options: list[str], child: list[str], *, through_pipes: bool) -> bool:
    """`options` are the shell's own, and `child` has the arguments of the process that fails.

    With `through_pipes`, the script's end is enough, even if a pipe then hides the exit code.
    """
    commands = _parse(script)
    if any(e.words[0] == "trap" and {"EXIT", "ERR", "0"} & set(e.words) for e in commands):
        return False
    if commands[-1:] and commands[-1].words in (["exit"], ["exit", "$?"]):
        commands.pop()
    verdicts = []
    for index, command in enumerate(commands):
        if command.words[0] == "set":
            # Whether a nested one has run is not known, so only what it turns off counts.
            turns_off = any(each.startswith("+") for each in command.words)
            options = options + (command.words[1:] if turns_off or not command.nested else [])
        elif command.may_be(child):
            verdicts.append(_is_fatal(commands[index:], options, through_pipes=through_pipes))
    return bool(child and verdicts) and all(verdicts)


def _is_fatal(commands: list[_Command], options: list[str], *, through_pipes: bool) -> bool:
    """Whether the script ends if the first of these commands fails."""
    operators = [each.then for each in commands]
    length = next((i for i, each in enumerate(operators) if each in ";&"), len(operators) - 1) + 1
    operators = operators[:length]
    if any(each.nested for each in commands[:length]) or {"||", "&"} & set(operators):
        return False
    if "|" in operators[0] and not _is_set(options, "pipefail"):
        return through_pipes and length == len(commands) and "&&" not in operators
    return length == len(commands) or ("&&" not in operators and _is_set(options, "errexit"))


def _is_set(options: list[str], name: str) -> bool:
    is_set = False
    for before, word in zip(["", *options], options):
        if word == name:
            is_set = before.startswith("-")
        elif name == "errexit" and re.fullmatch(r"[-+][a-zA-Z]*e[a-zA-Z]*", word):
            is_set = word.startswith("-")
    return is_set


def _parse(script: str) -> list[_Command]:
    script = re.sub(_HEREDOC, r"\2", script).replace("\\\n", " ")
    commands: list[_Command] = []
    closers: list[str] = []
    current = None
    for operator, word in re.findall(_TOKEN, script):
        if operator == ")" and current and closers[-1:] == ["esac"]:
            current.words.clear()  # They were a pattern.
        if operator == "(" or (current is None and word in _OPENERS):
            closers.append(_OPENERS.get(word, ")"))
        elif closers and closers[-1] == (operator or (word if current is None else "")):
            closers.pop()
        if operator:
            # A line may end after `&&` or `|`, and the list goes on in the next.
            if commands and operator not in "()" and (current or operator not in ";\n"):
                commands[-1].then = ";" if operator == "\n" else operator
            current = None
        elif word == "!" and current is None:
            commands.append(current := _Command(nested=True))
        elif word and (current or word not in _KEYWORDS):
            if current is None:
                commands.append(current := _Command(nested=bool(closers)))
            current.words.append(word)
    return [each for each in commands if each.words]
