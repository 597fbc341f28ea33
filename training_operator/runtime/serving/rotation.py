"""What the certificate's Secret should hold at a given moment. No I/O.

A rotation has three steps, so that at no moment a client distrusts what is served:
1. With a third of the lifetime left, a new authority joins the old one in the bundle.
2. Halfway from there to the expiry, once the bundle is published, it signs the certificate.
3. The old authority leaves the bundle when it expires.

The step is read from the Secret alone, so any replica can take the next one. What
cert-controller stored for a Go operator is kept for as long as it is valid.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from training_operator.kube.certificates import (
    BACKDATING,
    KeyPair,
    general_name,
    issue,
    new_authority,
    to_pem,
)

BUNDLE, AUTHORITY_KEY, CERTIFICATE, KEY = "ca.crt", "ca.key", "tls.crt", "tls.key"
AUTHORITY_NAME = "webhook-ca"


@dataclass(frozen=True)
class Rotation:
    data: dict[str, bytes]
    due: datetime
    """When `rotate` must be called again."""


def rotate(
    stored: Mapping[str, bytes],
    hosts: Sequence[str],
    lifetime: timedelta,
    now: datetime,
    *,
    published: bool,
) -> Rotation:
    """`published` says whether every webhook configuration has the stored bundle."""
    data = dict(stored)
    known = _certificates(data.get(BUNDLE, b""))
    trusted = [each for each in known if _is_valid(each, now)]
    authority = _pair(data, BUNDLE, AUTHORITY_KEY, now)
    if authority is None or now >= _renewal_time(authority, lifetime):
        authority = new_authority(AUTHORITY_NAME, lifetime, now=now)
        # cert-controller reads only the first certificate, and expects it to match the key.
        trusted.insert(0, authority.certificate)
        data[AUTHORITY_KEY], published = authority.key_pem, False
    if trusted != known:
        data[BUNDLE] = to_pem(trusted)
    moments = [_renewal_time(authority, lifetime), *(each.not_valid_after_utc for each in trusted)]

    serving = _pair(data, CERTIFICATE, KEY, now)
    named = _hosts(serving) if serving else []
    if serving and _fits(serving, hosts, trusted):
        reissue_at = _reissue_time(serving, authority, lifetime)
        if now < reissue_at or not published:
            moments += [reissue_at, serving.certificate.not_valid_after_utc]
            return Rotation(data, min(moment for moment in moments if moment > now))
    # Keep the old host names. Otherwise replicas with different settings would reissue for ever.
    serving = issue(authority, "webhooks", hosts=[*dict.fromkeys([*hosts, *named])], now=now)
    data |= {CERTIFICATE: serving.certificate_pem, KEY: serving.key_pem}
    return Rotation(data, min(moments))


def _renewal_time(authority: KeyPair, lifetime: timedelta) -> datetime:
    return authority.certificate.not_valid_after_utc - lifetime / 3


def _reissue_time(serving: KeyPair, authority: KeyPair, lifetime: timedelta) -> datetime:
    """When a certificate that still works is replaced."""
    expiry = serving.certificate.not_valid_after_utc
    if _signed(serving.certificate, authority.certificate):
        # Only another tool's certificate gets this far: ours expires with its authority, which is
        # renewed earlier.
        return expiry - lifetime / 6
    issued_at = authority.certificate.not_valid_before_utc + BACKDATING
    return issued_at + min((expiry - issued_at) / 2, lifetime / 6)


def _fits(serving: KeyPair, hosts: Sequence[str], trusted: Sequence[x509.Certificate]) -> bool:
    return {*map(general_name, hosts)} <= {*map(general_name, _hosts(serving))} and any(
        _signed(serving.certificate, authority) for authority in trusted
    )


def _hosts(pair: KeyPair) -> list[str]:
    with suppress(x509.ExtensionNotFound):
        names = pair.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return [str(n.value) for n in names.value if isinstance(n, x509.DNSName | x509.IPAddress)]
    return []


def _signed(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    with suppress(ValueError, TypeError, InvalidSignature):
        certificate.verify_directly_issued_by(authority)
        return True
    return False


def _is_valid(certificate: x509.Certificate, now: datetime) -> bool:
    return certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc


def _certificates(pem: bytes) -> list[x509.Certificate]:
    with suppress(ValueError):
        return x509.load_pem_x509_certificates(pem)
    return []


def _pair(data: Mapping[str, bytes], certificate: str, key: str, now: datetime) -> KeyPair | None:
    with suppress(ValueError):
        pair = KeyPair.from_pem(data.get(certificate, b""), data.get(key, b""))
        return pair if _is_valid(pair.certificate, now) else None
    return None
