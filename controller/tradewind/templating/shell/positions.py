"""The places where a value can stand in a script, and what each place allows."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

HOLE = "\0"  # stands for a value in a script that is being scanned

# What may be written straight into the script, from the widest to the narrowest.
QUOTED_TEXT = re.compile(r"[\w./:@%+,=-]+", re.ASCII)
BARE_TEXT = re.compile(r"[\w./:@%+,-]+", re.ASCII)
NO_OPERATORS = re.compile(r"\w[\w-]*", re.ASCII)
ALPHANUMERIC = re.compile(r"\w+", re.ASCII)
APART_FROM_A_NAME = re.compile(r"[./:-][\w./:-]*", re.ASCII)
NOTHING = re.compile(r"(?!)")


class Quoting(Enum):
    """Each value is the way to refer to a variable there."""

    BARE = '"${%s}"'
    DOUBLE = "${%s}"  # also an unquoted here-document, and a comment
    SINGLE = "'\"${%s}\"'"
    ANSI = "'\"${%s}\"$'"


class Rule(Enum):
    ANY = auto()
    ARITHMETIC = auto()  # an integer, inside an expression
    INTEGER = auto()  # an integer, in a word that the shell evaluates
    EVALUATED = auto()  # plain text, in a word that the shell runs as code
    REMOTE = auto()  # plain text that is no option, in an argument of ssh
    VERBATIM = auto()  # plain text, in a quoted here-document
    DELIMITER = auto()
    NAME = auto()
    ESCAPED_IN_BACKTICKS = auto()


@dataclass(frozen=True, slots=True)
class Spelling:
    """A word or a line with holes, which must not turn out to be one of `reserved`."""

    text: str
    first_hole: int
    reserved: frozenset[str]


@dataclass(slots=True)
class Position:
    quoting: Quoting
    plain: tuple[re.Pattern[str], ...]  # a value goes inline only if it matches them all
    rule: Rule = Rule.ANY
    spellings: tuple[Spelling, ...] = ()
    # A `$` or a backslash just before the hole would act on the value, so it is taken out of the script,
    # and what it stands for is put before the value.
    takes: str = ""
    gives: str = ""
    # The words of its command, and which of them holds it. An assignment or a redirection is in none.
    command: list[str] = field(default_factory=list)
    word: int = 0

    def narrow(self, plain: re.Pattern[str]) -> None:
        self.plain += (plain,)

    def restrict(self, rule: Rule) -> None:
        if rule is not Rule.ANY and self.rule in (Rule.ANY, Rule.EVALUATED):
            self.rule = rule
