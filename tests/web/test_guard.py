"""The guard and the folders' limits, through a real server."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from urllib.parse import quote, urlencode, urlsplit

import nicegui
import pytest
from PIL import Image
from starlette.responses import PlainTextResponse

import tondo
from tondo.serving import peers
from tondo.serving.guard import Guard
from tondo.serving.listening import listen
from tondo.serving.running import guarded, link

POLLING = "/_nicegui_ws/socket.io/?EIO=4&transport=polling"
SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dG9uZG8gdG9uZG8gdG9uZA==",
}
STATIC = f"/_nicegui/{nicegui.__version__}/static"
ROUTES = [("/", {}), (f"{STATIC}/nicegui.js", {}), ("/file?path=in.png", {}), (POLLING, {}), (SOCKET, UPGRADE)]


@pytest.fixture(scope="module")
def app(start_app, tmp_path_factory):
    """Beside its folder lies one with the same start to its name, which links lead to."""
    top = tmp_path_factory.mktemp("disk")
    for name, photo in ("chosen", "in.png"), ("chosen-not", "secret.png"):
        (top / name).mkdir()
        Image.new("RGB", (8, 8)).save(top / name / photo)
    (top / "chosen/link.png").symlink_to(top / "chosen-not/secret.png")
    (top / "chosen/door").symlink_to(top / "chosen-not")
    (top / "chosen/loop").symlink_to("loop")
    (top / "chosen/key.pem").write_text("private")
    return start_app("app", "--simulate", "--json", folder=top / "chosen")


def ask(app, target, headers=(), method="GET"):
    connection = HTTPConnection(urlsplit(app.url).netloc, timeout=60)
    connection.request(method, target, headers=dict(headers))
    answer = connection.getresponse()
    answer.body = answer.read()
    connection.close()
    return answer


def test_it_listens_on_loopback_alone_and_has_imported_nothing_heavy(app):
    import psutil

    assert ask(app, "/").status == 200
    process = psutil.Process(app.process.pid)
    assert {own.laddr.ip for own in process.net_connections() if own.status == "LISTEN"} == {"127.0.0.1"}
    if sys.platform == "linux":
        assert not [own.path for own in process.memory_maps() if "/torch/" in own.path or "/llvmlite/" in own.path]


@pytest.mark.parametrize(("target", "headers"), ROUTES)
def test_every_route_answers_its_own_pages_alone(app, target, headers):
    port = urlsplit(app.url).port
    own = {"Origin": app.url, "Sec-Fetch-Site": "same-origin"}
    for friend in {}, own, {"Host": f"localhost:{port}"}, {"Host": f"[::1]:{port}"}:
        answer = ask(app, target, headers | friend)
        assert answer.status == (101 if headers else 200)
        assert not [name for name in answer.headers if name.lower().startswith("access-control")]
    rebound = {"Host": f"rebound.example:{port}", "Origin": f"http://rebound.example:{port}"}
    strangers = [rebound, {"Sec-Fetch-Site": "same-site"}, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}]
    strangers += [{"Host": host} for host in ("127.0.0.1.example", "localhost.example", "192.0.2.1", "a@localhost")]
    origins = "null", f"http://127.0.0.1:{port + 1}", f"http://localhost:{port}", f"{app.url}.example"
    for stranger in strangers + [{"Origin": origin} for origin in origins]:
        assert ask(app, target, headers | stranger).status == 403, stranger


def test_a_link_on_another_site_leads_to_the_front_page_and_no_further(app):
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert [ask(app, target, followed).status for target in ("/", "/capture", "/file?path=in.png")] == [200, 403, 403]
    assert ask(app, "/", followed, "POST").status == 403


def test_a_page_is_not_built_on_a_forwarded_prefix(app):
    assert b"elsewhere" not in ask(app, "/folders", {"X-Forwarded-Prefix": "/elsewhere"}).body


@pytest.mark.parametrize("route", ["/file", "/capture/photo"])
def test_no_path_leads_out_of_the_chosen_folder(app, route):
    secret = app.folder.parent / "chosen-not/secret.png"
    ways = [secret, "../chosen-not/secret.png", "link.png", "door/secret.png", "loop/../door/secret.png"]
    ways += ["none/../link.png", "door/../chosen-not/secret.png", secret.with_name("absent.png"), "in.png\0"]
    for way in ways:
        assert ask(app, f"{route}?{urlencode({'path': way})}").status == 403, way
    for way in "%252e%252e%252fchosen-not%252fsecret.png", "..%5cchosen-not%5csecret.png", "key.pem", "", "a" * 5000:
        assert ask(app, f"{route}?path={way}").status == 404, way
    assert ask(app, f"{route}?path=in.png").status == 200


def test_no_static_route_leads_there_either(app):
    secret = app.folder.parent / "chosen-not/secret.png"
    for up in "../", "%2e%2e/", "..%2f":
        assert ask(app, f"{STATIC}/{up * 20}{quote(str(secret))}").status == 404


def test_a_busy_port_is_named(app, tmp_path):
    with pytest.raises(tondo.TondoError, match=rf"port {urlsplit(app.url).port}: address already in use.*--port"):
        tondo.app(tmp_path, port=urlsplit(app.url).port, browser=False)
    with pytest.raises(tondo.TondoError, match="no port 70000"):
        tondo.app(tmp_path, port=70_000, browser=False)
    with pytest.raises(tondo.TondoError, match="absent does not exist"):
        tondo.app(tmp_path / "absent", browser=False)


def test_looking_leaves_no_trace_and_stopping_gives_one_json_object(app):
    for page in "/", "/folders", "/new", "/no/such/page":
        assert b"tondo" in ask(app, page, {"Accept": "text/html"}).body
    app.process.send_signal(signal.SIGTERM)
    result = json.loads(app.process.communicate(timeout=60)[0])
    assert (app.process.returncode, result["url"], result["folders"]) == (0, app.link, [str(app.folder)])
    assert sorted(own.name for own in app.folder.iterdir()) == ["door", "in.png", "key.pem", "link.png", "loop"]
    assert len(app.log.read_text().splitlines()) == 2


SCRIPT = """
import os, signal, urllib.request, tondo
print("script")
def look(event):
    if event.message.startswith("Open "):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        print(opener.open(event.message[5:] + "folders").status)
        os.kill(os.getpid(), signal.SIGINT)
for _ in range(2):
    tondo.app(browser=False, progress=look)
"""


@pytest.mark.system
def test_a_script_is_run_once_and_can_serve_twice_though_its_port_is_taken(tmp_path, own_settings, monkeypatch):
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(own_settings.parent))
    with socket.socket() as taken:
        with suppress(OSError):  # by someone else, then
            taken.bind(("127.0.0.1", 8360))
            taken.listen()
        done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["script", "200", "200"], "")
    assert [own.name for own in tmp_path.iterdir()] == ["script.py"]


def through(guard, target, kind="http", **headers):
    """The first message of the answer."""
    path, _, query = target.partition("?")
    listed = [(name.encode(), value.encode()) for name, value in ({"host": "192.0.2.7:80"} | headers).items()]
    scope = {"type": kind, "path": path, "query_string": query.encode(), "headers": listed, "client": ("", 0xC350)}
    sent = []

    async def send(message):
        sent.append(message)

    asyncio.run(guard(scope | ({"method": "GET"} if kind == "http" else {}), None, send))
    return sent[0].get("status", sent[0]["type"]), {n.decode(): v.decode() for n, v in sent[0].get("headers", ())}


def test_a_network_needs_the_token_which_then_moves_into_a_cookie():
    guard = Guard(PlainTextResponse("in"), 80, "sesame", frozenset({"studio.local"}))
    for target in "/", "/?token=", "/?token=sesam", "/?token=s%C3%A9same", POLLING:
        assert through(guard, target)[0] == through(guard, target, host="127.0.0.1", cookie="tondo-80=no")[0] == 403
    assert through(guard, SOCKET + "&token=sesame", "websocket")[0] == "websocket.close"
    status, headers = through(guard, "//other.example/view?path=a+b&token=sesame")
    assert (status, headers["location"]) == (303, "/other.example/view?path=a+b")
    cookie, *attributes = headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(attributes)
    assert through(guard, "/", cookie=cookie)[0] == through(guard, "/", cookie=cookie, host="studio.local")[0] == 200
    assert through(guard, "/", cookie=cookie, host="rebound.example")[0] == 403
    assert through(guard, SOCKET, "websocket", cookie=cookie, origin="http://192.0.2.7:81")[0] == "websocket.close"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whose a socket is")
@pytest.mark.parametrize(
    ("ours", "theirs", "status"), [(7, 7, 200), (7, 8, 403), (7, 0, 200), (0, 8, 403), (0, 6, 200), (7, 6, 403)]
)
def test_on_loopback_another_user_is_refused(tmp_path, monkeypatch, ours, theirs, status):
    monkeypatch.setenv("SUDO_UID", "6")
    rows = [("C351", "0050", 9), ("0050", "C350", ours), ("C350", "0050", theirs)]
    lines = (f" 0: 0100007F:{a} 0100007F:{b} 01 0:0 00:0 0 {user} 0 1365" for a, b, user in rows)
    (tmp_path / "tcp").write_text("\n".join(["sl local_address rem_address st", *lines]), encoding="ascii")
    monkeypatch.setattr(peers, "_TABLES", (tmp_path / "absent", tmp_path / "tcp"))
    monkeypatch.setattr(os, "geteuid", lambda: ours)
    assert through(Guard(PlainTextResponse("in"), 80), "/", host="127.0.0.1")[0] == status


@pytest.mark.parametrize(("told", "status"), [(True, 200), (False, 403)])
def test_loopback_needs_a_token_where_the_system_does_not_tell_users_apart(monkeypatch, told, status):
    monkeypatch.setattr(peers, "TELLS", told)
    with listen("127.0.0.1", 0) as listener:
        guard = guarded(PlainTextResponse("in"), listener, "127.0.0.1")
    assert through(guard, "/", host="127.0.0.1")[0] == status
    assert through(guard, link("/", guard), host="127.0.0.1")[0] in (200, 303)
