"""What a word is to its shell command: the program that runs, or something that the program is given."""

import re
from collections.abc import Sequence
from enum import Enum, auto

SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh")

# Commands that run a program which a later word names: the operands before that word, and the options with a value.
_LAUNCHERS = {
    **dict.fromkeys((*SHELLS, "source", ".", "exec", "nohup", "setsid", "busybox"), (0, "o")),
    **dict.fromkeys(("python", "perl", "ruby", "node", "Rscript"), (0, "IWX")),
    **dict.fromkeys(("sudo", "doas", "env"), (0, "ugC")),
    **dict.fromkeys(("nice", "ionice", "watch"), (0, "cn")),
    **dict.fromkeys(("chroot", "gosu"), (1, "")),
    "flock": (1, "w"),
    "ssh": (1, "FJilop"),
    "stdbuf": (0, "eio"),
    "timeout": (1, "ks"),
    "xargs": (0, "ILPdn"),
}
# Given several words, these can be made to run a command: `test -v 'a[$(...)]'`, `find -exec`.
_TAKE_EXPRESSIONS = ("[", "test", "find", "case", "read", "unset", "wait", "declare", "typeset", "local", "export")
_VERSION = re.compile(r"(?<=[a-z])[\d.]+$")
_QUOTES = str.maketrans("", "", "'\"")


class Role(Enum):
    PROGRAM = auto()
    ARGUMENT = auto()  # any number of words may stand here
    SINGLE = auto()  # a second word here could be taken for a program


def role_of(words: Sequence[str]) -> Role:
    """Of the last of a command's words so far. An assignment or a redirection has none."""
    role, operands, options, is_value = Role.SINGLE, 0, "", False
    for index, word in enumerate(map(unquoted, words)):
        if is_value or (index and word.startswith("-")) or re.match(r"\w+=", word):
            role, is_value = Role.SINGLE, not is_value and word.startswith("-") and word[-1] in options
        elif operands:
            role, operands = Role.SINGLE, operands - 1
        elif index == len(words) - 1:
            return Role.PROGRAM
        elif (name := _VERSION.sub("", word.rpartition("/")[2])) in _LAUNCHERS:
            operands, options = _LAUNCHERS[name]
        else:
            is_format = name == "printf" and index == len(words) - 2
            return Role.SINGLE if is_format or name in _TAKE_EXPRESSIONS else Role.ARGUMENT
    return role


def unquoted(word: str) -> str:
    return word.translate(_QUOTES)
