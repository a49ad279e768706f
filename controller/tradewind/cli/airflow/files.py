"""Reading and writing the files of `import` and `export`. No error quotes a value, since it may be a secret."""

import json
import os
import stat
import sys
from pathlib import Path
from typing import Any

from tradewind.cli.failures import BadInput, Failure

MAX_FILE_BYTES = 16 * 2**20
STANDARD_STREAM = Path("-")


def read_text(file: Path) -> str:
    try:
        if file == STANDARD_STREAM:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with file.open("rb") as stream:
                data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise BadInput(f"{file}: is larger than the limit of 16 MiB; split it up")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise BadInput(f"{file}: cannot be read: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        raise BadInput(f"{file}: byte {error.start} is not valid {error.encoding}; save the file as UTF-8") from None


def read_json(file: Path, example: str) -> dict[str, Any]:
    try:
        return _mapping(file, json.loads(read_text(file)), example)
    except json.JSONDecodeError as error:
        raise BadInput(f"{file}:{error.lineno}: is not JSON: {error.msg}; write it like {example}") from None
    except (ValueError, RecursionError):
        raise BadInput(f"{file}: has a number too long or nesting too deep; write that value as a string") from None


def read_yaml(file: Path, example: str) -> dict[str, Any]:
    """Read as Airflow reads it, which is not quite as kubectl does."""
    import yaml

    try:
        return _mapping(file, yaml.safe_load(read_text(file)), example)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{file}{line}: is not YAML; check the indentation, and quote values with symbols") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise BadInput(
            f"{file}: is not YAML; remove control characters, and quote values that look like dates"
        ) from None


def read_env(file: Path) -> dict[str, str]:
    values: dict[str, str] = {}
    for number, line in enumerate(read_text(file).splitlines(), start=1):
        name, _, value = (part.strip() for part in line.partition("="))
        if not line.strip() or name.startswith("#"):
            continue
        if not (name and value):
            raise BadInput(f"{file}:{number}: has no name or no value; write it as NAME=VALUE")
        if name in values:
            raise BadInput(f"{file}:{number}: {name} is set twice; keep one")
        values[name] = value
    return values


def write(file: Path, text: str, *, secret: bool = False) -> None:
    """A file that holds secrets is readable by its owner alone before any is written, even if it was there."""
    if file == STANDARD_STREAM:
        sys.stdout.write(text)
        return
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600 if secret else 0o666)
        with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
            if secret and stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.fchmod(descriptor, 0o600)
            stream.write(text)
    except OSError as error:
        raise Failure(f"{file}: cannot be written: {error.strerror}; check the path") from None


def _mapping(file: Path, content: object, example: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise BadInput(f"{file}: does not hold names with their values; write it like {example}")
    return {str(name): value for name, value in content.items()}
