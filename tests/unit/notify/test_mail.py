import asyncio

import pytest

from tests.servers.background import Certificate
from tests.servers.smtp import SmtpServer
from tests.unit.notify.samples import NOW, mail
from tradewind.notify.mail import would_expose_login
from tradewind.notify.notice import Channel, Occasion
from tradewind.notify.outbox import Undeliverable
from tradewind.settings import Settings

A, B, C = "a@example.com", "b@example.com", "c@example.com"
LOGIN = ("tradewind", "hunter2")


@pytest.fixture
def server():
    with SmtpServer() as running:
        yield running


@pytest.fixture
def send(senders):
    """Makes one try, and returns its failure if it has one."""

    async def try_once(server, notification, **settings):
        try:
            await senders(**server.settings | settings)[Channel.EMAIL].send(notification)
        except Undeliverable as failure:
            return failure

    return try_once


def envelopes(server):
    return [received.recipients for received in server.mails]


def test_without_a_host_there_is_no_sender_of_mail(senders):
    assert list(senders()) == [Channel.WEBHOOK]


async def test_a_failure_is_mailed_with_its_reason_and_log(server, send):
    one = mail(f"Ops <{A}>; {B}", B.upper())
    assert await send(server, one, smtp_from="Tradewind <tw@example.com>") is None
    (received,) = server.mails
    assert (received.sender, received.recipients) == ("tw@example.com", [A, B])
    assert received.subject == "[Tradewind] Task load of sales failed"
    assert received.message["To"] == f"Ops <{A}>, {B}"
    assert received.message["Message-ID"] == f"<{one.id}@example.com>"
    assert received.message["Date"].datetime == NOW
    assert received.message["Auto-Submitted"] == "auto-generated"
    for body in (received.text, received.html):
        assert "exited with code 1" in body
        assert "no such table" in body


async def test_a_log_that_cannot_be_read_does_not_stop_the_mail(server, send, logs):
    logs.clear()
    assert await send(server, mail()) is None
    assert "The log could not be read" in server.mails[0].text


def gave(result):
    return {"who": {"return_value": result}}


async def test_recipients_follow_a_variable_and_a_result(server, send, set_variable):
    for value in (f"{A}, {B}", A):
        set_variable("target", value)
        await send(server, mail("{{ var.value.target }}", "{{ ti.xcom_pull('who') }}", results=gave(C)))
    assert envelopes(server) == [[A, B, C], [A, C]]


async def test_rendered_addresses_are_not_rendered_again(server, send):
    await send(server, mail("{{ ti.xcom_pull('who') }}", results=gave("{{1}}@example.com")))
    assert envelopes(server) == [["{{1}}@example.com"]]


async def test_an_entry_whose_template_fails_waits_without_holding_back_the_others(server, send, set_variable):
    one = mail("{{ var.value.target }}", A)
    failure = await send(server, one)
    assert not failure.permanent
    assert "email[0]" in failure.message
    set_variable("target", f"{A},{B}")
    assert await send(server, one) is None
    assert envelopes(server) == [[A], [B]]


async def test_each_recipient_is_settled_once(server, send):
    server.refused = {B: "450 greylisted", C: "550 no such user"}
    one = mail(A, B, C, "nonsense")
    first = await send(server, one)
    assert (first.permanent, first.outage) == (False, False)
    assert f"{B}: 450 greylisted" in first.message

    server.refused = {}
    second = await send(server, one)
    assert envelopes(server) == [[A], [B]]
    assert server.mails[0].message["Message-ID"] == server.mails[1].message["Message-ID"]
    assert second.permanent
    assert f"{C}: 550 no such user" in second.message
    assert "'nonsense' is not a mail address" in second.message


@pytest.mark.parametrize(("reply", "permanent"), [("451 try later", False), ("554 looks like spam", True)])
async def test_a_refused_message_is_retried_only_if_the_server_says_so(server, send, reply, permanent):
    server.data_reply, one = reply, mail(A)
    failure = await send(server, one)
    assert (failure.permanent, reply in failure.message) == (permanent, True)
    server.data_reply = "250 OK"
    await send(server, one)
    assert envelopes(server) == ([] if permanent else [[A]])


async def test_a_server_that_is_slow_to_confirm_a_message_is_waited_for(server, send, monkeypatch):
    monkeypatch.setattr("tradewind.notify.mail._REPLY_SECONDS", 3)
    server.seconds_to_confirm = 3.5
    assert await send(server, mail(A)) is None
    assert envelopes(server) == [[A]]


async def test_a_stop_does_not_wait_for_a_confirmation(server, send):
    server.seconds_to_confirm = 3600
    sending = asyncio.create_task(send(server, mail(A)))
    await asyncio.to_thread(server.wait_for, 1)
    sending.cancel()
    await asyncio.wait([sending], timeout=20)
    assert sending.cancelled()


async def test_a_server_that_hangs_up_midway_costs_nobody_their_mail(server, send):
    server.refused, one = {B: "421 closing"}, mail(A, B, C)
    assert not (await send(server, one)).permanent
    server.refused = {}
    assert await send(server, one) is None
    assert envelopes(server) == [[A, B, C]]


async def test_a_sensitive_address_shows_in_no_error_and_no_header(server, send, set_variable):
    set_variable("pager", "canary1@example.com, canary2@example.com, canary3", sensitive=True)
    server.refused = {"canary2@example.com": "550 <CANARY2@example.com> is unknown"}
    one = mail("{{ var.value.pager }}", A)
    failure = await send(server, one)
    assert envelopes(server) == [["canary1@example.com", A]]
    assert "address 2 of email[0]: 550" in failure.message
    assert "address 3 of email[0] is not a mail address" in failure.message
    assert "canary" not in f"{failure} {one.settled_recipients} {server.mails[0].raw}".lower()


async def test_a_line_break_in_an_address_adds_no_recipient(server, send):
    await send(server, mail("{{ ti.xcom_pull('who') }}", results=gave(f"{A}\r\nBcc: {B}")))
    assert envelopes(server) == [[A]]
    assert B.encode() not in server.mails[0].raw


async def test_an_empty_list_is_a_failure(server, send):
    failure = await send(server, mail(" , "))
    assert (failure.permanent, failure.message) == (True, "its list of addresses is empty")


async def test_addresses_past_the_limit_are_refused(server, send):
    failure = await send(server, mail(",".join(f"u{n}@example.com" for n in range(150))))
    assert len(server.mails[0].recipients) == 100
    assert "first 100 addresses" in failure.message


async def test_any_script_works_in_subject_body_and_address(server, send):
    one = mail(
        "ops@bücher.example", "운영@example.com", occasion=Occasion.MESSAGE, subject="매출 📈", reason="Grüße\n.\n끝"
    )
    assert await send(server, one) is None
    assert envelopes(server) == [["ops@xn--bcher-kva.example"], ["운영@example.com"]]
    assert server.mails[0].raw.isascii()
    assert {(received.subject, received.text) for received in server.mails} == {("매출 📈", "Grüße\n.\n끝\n")}


async def test_a_server_without_smtputf8_fails_only_the_addresses_that_need_it(send):
    with SmtpServer(smtputf8=False) as server:
        failure = await send(server, mail("운영@example.com", A))
    assert envelopes(server) == [[A]]
    assert failure.permanent
    assert "SMTPUTF8" in failure.message


async def test_mail_goes_out_when_the_server_returns(server, send):
    server.stop()
    one = mail(A)
    failure = await send(server, one)
    assert (failure.outage, failure.permanent) == (True, False)
    server.start()
    assert await send(server, one) is None
    assert envelopes(server) == [[A]]


@pytest.mark.parametrize("security", ["starttls", "tls"])
async def test_mail_and_login_travel_encrypted(send, certificate, security):
    with SmtpServer(security=security, certificate=certificate, login=LOGIN) as server:
        assert await send(server, mail()) is None
    assert server.mails[0].encrypted
    assert server.logins == [LOGIN]


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize("fault", ["unknown authority", "another host"])
async def test_a_certificate_that_does_not_verify_gets_neither_login_nor_mail(send, tmp_path, security, fault):
    certificate = Certificate(tmp_path, "127.0.0.2" if fault == "another host" else "127.0.0.1")
    with SmtpServer(security=security, certificate=certificate, login=LOGIN) as server:
        failure = await send(server, mail(), **({"smtp_ca_file": None} if fault == "unknown authority" else {}))
    assert failure.outage
    assert "TRADEWIND_SMTP_CA_FILE" in failure.message
    assert server.logins == server.mails == []


async def test_starttls_is_never_done_without(send):
    with SmtpServer(login=LOGIN) as server:
        failure = await send(server, mail(), smtp_security="starttls")
    assert "STARTTLS" in failure.message
    assert server.logins == server.mails == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"smtp_password": "wrong"}, "TRADEWIND_SMTP_PASSWORD"),
        ({"smtp_username": None}, "a password and no login"),
        ({"smtp_username": None, "smtp_password": None}, "530"),
        ({"smtp_from": "nobody"}, "TRADEWIND_SMTP_FROM"),
        ({"smtp_security": "tls", "smtp_ca_file": "missing.pem"}, "TRADEWIND_SMTP_CA_FILE"),
    ],
)
async def test_mail_waits_for_a_wrong_setting_to_be_put_right(send, settings, words):
    with SmtpServer(login=LOGIN) as server:
        failure = await send(server, mail(), **settings)
    assert (failure.outage, failure.permanent) == (True, False)
    assert words in failure.message


@pytest.mark.parametrize(
    ("host", "security", "user", "exposed"),
    [
        ("mail.example.com", "none", "me", True),
        ("10.0.0.1", "none", "me", True),
        ("localhost.example.com", "none", "me", True),
        ("mail.example.com", "none", None, False),
        ("mail.example.com", "starttls", "me", False),
        ("localhost", "none", "me", False),
        ("::1", "none", "me", False),
    ],
)
def test_a_login_in_clear_text_may_go_only_to_loopback(host, security, user, exposed):
    assert would_expose_login(Settings(smtp_host=host, smtp_security=security, smtp_username=user)) == exposed
