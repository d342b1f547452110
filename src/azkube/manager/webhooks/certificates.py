"""The serving certificate, as the data of one Secret, and the steps by which it is renewed. Pure.

Each certificate signs itself, and the bundle lists all that have not expired. A successor is
trusted for a while before it is served, and its predecessor stays trusted afterwards, so neither
an API server nor a replica that lags behind ever meets a certificate that it does not know.
"""

import secrets
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFE = timedelta(days=365)
RENEW_BEFORE = LIFE / 3
OVERLAP = timedelta(hours=1)
BUNDLE = "ca.crt"
_CLOCK_SKEW = timedelta(hours=1)
_PEM = serialization.Encoding.PEM


def renewed(data: Mapping[str, bytes], hosts: Collection[str], now: datetime) -> dict[str, bytes]:
    """The same data, unless a step is due. Whatever is unusable is replaced at once."""
    result = dict(data)
    serving, successor = _usable(data, "tls", now), _usable(data, "next", now)
    # Other replicas may be reached by other names.
    names = {*map(_name, hosts), *(_names(serving) if serving else ())}
    if successor and not names <= _names(successor):
        successor = None
    if serving is None or not names <= _names(serving):
        result["tls.crt"], result["tls.key"] = _new_pair(names, now)
        successor = None
    elif successor and now >= successor.not_valid_before_utc + _CLOCK_SKEW + OVERLAP:
        result["tls.crt"], result["tls.key"] = data["next.crt"], data["next.key"]
        successor = None
    elif successor is None and now >= serving.not_valid_after_utc - RENEW_BEFORE:
        result["next.crt"], result["next.key"] = _new_pair(names, now)
        successor = _certificates(result["next.crt"])[0]
    if successor is None:
        result = {key: value for key, value in result.items() if not key.startswith("next.")}
    keys = (BUNDLE, "tls.crt", "next.crt")
    found = (each for key in keys for each in _certificates(result.get(key, b"")))
    trusted = (each.public_bytes(_PEM) for each in found if each.not_valid_after_utc > now)
    return result | {BUNDLE: b"".join(dict.fromkeys(trusted))}


def _usable(data: Mapping[str, bytes], stem: str, now: datetime) -> x509.Certificate | None:
    try:
        certificate = x509.load_pem_x509_certificate(data[f"{stem}.crt"])
        key = serialization.load_pem_private_key(data[f"{stem}.key"], None)
    except (KeyError, ValueError, TypeError, UnsupportedAlgorithm):
        return None
    is_pair = key.public_key() == certificate.public_key()
    return certificate if is_pair and now < certificate.not_valid_after_utc else None


def _certificates(text: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(text)
    except ValueError:
        return []


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _names(certificate: x509.Certificate) -> set[x509.GeneralName]:
    try:
        found = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return set()
    return set(found.value)


def _new_pair(names: Collection[x509.GeneralName], now: datetime) -> tuple[bytes, bytes]:
    key = ec.generate_private_key(ec.SECP256R1())
    # A verifier picks from the bundle by subject, so each has its own.
    title = f"azkube-webhook-{secrets.token_hex(8)}"
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, title)])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + LIFE)
        .add_extension(x509.SubjectAlternativeName(sorted(names, key=str)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.public_bytes(_PEM), private
