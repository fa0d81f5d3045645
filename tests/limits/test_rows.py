"""Rows of a file, and what transforms make of them."""

import json

from harness import wait_until
from harness.inputs import input_status, preview, reading_files
from harness.outputs import rejects

from . import MIB, cases


def code(text):
    """A script that does this for the second row only."""
    return [{"script": f'if record.n == "2" {{ {text} }} record'}]


def python(result):
    return f"def transform(rows):\n    return {result} if any(r['n'] == 2 for r in rows) else rows"


def nested(value):
    return "[" * 30 + value + "]" * 30


LONG = 'let s = "x"; for i in 0..22 { s += s }'
CHAIN = f"""
    let first; let set = |value| first = value;
    loop {{ let next; let link = || next; set.call({nested("link")}); set = |value| next = value }}
"""
WIDEN = {"script": "if record.len() == 0 { let a = []; a.pad(11, #{}); a } else { record }"}

# What fails the second of three rows: its text, the transforms, and the reason.
ROWS_PAST = {
    "line": (lambda: {"a": "x" * 9 * MIB}, [], "1 MiB"),
    "fields": (lambda: dict.fromkeys(range(10_001), 0), [], "10000 fields"),
    "pieces": (lambda: {"a": "x " * 100_001}, [{"split": {"field": "a"}}], "100000 pieces"),
    "pieces of a wide row": (
        lambda: {"a": "x " * 99_000, **dict.fromkeys(range(1_000), 0)},
        [{"split": {"field": "a"}}],
        "1000000 values",
    ),
    "operations": (dict, code("loop {}"), "did not finish"),
    "text": (dict, code('let s = "x"; loop { s += s }'), "8 MiB"),
    "items": (dict, code("let a = []; a.pad(1_000_000_000, 0);"), "500000 items"),
    "characters": (dict, code(LONG + ' (s + s).split("");'), "500000 items"),
    "captures": (dict, code("loop { let g = 1; let f = || g; }"), "closures capture"),
    "closures in closures": (dict, code("let f = || 1; loop { let g = f; f = || g }"), "too deep"),
    "closures in arrays": (
        dict,
        code(f"let f = || 1; loop {{ let g = {nested('f')}; f = || g }}"),
        "too deep",
    ),
    "closures in arrays, added later": (
        dict,
        code(f"let f = || 1; loop {{ let g; let h = || g; g = {nested('f')}; f = h }}"),
        "too deep",
    ),
    "closures in arrays, each inside the last": (dict, code(CHAIN), "closures capture"),
    "arrays": (dict, code(f"let a = []; loop {{ a = {nested('take(a)')} }}"), "too deep"),
    "arrays, by a callback": (
        dict,
        code(f"let a = []; a.pad(100_000, 1); a.reduce(|sum, x| {nested('take(sum)')}, []);"),
        "too deep",
    ),
    "time in callbacks": (
        dict,
        code("let a = []; a.pad(99_000, 1); let b = a; a.some(|x| b.some(|y| y > x));"),
        "did not finish",
    ),
    "maps": (dict, code(f"let a; loop {{ a = {'#{a: ' * 20} take(a) {'}' * 20} }}"), "too deep"),
    "rows": (dict, code("let a = []; a.pad(100_000, #{}); return a;") + [WIDEN], "1000000 values"),
    "copies of a long text": (
        lambda: {"a": "x " * 1_000, "b": "x" * 200_000},
        [{"split": {"field": "a"}}],
        "gateway's memory",
    ),
    "memory": (dict, code(LONG + " let m = #{}; loop { s.pop(); m[s] = 0 }"), "256 MiB"),
    "recursion": (dict, [{"script": "fn f() { f() } if record.n == 2 { f() } record"}], "32 deep"),
    "nesting": (dict, code("for i in 0..100 { record.a = [record.a] }"), "64 deep"),
    "pattern size": (dict, code(LONG + ' regex_match("x", s);'), "4 KiB"),
    "pattern repeats": (dict, code('regex_match("x", "((x{999}){999}){999}");'), "too large"),
    "pattern on a long text": (dict, code(LONG + ' regex_match(s, "x{999}y");'), "too large"),
    "pattern groups": (dict, code(f'regex_captures("x", "{"(x?)" * 900}");'), "100 groups"),
    "pattern nesting": (dict, code(f'regex_match("x", "{"(" * 4_000}");'), "nest"),
    "replacement": (
        dict,
        code('let s = ""; s.pad(99_000, "$0"); regex_replace(s, ".+", s);'),
        "8 MiB",
    ),
    "Python result": (dict, [{"python": {"file": "large.py"}}], "64 MiB"),
    "Python rows": (dict, [{"python": {"file": "many.py"}}], "1000000 rows"),
}


@cases(ROWS_PAST)
def test_a_row_past_a_limit_is_the_only_reject(agent, case):
    fields, transforms, reason = case
    given = [{"n": 1, "a": "x"}, {"n": 2, "a": "x", **fields()}, {"n": 3, "a": "x"}]
    agent.write("in.jsonl", "".join(json.dumps(row) + "\n" for row in given))
    agent.write("large.py", python("[{'a': 'x' * (65 << 20)}]"))
    agent.write("many.py", python("[0.5] * 1_000_001"))
    passed, [reject] = preview(agent.configure(reading_files(*transforms, path="in.jsonl")))
    assert passed == given[::2]
    assert "in.jsonl:2" in reject and reason in reject


def test_closures_in_ordinary_use_stay_within_the_limit(agent):
    agent.write("in/a.csv", "n\n" + "1\n" * 11_000)
    code = "let by = 2; let times = |x| x * by; #{n: [record.n].map(times)[0]}"
    assert preview(agent.configure(reading_files({"script": code}))) == ([{"n": 2}] * 11_000, [])


def test_a_loop_over_a_large_array_stays_within_the_limit(agent):
    agent.write("in/a.csv", "n\n1\n")
    code = "let a = []; a.pad(20_000, #{x: 2}); let n = 0;"
    code += "for i in 0..20_000 { n += a[i].x } #{n: n}"
    assert preview(agent.configure(reading_files({"script": code}))) == ([{"n": 40_000}], [])


def test_a_value_nested_almost_to_the_limit_can_be_printed(agent):
    agent.write("in/a.csv", "n\n1\n")
    code = "let a = []; for i in 0..990 { a = [take(a)] } #{n: a.to_string().len()}"
    assert preview(agent.configure(reading_files({"script": code}))) == ([{"n": 2 * 991}], [])


def test_a_closure_that_holds_itself_is_freed_after_each_row(agent):
    agent.write("in/a.csv", "n\n" + "1\n" * 300)
    ring = LONG + " let m = #{text: s}; m.get = || m.text; record"
    assert preview(agent.configure(reading_files({"script": ring}))) == ([{"n": "1"}] * 300, [])


def test_rows_that_together_make_too_much_are_rejects_and_a_retry_takes_them(agent):
    """Each is within the limits of a row, and all are read at once: 200 MB, which is copied."""
    agent.write("in/a.csv", "n\n" + "".join(f"{n}\n" for n in range(30)))
    fan = 'let s = "x"; for i in 0..15 { s += s } let a = []; a.pad(200, #{n: record.n, s: s}); a'
    agent.start({"inputs": reading_files({"script": fan})["inputs"]})
    wait_until(lambda: input_status(agent)["read"] == 30)
    refused = wait_until(lambda: rejects(agent))
    assert all("rejects retry" in reject["reason"] for reject in refused)
    assert input_status(agent)["written"] == 200 * (30 - len(refused))
    agent.run("rejects", "retry")
    counts = agent.run("query", 'SELECT count(*), count(DISTINCT n) FROM "drop"').stdout
    assert counts.split()[-1] == "6000,30"


def test_json_of_any_depth_passes_a_script_unopened(agent):
    line = '{"a":' + "[" * 20_000 + "]" * 20_000 + "}\n"
    agent.write("in.jsonl", line)
    agent.configure(reading_files({"script": "let a = record.a; #{a: a}"}, path="in.jsonl"))
    assert agent.run("preview", "drop").stdout == line


def test_short_rows_under_a_wide_header_are_read_in_small_batches(agent):
    header = ",".join(f"c{n}" for n in range(2_000))
    agent.write("in/a.csv", f"{header}\n" + "".join(f"{n}\n" for n in range(12_000)))
    agent.configure(reading_files({"select": ["c0"]}, short_rows=True, header_line=1))
    assert preview(agent, "--limit", "600") == ([{"c0": str(n)} for n in range(600)], [])
