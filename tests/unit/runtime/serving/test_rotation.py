import random
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.verification import PolicyBuilder, Store

from training_operator.kube.certificates import KeyPair, issue, new_authority
from training_operator.runtime.serving.rotation import rotate

HOST = "operator.kubeflow.svc"
START = datetime(2030, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
LIFETIME = 360 * DAY


def step(data, now, hosts=(HOST,), published=True):
    return rotate(data, hosts, LIFETIME, now, published=published)


def verify(served, trusted, now, host=HOST):
    """Raises unless a client that holds `trusted`'s bundle accepts `served`'s certificate."""
    store = Store(x509.load_pem_x509_certificates(trusted["ca.crt"]))
    verifier = PolicyBuilder().store(store).time(now).build_server_verifier(x509.DNSName(host))
    verifier.verify(KeyPair.from_pem(served["tls.crt"], served["tls.key"]).certificate, [])


def changed(old, new):
    return {name for name in old | new if old.get(name) != new.get(name)}


@pytest.fixture
def fresh():
    return step({}, START).data


def test_an_empty_secret_is_filled_and_then_left_alone(fresh):
    verify(fresh, fresh, START)
    assert step(fresh, START + 239 * DAY).data == fresh


def test_a_rotation_widens_the_bundle_then_switches_then_narrows_it(fresh):
    data, history = fresh, []
    due = step(data, START).due
    for _ in range(4):
        assert step(data, due - timedelta(seconds=1)).data == data
        rotation = step(data, due)
        authorities = rotation.data["ca.crt"].count(b"BEGIN")
        history.append(((due - START).days, changed(data, rotation.data), authorities))
        data, due = rotation.data, rotation.due
    assert history == [
        (240, {"ca.crt", "ca.key"}, 2),
        (300, {"tls.crt", "tls.key"}, 2),
        (360, {"ca.crt"}, 1),
        (480, {"ca.crt", "ca.key"}, 2),
    ]


def test_clients_and_replicas_that_lag_by_a_step_still_agree(fresh):
    rng, data, now = random.Random(0), fresh, START
    for _ in range(150):
        now += rng.uniform(0, 25) * DAY
        old, data = data, step(data, now).data
        verify(old, data, now)
        verify(data, old, now)
        assert step(data, now).due > now


def test_the_switch_waits_until_the_bundle_is_published_or_the_certificate_expires(fresh):
    widened = step(fresh, START + 240 * DAY).data
    waiting = step(widened, START + 359 * DAY, published=False)
    assert (waiting.data, waiting.due) == (widened, START + LIFETIME)
    assert "tls.crt" in changed(widened, step(widened, waiting.due, published=False).data)


def test_a_manager_that_comes_back_late_still_overlaps(fresh):
    rotation = step(fresh, START + 358 * DAY)
    assert changed(fresh, rotation.data) == {"ca.crt", "ca.key"}
    assert rotation.due == START + 359 * DAY


@pytest.mark.parametrize("now", [START + 2 * LIFETIME, START - DAY], ids=["expired", "future"])
def test_what_is_not_valid_now_is_replaced_at_once(fresh, now):
    data = step(fresh, now).data
    verify(data, data, now)


@pytest.mark.parametrize("name", ["ca.crt", "ca.key", "tls.crt", "tls.key"])
@pytest.mark.parametrize("damage", ["empty", "garbage", "foreign"])
def test_a_damaged_secret_is_repaired_and_keeps_its_other_keys(fresh, name, damage):
    value = {"empty": b"", "garbage": b"\xff-----BEGIN", "foreign": step({}, START).data[name]}
    data = step(fresh | {name: value[damage], "note": b"mine"}, START).data
    verify(data, data, START)
    assert data["note"] == b"mine"
    assert step(data, START).data == data


def test_replicas_that_were_told_different_names_come_to_rest(fresh):
    data = step(fresh, START, hosts=["other.kubeflow.svc", "127.0.0.1"]).data
    assert changed(fresh, data) == {"tls.crt", "tls.key"}
    verify(data, data, START, "other.kubeflow.svc")
    assert step(data, START).data == data


def test_an_rsa_authority_of_another_tool_is_kept_and_can_sign():
    key = rsa.generate_private_key(65537, 2048)
    template = new_authority("theirs", 10 * LIFETIME, now=START).certificate
    name, expiry = template.subject, template.not_valid_after_utc
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, START - DAY, expiry)
    for extension in template.extensions:  # Its key identifier is not the one we would compute.
        builder = builder.add_extension(extension.value, extension.critical)
    authority = KeyPair(builder.sign(key, hashes.SHA256()), key)
    serving = issue(authority, "theirs", hosts=[HOST], now=START)
    stored = {"ca.crt": authority.certificate_pem, "ca.key": authority.key_pem}
    complete = stored | {"tls.crt": serving.certificate_pem, "tls.key": serving.key_pem}
    assert step(complete, START + LIFETIME).data == complete

    data = step(stored, START).data
    assert changed(stored, data) == {"tls.crt", "tls.key"}
    extensions = x509.load_pem_x509_certificate(data["tls.crt"]).extensions
    own = template.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    named = extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value
    assert named.key_identifier == own.digest
