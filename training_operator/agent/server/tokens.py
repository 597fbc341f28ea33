"""Verifies service-account tokens with the keys that the API server publishes.

Unlike a TokenReview this needs no right beyond a service account's own, and a stranger's request
costs the API server nothing.
"""

import asyncio
import hashlib
import math
import time
from functools import partial

import jwt
import msgspec

from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError
from training_operator.kube.objects import Projection
from training_operator.runtime.clock import now

# What an API server signs with. A token has no say in this.
_ALGORITHMS = ("RS256", "ES256", "ES384", "ES512")
# A key that was withdrawn is trusted no longer than this.
_KEYS_EXPIRE_SECONDS = 600
# A token that names an unknown key has the keys read again, but not more often than this.
_KEYS_FRESH_SECONDS = 10
_CLOCK_SKEW_SECONDS = 60
# A signature costs more than the rest of a report, so that many good tokens are remembered.
_MAX_REMEMBERED = 30_000


class BadToken(Exception):
    """The message never quotes the token."""


class _Pod(Projection, frozen=True):
    name: str = ""
    uid: str = ""


class Bearer(Projection, frozen=True):
    """Whom a token was issued to."""

    namespace: str
    pod: _Pod | None = None


class _Discovery(Projection, frozen=True):
    issuer: str


class TokenVerifier:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._issuer = ""
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._read_at = self._tried_at = -math.inf
        self._reading = asyncio.Lock()
        self._verified: dict[bytes, tuple[Bearer, float]] = {}
        """The bearer and the expiry of each token that the present keys have verified."""

    async def verify(self, token: str, audience: str) -> Bearer:
        """Raises BadToken, or KubeError if the keys cannot be had."""
        digest = hashlib.sha256(ascii((token, audience)).encode()).digest()
        known = None if self._keys_have_expired else self._verified.get(digest)
        if known is None or known[1] <= time.time():
            known = await self._decode(token, audience)
            if len(self._verified) >= _MAX_REMEMBERED:
                self._verified.clear()
            self._verified[digest] = known
        return known[0]

    @property
    def _keys_have_expired(self) -> bool:
        return now() > self._read_at + _KEYS_EXPIRE_SECONDS

    async def _decode(self, token: str, audience: str) -> tuple[Bearer, float]:
        try:
            key = await self._key(jwt.get_unverified_header(token).get("kid"))
            claims = jwt.decode(
                token,
                key,
                _ALGORITHMS,
                options={"require": ["exp"]},
                audience=audience,
                issuer=self._issuer,
                leeway=_CLOCK_SKEW_SECONDS,
            )
            return msgspec.convert(claims.get("kubernetes.io"), Bearer), float(claims["exp"])
        except jwt.InvalidAudienceError:
            raise BadToken("the token's audience is another job") from None
        except jwt.ExpiredSignatureError:
            raise BadToken("the token has expired") from None
        except (jwt.PyJWTError, ValueError, RecursionError, msgspec.ValidationError):
            raise BadToken("this is no service-account token of this cluster") from None

    async def _key(self, name: str | None) -> jwt.PyJWK:
        async with self._reading:
            expired = self._keys_have_expired
            if (expired or name not in self._keys) and now() > self._tried_at + _KEYS_FRESH_SECONDS:
                self._tried_at = now()
                await self._read_keys()
            elif expired:
                raise KubeError("the API server did not give its signing keys a moment ago")
        if name not in self._keys:
            raise jwt.InvalidKeyError
        return self._keys[name]

    async def _read_keys(self) -> None:
        # From the API server itself: the issuer's own address may be out of a pod's reach.
        # Urgent, since every report waits for these, and none should wait for others' writes.
        get = partial(self._client.request, "GET", urgent=True)
        discovery = await get("/.well-known/openid-configuration")
        keys = await get("/openid/v1/jwks", accept="*/*")
        self._issuer = msgspec.json.decode(discovery, type=_Discovery).issuer
        self._keys = {key.key_id: key for key in jwt.PyJWKSet.from_json(keys.decode()).keys}
        self._read_at = now()
        self._verified.clear()
