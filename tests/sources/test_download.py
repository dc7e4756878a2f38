"""Sources named by a URL, from a server on loopback."""

import hashlib
import shutil
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgebench.engine import environments
from edgebench.errors import Failed, Transient
from edgebench.sources.download import download
from edgebench.stages.requests import ExportRequest
from support.servers import serving

CONTENT = bytes(range(256)) * 5000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def site():
    with serving({"/net.onnx": CONTENT}) as site:
        yield site


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """A function that lists the files in an empty cache of the test's own, but for locks."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return lambda: [each for each in tmp_path.glob("*/downloads/*") if each.suffix != ".lock"]


def test_a_file_is_fetched_once_however_many_ask(site, cached):
    with ThreadPoolExecutor() as pool:
        (file,) = set(pool.map(download, [f"{site.url}/net.onnx"] * 4, [SHA256] * 4))
    assert cached() == [file]
    assert (file.suffix, file.read_bytes()) == (".onnx", CONTENT)
    assert site.requests == ["/net.onnx"]


def test_a_damaged_copy_is_fetched_again(site, cached):
    download(f"{site.url}/net.onnx", SHA256).write_bytes(b"damaged")
    assert download(f"{site.url}/net.onnx", SHA256).read_bytes() == CONTENT


@pytest.mark.parametrize("path", ["/my née.onnx", "/my%20n%C3%A9e.onnx?download=1", "/moved.onnx"])
def test_spaces_accents_queries_and_redirects_lead_to_the_file(site, cached, path):
    site.pages["/my née.onnx"] = CONTENT
    site.pages["/moved.onnx"] = lambda handler: handler.answer(302, b"", {"Location": "/net.onnx"})
    file = download(site.url + path, SHA256)
    assert (file.suffix, file.read_bytes()) == (".onnx", CONTENT)


def test_a_login_reaches_the_server_and_not_another_that_it_redirects_to(site, cached):
    logins = []

    def note(handler, *answer):
        logins.append(handler.headers["Authorization"])
        handler.answer(*answer)

    with serving({"/b.onnx": lambda handler: note(handler, 200, CONTENT, {})}) as other:
        moved = {"Location": f"{other.url}/b.onnx"}
        site.pages["/a.onnx"] = lambda handler: note(handler, 302, b"", moved)
        download(site.url.replace("://", "://me:p%40ss@") + "/a.onnx", SHA256)
    assert logins == ["Basic bWU6cEBzcw==", None]


def test_a_login_goes_as_utf_8_and_before_one_in_netrc(site, cached, tmp_path, monkeypatch):
    def page(handler):
        is_right = handler.headers["Authorization"] == "Basic bWU65a+G"
        handler.answer(200 if is_right else 401, CONTENT)

    (tmp_path / "netrc").write_text("default login other password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    site.pages["/a.onnx"] = page
    assert download(site.url.replace("://", "://me:密@") + "/a.onnx", SHA256).exists()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_server_is_trusted_only_if_the_system_trusts_it(cached, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving({"/net.onnx": CONTENT}, tls) as site:
        with pytest.raises(Transient, match="certificate"):
            download(f"{site.url}/net.onnx", SHA256)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert download(f"{site.url}/net.onnx", SHA256).read_bytes() == CONTENT


def test_an_export_needs_no_downloader_until_it_has_a_url():
    code = "import sys; sys.modules['pooch'] = None; import edgebench.stages.export"
    subprocess.run([sys.executable, "-c", code], cwd=environments.SCRIPTS, check=True)


def cut_short(handler):
    handler.answer(200, CONTENT[:1000], {"Content-Length": len(CONTENT)})


def cut_within_a_chunk(handler):
    headers = {"Content-Length": None, "Transfer-Encoding": "chunked"}
    handler.answer(200, b"ffff\r\n" + CONTENT[:1000], headers)


def larger_than_the_disk(handler):
    handler.answer(200, b"", {"Content-Length": 10**18})


def login_page(handler):
    handler.answer(200, b"<html>Sign in</html>", {"Content-Type": "text/html; charset=utf-8"})


@pytest.mark.parametrize(
    ("page", "kind", "cause"),
    [
        (b"other", Failed, f"has the SHA-256 {hashlib.sha256(b'other').hexdigest()}, not {SHA256}"),
        (login_page, Failed, "is a web page"),
        (404, Failed, "answered 404"),
        (429, Transient, "answered 429"),
        (503, Transient, "answered 503"),
        (cut_short, Transient, "1000 bytes read, 1279000 more expected"),
        (cut_within_a_chunk, Transient, "could not be downloaded"),
        (lambda handler: None, Transient, "closed connection"),
        (larger_than_the_disk, Transient, "MB free"),
    ],
)
def test_a_bad_answer_is_named_and_leaves_nothing(site, cached, page, kind, cause):
    site.pages["/bad.onnx"] = page
    with pytest.raises(Failed, match=cause) as raised:
        download(f"{site.url}/bad.onnx", SHA256)
    assert raised.type is kind
    assert cached() == []


def test_a_silent_server_is_transient(cached, monkeypatch):
    monkeypatch.setattr("edgebench.sources.download.SILENCE_LIMIT_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(Transient, match="timed"):
        download(f"http://127.0.0.1:{server.getsockname()[1]}/net.onnx", SHA256)


def test_a_refused_connection_is_told_without_the_urls_secrets(cached):
    with socket.socket() as closed, pytest.raises(Transient, match="refused") as raised:
        closed.bind(("127.0.0.1", 0))
        download(f"http://me:s3cret@127.0.0.1:{closed.getsockname()[1]}/s3cret/a?t=s3cret", SHA256)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("url", ["http://127.0.0.1:port/net.onnx", "http:///net.onnx"])
def test_a_malformed_url_is_permanent(cached, url):
    with pytest.raises(Failed, match="is not a valid URL") as raised:
        download(url, SHA256)
    assert raised.type is Failed


def test_a_local_file_with_another_sha256_is_refused(tmp_path):
    file = tmp_path / "net.onnx"
    file.write_bytes(b"other")
    exporter, files = "edgebench.sources.onnx_file:export", {"file": str(file)}
    with pytest.raises(Failed, match=f"net.onnx has the SHA-256 .*, not {SHA256}"):
        ExportRequest(
            exported=tmp_path / "exported.onnx",
            source=tmp_path,
            origin="",
            exporter=exporter,
            files=files,
            checksums={"file": SHA256},
            settings={},
        ).run()


@pytest.mark.slow
def test_a_study_takes_a_url_and_a_local_file_with_their_sha256(site, study, tmp_path):
    content = site.pages["/net.onnx"] = (study.folder / "net.onnx").read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    study.config["models"] = {
        "remote": study.model(f"{site.url}/net.onnx", sha256=sha256.upper()),
        "local": study.model("net.onnx", sha256=sha256),
    }
    variant = "remote/onnxruntime/fp32/local/metrics.json"
    study.variables["XDG_CACHE_HOME"] = cache_with_environments(tmp_path / "cache")
    study.run(f"results/{variant}", "results/local/exported.onnx")
    assert study.json(variant)["quality"] == 1
    assert site.requests == ["/net.onnx"]
    graphs = [(study.results / name / "exported.onnx").read_bytes() for name in ("remote", "local")]
    assert graphs == [content, content]


def cache_with_environments(folder):
    """So that the download stays out of the real cache."""
    (folder / "edgebench").mkdir(parents=True)
    for environment in map(environments.ensure, ["onnx", "report"]):
        (folder / "edgebench" / environment.name).symlink_to(environment)
    return str(folder)
