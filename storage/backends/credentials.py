"""Where a bucket's keys come from. A cloud's metadata address is asked only if the user says so."""

import os
import threading
from datetime import timedelta
from typing import Any
from unittest.mock import patch

from .refusals import BucketError

MACHINE_ROLE = "MODELSYS_MACHINE_ROLE"
FIXED = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
WEB_IDENTITY = ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN")  # obstore renews these keys by itself.
CONTAINER_ROLE = ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI")
NO_KEYS = (
    "a bucket needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile in AWS_PROFILE. Set "
    f"{MACHINE_ROLE}=true to use this machine's role, or AWS_SKIP_SIGNATURE=true if the bucket is public."
)
NO_EXTRA = 'a bucket needs obstore and boto3. In the modelsys checkout: pip install ".[s3]"'
# obstore asks again 5 minutes before this ends, so once a minute. boto3 renews keys that have under 15 left.
TRUSTED_FOR = timedelta(minutes=6)

_changing_environment = threading.Lock()


def _is_on(name: str) -> bool:
    return os.environ.get(name, "").lower() in ("1", "true")


def find_profile() -> "Profile | None":
    """None if the environment has the keys. With neither, obstore would ask the metadata address."""
    if _is_on("AWS_SKIP_SIGNATURE") or any(all(map(os.environ.get, way)) for way in (FIXED, WEB_IDENTITY)):
        return None
    if any(map(os.environ.get, FIXED)):
        raise BucketError(NO_KEYS)
    return Profile()


class Profile:
    """What boto3 finds in AWS's configuration files, or of the machine's role. obstore calls it for the keys."""

    def __init__(self) -> None:
        try:
            import boto3
            from botocore.exceptions import BotoCoreError
            from botocore.session import Session
            from obstore.auth.boto3 import Boto3CredentialProvider
        except ImportError:
            raise BucketError(NO_EXTRA) from None
        with _changing_environment, patch.dict(os.environ):
            if not _is_on(MACHINE_ROLE):
                os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
                for name in CONTAINER_ROLE:
                    os.environ.pop(name, None)
            try:
                (core := Session()).set_config_variable("defaults_mode", "legacy")  # `auto` would ask too.
                session = boto3.Session(botocore_session=core, region_name=os.environ.get("AWS_REGION"))
                if session.get_credentials() is None:
                    raise BucketError(
                        f"this machine has no role, and {NO_KEYS}" if _is_on(MACHINE_ROLE) else NO_KEYS
                    )
                self._provider = Boto3CredentialProvider(session, ttl=TRUSTED_FOR)
                settings = session.client("s3").meta
            except (BotoCoreError, OSError, ValueError) as error:
                raise BucketError(f"cannot get the keys of a bucket: {error}") from None
        self.region: str = session.region_name or "us-east-1"
        self.endpoint: str = settings.endpoint_url
        self.ca_bundle: str | None = core.get_config_variable("ca_bundle")
        self.fault: BaseException | None = None  # Why the last call failed, which obstore does not pass on.

    def __call__(self) -> Any:
        try:
            keys = self._provider()
        except BaseException as error:
            self.fault = error
            raise
        self.fault = None
        return keys

    def refusal(self) -> str | None:
        """Why it has no keys, unless their source is only out of reach."""
        from botocore.exceptions import ConnectionError, HTTPClientError

        if isinstance(interrupt := self.fault, KeyboardInterrupt):
            self.fault = None
            raise interrupt
        if self.fault is None or isinstance(self.fault, ConnectionError | HTTPClientError):
            return None
        return f"cannot renew the keys: {str(self.fault).strip().rstrip('.')}"
