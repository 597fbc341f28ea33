"""Issues X.509 certificates, with the extensions that strict verifiers ask for."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

BACKDATING = timedelta(hours=1)
"""Certificates start this far in the past, so that a verifier with a slow clock accepts them."""

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


@dataclass(frozen=True)
class KeyPair:
    certificate: x509.Certificate
    key: PrivateKey = field(repr=False)

    @classmethod
    def from_pem(cls, certificates: bytes, key: bytes) -> Self:
        """Pairs the key with its certificate among those given, or raises ValueError."""
        try:
            private = serialization.load_pem_private_key(key, password=None)
        except (TypeError, UnsupportedAlgorithm) as error:
            raise ValueError(str(error)) from None
        for certificate in x509.load_pem_x509_certificates(certificates):
            if isinstance(private, PrivateKey) and certificate.public_key() == private.public_key():
                return cls(certificate, private)
        raise ValueError("the key belongs to none of the certificates")

    @property
    def certificate_pem(self) -> bytes:
        return to_pem([self.certificate])

    @property
    def key_pem(self) -> bytes:
        return key_to_pem(self.key)


def key_to_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def to_pem(certificates: Sequence[x509.Certificate]) -> bytes:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)


def new_authority(
    name: str, lifetime: timedelta, *, hosts: Sequence[str] = (), now: datetime | None = None
) -> KeyPair:
    """A self-signed CA. With `hosts`, the server at those can present it as its own certificate."""
    key = ec.generate_private_key(ec.SECP256R1())
    now = now or datetime.now(UTC)
    builder = _builder(name, key, hosts, now, now + lifetime, authority=True)
    return KeyPair(builder.issuer_name(_subject(name)).sign(key, hashes.SHA256()), key)


def issue(
    authority: KeyPair, name: str, *, hosts: Sequence[str] = (), now: datetime | None = None
) -> KeyPair:
    """A certificate for the server at `hosts` and the client `name`. It expires with its CA."""
    key = ec.generate_private_key(ec.SECP256R1())
    issuer, now = authority.certificate, now or datetime.now(UTC)
    usages = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    builder = (
        _builder(name, key, hosts, now, issuer.not_valid_after_utc, authority=False)
        .issuer_name(issuer.subject)
        .add_extension(_identifier(authority), critical=False)
        .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
    )
    return KeyPair(builder.sign(authority.key, hashes.SHA256()), key)


def general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _identifier(authority: KeyPair) -> x509.AuthorityKeyIdentifier:
    """Reuses the CA's own key identifier: it must match, and tools compute it differently."""
    try:
        own = authority.certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier)
    except x509.ExtensionNotFound:
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own.value)


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _builder(
    name: str, key: PrivateKey, hosts: Sequence[str], now: datetime, end: datetime, authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=authority,
        crl_sign=authority,
        encipher_only=False,
        decipher_only=False,
    )
    builder = (
        x509.CertificateBuilder()
        .subject_name(_subject(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(ca=authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    if hosts:
        names = x509.SubjectAlternativeName([general_name(host) for host in hosts])
        builder = builder.add_extension(names, critical=False)
    return builder
