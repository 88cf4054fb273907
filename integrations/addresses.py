"""Decides which addresses a tenant's URL may lead to."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Network = IPv4Network | IPv6Network

_NAT64 = IPv6Network("64:ff9b::/96")
# Some Python versions call parts of this range global.
_PROTOCOL_ASSIGNMENTS = IPv4Network("192.0.0.0/24")


def refusal(address: str, allowed: Sequence[Network]) -> str:
    """Why no connection may be made to this IP address, or "" if one may."""
    ip = _unwrapped(ip_address(address.partition("%")[0]))
    if _is_public(ip) or any(ip in network for network in allowed):
        return ""
    value = ",".join(str(network) for network in (*allowed, ip_network(ip)))
    return f"{ip} is not a public address. To allow it, set PLANARA_ALLOWED_NETWORKS={value}"


def _unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(ip, IPv4Address):
        return ip
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if isinstance(ip, IPv6Address) and ip.is_site_local:
        return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved or ip in _PROTOCOL_ASSIGNMENTS)
