"""One try of each kind of probe, against servers and commands of the test's own."""

import logging
import shutil
import socket
import ssl
import subprocess
from base64 import b64encode
from threading import Event

import pytest

from agent_nurse.adapters.config.service_entries import read_entry
from agent_nurse.adapters.probes import web as web_probe
from agent_nurse.adapters.probes.local import try_probe
from agent_nurse.domain.health.probes import Answer
from support.box import wait_for
from support.web import BODY_SECRET, Web


@pytest.fixture
def web():
    with Web() as server:
        yield server


def tried(probe, timeout=10):
    return try_probe(read_entry("api", {"probe": probe, "timeout_seconds": timeout}).probe)


@pytest.mark.parametrize(
    "path", ["", "/status/204", "/status/304", "/redirect?to=/status/200", "/flood", "/events", "/?é"]
)
def test_answers_that_pass(web, path):
    assert tried(web.url + path).outcome == "passed"


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/status/502", "HTTP 502 from http://127.0.0.1"),
        ("/status/401", "HTTP 401"),
        ("/redirect?to=/status/500", "after a redirect"),
        ("/redirect", "more than 5 redirects"),
        ("/short", "before it had answered in full"),
        ("/silent", "before it had answered in full"),
        ("/garbage", "not valid HTTP"),
    ],
)
def test_answers_that_fail(web, path, words):
    answer = tried(web.url + path)
    assert (answer.outcome, words in answer.detail, BODY_SECRET in answer.detail) == ("failed", True, False)


@pytest.mark.parametrize("path", ["/hang", "/drip/headers", "/drip/body"])
def test_the_timeout_covers_the_whole_answer(web, path):
    answer = tried(web.url + path, timeout=0.5)
    assert (answer.outcome, answer.detail) == ("failed", f"no full answer from {web.url} within 0.5 s")
    assert path == "/hang" or web.hung_up.wait(10)


def test_a_redirect_to_another_port_is_judged_by_what_answers_there(web):
    with Web() as other:
        there, after = f"{web.url}/redirect?to={other.url}/status", f"after a redirect to port {other.server_port}"
        assert tried(f"{there}/200").outcome == "passed"
        assert tried(f"{there}/500") == Answer("failed", f"HTTP 500 from {web.url} {after}")
    assert tried(f"{there}/200") == Answer("failed", f"Connection refused at {web.url} {after}")


def test_a_redirect_to_another_host_is_not_followed_and_proves_nothing(web):
    with Web("127.0.0.2", web.server_port) as other:
        for target in (other.url, other.url.removeprefix("http:")):
            answer = tried(f"{web.url}/redirect?to={target}/status/200")
            assert (answer.outcome, "127.0.0.2" in answer.detail) == ("not_run", False)
        assert other.requests == []


@pytest.mark.parametrize("path", ["/status/302", "/redirect?to=app://127.0.0.1/", "/redirect?to=//127.0.0.1:x/"])
def test_a_redirect_that_leads_nowhere_proves_nothing(web, path):
    assert tried(web.url + path).outcome == "not_run"


def test_a_login_follows_a_redirect_only_to_its_own_port(web):
    start = web.url.replace("//", "//olga:apple@") + "/redirect?to="
    assert (tried(f"{start}/status/401").outcome, "Authorization" in web.requests[-1][1]) == ("failed", True)
    with Web() as other:
        assert tried(f"{start}{other.url}/status/401").outcome == "not_run"
        assert "Authorization" not in other.requests[0][1]


def test_a_login_is_sent_as_basic_auth_and_never_shown(web, caplog):
    caplog.set_level(logging.DEBUG)
    answer = tried(web.url.replace("//", "//olga:apple%2Fpie@") + "/status/500?code=walnut")
    ((path, headers),) = web.requests
    assert (path, headers["Host"]) == ("/status/500?code=walnut", f"127.0.0.1:{web.server_port}")
    assert headers["Authorization"] == f"Basic {b64encode(b'olga:apple/pie').decode()}"
    assert answer.detail == f"HTTP 500 from {web.url}"
    assert [word for word in ("olga", "apple", "walnut", "status") if word in caplog.text] == []


def test_no_proxy_is_used(web, monkeypatch):
    with Web() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert (tried(web.url).outcome, len(web.requests), proxy.requests) == ("passed", 1, [])


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_is_verified(web, tmp_path, monkeypatch, request):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=probe"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    request.addfinalizer(web_probe._system_trust.cache_clear)
    with Web(tls=context) as secure, Web("127.0.0.2", tls=context) as misnamed:
        assert "was refused (self" in tried(secure.url).detail
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        web_probe._system_trust.cache_clear()
        assert tried(secure.url).outcome == "passed"
        assert "mismatch" in tried(misnamed.url).detail
    assert "TLS failed" in tried(web.url.replace("http", "https")).detail


@pytest.mark.parametrize("scheme", ["tcp", "http"])
def test_a_port_that_is_open_and_one_that_is_not(web, scheme):
    assert tried(f"{scheme}://127.0.0.1:{web.server_port}").outcome == "passed"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{unused.getsockname()[1]}"
        assert (tried(url).outcome, tried(url).detail) == ("failed", f"Connection refused at {url}")


def test_each_address_of_a_name_is_tried(web, mocker):
    addresses = [
        (socket.AF_INET, socket.SOCK_STREAM, 0, "", (ip, web.server_port)) for ip in ("127.0.0.2", "127.0.0.1")
    ]
    real = socket.getaddrinfo
    mocker.patch("socket.getaddrinfo", lambda host, *a, **k: addresses if host == "app.test" else real(host, *a, **k))
    assert tried(f"http://app.test:{web.server_port}").outcome == "passed"


def test_a_lookup_that_fails_or_is_slow_says_nothing_of_the_service(mocker):
    unknown, released = socket.gaierror(socket.EAI_NONAME, "Name or service not known"), Event()
    mocker.patch("socket.getaddrinfo", side_effect=unknown)
    assert tried("tcp://app.test:80").outcome == "not_run"
    mocker.patch("socket.getaddrinfo", side_effect=lambda *_, **__: released.wait(30) and [])
    answer = tried("http://app.test", timeout=0.2)
    released.set()
    assert (answer.outcome, "was not looked up within" in answer.detail) == ("not_run", True)


@pytest.mark.parametrize(
    ("command", "outcome", "detail"),
    [
        (["true"], "passed", ""),
        (["head", "-c", "50000000", "/dev/zero"], "passed", ""),
        (["test", "$(true) ; *", "=", "$(true) ; *"], "passed", ""),
        (["sh", "-c", "echo walnut; exit 3"], "failed", "sh exited with code 3"),
        (["sh", "-c", "kill -TERM $$"], "failed", "sh was ended by SIGTERM"),
        (["no-such-probe", "walnut"], "not_run", "no-such-probe was not found on nurse's PATH"),
        (["/dev/null"], "not_run", "/dev/null could not be started (Permission denied)"),
        (["sh", "-c", "no-such-probe"], "not_run", "sh exited with code 127"),
    ],
)
def test_commands(command, outcome, detail):
    answer = tried(command)
    assert (answer.outcome, answer.detail.startswith(detail), "walnut" in answer.detail) == (outcome, True, False)


@pytest.mark.parametrize(("then", "outcome"), [("exit 0", "passed"), ("yes", "failed")])
def test_a_command_leaves_no_process_behind(tmp_path, then, outcome):
    answer = tried(["sh", "-c", f"sleep 60 & echo $! > {tmp_path}/pid; {then}"], timeout=1)
    status = ["ps", "-o", "stat=", "-p", (tmp_path / "pid").read_text().strip()]
    wait_for(lambda: subprocess.run(status, capture_output=True, check=False).stdout[:1] in (b"", b"Z"), 10)
    assert answer.outcome == outcome


def test_a_command_that_calls_nurse_is_not_run_again_by_it(monkeypatch):
    assert tried(["sh", "-c", 'test -n "$NURSE_IN_PROBE"']).outcome == "passed"
    monkeypatch.setenv("NURSE_IN_PROBE", "1")
    assert tried(["true"]).outcome == "not_run"
