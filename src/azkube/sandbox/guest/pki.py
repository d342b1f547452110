"""The certificates that kubeadm would make from the authorities that it was given."""

import hashlib
import ipaddress
import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID

from azkube.sandbox.guest.instance import BootError

# What every control-plane machine must share: a name, its public file and its key file.
SHARED_PAIRS = {
    "ca": ("ca.crt", "ca.key"),
    "etcd": ("etcd/ca.crt", "etcd/ca.key"),
    "front-proxy": ("front-proxy-ca.crt", "front-proxy-ca.key"),
    "sa": ("sa.pub", "sa.key"),
}


@dataclass(frozen=True)
class Pair:
    public: str
    key: str


def read_pair(files: dict[str, bytes], directory: str, name: str) -> Pair:
    paths = [f"{directory.rstrip('/')}/{file}" for file in SHARED_PAIRS[name]]
    for path in paths:
        if path not in files:
            raise BootError(f"[certs] failure loading {path}: no such file or directory")
    try:
        pair = Pair(*(files[path].decode() for path in paths))
        matching = _fingerprint(_key(pair).public_key()) == identity(pair)
    except (TypeError, ValueError) as error:
        raise BootError(f"[certs] failure loading {paths[0]} or its key: not valid PEM") from error
    if not matching:
        raise BootError(f"[certs] {paths[1]} is not the key of {paths[0]}")
    return pair


def identity(pair: Pair) -> str:
    """The hash of the pair's public key."""
    if "BEGIN CERTIFICATE" in pair.public:
        return pins(pair.public)[0]
    return _fingerprint(serialization.load_pem_public_key(pair.public.encode()))


def pins(bundle: str) -> list[str]:
    """The hashes by which a joining machine recognises these authorities."""
    certificates = x509.load_pem_x509_certificates(bundle.encode())
    return [_fingerprint(certificate.public_key()) for certificate in certificates]


def serving_context(
    authority: Pair, names: list[str], verify: ssl.VerifyMode, end: float | None = None
) -> ssl.SSLContext:
    """A TLS server under these names, which trusts the authority's client certificates."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        file.write(server_pem(authority, names, end).encode())
        file.flush()
        context.load_cert_chain(file.name)
    context.load_verify_locations(cadata=authority.public)
    context.verify_mode = verify
    # As in Go, an authority need not be a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def server_pem(authority: Pair, names: list[str], end: float | None = None) -> str:
    """A new certificate and its key."""
    return _issue(authority, "CN=sandbox server", ExtendedKeyUsageOID.SERVER_AUTH, names, end)


def admin_pem(authority: Pair) -> str:
    subject = "CN=sandbox,O=system:masters"
    return _issue(authority, subject, ExtendedKeyUsageOID.CLIENT_AUTH, ["sandbox"], None)


def _issue(
    authority: Pair, subject: str, usage: x509.ObjectIdentifier, names: list[str], end: float | None
) -> str:
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.load_pem_x509_certificate(authority.public.encode())
    signer = _key(authority)
    try:
        own = issuer.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    except x509.ExtensionNotFound:
        own = x509.SubjectKeyIdentifier.from_public_key(signer.public_key())
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(subject))
        .issuer_name(issuer.subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(minutes=5))
        .not_valid_after(datetime.fromtimestamp(end, UTC) if end else now + timedelta(days=365))
        .add_extension(x509.SubjectAlternativeName([_name(name) for name in names]), False)
        .add_extension(x509.ExtendedKeyUsage([usage]), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own), False)
        .sign(signer, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    secret = key.private_bytes(pem, form, serialization.NoEncryption())
    return (certificate.public_bytes(pem) + secret).decode()


def _name(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)


def _key(pair: Pair) -> rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey:
    # Proving an RSA key's primes costs more than the rest of a boot, and protects nothing here.
    key = serialization.load_pem_private_key(
        pair.key.encode(), None, unsafe_skip_rsa_key_validation=True
    )
    if not isinstance(key, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey):
        raise TypeError("kubeadm reads only RSA and ECDSA keys")
    return key


def _fingerprint(key: PublicKeyTypes) -> str:
    der = key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return "sha256:" + hashlib.sha256(der).hexdigest()
