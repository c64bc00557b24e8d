"""What a failed request means. obstore's text is never shown, since a server may repeat the access key in it."""

import re
from typing import NamedTuple, Self

from ...errors import ModelsysError

PERMISSIONS = "s3:GetObject, s3:PutObject, s3:DeleteObject, s3:ListBucket and s3:AbortMultipartUpload"
DENIED = f"the keys may not {{action}} here. A store needs the permissions {PERMISSIONS}"
EXPIRED = (
    "the keys have expired. Renew them, or name a profile in AWS_PROFILE, whose keys are renewed as needed"
)
WRONG_REGION = "the bucket is in another region; check AWS_REGION"
CAUSES = {
    "NoSuchBucket": "there is no bucket '{bucket}'",
    "InvalidAccessKeyId": "the server does not know the access key, or it has expired; check AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "the secret key is wrong; check AWS_SECRET_ACCESS_KEY",
    "ExpiredToken": EXPIRED,
    "TokenRefreshRequired": EXPIRED,
    "InvalidToken": "the session token is wrong; check AWS_SESSION_TOKEN",
    "InvalidTokenId": "the session token is wrong; check AWS_SESSION_TOKEN",
    "AuthorizationHeaderMalformed": WRONG_REGION,
    "PermanentRedirect": WRONG_REGION,
    "RequestTimeTooSkewed": "this machine's clock is too far from the server's; set it right",
    "AccessDenied": DENIED,
    "403": DENIED,
    "Certificate": "the certificate of {server} is not trusted. If a private authority signed it, name that "
    "authority's file in AWS_CA_BUNDLE",
}
NOT_IMPLEMENTED = {
    "delete": "the server cannot delete several objects at once; set AWS_DISABLE_BULK_DELETE=true",
    "create": "the server has no conditional writes (If-None-Match), which a store needs",
}
PASSING = ("408", "409", "429", "500", "502", "503", "504", "RequestTimeout", "SlowDown", "InternalError")
STALE_KEYS = ("ExpiredToken", "TokenRefreshRequired", "InvalidAccessKeyId")


class BucketError(ModelsysError, OSError):
    """Never to be taken for a file's being absent or damaged."""


class Unavailable(BucketError):
    """The server was away or overloaded for longer than we wait, but it may come back."""


class Refusal(NamedTuple):
    status: str | None  # HTTP's.
    code: str | None  # S3's.

    @classmethod
    def of(cls, error: Exception) -> Self:
        text = str(error)
        status = re.search(r"status code: (\d+)", text)
        # A deletion of several objects answers 200, with a code for each object.
        code = re.search(r"<Code>(\w+)<", text) or re.search(r"\(code: (\w+)\)", text)
        if not (status or code) and "redirect without LOCATION" in text:
            return cls("301", "PermanentRedirect")
        if not (status or code) and "InvalidCertificate" in text:
            return cls(None, "Certificate")
        return cls(status[1] if status else None, code[1] if code else None)

    @property
    def is_passing(self) -> bool:
        return self == (None, None) or self.status in PASSING or self.code in PASSING

    def cause(self, action: str, bucket: str, server: str) -> str:
        if self == (None, None):
            return f"no answer from {server}; see that it is up, and check AWS_ENDPOINT_URL and AWS_REGION"
        if self.status == "501" and action in NOT_IMPLEMENTED:
            return NOT_IMPLEMENTED[action]
        if known := CAUSES.get(self.code or self.status or ""):
            return known.format(
                action="write" if action == "create" else action, bucket=bucket, server=server
            )
        return f"the server answered {' '.join(filter(None, self))}"
