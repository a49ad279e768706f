"""Makes the install's own certificates. All are PEM text, and a pair is a certificate with its key."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

Key = ec.EllipticCurvePrivateKey

_NO_EXPIRY = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)  # as RFC 5280 spells it
_CLOCK_SKEW = timedelta(days=1)
_LIFE = timedelta(days=30)
_AUTHORITY = "Tradewind's own authority"
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def new_key() -> str:
    return _pem(ec.generate_private_key(ec.SECP256R1()))


def key_from(secret: str) -> str:
    """The same key for the same secret, which it does not reveal."""
    number = HKDF(hashes.SHA256(), 31, None, b"tradewind authority").derive(secret.encode())
    return _pem(ec.derive_private_key(int.from_bytes(number) + 1, ec.SECP256R1()))


def self_signed(host: str) -> tuple[str, str]:
    """For the bundled database. The controller trusts this one alone, so it needs no authority or renewal."""
    key = _load(pem := new_key())
    return _signed(_for_hosts(key, [host]).not_valid_after(_NO_EXPIRY), host, key), pem


def authority(key_pem: str) -> str:
    """Any two that are made from one key verify the same certificates."""
    key = _load(key_pem)
    builder = (
        _about(key, _AUTHORITY)
        .not_valid_after(_NO_EXPIRY)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
    )
    return _signed(builder, _AUTHORITY, key)


def issue(authority_key: str, hosts: list[str]) -> tuple[str, str]:
    key = _load(pem := new_key())
    builder = _for_hosts(key, hosts).not_valid_after(datetime.now(UTC) + _LIFE)
    return _signed(builder, _AUTHORITY, _load(authority_key)), pem


def verifies(authorities: str, chain: str) -> bool:
    """Whether one of the authorities has signed a certificate of the chain."""
    for signer in _certificates(authorities):
        for certificate in _certificates(chain):
            with suppress(ValueError, TypeError, InvalidSignature):
                certificate.verify_directly_issued_by(signer)
                return True
    return False


def _certificates(pem: str) -> Iterable[x509.Certificate]:
    with suppress(ValueError):
        return x509.load_pem_x509_certificates(pem.encode())
    return ()


def _about(key: Key, name: str) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(_name(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.now(UTC) - _CLOCK_SKEW)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _for_hosts(key: Key, hosts: list[str]) -> x509.CertificateBuilder:
    return (
        _about(key, hosts[0])
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    )


def _signed(builder: x509.CertificateBuilder, issuer: str, key: Key) -> str:
    identifier = x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())
    certificate = (
        builder.issuer_name(_name(issuer)).add_extension(identifier, critical=False).sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(Encoding.PEM).decode()


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text[:64])])  # X.509 allows no more


def _alternative_name(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(host))
    return x509.DNSName(host)


def _pem(key: Key) -> str:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def _load(pem: str) -> Key:
    key = load_pem_private_key(pem.encode(), None)
    if not isinstance(key, Key):
        raise ValueError("the authority's key is not one that Tradewind made")
    return key
