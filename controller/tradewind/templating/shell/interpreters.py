"""Commands that hand a word, or their input, to another shell."""

import re

from tradewind.templating.shell.positions import HOLE, Position, Rule

_SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish"})
_REMOTE = frozenset({"ssh", "autossh", "rsh"})
_JOINING = frozenset({"watch", "parallel"})  # they join their arguments into a script
_WITH_COMMAND_OPTION = frozenset({"su", "runuser", "sg", "script", "flock"})
# Any later word of these may name a program.
_WRAPPERS = frozenset(
    {"sudo", "doas", "env", "exec", "nohup", "nice", "ionice", "timeout", "setsid", "stdbuf", "chroot", "xargs"}
    | {"sshpass", "busybox", "gosu", "kubectl", "docker", "podman", "gcloud"}
    | _WITH_COMMAND_OPTION
)

_COMPUTED = re.compile(rf"[$`{HOLE}]")
_NAMES_A_SHELL = re.compile(r"shell|(?<![a-z])(?:ba|da|a|z|k)?sh(?![a-z])", re.IGNORECASE)
_NAMES_SSH = re.compile(r"\$\{?(?:\w{1,64}_)?ssh(?:_(?:cmd|command|bin))?\b", re.IGNORECASE)
_SHELL_OPTION_WITH_VALUE = re.compile(r"[-+](?=[A-Za-z]*[oO])[A-Za-z]+|--rcfile|--init-file")
_SCRIPT_OPTION = re.compile(r"-(?=[A-Za-z]*c)[A-Za-z]+|--command")
_INPUT_OPTION = re.compile(r"-(?=[A-Za-z]*s)[A-Za-z]+")
_ATTACHED_SCRIPT = re.compile(r"--command=|-c.*" + HOLE, re.DOTALL)
_SSH_OPTION_WITH_VALUE = re.compile(r"-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]")
_QUOTES = str.maketrans("", "", "'\"\\")


class Invocation:
    """Follows one command, word by word."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._name: str | None = None
        self._rule = Rule.ANY  # of every word from here on
        self._takes_command_option = self._script_is_next = False
        self._in_shell_options = self._is_option_value = self._input_is_script = False
        self._remote: Invocation | None = None  # what ssh runs, once it has its host

    @property
    def runs_its_input(self) -> bool:
        if self._rule is Rule.REMOTE:
            return self._remote is None or self._remote._name is None or self._remote.runs_its_input
        return self._input_is_script

    @property
    def prints_its_words(self) -> bool:
        return self._name in ("echo", "printf")

    def add(self, word: str) -> Rule:
        """Return what the word may hold."""
        self.words.append(word)
        text = word.translate(_QUOTES)
        if self._rule is Rule.REMOTE:
            self._follow_ssh(text)
        if self._rule is not Rule.ANY:
            return self._rule
        if self._is_option_value:
            self._is_option_value = False
        elif self._in_shell_options and text.startswith(("-", "+")) and HOLE not in text:
            self._shell_option(text)
        elif self._script_is_next or (self._takes_command_option and _ATTACHED_SCRIPT.match(text)):
            self._script_is_next = self._in_shell_options = self._input_is_script = False
            return Rule.EVALUATED
        elif self._takes_command_option and _SCRIPT_OPTION.fullmatch(text):
            self._script_is_next = True
        else:
            self._operand(text)
        return Rule.ANY

    def _shell_option(self, text: str) -> None:
        self._script_is_next |= bool(_SCRIPT_OPTION.fullmatch(text))
        self._is_option_value = bool(_SHELL_OPTION_WITH_VALUE.fullmatch(text))
        if self._input_is_script and _INPUT_OPTION.fullmatch(text):
            self._in_shell_options = False

    def _operand(self, text: str) -> None:
        name = text.rpartition("/")[2]
        is_program = self._name is None or self._name in _WRAPPERS
        self._name = name.strip("${}").lower() if self._name is None else self._name  # `$SUDO` too
        is_computed = bool(_COMPUTED.search(text))
        is_shell = name in _SHELLS or (is_computed and bool(_NAMES_A_SHELL.search(text)))
        if self._in_shell_options:  # it names a file to run
            self._input_is_script = False
        self._input_is_script |= is_shell and is_program
        # A program that is not spelled out may be a shell, and so may one that any other command starts.
        self._in_shell_options = is_shell or (is_computed and is_program)
        if is_program:
            self._takes_command_option |= name in _WITH_COMMAND_OPTION
            if name in _REMOTE or _NAMES_SSH.match(text):
                self._rule = Rule.REMOTE
            elif name in _JOINING:
                self._rule = Rule.EVALUATED

    def _follow_ssh(self, text: str) -> None:
        if self._is_option_value:
            self._is_option_value = False
        elif text.startswith("-") and (self._remote is None or self._remote._name is None):
            self._is_option_value = bool(_SSH_OPTION_WITH_VALUE.fullmatch(text))
        elif self._remote is None:
            self._remote = Invocation()
        else:
            for word in re.split(r"(&&|[;\n])|\s", text):
                if word in ("&&", ";", "\n"):
                    self._remote = self._remote if self._remote.runs_its_input else Invocation()
                elif word:
                    self._remote.add(word)


class Pipeline:
    """What one of its commands prints, or is given as a document, a later one may run."""

    def __init__(self) -> None:
        self._fed: list[Position] = []
        self._runs_input = False

    def feed(self, positions: list[Position]) -> None:
        self._fed += positions

    def feed_document(self, positions: list[Position]) -> None:
        """A here-document is read after the commands of its line."""
        self._fed += positions
        if self._runs_input:
            self._restrict()

    def end_command(self, command: Invocation) -> None:
        if command.runs_its_input:
            self._runs_input = True
            self._restrict()

    def _restrict(self) -> None:
        while self._fed:
            self._fed.pop().restrict(Rule.EVALUATED)
