"""Keys, certificates and the kubeconfig, checked with openssl and the real kubeadm."""

import base64
import hashlib
import subprocess
import warnings
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from azkube.api.errors import UserError
from azkube.core import kubeconfig, pki

NOW = datetime.now(UTC).replace(microsecond=0)


def openssl(command, folder, stdin=None):
    arguments = ["openssl", *command.split()]
    return subprocess.run(
        arguments, cwd=folder, input=stdin, capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize(
    ("algorithm", "words"),
    [
        (None, "2048 bit"),
        ("RSA-3072", "3072 bit"),
        ("ECDSA-P256", "P-256"),
        ("ECDSA-P384", "P-384"),
    ],
)
def test_kubeadm_signs_with_a_ca_of_each_algorithm(programs, tmp_path, algorithm, words):
    ca = pki.new_key_pair("ca", NOW, algorithm, days=400)
    (tmp_path / "ca.crt").write_text(ca.certificate)
    (tmp_path / "ca.key").write_text(ca.key)
    assert words in openssl("x509 -in ca.crt -noout -text", tmp_path).decode()
    assert pki.expiry(ca.certificate) == NOW + timedelta(days=400)

    config = tmp_path / "kubeadm.yaml"
    api = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    init = {"kind": "InitConfiguration", "localAPIEndpoint": {"advertiseAddress": "10.0.0.4"}}
    cluster = {"kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.1"}
    cluster["certificatesDir"] = str(tmp_path)
    config.write_text(yaml.safe_dump_all([api | init, api | cluster]))
    phase = ["init", "phase", "certs", "apiserver-kubelet-client", "--config", config]
    subprocess.run([programs.kubeadm, *phase], check=True, capture_output=True)
    openssl("verify -CAfile ca.crt apiserver-kubelet-client.crt", tmp_path)


def test_a_ca_with_upstreams_serial_of_zero_works_without_a_warning(tmp_path):
    new = "req -x509 -newkey rsa:2048 -nodes -subj /CN=kubernetes -set_serial 0 -days 999"
    openssl(f"{new} -keyout ca.key -out ca.crt", tmp_path)
    ca = pki.KeyPair((tmp_path / "ca.crt").read_text(), (tmp_path / "ca.key").read_text())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        client = pki.client_certificate(ca, datetime.now(UTC))
        hashes = pki.ca_hashes(ca.certificate * 2)

    openssl("verify -purpose sslclient -CAfile ca.crt", tmp_path, client.certificate.encode())
    public = openssl("pkey -in ca.key -pubout -outform DER", tmp_path)
    assert hashes == [f"sha256:{hashlib.sha256(public).hexdigest()}"] * 2


def test_the_service_account_pair_holds_a_bare_public_key(key_pairs):
    assert key_pairs["sa"].certificate.startswith("-----BEGIN PUBLIC KEY-----")
    pki.check_key_pair("sa", key_pairs["sa"])


@pytest.mark.parametrize("purpose", ["ca", "sa"])
def test_a_supplied_pair_that_is_unsound_is_refused(key_pairs, purpose):
    sound = key_pairs[purpose]
    for pair, cause in [
        (pki.KeyPair(sound.certificate, key_pairs["etcd"].key), "is not the key of"),
        (pki.KeyPair("nonsense", sound.key), "tls.crt is not"),
        (pki.KeyPair(sound.certificate, "nonsense"), "tls.key is not an"),
    ]:
        with pytest.raises(UserError, match=cause):
            pki.check_key_pair(purpose, pair)


def test_an_rsa_key_with_any_number_damaged_is_refused():
    sound = pki.new_key_pair("ca", NOW)
    first, *lines, last = sound.key.splitlines()
    der = base64.b64decode("".join(lines))
    # One byte in each of n, d, p, q, the two exponents and the coefficient.
    for at in (100, 400, -600, -460, -330, -200, -60):
        damaged = bytearray(der)
        damaged[at] ^= 1
        key = f"{first}\n{base64.encodebytes(damaged).decode()}{last}\n"
        with pytest.raises(UserError, match="damaged RSA key"):
            pki.check_key_pair("ca", pki.KeyPair(sound.certificate, key))


def test_the_kubeconfig_has_upstreams_names_and_lasts_a_year(key_pairs):
    text = kubeconfig.build("demo", "fd00::1", 6443, key_pairs["ca"], NOW, "ECDSA-P256")
    config = yaml.safe_load(text)
    assert config["current-context"] == "demo-admin@demo"
    assert config["clusters"][0]["cluster"]["server"] == "https://[fd00::1]:6443"
    assert kubeconfig.certificate_expiry(text) == NOW + timedelta(days=365)
