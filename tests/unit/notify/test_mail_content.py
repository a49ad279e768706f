import email
import email.policy
import shlex
from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.unit.notify.samples import NOW, facts, mail, notice
from tradewind.notify.mail_content import as_bytes, compose
from tradewind.notify.notice import Miss, Occasion
from tradewind.notify.recipients import Mailbox
from tradewind.notify.wording import commands, headline
from tradewind.templating.inputs import Facts

HEADERS = ["From", "To", "Subject", "Date", "Message-ID", "Auto-Submitted", "MIME-Version", "Content-Type"]


def misses(*task_ids, run_id="manual__1"):
    found = tuple(Miss(run_id, task_id, NOW, None) for task_id in task_ids)
    return {"occasion": Occasion.SLA_MISSED, "misses": found, "facts": facts(task=False), "attempt": None}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "Task load of sales failed"),
        ({"timed_out": True}, "Task load of sales timed out"),
        ({"occasion": Occasion.TASK_STARTED}, "Task load of sales started"),
        ({"occasion": Occasion.TASK_SUCCEEDED}, "Task load of sales succeeded"),
        ({"occasion": Occasion.RUN_SUCCEEDED}, "A run of sales succeeded"),
        ({"occasion": Occasion.RUN_FAILED}, "A run of sales failed"),
        ({"occasion": Occasion.RUN_TIMED_OUT}, "A run of sales timed out"),
        (misses("a"), "Task a of sales missed its SLA"),
        (misses("a", "b"), "2 tasks of sales missed their SLA"),
        ({"occasion": Occasion.DATASET_STALE, "facts": Facts(), "about": ("Dataset", "d")}, "Dataset d is stale"),
        ({"occasion": Occasion.MESSAGE, "subject": "Two\r\nlines"}, "Two lines"),
    ],
)
def test_a_headline_says_what_happened(changes, expected):
    assert headline(notice(**changes)) == expected


def test_a_retry_reads_like_this():
    retry = notice(occasion=Occasion.TASK_RETRYING, next_try_at=NOW.replace(minute=5))
    content = compose(retry, "\x1b]0;title\x07\x1b[1;31mno such\x00 table\x1b[0m\r\nbye\n", True)
    assert content.subject == "[Tradewind] Task load of sales failed and will be retried"
    assert content.text.splitlines() == [
        "Task load of sales failed and will be retried",
        "",
        "exited with code 1",
        "",
        "Namespace:     team",
        "DAG:           sales",
        "Run:           manual__1",
        "Logical date:  2024-05-01 07:00:00 UTC",
        "Task:          load",
        "Try:           2 of 3",
        "Time:          2024-05-02 07:00:30 UTC",
        "Next try:      2024-05-02 07:05:30 UTC",
        "",
        "The end of the log:",
        "",
        "    no such table",
        "    bye",
        "",
        "To look further:",
        "",
        "    kubectl -n team describe dagrun sales-1",
        "    tradewind tasks logs sales load manual__1 --try-number 2 --namespace team",
    ]


def test_a_local_run_offers_no_command():
    content = compose(notice(), "", False)
    assert "kubectl" not in content.text + content.html


def test_a_command_keeps_a_run_id_as_one_word():
    run_id = "it's $(date) `x`"
    assert run_id in shlex.split(commands(notice(facts=facts(run_id)))[1])


def test_misses_form_a_table_that_says_what_it_leaves_out():
    content = compose(notice(**misses(*(f"t{n}" for n in range(130)), run_id="other")), "", False)
    assert "t99   other  2024-05-02 07:00:30 UTC  not started\n\n… and 30 more." in content.text
    assert ">t99</td>" in content.html
    assert "manual__1" not in content.text


def test_a_long_log_is_cut_to_its_end():
    text = compose(notice(), "".join(f"line {n}\n" for n in range(1000)) + "x" * 10**5, None).text
    assert "line 951\n" in text
    assert "line 950\n" not in text
    assert len(text) < 2000


def tags_in(html):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(html)
    return tags


def test_text_cannot_add_markup():
    def html(text):
        failed = notice(reason=text, facts=facts(text), about=("DAG", text), misses=(Miss(text, text, NOW, text),))
        message = notice(occasion=Occasion.MESSAGE, subject=text, reason=text)
        return compose(failed, text, True).html + compose(message, "", False).html

    assert tags_in(html('"></pre><a href="x">click</a><img src=x>')) == tags_in(html("plain"))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(st.characters(), max_size=300))
@example("Hello\r\nBcc: x@example.com\r\n\r\nbody")
@example("=?utf-8?q?a=0D=0ABcc:_x@example.com?=")
@example("a\u2028b\x85c\ud800")
@example("매출 보고서 📈 " * 30)
@example("x" * 2000)
def test_text_cannot_add_a_header_and_reads_back_as_it_was_written(text):
    one = mail(occasion=Occasion.MESSAGE, subject=text, reason=text)
    content, sender = compose(one.notice, "", False), Mailbox("tradewind@example.com")
    raw = as_bytes(content, one, sender, [Mailbox("ops@example.com", "Öps, EU")], utf8=False)
    message = email.message_from_bytes(raw, policy=email.policy.default)
    assert raw.isascii()
    assert max(map(len, raw.splitlines())) <= 998
    assert message.keys() == HEADERS
    assert message["Subject"].strip() == content.subject
    assert message["To"].addresses[0].display_name == "Öps, EU"
    assert message.get_body(("plain",)).get_content().rstrip().splitlines() == content.text.rstrip().splitlines()
