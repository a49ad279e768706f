import pytest

from tradewind.notify.guard import AddressGuard

PUBLIC = ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"]
PRIVATE = ["127.0.0.1", "127.9.9.9", "::1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "fd12::1"]
WRAPPED = ["::ffff:127.0.0.1", "::ffff:a01:203", "64:ff9b::a01:203"]
LINK_LOCAL = ["169.254.1.1", "fe80::1", "fe80::1%eth0", "::ffff:169.254.1.1"]
SPECIAL = ["0.0.0.0", "::", "224.0.0.1", "ff0e::1", "255.255.255.255", "192.0.0.192", "198.18.0.1", "fec0::1"]
TUNNELS = ["::10.1.2.3", "2002:a01:203::1", "2001:0:a01:203::1", "64:ff9b:1::a01:203"]
NOT_ADDRESSES = ["localhost", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", ""]
ALL = PUBLIC + PRIVATE + WRAPPED + LINK_LOCAL + SPECIAL + TUNNELS + NOT_ADDRESSES


def allowed_by(guard):
    return [address for address in ALL if guard.allows(address)]


def test_only_public_addresses_are_allowed_by_default():
    assert allowed_by(AddressGuard([])) == PUBLIC


def test_a_local_run_may_reach_loopback_and_private_addresses_too():
    assert allowed_by(AddressGuard([], allow_private=True)) == PUBLIC + PRIVATE + WRAPPED


def test_an_allowed_network_opens_only_itself():
    opened = ["10.1.2.3", "fd12::1", "::ffff:a01:203", "64:ff9b::a01:203"]
    assert allowed_by(AddressGuard(["10.1.0.0/16", "fd12::1"])) == PUBLIC + opened


@pytest.mark.parametrize("network", ["intranet", "10.1.2.3/8"])
def test_a_malformed_network_names_the_setting(network):
    with pytest.raises(ValueError, match=f"TRADEWIND_ALLOWED_NETWORKS.*{network}"):
        AddressGuard([network])
