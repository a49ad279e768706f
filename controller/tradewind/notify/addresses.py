"""Reads mail addresses out of users' text."""

import re
from dataclasses import dataclass, field
from email.utils import formataddr, unquote

import idna

from tradewind.notify.text import one_line

# email.utils.getaddresses is not used: by version, it guesses at a malformed address or drops the whole list.
_ITEM = re.compile(r'(?:"[^"\r\n]*"|[^,;\r\n])+')
_NAMED = re.compile(r'(?P<name>"[^"]*"\s*|[^<>@:]*)<(?P<address>[^<>]*)>')
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~\x80-\U0010ffff-]+"
_LOCAL_PART = re.compile(rf"{_ATOM}(?:\.{_ATOM})*")
_DOMAIN = re.compile(r"[\w-]+(?:\.[\w-]+)*", re.ASCII)
_LONGEST_ITEM = 500
_LONGEST_ADDRESS = 254


@dataclass(frozen=True, slots=True)
class Mailbox:
    address: str = field(repr=False)  # its domain is in ASCII
    name: str = field(default="", repr=False)

    @property
    def header(self) -> str:
        return formataddr((self.name, self.address)) if self.address.isascii() else self.address


def split_addresses(text: str) -> list[str]:
    """Splits at commas, semicolons and line ends, except within quotes."""
    return [item for found in _ITEM.findall(text) if (item := found.strip())]


def parse_mailbox(item: str) -> Mailbox | None:
    """Reads `ann@example.com` or `Ann <ann@example.com>`, and gives None for anything else."""
    if len(item) > _LONGEST_ITEM:
        return None
    named = _NAMED.fullmatch(item)
    name, address = (unquote(named["name"].strip()), named["address"].strip()) if named else ("", item)
    local_part, _, domain = address.rpartition("@")
    try:
        domain = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        return None
    address = f"{local_part}@{domain}"
    well_formed = _LOCAL_PART.fullmatch(local_part) and _DOMAIN.fullmatch(domain) and address.isprintable()
    # A reader would decode what follows "=?", perhaps into a line break.
    if not well_formed or "=?" in address or len(address.encode()) > _LONGEST_ADDRESS:
        return None
    return Mailbox(address, "" if "=?" in name else one_line(name, 60))
