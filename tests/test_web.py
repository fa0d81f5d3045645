"""/health, /metrics, and who may use the web server."""

import socket
import ssl
from contextlib import ExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import Proxy, wait_until
from harness.archive import ARCHIVE, archived
from harness.web import fetch, login


def config(plc, *outputs, **web):
    press = {"id": "INJ-001", "profile": "injection-moulding", "link": plc.link, "poll": "20ms"}
    return {"web": web, "devices": [{**press, "timeout": "20s"}], "outputs": [ARCHIVE, *outputs]}


def health(agent, path, status):
    wait_until(lambda: fetch(agent, path).status == status, f"{status} from {path}")
    return fetch(agent, path).json()


def test_health_follows_devices_and_outputs_and_not_process_alarms(agent, plc, broker, start):
    uplink = start(Proxy(broker.port))
    mqtt = {"id": "plant", "type": "mqtt", "url": f"mqtt://127.0.0.1:{uplink.port}"}
    archived(agent.start(config(plc.set(0, 251), mqtt)), "alarm", 1)
    assert health(agent, "/health", 200)["reasons"] == []

    plc.stop()
    assert health(agent, "/health", 503)["reasons"][0].startswith("INJ-001 is offline: ")
    device = health(agent, "/health/INJ-001", 503)
    assert device["device"]["state"] == "offline"
    assert any("offline" in line["message"] for line in device["log"])
    assert fetch(agent, "/health/plant").status == 200

    plc.start()
    uplink.cut()
    assert health(agent, "/health/plant", 503)["reasons"][0].startswith("plant is failing: ")
    uplink.restore()
    health(agent, "/health", 200)
    assert fetch(agent, "/health/nobody").status == 404


def test_a_source_shows_its_last_ten_log_lines(agent, plc):
    agent.start(config(plc))
    for code in range(1, 8):
        plc.set(4, code)
        archived(agent, "alarm", 2 * code - 1)
        plc.set(4, 0)
        archived(agent, "alarm", 2 * code)
    lines = fetch(agent, "/health/INJ-001").json()["log"]
    assert len(lines) == 10 and "cleared" in lines[-1]["message"]


def test_prometheus_can_read_the_metrics(agent, plc):
    name = 'too "hot" \\ 高温'
    rule = {"name": name, "when": "mold_temp > 0", "level": "info"}
    agent.write("press.yaml", {"extends": "injection-moulding", "alarms": [rule]})
    settings = config(plc)
    settings["devices"][0]["profile"] = "./press.yaml"
    archived(agent.start(settings), count=5)
    families = text_string_to_metric_families(fetch(agent, "/metrics").body.decode())
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert samples["millrace_device_polls_total"].value >= 5
    assert samples["millrace_device_up"][1:3] == ({"device": "INJ-001"}, 1)
    assert samples["millrace_output_up"][1:3] == ({"output": "archive"}, 1)
    assert samples["millrace_alarm_active"].labels["alarm"] == name


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_what_a_foreign_page_makes_a_browser_send_is_refused(agent, plc, headers):
    agent.start(config(plc))
    assert fetch(agent, "/health", headers).status == 403
    assert fetch(agent, "/health", headers, body={}).status == 403
    own = fetch(agent, "/health", {"Origin": agent.url, "Sec-Fetch-Site": "same-origin"})
    assert own.status == 200 and "Access-Control-Allow-Origin" not in own.headers
    assert "frame-ancestors 'none'" in own.headers["Content-Security-Policy"]


def test_a_password_guards_everything_and_changes_on_reload(agent, plc, authority):
    tls = {"cert": authority.server_cert, "key": authority.server_key}
    trust = ssl.create_default_context(cafile=authority.ca)
    agent.start(config(plc, password="first:ü", tls=tls))
    for path in ["/", "/health", "/metrics", "/api/status"]:
        assert fetch(agent, path, tls=trust).status == 401
        assert fetch(agent, path, login("first"), tls=trust).status == 401
    assert fetch(agent, "/health", login("first:ü"), tls=trust).status == 200

    agent.reload(config(plc, password="second", tls=tls))
    agent.wait_for_log("reloaded")
    wait_until(lambda: agent.log.count("the page is at") == 2)
    assert fetch(agent, "/health", login("first:ü"), tls=trust).status == 401
    assert fetch(agent, "/health", login("second"), tls=trust).status == 200
    assert "first:" not in agent.log


def test_stalled_and_oversized_requests_hold_up_nothing(agent, plc):
    agent.start(config(plc))
    assert fetch(agent, "/health", {"Cookie": "x" * 20_000}).status == 431
    with ExitStack() as stalled:
        for _ in range(100):
            client = stalled.enter_context(socket.create_connection(("127.0.0.1", agent.web_port)))
            client.sendall(b"GET /health HTTP/1.1\r\nHost: loc")
        assert fetch(agent, "/health").status == 200
        archived(agent, count=len(archived(agent)) + 10)
        client.settimeout(60)
        assert client.recv(12) in (b"", b"HTTP/1.1 408")


def test_a_taken_port_does_not_stop_polling(agent, plc):
    with socket.create_server(("127.0.0.1", agent.web_port)):
        archived(agent.start(config(plc)), count=1)
        agent.wait_for_log("cannot listen")
    assert fetch(agent, "/health").status == 200
