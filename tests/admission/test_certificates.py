"""Renewal never serves a certificate that the bundle of the step before does not hold."""

from datetime import UTC, datetime, timedelta

import pytest

from azkube.manager.webhooks.certificates import LIFE, OVERLAP, RENEW_BEFORE, renewed

START = datetime(2030, 1, 1, tzinfo=UTC)
HOSTS = ["azkube-webhook.azkube-system.svc"]


def test_a_successor_is_trusted_before_it_is_served_and_its_predecessor_afterwards():
    made, due = renewed({}, HOSTS, START), START + LIFE - RENEW_BEFORE
    assert renewed(made, HOSTS, due - timedelta(seconds=1)) == made

    announced = renewed(made, HOSTS, due)
    assert announced["tls.crt"] == made["tls.crt"]
    assert renewed(announced, HOSTS, due + OVERLAP / 2) == announced

    served = renewed(announced, HOSTS, due + OVERLAP)
    assert served["tls.crt"] != made["tls.crt"]
    assert served["ca.crt"] == announced["ca.crt"] == made["tls.crt"] + served["tls.crt"]
    assert renewed(served, HOSTS, START + LIFE)["ca.crt"] == served["tls.crt"]


@pytest.mark.parametrize("damage", [{"tls.crt": b"x"}, {"tls.key": b""}, {"ca.crt": b"x"}])
def test_a_damaged_secret_is_mended(damage):
    mended = renewed(renewed({}, HOSTS, START) | damage, HOSTS, START)
    assert mended["tls.crt"] in mended["ca.crt"]
    assert renewed(mended, HOSTS, START) == mended


def test_replicas_with_different_names_settle_on_one_certificate():
    both = renewed(renewed({}, ["127.0.0.1"], START), ["laptop.test"], START)
    assert renewed(both, ["127.0.0.1"], START) == renewed(both, ["laptop.test"], START) == both
