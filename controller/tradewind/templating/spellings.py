"""The ways in which everyday tools and libraries write a text."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from string import ascii_letters, digits, punctuation

_UNRESERVED = frozenset(f"{ascii_letters}{digits}_.-")  # nothing escapes these
_LONGEST_IN_EVERY_WAY = 16 * 1024  # no longer text goes into a URL or an attribute, and each way costs a pass over it
_AFTER_QUOTES = re.compile(r"(?<=')(?=[^'])")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")

_Way = Callable[[str], str]


def escaped(text: str) -> list[str]:
    """Each spelling once, with the commonest first. The text itself is not among them."""
    ways = _ways_that_differ(frozenset(text) - _UNRESERVED) if len(text) <= _LONGEST_IN_EVERY_WAY else _IN_CODE
    return [spelling for spelling in dict.fromkeys(way(text) for way in ways) if spelling != text]


def in_base64(text: str, shortest: int) -> list[str]:
    """By itself, and at each alignment inside a longer text, where that fixes at least `shortest` characters."""
    data = as_bytes(text)
    alone = base64.b64encode(data).decode()
    inside = (part for part in _inside_base64(data) if len(part) >= shortest)
    spellings = [alone, *inside]
    spellings += [spelling.replace("+", "-").replace("/", "_") for spelling in spellings]
    wrapped = base64.encodebytes(data).decode().rstrip("\n=")[:-1]  # the `base64` command; `echo` changes the end
    return list(dict.fromkeys(spellings + [wrapped] * ("\n" in wrapped)))


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


@lru_cache(maxsize=256)
def _ways_that_differ(characters: frozenset[str]) -> tuple[_Way, ...]:
    """Of all the ways, few give different spellings to a text with only these characters to escape."""
    sample = "x".join(["", *characters, ""])
    ways: dict[str, _Way] = {sample: str}
    for way in (*_IN_CODE, *_IN_URLS, *_IN_SHELLS, *_IN_DATA, *_IN_CODE_TWICE):
        ways.setdefault(way(sample), way)
    return tuple(ways.values())[1:]


def _inside_base64(data: bytes) -> Iterator[str]:
    """Without the characters at either end that also depend on the neighbouring bytes."""
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        yield encoded[(4 * offset + 2) // 3 : 4 * (offset + len(data)) // 3]


def _replacing(table: Mapping[str, str], first: _Way = str) -> _Way:
    translation = str.maketrans(dict(table))
    return lambda text: first(text).translate(translation)


def _both(first: _Way, second: _Way) -> _Way:
    return lambda text: second(first(text))


def _backslashing(characters: str) -> _Way:
    return _replacing({character: f"\\{character}" for character in characters})


def _bytewise(text: str) -> str:
    """With a character for each byte."""
    return as_bytes(text).decode("latin-1")


def _percent_encoding(safe: str, space: str = "%20", unsafe: str = "", form: str = "02X") -> _Way:
    kept = _UNRESERVED.union(safe, "~").difference(unsafe)
    table = {chr(code): f"%{code:{form}}" for code in range(256) if chr(code) not in kept}
    return _replacing(table | {" ": space}, _bytewise)


def _in_json(text: str, *, ascii_only: bool = True) -> str:
    return json.dumps(text, ensure_ascii=ascii_only)[1:-1]


def _json_escapes(characters: str) -> dict[str, str]:
    return {character: f"\\u{ord(character):04x}" for character in characters}


def _in_yaml(text: str) -> str:
    """In PyYAML's double quotes."""

    def escape(found: re.Match[str]) -> str:
        python = ascii(found[0])[1:-1]
        return python[:2] + python[2:].upper()

    return _NOT_ASCII.sub(escape, _in_json(text, ascii_only=False))


def _in_busybox_trace(text: str) -> str:
    """BusyBox puts each run of single quotes in double quotes. A run at either end may go on outside the text."""
    return "\"'".join(part.replace("'", "'\"'", 1) if part[0] != "'" else part for part in _AFTER_QUOTES.split(text))


# How bash writes characters inside $'...'. Outside a UTF-8 locale, it also escapes each byte that is not ASCII.
_BASH = {chr(code): f"\\{code:03o}" for code in (*range(32), 127)} | {
    character: f"\\{letter}" for character, letter in zip("\a\b\t\n\v\f\r\x1b\\'", "abtnvfrE\\'", strict=True)
}
_MARKUP = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_in_utf8_json = partial(_in_json, ascii_only=False)
_in_a_query = _percent_encoding("", space="+")

_IN_CODE: tuple[_Way, ...] = (
    _in_json,
    _in_utf8_json,
    lambda text: repr(text)[1:-1],
    lambda text: repr(f'{text}"')[1:-2],  # Python escapes ' only in a text that holds " too
    lambda text: repr(as_bytes(text))[2:-1],
    lambda text: repr(as_bytes(text) + b'"')[2:-2],
)
_IN_CODE_TWICE = tuple(_both(first, second) for first in _IN_CODE for second in _IN_CODE)  # as in a log of JSON lines
_IN_URLS: tuple[_Way, ...] = (
    _percent_encoding(""),  # curl, jq, and Airflow's URIs
    _percent_encoding("/"),  # urllib's quote
    _in_a_query,  # urlencode, requests' params, and Go's QueryEscape
    _percent_encoding("+", space=" "),  # SQLAlchemy
    _percent_encoding("!#$%&'()*+,/:;=?@[]"),  # a URL that is given to requests
    _percent_encoding("!#$&'()*+,/:;=?@[]"),  # the same, if a % begins no escape
    _percent_encoding("!#$&'()*+,/:;=?@"),  # the path or query that urllib3 sends; encodeURI
    _percent_encoding("!'()*"),  # encodeURIComponent
    _percent_encoding("*", space="+", unsafe="~"),  # a form, from Java or a browser
    _percent_encoding("$&+,;="),  # a password in Go's URLs
    _percent_encoding("", space="+", form="02x"),  # some versions of curl
    _both(_in_a_query, _in_a_query),  # a URL in the query of another
)
_IN_SHELLS: tuple[_Way, ...] = (
    _replacing({"'": r"'\''"}),  # bash's `set -x`. Dash prints a word as it is.
    _replacing(_BASH),
    _replacing(_BASH | {chr(code): f"\\{code:03o}" for code in range(128, 256)}, _bytewise),
    _in_busybox_trace,
    _replacing({"'": "'\"'\"'"}),  # shlex.quote
    _backslashing(" " + "".join(set(punctuation) - set("#%+-./:=@_~"))),  # printf %q
    _backslashing('"$\\`'),  # export -p
)
_IN_DATA: tuple[_Way, ...] = (
    _replacing(_MARKUP),  # the text of an XML element
    _replacing(_MARKUP | {'"': "&quot;"}),  # an attribute
    _replacing(_MARKUP | {'"': "&quot;", "'": "&apos;"}),
    _replacing(_MARKUP | {'"': "&quot;", "'": "&#x27;"}),  # html.escape
    _replacing(_MARKUP | {'"': "&#34;", "'": "&#39;"}),  # Jinja and Go
    _replacing({"'": "''"}),  # SQL and YAML
    _replacing({'"': '""'}),  # CSV
    _replacing({"'": "\\'", "\\": "\\\\"}),  # libpq and MySQL
    _in_yaml,
    _replacing(_json_escapes("&<>"), _in_utf8_json),  # Go's JSON
    _replacing(_json_escapes("&<>'"), _in_json),  # Jinja's
    _replacing({"/": "\\/"}, _in_json),  # PHP's
)
