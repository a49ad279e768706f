"""Compiles a task's `source`: a script in which `return` gives the result."""

from __future__ import annotations

from types import CodeType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FILE_NAME = "<source>"
FUNCTION_NAME = "<task>"

_ONLY_AST = 0x400
_CO_GENERATOR = 0x20


def compile_source(source: str) -> CodeType:
    """A module's code or, if the source returns, that of a function called `FUNCTION_NAME`. Raises `SyntaxError`."""
    try:
        return compile(source, FILE_NAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        if error.msg != "'return' outside function":
            raise
    return _as_function(source)


def _as_function(source: str) -> CodeType:
    """The source's names stay global, so that `global`, pickling and `kwargs` work as they do in a script."""
    module = _parse("def task(): pass")
    [function] = module.body
    function.name, function.body = FUNCTION_NAME, _parse(source).body
    _fit_a_function(function)
    code = _function_in(module)
    if code.co_flags & _CO_GENERATOR:
        raise SyntaxError("'yield' outside function")
    if names := [name for name in {*code.co_varnames, *code.co_cellvars} if name.isidentifier()]:
        function.body[:0] = _parse(f"global {', '.join(names)}").body
    return _function_in(module)


def _parse(source: str) -> Any:
    """`ast.parse`, without the time that importing `ast` takes."""
    return compile(source, FILE_NAME, "exec", _ONLY_AST, dont_inherit=True)


def _function_in(module: Any) -> CodeType:
    code = compile(module, FILE_NAME, "exec", dont_inherit=True)
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def _fit_a_function(block: Any) -> None:
    """In a function, a global name may be annotated only in the form `(name): type`, and `import *` is not allowed."""
    for part in ("body", "orelse", "finalbody", "handlers", "cases"):
        for index, statement in enumerate(statements := getattr(block, part, [])):
            if (kind := type(statement).__name__) == "AnnAssign":
                statement.simple = 0
            elif kind == "ImportFrom" and statement.names[0].name == "*" and not statement.level:
                call = f"exec('from {statement.module} import *', globals())"
                [statements[index]] = _parse("\n" * (statement.lineno - 1) + call).body
            elif kind not in ("ClassDef", "FunctionDef", "AsyncFunctionDef"):
                _fit_a_function(statement)
