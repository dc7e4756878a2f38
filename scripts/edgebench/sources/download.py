"""Files named by a URL, kept in the cache under their SHA-256."""

import base64
import hashlib
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from edgebench.engine.environments import cache_folder
from edgebench.engine.locks import locked
from edgebench.errors import Failed, Transient
from edgebench.files import require_free_space, sha256_of
from edgebench.privacy import shared_location

SILENCE_LIMIT_S = 60
CHUNK_BYTES = 1 << 20
PASSING_STATUSES = {408, 425, 429}  # and the server's own faults, from 500
URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;=~"


def download(url: str, sha256: str) -> Path:
    try:
        return _cached(url, sha256)
    except Failed as error:  # which becomes a row's reason
        raise type(error)(str(error).replace(url, shared_location(url))) from None


def _cached(url: str, sha256: str) -> Path:
    _require_valid(url)
    # Frameworks tell formats apart by the suffix.
    file = cache_folder() / "downloads" / (sha256 + PurePosixPath(urlsplit(url).path).suffix)
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    with locked(file.with_suffix(".lock")):
        if file.exists() and sha256_of(file) == sha256:
            return file
        try:
            actual, content_type = _fetch(url, partial)
            if actual != sha256 and content_type == "text/html":
                raise Failed(f"{url} is a web page; give the address that downloads the file")
            if actual != sha256:
                raise Failed(f"{url} has the SHA-256 {actual}, not {sha256}")
            return partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)


def kind_of_status(status: int) -> type[Failed]:
    return Transient if status in PASSING_STATUSES or status >= 500 else Failed


def _require_valid(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise Failed(f"{url} is not a valid URL")


def _request(url: str) -> Request:
    """urllib would take a login for a part of the host's name."""
    parts = urlsplit(url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    request = Request(quote(bare, safe=URL_PUNCTUATION))
    if parts.username is not None:
        login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
        # Not for wherever the server redirects to.
        request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
    return request


def _fetch(url: str, file: Path) -> tuple[str, str]:
    """The content's SHA-256 and type."""
    digest = hashlib.sha256()
    try:
        with (
            urlopen(_request(url), timeout=SILENCE_LIMIT_S) as response,
            file.open("wb") as content,
        ):
            promised = int(response.headers.get("Content-Length", 0))
            require_free_space(file.parent, promised, "the download")
            while chunk := response.read(CHUNK_BYTES):
                content.write(chunk)
                digest.update(chunk)
    except HTTPError as error:
        raise kind_of_status(error.code)(f"{url} answered {error.code} {error.reason}") from error
    except (OSError, HTTPException) as error:
        raise Transient(f"{url} could not be downloaded: {error}") from error
    if (received := file.stat().st_size) < promised:
        raise Transient(f"{url} broke off after {received:,} of {promised:,} bytes")
    return digest.hexdigest(), response.headers.get_content_type()
