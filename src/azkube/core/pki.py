"""A cluster's keys and certificates, as PEM text in the forms that kubeadm and Cluster API use."""

import hashlib
import warnings
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
    load_pem_public_key,
)
from cryptography.utils import CryptographyDeprecationWarning
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from azkube.api.errors import UserError

PURPOSES = ("ca", "etcd", "proxy", "sa")
"""A cluster's four key pairs. Each is kept in the Secret `<cluster>-<purpose>`."""

_RSA_BITS = {"RSA-2048": 2048, "RSA-3072": 3072, "RSA-4096": 4096}
_CURVES = {"ECDSA-P256": ec.SECP256R1(), "ECDSA-P384": ec.SECP384R1()}
_CLOCK_SKEW = timedelta(minutes=5)

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey


@dataclass(frozen=True)
class KeyPair:
    certificate: str
    """A Secret's `tls.crt`. For the service-account pair it is a bare public key."""
    key: str = field(repr=False)
    """A Secret's `tls.key`."""


def new_key_pair(
    purpose: str, now: datetime, algorithm: str | None = None, days: int | None = None
) -> KeyPair:
    """A new CA, valid for `days` or ten years; for "sa", the pair that signs service accounts."""
    key = _new_key(algorithm)
    if purpose == "sa":
        public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        return KeyPair(public.decode(), _key_text(key))
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "kubernetes")])
    certificate = (
        _builder(name, name, key, now - _CLOCK_SKEW, now + timedelta(days=days or 3650))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_usage(signs_certificates=True), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return KeyPair(certificate.public_bytes(Encoding.PEM).decode(), _key_text(key))


def client_certificate(
    ca: KeyPair,
    now: datetime,
    algorithm: str | None = None,
    *,
    user: str = "kubernetes-admin",
    group: str = "system:masters",
) -> KeyPair:
    """A credential for a year, by default the administrator's."""
    check_key_pair("ca", ca)
    authority, key = _certificates(ca.certificate)[0], _new_key(algorithm)
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, group),
            x509.NameAttribute(NameOID.COMMON_NAME, user),
        ]
    )
    # From the CA's own start, so that it works however far the server's clock is behind ours.
    start = min(authority.not_valid_before_utc, now)
    certificate = (
        _builder(subject, authority.subject, key, start, now + timedelta(days=365))
        .add_extension(_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
        .sign(_load_key(ca.key), hashes.SHA256())
    )
    return KeyPair(certificate.public_bytes(Encoding.PEM).decode(), _key_text(key))


def check_key_pair(purpose: str, pair: KeyPair) -> None:
    """Refuse a pair that a person supplied and kubeadm would reject, long after, on the VM."""
    if purpose == "sa" and "PUBLIC KEY-----" in pair.certificate:
        try:
            public = load_pem_public_key(pair.certificate.encode())
        except (ValueError, UnsupportedAlgorithm):
            raise _invalid("tls.crt is not a public key in PEM form") from None
    else:
        public = _certificates(pair.certificate)[0].public_key()
    if public != _load_key(pair.key).public_key():
        raise _invalid("tls.key is not the key of tls.crt")


def ca_hashes(bundle: str) -> list[str]:
    """What a joining machine pins: the hash of each certificate's public key."""
    keys = [
        certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        for certificate in _certificates(bundle)
    ]
    return [f"sha256:{hashlib.sha256(key).hexdigest()}" for key in keys]


def expiry(certificate: str) -> datetime:
    return _certificates(certificate)[0].not_valid_after_utc


def _new_key(algorithm: str | None) -> PrivateKey:
    algorithm = algorithm or "RSA-2048"
    if algorithm in _CURVES:
        return ec.generate_private_key(_CURVES[algorithm])
    if algorithm in _RSA_BITS:
        return rsa.generate_private_key(65537, _RSA_BITS[algorithm])
    raise UserError(
        f"{algorithm!r} is not an encryption algorithm that kubeadm knows",
        fix=f"set encryptionAlgorithm to one of {', '.join([*_RSA_BITS, *_CURVES])}",
    )


def _builder(
    subject: x509.Name, issuer: x509.Name, key: PrivateKey, start: datetime, end: datetime
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder(
            issuer_name=issuer,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        .not_valid_before(start)
        .not_valid_after(end)
    )


def _usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_encipherment=True,
        key_cert_sign=signs_certificates,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )


def _key_text(key: PrivateKey) -> str:
    return key.private_bytes(
        Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()
    ).decode()


def _load_key(text: str) -> PrivateKey:
    try:
        key = load_pem_private_key(text.encode(), None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise _invalid("tls.key is not an unencrypted private key in PEM form") from None
    if not isinstance(key, PrivateKey):
        raise _invalid("tls.key is neither an RSA nor an ECDSA key")
    if isinstance(key, rsa.RSAPrivateKey) and not _is_consistent(key.private_numbers()):
        raise _invalid("tls.key is a damaged RSA key")
    return key


def _is_consistent(key: rsa.RSAPrivateNumbers) -> bool:
    """OpenSSL's check but for the proof of the primes, which costs as much as a new key."""
    p, q, public = key.p, key.q, key.public_numbers
    return (
        min(p, q) > 2
        and p * q == public.n
        and public.n % 2 == 1
        and public.e * key.d % (p - 1) == public.e * key.d % (q - 1) == 1
        and (key.dmp1, key.dmq1) == (key.d % (p - 1), key.d % (q - 1))
        and key.iqmp < p
        and key.iqmp * q % p == 1
    )


def _certificates(text: str) -> list[x509.Certificate]:
    with warnings.catch_warnings():
        # Cluster API gives its CAs the serial number 0, which RFC 5280 forbids.
        warnings.simplefilter("ignore", CryptographyDeprecationWarning)
        try:
            return x509.load_pem_x509_certificates(text.encode())
        except ValueError:
            raise _invalid("tls.crt is not a certificate in PEM form") from None


def _invalid(cause: str) -> UserError:
    return UserError(
        "One of the cluster's certificate Secrets cannot be used",
        cause=cause,
        fix="put a PEM certificate in tls.crt and its RSA or ECDSA key in tls.key",
        reason="InvalidCertificate",
    )
