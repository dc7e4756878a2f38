"""Files named by a URL, kept in the cache under their SHA-256."""

import re
import ssl
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import pooch
import requests

from edgebench.engine.environments import cache_folder
from edgebench.engine.locks import locked
from edgebench.errors import Failed, Transient
from edgebench.files import require_free_space
from edgebench.privacy import shared_location

SILENCE_LIMIT_S = 60
CHUNK_BYTES = 1 << 20
TRANSIENT_STATUSES = {408, 425, 429}  # and the server's own faults, from 500

pooch.get_logger().setLevel("WARNING")  # it would log the URL


def download(url: str, sha256: str) -> Path:
    """Its errors become a row's reason, so they hold no more of the URL than may be shared."""
    shown, folder = shared_location(url), cache_folder() / "downloads"
    content_types = []

    def look_at(response: requests.Response, **_: Any) -> None:
        if not response.ok:
            status = response.status_code
            raise kind_of_status(status)(f"{shown} answered {status} {response.reason}")
        content_types.append(response.headers.get("Content-Type", ""))
        require_free_space(folder, int(response.headers.get("Content-Length", 0)), "the download")

    folder.mkdir(parents=True, exist_ok=True)
    try:
        fetch = pooch.HTTPDownloader(
            chunk_size=CHUNK_BYTES,
            timeout=SILENCE_LIMIT_S,
            hooks={"response": look_at},
            auth=_login(url),
            verify=_authorities(),
        )
        # Frameworks tell formats apart by the suffix.
        name = sha256 + PurePosixPath(urlsplit(url).path).suffix
        with locked(folder / f"{sha256}.lock"):
            return Path(pooch.retrieve(url, sha256, name, folder, downloader=fetch))
    except ValueError as error:
        if not (actual := re.search(r"but got (\w{64})", str(error))):
            raise Failed(f"{shown} is not a valid URL") from None
        if content_types[-1].startswith("text/html"):
            raise Failed(f"{shown} is a web page; give the address of the file itself") from None
        raise Failed(f"{shown} has the SHA-256 {actual[1]}, not {sha256}") from None
    except requests.RequestException as error:
        raise Transient(f"{shown} could not be downloaded: {_first_cause(error)}") from None


def _login(url: str) -> tuple[bytes, bytes] | None:
    """By itself, requests would prefer one in ~/.netrc, and would send Latin-1."""
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return unquote_to_bytes(parts.username), unquote_to_bytes(parts.password or "")


def _authorities() -> str | bool:
    """The system's, which has a company's own. Without any, those that requests brings."""
    system = ssl.get_default_verify_paths()
    return system.cafile or system.capath or True


def kind_of_status(status: int) -> type[Failed]:
    return Transient if status in TRANSIENT_STATUSES or status >= 500 else Failed


def _first_cause(error: BaseException) -> BaseException:
    """The errors around it repeat the URL's path and query."""
    return _first_cause(error.__context__) if error.__context__ else error
