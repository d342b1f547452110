"""Access tokens: JSON web tokens, signed with a key that only this sandbox has."""

import hmac
import json
import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import UTC, datetime

from azkube.sandbox.arm.calls import Caller
from azkube.sandbox.arm.errors import ArmError

# An SDK that is given only another `base_url` still asks for its own cloud's scope.
_ARM_AUDIENCES = (
    *("https://management.azure.com", "https://management.core.windows.net"),
    *("https://management.usgovcloudapi.net", "https://management.core.usgovcloudapi.net"),
    *("https://management.chinacloudapi.cn", "https://management.core.chinacloudapi.cn"),
)


class Tokens:
    def __init__(self, key: str, endpoint: str) -> None:
        self._key = key.encode()
        self._endpoint = endpoint

    def issue(self, caller: Caller, audience: str, seconds: int) -> str:
        now = int(time.time())
        claims = {
            "aud": audience,
            "iss": f"{self._endpoint}/{caller.tenant}/v2.0",
            "iat": now,
            "nbf": now,
            "exp": now + seconds,
            "appid": caller.client_id,
            "idtyp": "app",
            "oid": caller.object_id,
            "sub": caller.object_id,
            "tid": caller.tenant,
            "uti": secrets.token_urlsafe(16),
        }
        parts = ({"typ": "JWT", "alg": "HS256"}, claims)
        signed = ".".join(_encode(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{self._signature(signed)}"

    def verify(self, authorization: str | None, audience: str | None = None) -> Caller:
        """Who an `Authorization` header speaks for. With no audience, it must be for ARM."""
        if not authorization:
            message = "Authentication failed. The 'Authorization' header is missing."
            raise self._refusal("AuthenticationFailed", message)
        scheme, _, token = authorization.partition(" ")
        signed, _, signature = token.rpartition(".")
        if (
            scheme.lower() != "bearer"
            or not token.isascii()
            or not hmac.compare_digest(signature, self._signature(signed))
        ):
            raise self._refusal("InvalidAuthenticationToken", "The access token is invalid.")
        claims = json.loads(urlsafe_b64decode(signed.partition(".")[2] + "=="))
        audiences = (audience,) if audience else (self._endpoint, *_ARM_AUDIENCES)
        if claims["aud"].rstrip("/") not in audiences:
            message = f"The access token has been obtained for wrong audience '{claims['aud']}'."
            raise self._refusal("InvalidAuthenticationTokenAudience", message)
        if claims["exp"] <= time.time():
            raise self.expired(claims["exp"])
        return Caller(claims["appid"], claims["oid"], claims["tid"])

    def expired(self, since: float) -> ArmError:
        return self._refusal(
            "ExpiredAuthenticationToken",
            f"The access token expiry UTC time '{_us_time(since)}' is earlier than "
            f"current UTC time '{_us_time(time.time())}'.",
        )

    def _signature(self, signed: str) -> str:
        return _encode(hmac.digest(self._key, signed.encode(), "sha256"))

    def _refusal(self, code: str, message: str) -> ArmError:
        challenge = (
            f'Bearer authorization_uri="{self._endpoint}/common", error="invalid_token", '
            f'error_description="{message}"'
        )
        return ArmError(401, code, message, headers={"WWW-Authenticate": challenge})


def _encode(data: bytes) -> str:
    return urlsafe_b64encode(data).rstrip(b"=").decode()


def _us_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return f"{moment.month}/{moment.day}/{moment.year} {moment.hour % 12 or 12}:{moment:%M:%S %p}"
