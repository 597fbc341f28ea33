"""A token that the verifier remembers is good for no more than one that it reads anew."""

import asyncio
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from training_operator.agent.server import tokens
from training_operator.agent.server.tokens import BadToken, TokenVerifier


class Issuer:
    def __init__(self):
        self.rotate()

    def rotate(self):
        self._key = ec.generate_private_key(ec.SECP256R1())

    def token(self, seconds=3600):
        claims = {"iss": "us", "aud": "job", "exp": time.time() + seconds}
        claims["kubernetes.io"] = {"namespace": "team"}
        return jwt.encode(claims, self._key, "ES256", headers={"kid": "key"})

    async def request(self, method, path, **_):
        key = jwt.algorithms.ECAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        return json.dumps({"issuer": "us", "keys": [key | {"kid": "key"}]}).encode()


async def test_it_is_verified_once_and_only_for_its_audience():
    verifier = TokenVerifier(issuer := Issuer())
    bearer = await verifier.verify(token := issuer.token(), "job")
    assert await verifier.verify(token, "job") is bearer
    with pytest.raises(BadToken, match="another job"):
        await verifier.verify(token, "other")


async def test_it_is_read_anew_once_it_has_expired(monkeypatch):
    verifier = TokenVerifier(issuer := Issuer())
    await verifier.verify(token := issuer.token(seconds=-30), "job")
    monkeypatch.setattr(tokens, "_CLOCK_SKEW_SECONDS", 0)
    with pytest.raises(BadToken, match="expired"):
        await verifier.verify(token, "job")


@pytest.mark.looptime
async def test_it_goes_with_a_key_that_was_withdrawn():
    verifier = TokenVerifier(issuer := Issuer())
    await verifier.verify(token := issuer.token(), "job")
    issuer.rotate()
    await asyncio.sleep(601)
    await verifier.verify(issuer.token(), "job")
    with pytest.raises(BadToken, match="no service-account token"):
        await verifier.verify(token, "job")
