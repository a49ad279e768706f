import pytest

from tradewind.notify.recipients import Mailbox, parse_mailbox, split_addresses


def test_a_list_is_split_everywhere_but_within_quotes():
    text = ' a@x.test, b@x.test;"Ops, EU; night" <c@x.test>\r\nd@x.test,, "open <e@x.test>, f@x.test\n'
    items = ["a@x.test", "b@x.test", '"Ops, EU; night" <c@x.test>', "d@x.test", '"open <e@x.test>', "f@x.test"]
    assert split_addresses(text) == items


@pytest.mark.parametrize(
    ("item", "address", "name"),
    [
        ("o'neil+etl@x.test", "o'neil+etl@x.test", ""),
        ("root@localhost", "root@localhost", ""),
        ("<ops@x.test>", "ops@x.test", ""),
        ("Data Ops <ops@x.test>", "ops@x.test", "Data Ops"),
        ('"Ops, EU" <ops@x.test>', "ops@x.test", "Ops, EU"),
        ("운영 <운영@bücher.test>", "운영@xn--bcher-kva.test", "운영"),
        ("=?utf-8?q?a=0Ab?= <ops@x.test>", "ops@x.test", ""),
    ],
)
def test_an_address_is_read_with_its_name(item, address, name):
    assert parse_mailbox(item) == Mailbox(address, name)


@pytest.mark.parametrize(
    "item",
    [
        *("ops", "ops@", "@x.test", "a@b@x.test", "a..b@x.test", "ops@x..test", "a@x.test b@x.test", "Ops <ops@x.test"),
        *("Bcc: ops@x.test", "a@x.test <b@x.test>", "a\x00@x.test", "a\u2028@x.test", "a\ud800@x.test", "a@☃.test"),
        "=?utf-8?q?a?=@x.test",
        "a" * 250 + "@x.test",
    ],
    ids=lambda item: ascii(item[:30]),
)
def test_a_malformed_address_is_not_guessed_at(item):
    assert parse_mailbox(item) is None
