"""Who is still to get a mail, and what became of the others."""

import hashlib
from dataclasses import dataclass

from tradewind.notify.addresses import Mailbox, parse_mailbox, split_addresses
from tradewind.notify.notice import Notification
from tradewind.notify.outbox import Undeliverable
from tradewind.notify.text import clip, one_line
from tradewind.templating.outputs import Text

MOST_RECIPIENTS = 100  # what every server must take in one message (RFC 5321, 4.5.3.1.8)
_LONGEST_ERROR = 1000


@dataclass(frozen=True, slots=True)
class Recipient:
    mailbox: Mailbox
    sensitive: bool
    label: str  # how an error names it


class Recipients:
    """The ledger of one try. What is settled goes into the notification at once, so no later try repeats it."""

    def __init__(self, notification: Notification) -> None:
        self._notification = notification
        self._settled = notification.settled_recipients
        self._listed: dict[str, Recipient] = {}
        self._items = 0
        self._postponed: list[str] = []

    @property
    def waiting(self) -> list[Recipient]:
        return [recipient for digest, recipient in self._listed.items() if digest not in self._settled]

    @property
    def visible(self) -> list[Mailbox]:
        """Those whom the others may see."""
        return [recipient.mailbox for recipient in self._listed.values() if not recipient.sensitive]

    def add(self, field: str, entry: Text) -> None:
        for position, item in enumerate(split_addresses(entry.value), start=1):
            mailbox = parse_mailbox(item)
            digest = self._digest(mailbox.address if mailbox else item)
            if digest in self._listed:
                continue
            self._items += 1
            if self._items > MOST_RECIPIENTS:
                self._settled["excess"] = (
                    f"a mail goes to its first {MOST_RECIPIENTS} addresses only; use a mailing list"
                )
                return
            shown = mailbox.address if mailbox else f"'{one_line(item, 80)}'"
            label = f"address {position} of {field}" if entry.sensitive else shown
            if mailbox:
                self._listed[digest] = Recipient(mailbox, entry.sensitive, label)
            else:
                self._settled[digest] = f"{label} is not a mail address; write it as name@example.com"

    def settle(self, recipient: Recipient, refusal: str | None = None) -> None:
        self._settled[self._digest(recipient.mailbox.address)] = refusal

    def postpone(self, error: str) -> None:
        self._postponed.append(error)

    def conclude(self) -> None:
        """Raises unless everyone has the mail."""
        refusals = [refusal for refusal in self._settled.values() if refusal]
        if errors := self._postponed + refusals:
            raise Undeliverable(clip("; ".join(dict.fromkeys(errors)), _LONGEST_ERROR), permanent=not self._postponed)
        if not self._settled:
            raise Undeliverable("its list of addresses is empty", permanent=True)

    def _digest(self, address: str) -> str:
        salted = f"{self._notification.id}\n{address.lower()}"
        return hashlib.sha256(salted.encode(errors="replace")).hexdigest()[:32]
