"""One attempt to deliver a message, signed as Standard Webhooks 1.0 describes.

https://github.com/standard-webhooks/standard-webhooks/blob/main/spec/standard-webhooks.md
"""

import base64
import hmac
import secrets
import time
from typing import NamedTuple

_SECRET_PREFIX = "whsec_"
_TIMEOUT_S = 15


class Failure(NamedTuple):
    reason: str
    """It holds neither the address nor anything that the receiver wrote."""
    retry_after_seconds: int = 0
    is_final: bool = False


def new_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def post(address: str, secret: str, message_id: str, body: bytes) -> Failure | None:
    import httpx  # Most servers never send an alert, and start faster without it.

    try:
        with httpx.stream(
            "POST",
            address,
            content=body,
            headers=_headers(secret, message_id, body),
            timeout=_TIMEOUT_S,
            follow_redirects=False,
        ) as response:
            status, wait = response.status_code, response.headers.get("retry-after", "")
    except httpx.TimeoutException:
        return Failure(f"The receiver did not answer within {_TIMEOUT_S} s.")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        is_tls = "CERTIFICATE_VERIFY_FAILED" in str(error)
        why = "its TLS certificate is not trusted" if is_tls else type(error).__name__
        return Failure(f"The receiver could not be reached ({why}).")
    if 200 <= status < 300:
        return None
    if 300 <= status < 400:
        return Failure(f"The receiver answered {status}. Redirects are not followed.")
    seconds = int(wait) if wait.isdecimal() and len(wait) < 9 else 0
    # By "Delivery success and failure", 410 asks the sender to stop.
    return Failure(f"The receiver answered {status}.", seconds, is_final=status == 410)


def _headers(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    timestamp, key = str(int(time.time())), base64.b64decode(secret.removeprefix(_SECRET_PREFIX))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "user-agent": "Spanmill",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
