import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tradewind.templating.masking import MASK, StreamMasker, mask, secrets_in


def slow_mask(text, secrets):
    spans = sorted((at, at + len(s)) for s in secrets for at in range(len(text)) if text.startswith(s, at))
    shown, done = "", 0
    for start, end in spans:
        if start >= done:
            shown += text[done:start] + MASK
        done = max(done, end)
    return shown + text[done:]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("abé", max_size=30), st.lists(st.text("abé", min_size=1, max_size=5), max_size=3), st.integers(1, 7))
def test_the_result_is_the_same_wherever_chunks_end(text, secrets, size):
    masker, data = StreamMasker(secrets), text.encode()
    shown = b"".join(masker.feed(data[at : at + size]) for at in range(0, len(data), size)) + masker.flush()
    assert shown.decode() == mask(text, secrets) == slow_mask(text, secrets)
    assert not masker.holding


def test_overlapping_secrets_leave_nothing_between_them():
    assert mask("<abcdef>", ["abcd", "cdef", ""]) == "<***>"


def test_only_the_possible_start_of_a_secret_is_held_back():
    masker = StreamMasker(["hunter2"])
    assert (masker.feed(b"line\n"), masker.holding) == (b"line\n", False)
    assert (masker.feed(b"a hun"), masker.holding) == (b"a ", True)
    assert (masker.feed(b"ter2"), masker.holding) == (b"***", False)
    assert masker.feed(b" hunt") + masker.flush() == b" hunt"


def test_a_whole_secret_is_masked_however_short():
    assert secrets_in("7") == {"7"}
    assert secrets_in("") == set()


def test_the_parts_and_spellings_of_a_secret_are_masked():
    key = "first line\n  sécond 'line'\"\n}"
    secrets = secrets_in(json.dumps({"db": [{"key": key}], "mode": "rw"}))
    assert {key, "first line", "sécond 'line'\"", json.dumps(key)[1:-1], repr(key)[1:-1]} <= secrets
    assert not {"}", "rw", "mode"} & secrets


@pytest.mark.parametrize("shell", [shell for shell in ("bash", "dash", "busybox sh") if shutil.which(shell.split()[0])])
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("secret", ["QQ'ZZ", "'QQ''ZZ'", "QQ\x1b\x01\a\x7fZZ", "QQéZZ", "QQé\x01ZZ", "QQ\\'\t\"ZZ"])
def test_a_secret_is_masked_in_a_shells_trace(shell, locale, secret):
    command = [*shell.split(), "-xc", """: "$S" "a $S b" "'$S'"; x=$S"""]
    environment = {"S": secret, "LC_ALL": locale, "PATH": os.environ["PATH"]}
    trace = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
    masked = mask(trace, list(secrets_in(secret)))
    assert (trace.count("QQ"), masked.count("QQ"), masked.count("ZZ")) == (4, 0, 0), masked
