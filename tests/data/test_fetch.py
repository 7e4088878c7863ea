"""`hil fetch`, against a server on loopback."""

import functools
import hashlib
import http.server
import threading

import pytest

from hil import FarmError
from hil.config.finding import find_benchmarks
from hil.data.assets import Pin, fetch, read_pins
from hil.system.paths import SHIPPED

PIN = Pin(
    "models/m.tflite",
    "owner/name",
    "c0ffee",
    "a b/m.tflite",
    hashlib.sha256(b"good").hexdigest(),
    "MIT",
)


@pytest.fixture
def server(tmp_path):
    """Its `publish` puts a file where a pin says it is."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:

        def publish(pin, content):
            path = tmp_path / "www" / pin.repository / pin.commit / pin.path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

        httpd.url, httpd.publish = f"http://127.0.0.1:{httpd.server_port}", publish
        threading.Thread(target=httpd.serve_forever, args=[0.05], daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_a_file_is_fetched_once_and_again_when_it_is_damaged(server, tmp_path):
    server.publish(PIN, b"good")
    assert [fetch(PIN, tmp_path, server.url) for _ in range(2)] == [True, False]
    (tmp_path / PIN.file).write_bytes(b"goo")
    assert fetch(PIN, tmp_path, server.url)
    assert (tmp_path / PIN.file).read_bytes() == b"good"


@pytest.mark.parametrize(("content", "message"), [(b"evil", "pinned SHA-256"), (None, "404")])
def test_a_wrong_or_missing_download_leaves_nothing(server, tmp_path, content, message):
    if content:
        server.publish(PIN, content)
    with pytest.raises(FarmError, match=message):
        fetch(PIN, tmp_path / "assets", server.url)
    assert [path for path in (tmp_path / "assets").rglob("*") if path.is_file()] == []


def test_every_upstream_benchmarks_model_has_a_pin():
    models = {b.definition.model for b in find_benchmarks(SHIPPED / "suites") if b.needs_fetching}
    assert len(models) >= 6
    assert models <= {f"assets:{pin.file}" for pin in read_pins()}


def test_fetched_models_run_strictly_without_their_data_only_when_that_is_allowed(
    server, project, assets
):
    for pin in read_pins():
        server.publish(pin, (assets / pin.file).read_bytes())
    project.env["HIL_ASSETS"] = "fetched"
    project.add_suite("mlperf_kws")
    assert project.hil("fetch", "--server", server.url).stdout.count("\nfetched ") == len(
        read_pins()
    )
    assert project.pytest("--hil-strict").red == {"test_accuracy"}
    project.pytest("--hil-strict", "--hil-allow-missing-data").assert_all_passed(5)
    assert project.last_run().results[0].measurement.accuracy is None
