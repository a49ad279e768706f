import textwrap

import pytest
from cryptography.fernet import Fernet

from tradewind.templating.inputs import Unreadable
from tradewind.vault.keyring import BadKey, KeyRing, generate_key

KEY, OTHER_KEY = generate_key(), generate_key()
RING = KeyRing(KEY)


@pytest.mark.parametrize("text", ["", "hunter2", "two\nlines\n", "비밀 🔑", "x" * 100_000], ids=len)
def test_a_value_comes_back_exactly(text):
    assert RING.decrypt("team", RING.encrypt("team", text)) == text


def test_the_first_key_encrypts_a_standard_token_and_any_key_decrypts():
    ring = KeyRing(f"{OTHER_KEY}, {KEY}\n")
    assert Fernet(OTHER_KEY).decrypt(ring.encrypt("team", "new")).endswith(b"new")
    assert ring.decrypt("team", RING.encrypt("team", "old")) == "old"


def test_a_folded_token_is_read():
    folded = "\n  ".join(textwrap.wrap(RING.encrypt("team", "hunter2"), 30))
    assert RING.decrypt("team", f" {folded}\n") == "hunter2"


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        (KeyRing(OTHER_KEY).encrypt("team", "hunter2"), "another key"),
        (RING.encrypt("team-b", "hunter2"), "not encrypted for the namespace team;"),
        (Fernet(KEY).encrypt(b"hunter2").decode(), "not encrypted for the namespace team;"),
        (RING.encrypt("team", "hunter2")[:-8], "not a whole Fernet token"),
        ("hunter2", "not a whole Fernet token"),
        ("gAAA한글한글", "not a whole Fernet token"),
        ("", "not a whole Fernet token"),
    ],
    ids=["key", "namespace", "unbound", "cut", "plain", "non-ascii", "empty"],
)
def test_a_refusal_tells_its_cause_and_not_the_value(token, cause):
    with pytest.raises(Unreadable, match=cause) as raised:
        RING.decrypt("team", token)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("bad", ["hunter2", KEY[:-2] + "=", KEY + KEY], ids=["word", "short", "long"])
def test_a_malformed_key_is_named_by_position_only(bad):
    with pytest.raises(BadKey, match="key 2 of 2 in TRADEWIND_FERNET_KEY") as raised:
        KeyRing(f"{OTHER_KEY},{bad}")
    assert bad not in str(raised.value)


def test_without_a_key_the_setting_is_named():
    assert KeyRing(None).fingerprints == ()
    with pytest.raises(BadKey, match="TRADEWIND_FERNET_KEY"):
        KeyRing(None).encrypt("team", "x")
    with pytest.raises(Unreadable, match="TRADEWIND_FERNET_KEY"):
        KeyRing(None).decrypt("team", RING.encrypt("team", "x"))


def test_a_fingerprint_follows_the_key_and_not_its_place_or_spelling():
    first, second = KeyRing(f"{KEY},{'-_' * 21}A=").fingerprints
    assert first != second
    assert KeyRing(f"{'+/' * 21}A=").fingerprints == (second,)
