"""What every input does: schedules, rejects, a full store, reloads and preview."""

import json
import random

import pytest

from harness import Proxy, wait_until
from harness.inputs import ROWS, input_status, is_in_store, preview, reading_files, rows
from harness.outputs import rejects
from harness.web import fetch


def test_rows_reach_only_the_outputs_that_ask_for_them(agent, broker):
    subscriber = broker.subscribe()
    agent.write("in/a.csv", "id,name\n007,bond\n")
    config = reading_files({"script": "record.name = record.name.to_upper(); record"})
    config["outputs"] = [
        {"id": "plant", "type": "mqtt", "url": broker.url, "from": ["drop"]},
        {"id": "devices", "type": "file", "path": "out/devices.jsonl"},
    ]
    agent.start(config)
    assert subscriber.wait_for("millrace/test/drop/row") == [{"id": "007", "name": "BOND"}]
    assert "drop" in agent.run("status").stdout
    assert (
        'millrace_input_read_rows_total{input="drop"} 1' in fetch(agent, "/metrics").body.decode()
    )
    agent.stop()
    assert not any("name" in record for record in agent.records("out/devices.jsonl"))
    assert input_status(agent)["written"] == 1


def test_a_cron_input_reads_at_its_time_and_makes_up_for_one_that_it_missed(agent):
    clock = agent.fake_clock()
    clock.jump_to("2030-01-07T05:00:00+08:00")
    agent.write("in/a.csv", "id\nfirst\n")
    config = {**reading_files(schedule="0 6 * * *"), "timezone": "Asia/Shanghai"}
    config["inputs"].append({"id": "other", "type": "file", "path": "other.csv"})
    agent.write("other.csv", "id\nat once\n")
    agent.start(config)
    assert rows(agent, 1) == [{"id": "at once"}]
    assert input_status(agent)["read"] == 0
    clock.jump_to("2030-01-07T05:59:59+08:00")
    assert rows(agent, 2)[1] == {"id": "first"}
    wait_until(lambda: input_status(agent)["state"] == "waiting")
    agent.stop()
    agent.write("in/b.csv", "id\nsecond\n")
    clock.jump_to("2030-01-08T09:00:00+08:00")
    agent.start()
    assert rows(agent, 3)[2] == {"id": "second"}


def test_a_reject_from_a_file_holds_no_value_and_a_retry_reads_it_again(agent):
    text = "id,phone\n1,13800000001\nTWO-X,13800000002\n3,13800000003,extra\n4,13800000004\n"
    agent.write("in/a.csv", text)
    mask = {"mask": {"field": "phone", "keep_start": 3, "keep_end": 4}}
    agent.start(reading_files({"cast": {"id": "int"}}, mask, schedule="1d"))
    assert [row["id"] for row in rows(agent, 2)] == [1, 4]
    listed = rejects(agent)
    assert [reject["origin"].rsplit("/", 1)[1] for reject in listed] == ["a.csv:3", "a.csv:4"]
    assert listed[0]["reason"] == "step 1 (cast): `id` is not a number"
    assert [it["record"] for it in listed] == [{"_origin": it["origin"]} for it in listed]
    for secret in ["TWO-X", "1380000000"]:
        assert secret not in json.dumps(listed) + agent.log and not is_in_store(agent, secret)

    agent.write("in/a.csv", text.replace("TWO-X", "2"))
    agent.run("rejects", "retry", expect=1)
    assert rows(agent, 3)[2] == {"id": 2, "phone": "138****0002"}

    agent.stop()
    agent.write("in/a.csv", text.replace("3,13800000003,extra\n", ""))
    result = agent.run("rejects", "retry", expect=1)
    assert "no longer that row" in result.stdout + result.stderr
    agent.write("in/a.csv", text.replace(",extra", ""))
    agent.run("rejects", "retry")
    assert rejects(agent) == []


def test_many_rejects_are_retried_after_a_transform_is_corrected(agent):
    agent.write("in/a.csv", "id,day\n" + "".join(f"{n},01/02/2027\n" for n in range(6000)))
    agent.start(reading_files({"filter": "id % 20 == 0"}, {"cast": {"day": "time"}}))
    wait_until(lambda: input_status(agent)["skipped"] == 300)
    agent.stop()
    agent.configure(reading_files({"parse_time": {"field": "day", "format": "dd/MM/yyyy"}}))
    agent.run("rejects", "retry")
    agent.start()
    day = "2027-02-01T00:00:00.000Z"
    assert rows(agent, 300) == [{"id": str(n), "day": day} for n in range(0, 6000, 20)]


def test_an_input_waits_while_the_store_is_full(agent, broker, start):
    count, chance = 1200, random.Random(1)
    noise = (f"{n},{chance.randbytes(4000).hex()}\n" for n in range(count))
    agent.write("in/a.csv", "id,noise\n" + "".join(noise))
    uplink = start(Proxy(broker.port))
    uplink.cut()
    config = {**reading_files(), "store": {"max_size": "8MiB"}}
    link = {"id": "plant", "type": "mqtt", "url": f"mqtt://127.0.0.1:{uplink.port}"}
    config["outputs"].append({**link, "from": ["drop"]})
    agent.start(config)

    def stays_paused():
        first, second = input_status(agent), input_status(agent)
        return first == second and first["state"] == "paused" and first["read"] > 100

    wait_until(stays_paused)
    assert input_status(agent)["read"] < count
    uplink.restore()
    assert [int(row["id"]) for row in rows(agent, count)] == list(range(count))
    assert agent.status()["store"]["lost"] == 0


def test_duplicates_are_remembered_across_a_kill(agent):
    agent.write("in/a.csv", "id,n\na,1\nb,2\na,3\n,4\n,5\n")
    agent.start(reading_files({"drop_duplicates": ["id"]}))
    rows(agent, 4)
    agent.kill()
    agent.write("in/b.csv", "id,n\nb,6\nc,7\n")
    agent.start()
    assert [row["n"] for row in rows(agent, 5)] == ["1", "2", "4", "5", "7"]


def test_preview_stores_nothing_and_takes_a_limit_and_params(agent):
    agent.write("in/monday.csv", "id\nm\n")
    agent.write("in/tuesday.csv", "id\n" + "t\n" * 50)
    script = {"script": "record.day = params.day; record"}
    agent.configure(reading_files(script, path="in/{day}.csv", params={"day": "monday"}))
    assert preview(agent)[0] == [{"id": "m", "day": "monday"}]
    assert preview(agent, "--param", "day=tuesday")[0] == [{"id": "t", "day": "tuesday"}] * 20
    assert "no file matches" in agent.run("preview", "drop", "--param", "day=*", expect=1).stderr
    assert "did you mean `drop`" in agent.run("preview", "drip", expect=2).stderr
    assert not agent.store_dir.exists() and not (agent.dir / "out").exists()


@pytest.mark.parametrize("path", ["in/clean.csv", "out/../in/{source}_{yyyy}.csv", "link/{id}.csv"])
def test_an_input_that_would_read_its_own_output_is_refused(agent, path):
    agent.write("in/a.csv", "")
    (agent.dir / "link").symlink_to("in")
    config = {**reading_files(), "outputs": [{**ROWS, "path": path}]}
    assert "would read its own rows" in agent.configure(config).run("check", expect=2).stderr


def test_inputs_may_feed_each_other_but_not_in_a_circle(agent):
    def stage(id, to):
        source = {"id": id, "type": "file", "path": f"{id}/*.csv"}
        return source, {"id": f"from-{id}", "type": "file", "path": f"{to}/x.csv", "from": [id]}

    for last, code in [("c", 0), ("a", 2)]:
        inputs, outputs = zip(stage("a", "b"), stage("b", last), strict=True)
        agent.configure({"inputs": inputs, "outputs": outputs}).run("check", expect=code)


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"type": "flie"}, "did you mean `file`"),
        ({"tial": True}, "did you mean `tail`"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"path": "in/{day}.csv"}, "unknown param `day`"),
        ({"schedule": "0 6 * * *"}, "no `timezone`"),
        ({"id": "millrace"}, "already taken"),
    ],
)
def test_a_mistake_in_an_input_is_named(agent, settings, words):
    assert words in agent.configure(reading_files(**settings)).run("check", expect=2).stderr
