"""Decides which addresses a request made for a DAG may reach."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

SETTING = "TRADEWIND_ALLOWED_NETWORKS (webhooks.allowedNetworks in the Helm values)"

_LOOPBACK_AND_PRIVATE = (
    "127.0.0.0/8",
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "100.64.0.0/10",
    "::1",
    "fc00::/7",
)
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# What `is_global` lets through, in some versions of Python or in all.
_NOT_PUBLIC = (
    IPv4Network("192.0.0.0/24"),  # protocol assignments
    IPv4Network("224.0.0.0/4"),  # multicast
    IPv4Network("168.63.129.16/32"),  # Azure's host agent
    IPv6Network("2002::/16"),  # 6to4, a tunnel to any IPv4 address
)


class AddressGuard:
    """Allows public addresses and the networks given; with `allow_private`, loopback and private ones too."""

    def __init__(self, allowed_networks: Iterable[str], *, allow_private: bool = False) -> None:
        networks = [*allowed_networks, *(_LOOPBACK_AND_PRIVATE if allow_private else ())]
        try:
            self._allowed = [ip_network(network) for network in networks]
        except ValueError as error:
            raise ValueError(f"{SETTING}: {error}; list networks such as 10.0.0.0/8") from None

    def allows(self, address: str) -> bool:
        try:
            given = ip_address(address)
        except ValueError:
            return False
        reached = _unwrapped(given)
        return _is_public(reached) or any(reached in network for network in self._allowed)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped is not None or address in _NAT64):
        return IPv4Address(address.packed[-4:])
    return address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)
