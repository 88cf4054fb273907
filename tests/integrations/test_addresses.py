from ipaddress import ip_network

import pytest

from integrations.addresses import refusal

NOT_PUBLIC = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.192 224.0.0.1
255.255.255.255 :: ::1 fd00::1 fe80::1%eth0 fec0::1 ff02::1 ::ffff:10.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1
64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_a_private_address_is_refused_until_the_printed_value_is_set(address):
    value = refusal(address, [ip_network("172.31.0.0/16")]).partition("PLANARA_ALLOWED_NETWORKS=")[2]
    assert value.startswith("172.31.0.0/16,")
    assert refusal(address, [ip_network(word) for word in value.split(",")]) == ""


@pytest.mark.parametrize(
    "address", ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
)
def test_a_public_address_is_allowed(address):
    assert refusal(address, []) == ""
