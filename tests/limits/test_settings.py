"""Configs, profiles, scripts and sheets that are refused."""

import xlsxwriter

from harness import millrace
from harness.endpoint import Answer, Endpoint
from harness.inputs import ROWS

from . import DEEP, MIB, cases

DEVICE = '{id: A, profile: ./p.yaml, link: "tcp://127.0.0.1:5020"}'
PROFILE = "addressing: wire\ntags:\n  - {name: t, address: 0, type: u16}\n"


def assert_refused(result, place, cause):
    assert result.returncode == 2, result.stderr[:2000]
    message, remedy = result.stderr.split("\n  remedy: ")
    assert place in message and cause in message and remedy.strip()
    assert len(result.stderr) < 2000


def listing(line, count):
    return "".join(f"  - {line}\n".replace("#", str(number)) for number in range(count))


def config(text, **files):
    return {"millrace.yaml": text, **files}


def profile(more):
    return {"millrace.yaml": f"devices: [{DEVICE}]", "p.yaml": PROFILE + more}


def formula(text):
    return profile(f"  - {{name: f, formula: '{text}'}}")


def steps(text, **files):
    return config(
        f"inputs: [{{id: drop, type: file, path: in.csv, transforms: [{text}]}}]", **files
    )


def script(code):
    return steps("{script: {file: s}}", s=code)


def rule_file(text):
    return steps("{script: {code: record, rules: r}}", r=text)


def lookup(text):
    return steps("{lookup: {field: a, file: t}}", t=text)


def doubling_aliases():
    return "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


def many_wide_devices():
    devices = listing(DEVICE.replace("A", "A#"), 5_000)
    tags = listing("{name: t#, address: #, type: u16}", 1_000)
    return {"millrace.yaml": f"devices:\n{devices}", "p.yaml": PROFILE + tags}


def extending():
    parents = {f"{n}.yaml": f"extends: ./{n + 1}.yaml" for n in range(20)}
    return profile("extends: ./0.yaml") | parents


# The files, made when the test runs; then the place and the cause that the error must name.
SETTINGS = {
    "config size": (lambda: config("#" + "é" * 5 * MIB), "millrace.yaml", "8 MiB"),
    "config brackets": (lambda: config(f"\ngateway: {DEEP}"), "millrace.yaml:2", "32 levels"),
    "config dashes": (lambda: config("- " * 100_000), "millrace.yaml:1", "32 levels"),
    "aliases of lists": (lambda: config(doubling_aliases()), "millrace.yaml:18", "1000000 values"),
    "aliases of text": (
        lambda: config(f"gateway: &a {'x' * 100_000}\nholidays: [{'*a,' * 10_000}]"),
        "millrace.yaml:2",
        "32 MiB of text",
    ),
    "long value": (
        lambda: config(f"timezone: {'x' * MIB}"),
        "millrace.yaml:1",
        "unknown time zone",
    ),
    "secrets": (
        lambda: config(f"gateway: {'${file:s}' * 10_000}", s="x" * MIB),
        "millrace.yaml:1",
        "8 MiB in all",
    ),
    "endless secret": (lambda: config("gateway: ${file:/dev/zero}"), "millrace.yaml:1", "8 MiB"),
    "devices": (lambda: config("devices:\n" + listing("{}", 5_001)), ":5002", "5000 entries"),
    "inputs": (lambda: config("inputs:\n" + listing("{}", 1_001)), ":1002", "1000 entries"),
    "tags in all": (many_wide_devices, "millrace.yaml:2000", "2000000 tags"),
    "profile size": (lambda: profile("#" * 9 * MIB), "p.yaml", "8 MiB"),
    "tags": (lambda: profile(listing("name: t#", 20_000)), "p.yaml:20003", "20000 tags"),
    "alarms": (
        lambda: profile("alarms:\n" + listing("name: a#", 20_001)),
        "p.yaml:20005",
        "20000 alarms",
    ),
    "extends": (extending, "6.yaml:1", "8 deep"),
    "expression size": (lambda: formula("t + " * 10_000 + "t"), "p.yaml:4", "16384 bytes"),
    "expression brackets": (lambda: formula("(" * 8_000), "p.yaml:4", "24 brackets"),
    "expression operators": (lambda: formula("t+" * 8_000 + "t"), "p.yaml:4", "200 operators"),
    "expression signs": (lambda: formula("- " * 8_000 + "t"), "p.yaml:4", "200 operators"),
    "expression dots": (lambda: formula("t" + ".a" * 8_000), "p.yaml:4", "128 dots"),
    "template": (
        lambda: config(f"outputs: [{{id: o, type: file, path: '{'{kind}' * 20_000}'}}]"),
        "millrace.yaml:1",
        "64 KiB",
    ),
    "transforms": (lambda: steps("{drop: [a]}," * 201), "millrace.yaml:1", "200 transforms"),
    "script size": (lambda: script("1;" * MIB), "/s", "256 KiB"),
    "script brackets": (lambda: script("\n" + DEEP), "/s:2", "128 levels"),
    "script operators": (lambda: script("1+" * 100_000 + "1"), "/s:1", "128 levels"),
    "script dots": (lambda: script("record" + ".a" * 100_000), "/s:1", "128 levels"),
    "script calls": (lambda: script("record" + ".len()" * 40_000), "/s:1", "128 levels"),
    "script indices": (lambda: script("record" + "[0]" * 80_000), "/s:1", "128 levels"),
    "script branches": (lambda: script("if true {} else " * 15_000 + "{}"), "/s:1", "128 levels"),
    "script curry": (lambda: script('curry(Fn("abs"), 1)'), "/s:1", "'curry' is disabled"),
    "rule file depth": (lambda: rule_file(DEEP), "/r", "64 deep"),
    "rule file items": (lambda: rule_file(f"[{'0,' * 500_000}0]"), "/r", "500000 items"),
    "lookup size": (lambda: lookup("a,b\n" * 3 * MIB), "millrace.yaml:1", "8 MiB"),
    "lookup row": (lambda: lookup("a,b\n1,2\n3," + "x" * 2 * MIB), "/t:3", "1 MiB"),
}


@cases(SETTINGS)
def test_settings_past_a_limit_are_refused(agent, case):
    files, place, cause = case
    for name, text in files().items():
        agent.write(name, text)
    assert_refused(agent.run("check", expect=None), place, cause)


def test_a_running_agent_keeps_its_config_after_an_edit_that_nests_too_deep(agent):
    """A reload has a smaller stack than `check`."""
    agent.start({"outputs": [ROWS]})
    for name in ["expression signs", "script brackets", "script calls", "rule file depth"]:
        files, place, _ = SETTINGS[name]
        for file, text in files().items():
            agent.write(file, text)
        agent.reload()
        agent.wait_for_log(f"{place}: ")
    agent.stop()


def wide_workbook(path):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet().write_column(0, 255, [1] * 8_000)


def workbook_of_one_text(path):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["x" * 30_000] * 3_000)


SHEETS = {
    "endless": (lambda path: path.symlink_to("/dev/zero"), "sheet", "16 MiB"),
    "columns": (lambda path: path.write_text("Name,Address" + ",x" * 300), "sheet:1", "256 col"),
    "cells": (wide_workbook, "sheet", "2000000 cells"),
    "shared text": (workbook_of_one_text, "sheet", "64 MiB of text"),
}


@cases(SHEETS)
def test_a_register_sheet_past_a_limit_is_refused(agent, case):
    make, place, cause = case
    make(agent.dir / "sheet")
    command = ["profile", "import", agent.dir / "sheet", "--addressing", "wire"]
    assert_refused(millrace(*command, expect=None, binary=agent.binary), place, cause)


def test_an_endless_row_of_an_alarm_test_is_refused(agent):
    agent.write("p.yaml", PROFILE + "alarms: [{name: a, when: t > 1}]")
    file = agent.configure(f"devices: [{DEVICE}]").write("day.csv", "t\n1\n" + "1" * 9 * MIB)
    assert_refused(agent.run("alarm", "test", file, expect=None), "day.csv:3", "1 MiB")


def test_a_remote_file_past_the_limit_is_refused(agent, start):
    server = start(Endpoint(lambda _: Answer(body=b"#" * 9 * MIB)))
    agent.configure(f"remote: [{{id: p, url: '{server.url}'}}]")
    assert_refused(agent.run("check", expect=None), "millrace.yaml:1", "8MiB")
