use millrace_model::settings::{Node, Problem};
use millrace_model::{Decimal, Field, FieldType, Kind, Reason, Schema, Stamp};

use super::steps::*;
use super::*;

fn context() -> Context {
    let params = [("day".to_owned(), Value::from("monday"))].into();
    let zone = TimeZone::get("Asia/Shanghai").unwrap();
    Context { zone, params, is_interrupted: Arc::new(|| false) }
}

fn row(json: &str) -> Record {
    let like = Schema::new("hall", "drop", Kind::Row, []);
    parse_json_object(json, &like, Stamp::default(), &mut Shapes::default()).unwrap()
}

fn chain(steps: &[&dyn Transform]) -> Chain {
    let mut chain = Chain::default();
    steps.iter().for_each(|step| chain.push("step".into(), step.start(&context())));
    chain
}

fn script(code: &str) -> Result<Script, Problem> {
    let yaml = format!("code: {}", serde_json::to_string(code).unwrap());
    Script::read(&Node::parse(&yaml, "millrace.yaml").unwrap(), &mut Vec::new())
}

fn run(chain: &mut Chain, mut rows: Vec<Record>) -> String {
    let outcome = chain.run(&mut rows).unwrap();
    let failed = outcome.failed.iter().map(|(index, why)| format!("{index} {why}"));
    Vec::from_iter(outcome.records.iter().map(Record::to_json).chain(failed)).join(" ")
}

fn run_script(code: &str, json: &str) -> String {
    run(&mut chain(&[&script(code).unwrap()]), vec![row(json)])
}

fn evaluate(expression: &str) -> String {
    let result =
        run_script(&format!("#{{v: {expression}}}"), r#"{"n":"90","id":9223372036854775809}"#);
    result.strip_prefix(r#"{"v":"#).map_or(&*result, |it| &it[..it.len() - 1]).to_owned()
}

fn duplicates(fields: &str) -> DuplicatesSettings {
    Node::parse(fields, "millrace.yaml").unwrap().read().unwrap()
}

#[test]
fn json_keeps_every_digit() {
    let json = r#"{"a":18446744073709551615,"b":0.1234567890123456789,"c":20.0,"d":"007","e":[1, {"f":2}],"g":1234567890123456789012345678901234}"#;
    assert_eq!(row(json).to_json(), json);
    assert_eq!(run_script("record.keys(); record", json), json);
}

#[test]
fn a_script_gives_none_one_or_many() {
    assert_eq!(run_script("()", r#"{"a":1}"#), "");
    assert_eq!(
        run_script("record.z = 2; record.b = 3; record", r#"{"a":1}"#),
        r#"{"a":1,"z":2,"b":3}"#
    );
    assert_eq!(
        run_script(
            r#"let u = record.u; record.l.split(" ").map(|f| #{user: u, friend: f})"#,
            r#"{"u":1,"l":"a b"}"#
        ),
        r#"{"user":1,"friend":"a"} {"user":1,"friend":"b"}"#
    );
    assert!(run_script("5", "{}").contains("must end with a record"));
}

#[test]
fn each_row_gets_what_it_would_get_alone() {
    let rows = [r#"{"a":1}"#, r#"{"a":"x"}"#, r#"{"a":[1]}"#, r#"{"a":2.5}"#, r#"{"b":1}"#];
    for code in [
        "record.b = record.a + record.a; record",
        "record.b = record.a.len(); record",
        "let old = record.a; if old == 1 { return () } if old == 2.5 { exit(#{c: 1}) } record",
        "fn len(it) { 7 } record.b = len(record.a); record",
        "const record = #{c: record.a}; record",
        "let add = || record.c = 3; add.call(); record",
        r#"record.b = params.day.replace("mon", `${record.a}`); record"#,
        r#"let f = || params.day.replace('y', "yy"); record.b = f.call(); record"#,
    ] {
        let mut together = chain(&[&script(code).unwrap()]);
        for json in rows.iter().cycle().take(3 * rows.len()) {
            assert_eq!(run(&mut together, vec![row(json)]), run_script(code, json), "{code}");
        }
    }
    assert_eq!(run_script("const record = #{c: record.a}; record", rows[0]), r#"{"c":1}"#);
    assert_eq!(run_script("exit(#{c: 2}); record", rows[0]), r#"{"c":2}"#);
    assert_eq!(
        run_script("let f = || record.c = 3; f.call(); record", rows[0]),
        r#"{"a":1,"c":3}"#
    );
}

#[test]
fn fields_that_a_script_does_not_name_survive_however_it_uses_the_record() {
    for (code, expected) in [
        ("record.b += 1; record", r#"{"z":0,"b":3}"#),
        (r#"record["b"] = 3; return record;"#, r#"{"z":0,"b":3}"#),
        (r#"let k = "z"; record.b = record[k] + 3; record"#, r#"{"z":0,"b":3}"#),
        ("let copy = record; copy.b = copy.z + 3; copy", r#"{"z":0,"b":3}"#),
        ("record.b = record.len() + 1; record", r#"{"z":0,"b":3}"#),
        ("record.b = { record }.z + 3; record", r#"{"z":0,"b":3}"#),
        ("fn f(record) { return record } record.b = f(record).z + 3; record", r#"{"z":0,"b":3}"#),
        (r#"record.remove("z"); record"#, r#"{"b":2}"#),
        ("#{b: record.b}", r#"{"b":2}"#),
    ] {
        assert_eq!(run_script(code, r#"{"z":0,"b":2}"#), expected, "{code}");
    }
}

#[test]
fn a_value_that_a_script_leaves_keeps_its_type_and_reason() {
    let fields = [("t", FieldType::Decimal(1)), ("p", FieldType::F32), ("n", FieldType::Int)];
    let schema = Schema::new("hall", "P1", Kind::Reading, fields.map(|(a, b)| Field::new(a, b)));
    let values = vec![
        Value::Decimal(Decimal::new(303, 1)),
        Value::F32(2.1),
        Value::Unknown(Reason::Timeout),
    ];
    let reading = Record::new(schema, Stamp::default(), values);
    let mut copying = chain(&[&script("let copy = record; copy").unwrap()]);
    assert_eq!(copying.run(&mut vec![reading.clone()]).unwrap().records[0], reading);
    let mut clashing = chain(&[&script("record.seq = 1; record").unwrap()]);
    assert!(run(&mut clashing, vec![reading]).contains("`seq` is a name that Millrace gives"));
}

#[test]
fn operators_never_give_a_wrong_answer_in_silence() {
    for (expression, expected) in [
        ("7 / 2", "3.5"),
        ("8 / 2", "4"),
        ("{ let a = 7; a /= 2; a }", "3.5"),
        ("0.1 + 0.2", "0.3"),
        ("5.2 * 3", "15.6"),
        ("1 + 0.5 - 2 * 0.1", "1.3"),
        ("record.n > 80", "true"),
        (r#"record.n < "100""#, "true"),
        ("record.n == 90", "true"),
        (r#""007" == "7""#, "false"),
        ("record.n * 2", "180"),
        (r#""n" + 1"#, r#""n1""#),
        ("{ let a = [1]; a += 2; a }", "[1,2]"),
        ("[1, 2] == [1, 2]", "true"),
        ("record.id + 1", "9223372036854775810"),
        ("record.none == ()", "true"),
    ] {
        assert_eq!(evaluate(expression), expected, "{expression}");
    }
    for refused in ["record.none > 80", "record.n + 1", r#""abc" < 1"#, "1 / 0", "1.0 / 0.0"] {
        assert!(evaluate(refused).starts_with("0 step: line 1: "), "{refused}");
    }
}

#[test]
fn helpers_for_text_patterns_time_and_json() {
    for (expression, expected) in [
        (r#"" a ".trim()"#, r#""a""#),
        (r#""a-b".replace("-", "+")"#, r#""a+b""#),
        (r#""a-b".replace('-', '+').replace("a", 'c').replace('b', "d")"#, r#""c+d""#),
        (r#"{ let a = " a-b "; a.trim(); a.replace("-", ""); a }"#, r#""ab""#),
        (r#"{ source.replace("o", "i"); source }"#, r#""drip""#),
        (r#"mask("13812345678", 3, 4)"#, r#""138****5678""#),
        (r#"mask("1234", 3, 4)"#, r#""****""#),
        (r#""5.2元/斤".regex_captures(`([\d.]+)元/(.)`)"#, r#"["5.2元/斤","5.2","斤"]"#),
        (r#""a1b22".regex_replace(`(\d+)`, "<$1>")"#, r#""a<1>b<22>""#),
        (r#""AB-12".regex_replace(`(\w+)-(\d+)`, "$1_$2x")"#, r#""AB_12x""#),
        (r#""7".regex_replace(`(?<n>\d)`, "${1}0 $n $$1 $")"#, r#""70 7 $1 $""#),
        (r#"["a1".regex_match(`^\d`), "a1".regex_find(`\d`)]"#, r#"[false,"1"]"#),
        (r#""a, b".regex_split(`,\s*`)"#, r#"["a","b"]"#),
        (r#"parse_time("2027-01-02 08:00") + 60"#, r#""2027-01-02T00:01:00.000Z""#),
        (r#"parse_time(0, "unix").format_time("yyyy/MM/dd HH:mm")"#, r#""1970/01/01 08:00""#),
        (r#"parse_json(`{"a":[1,null]}`).a.to_json()"#, r#""[1,null]""#),
        (r#"[parse_int(" 7"), parse_int(7), "1,234.5".to_number()]"#, "[7,7,1234.5]"),
        ("[params.day, source]", r#"["monday","drop"]"#),
    ] {
        assert_eq!(evaluate(expression), expected, "{expression}");
    }
}

#[test]
fn a_mistake_in_a_script_is_found_at_load() {
    for (code, expected) in [
        ("let a = 1;\nrecord.a.to_uper(); record", "millrace.yaml:3: unknown function `to_uper`"),
        ("name + 1", "write `record.name`"),
        ("record.a = 1;", "would drop every row"),
        (r#"eval("1")"#, "cannot read the script"),
        (r#"import "x" as y; record"#, "cannot read the script"),
    ] {
        let problem = script(code).err().unwrap().to_string();
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn a_replacement_cannot_name_a_group_that_is_not_there() {
    for new in ["$2", "$10", "$USD", "${n}"] {
        let result = run_script(&format!(r#"#{{a: regex_replace("7", "(7)", "{new}")}}"#), "{}");
        assert!(result.contains("a group that the pattern lacks"), "{new}: {result}");
    }
}

#[test]
fn a_script_is_bounded() {
    for code in ["sleep(100); record", r#"let s = "x"; loop { s += s }"#, "fn f() { f() } f()"] {
        let bounded =
            std::thread::Builder::new().stack_size(16 << 20).spawn(|| run_script(code, "{}"));
        assert!(bounded.unwrap().join().unwrap().starts_with("0 step: "), "{code}");
    }
}

#[test]
fn an_endless_script_is_given_up_at_a_stop() {
    let stopping = Context { is_interrupted: Arc::new(|| true), ..context() };
    let mut chain = Chain::default();
    chain.push("step".into(), script("loop {}").unwrap().start(&stopping));
    let failed = chain.run(&mut numbered(0..1_000)).unwrap().failed;
    assert!(failed[0].1.contains("did not finish within"), "{}", failed[0].1);
    assert!(failed[999].1.contains("the rows before"));
}

#[test]
fn a_reason_holds_no_value() {
    let person = r#"{"name":"Li Lei","phone":"13812345678"}"#;
    for code in [
        r#"throw "bad " + record.name + " at " + record.phone.sub_string(3)"#,
        "parse_int(record.name, 16)",
        "[1][record.phone.parse_int()]",
    ] {
        let reason = run_script(code, person);
        assert!(reason.starts_with("0 step: line 1"), "{reason}");
        assert!(!reason.contains("Lei") && !reason.contains("5678"), "{reason}");
    }
}

/// Takes batches, and fails on any that holds a 3.
struct Fussy;

impl Step for Fussy {
    fn apply(&mut self, records: &mut Vec<Record>) -> Result<(), Failure> {
        match records.iter().map(|record| &record.values[0]).find(|it| it.as_f64() >= Some(3.0)) {
            Some(Value::Int(3)) => Err(Failure::Row("three".into())),
            Some(_) => Err(Failure::Stalled("down".into())),
            None => Ok(()),
        }
    }

    fn takes_batches(&self) -> bool {
        true
    }
}

fn numbered(numbers: impl IntoIterator<Item = u64>) -> Vec<Record> {
    let like = row(r#"{"n":0}"#);
    let record = |number: u64| Record { values: vec![Value::Int(number as i64)], ..like.clone() };
    numbers.into_iter().map(record).collect()
}

#[test]
fn halving_finds_the_row_at_fault_and_a_stall_leaves_no_trace() {
    let mut chain = chain(&[&duplicates("n")]);
    chain.push("fussy".into(), Box::new(Fussy));
    let mut held = numbered([1, 3, 4]);
    assert_eq!(chain.run(&mut held).unwrap_err(), "fussy: down");
    assert_eq!(held.len(), 3);
    assert_eq!(run(&mut chain, numbered([1, 3, 1, 2])), r#"{"n":1} {"n":2} 1 fussy: three"#);
}

#[test]
fn a_row_fails_whole_and_is_not_remembered() {
    let many = script("[#{n: record.n}, #{n: record.n + 1}]").unwrap();
    let picky = script(r#"if record.n == 3 { throw "no" } record"#).unwrap();
    let mut chain = chain(&[&many, &duplicates("n"), &picky]);
    assert_eq!(run(&mut chain, numbered([2, 1])), r#"{"n":1} {"n":2} 0 step: line 1: no"#);
}

#[test]
fn the_latest_keys_survive_a_restart_in_bounded_space() {
    let mut stored = std::collections::BTreeMap::new();
    let mut before = chain(&[&duplicates("n")]);
    for start in (0..120_000).step_by(999) {
        before.run(&mut numbered(start..start + 999)).unwrap();
        for (key, page) in before.memory_changes() {
            _ = match page {
                Some(page) => stored.insert(key, page),
                None => stored.remove(&key),
            };
        }
    }
    assert!(stored.values().map(Vec::len).sum::<usize>() <= 8 * 100_250);
    let mut after = chain(&[&duplicates("n")]);
    stored.iter().for_each(|(key, page)| after.restore_memory(key, page));
    assert_eq!(run(&mut after, numbered([5, 21_000, 120_878, 120_879])), r#"{"n":5} {"n":120879}"#);
}
