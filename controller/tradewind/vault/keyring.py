"""Fernet encryption under a ring of keys, with each token bound to one namespace."""

import base64
import hashlib
import hmac
import re

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from tradewind.templating.inputs import Unreadable

_KEY = re.compile(r"[\w-]{43}=", re.ASCII)
_URL_SAFE = str.maketrans("+/", "-_")  # Fernet reads only this alphabet of base64, and most tools print the other
_TOKEN = re.compile(r"gA[\w-]+={0,2}", re.ASCII)
_TOKEN_OVERHEAD = 1 + 8 + 16 + 32  # version, time, IV and HMAC, around whole AES blocks
NO_KEY = "no Fernet key is set; set TRADEWIND_FERNET_KEY"
_ENCRYPT_AGAIN = "encrypt the value again with `tradewind variables encrypt --namespace {}`"


class BadKey(ValueError):
    """A key is malformed, or one is needed and none is set."""


def generate_key() -> str:
    return Fernet.generate_key().decode()


class KeyRing:
    """`keys` are separated by commas. The first encrypts, and any decrypts."""

    def __init__(self, keys: str | None) -> None:
        ring = [key.strip().translate(_URL_SAFE) for key in keys.split(",")] if keys else []
        for position, key in enumerate(ring, start=1):
            if not _KEY.fullmatch(key):
                raise BadKey(
                    f"key {position} of {len(ring)} in TRADEWIND_FERNET_KEY is not a Fernet key; "
                    "it must be 32 bytes in base64, such as `openssl rand -base64 32` prints"
                )
        self._fernet = MultiFernet([Fernet(key) for key in ring]) if ring else None
        self._first = Fernet(ring[0]) if ring else None
        self._digest_key = f"tradewind digest {ring[0] if ring else ''}".encode()
        self.fingerprints: tuple[str, ...] = tuple(_fingerprint(key) for key in ring)

    def encrypt(self, namespace: str, text: str) -> str:
        if self._fernet is None:
            raise BadKey(NO_KEY)
        return self._fernet.encrypt(_binding(namespace) + text.encode()).decode()

    def digest(self, text: str) -> str:
        """From which no secret in the text can be guessed. It changes with the first key."""
        return hmac.digest(self._digest_key, text.encode(errors="surrogatepass"), "sha256").hex()

    def is_on_first_key(self, token: str) -> bool:
        token = "".join(token.split())
        if self._first is None or not _is_token(token):
            return False
        try:
            self._first.extract_timestamp(token)  # checks the signature
        except InvalidToken:
            return False
        return True

    def decrypt(self, namespace: str, token: str) -> str:
        if self._fernet is None:
            raise Unreadable(NO_KEY)
        token = "".join(token.split())  # YAML may fold it
        fix = _ENCRYPT_AGAIN.format(namespace)
        if not _is_token(token):
            raise Unreadable(f"it is not a whole Fernet token; copy all of it, or {fix}")
        try:
            plain = self._fernet.decrypt(token)
        except InvalidToken:
            raise Unreadable(
                f"it was encrypted with another key, or altered; add that key to TRADEWIND_FERNET_KEY, or {fix}"
            ) from None
        if not plain.startswith(_binding(namespace)):
            raise Unreadable(f"it was not encrypted for the namespace {namespace}; {fix}")
        return plain.removeprefix(_binding(namespace)).decode()


def _binding(namespace: str) -> bytes:
    """Starts every plaintext, so that a token copied to another namespace is refused there."""
    return f"tradewind:{namespace}\n".encode()


def _fingerprint(key: str) -> str:
    return hashlib.sha256(b"tradewind key fingerprint" + base64.urlsafe_b64decode(key)).hexdigest()[:16]


def _is_token(token: str) -> bool:
    if len(token) % 4 or not _TOKEN.fullmatch(token):
        return False
    ciphertext = len(base64.urlsafe_b64decode(token)) - _TOKEN_OVERHEAD
    return ciphertext > 0 and ciphertext % 16 == 0
