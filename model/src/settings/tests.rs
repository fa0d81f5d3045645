use std::time::Duration;

use serde::Deserialize;

use super::*;
use crate::{Decimal, Value};

#[derive(Debug, Deserialize)]
struct Device {
    id: Located<String>,
    poll: Option<Period>,
    unit: Option<u8>,
    scale: Option<Literal>,
    path: Option<FilePath>,
}

fn devices(text: &str) -> Result<Vec<Device>, Problem> {
    let env = |name: &str| (name == "SECRET").then(|| "p@ss/w#rd".to_owned());
    Node::parse(text, "conf/a.yaml")?.fill_secrets(&env)?.read()
}

fn problem(text: &str) -> String {
    devices(text).unwrap_err().to_string()
}

#[test]
fn values_are_read_as_their_type_asks() {
    let read =
        devices("\u{feff}\n- {id: 007, poll: 1.5s, unit: 0x10, scale: 0.1, path: ./x}").unwrap();
    let device = &read[0];
    assert_eq!((device.id.as_str(), device.id.origin.line), ("007", 2));
    assert_eq!(device.poll, Some(Period::millis(1500)));
    assert_eq!(device.unit, Some(16));
    assert_eq!(device.scale, Some(Literal(Value::Decimal(Decimal::new(1, 1)))));
    assert_eq!(device.path, Some(FilePath("conf/x".into())));
}

#[test]
fn a_value_in_braces_may_start_with_a_bar_or_an_angle() {
    let read = devices("[{id: |}, {id: > 5 bar, unit: 1}]").unwrap();
    assert_eq!([read[0].id.as_str(), read[1].id.as_str()], ["|", "> 5 bar"]);
}

#[test]
fn a_problem_has_file_line_cause_and_remedy() {
    assert_eq!(
        problem("- id: a\n  pol: 1s"),
        "conf/a.yaml:2: unknown key `pol`\n  remedy: did you mean `poll`?"
    );
    assert!(problem("- id: a\n  poll: 250").starts_with("conf/a.yaml:2: `250` is not a duration"));
    assert!(problem("- id: a\n  unit: 300").ends_with("from 0 to 255"));
    assert!(problem("- id: a\n- unit: 3").starts_with("conf/a.yaml:2: `id` is missing"));
    assert!(problem("- id: a\n  id: b").starts_with("conf/a.yaml:2: `id` is given twice"));
    assert!(problem("- id: !running").contains("put quotes around"));
}

#[test]
fn secrets_are_filled_in_but_never_shown() {
    let id = |text| devices(text).unwrap().remove(0).id.value;
    assert_eq!(id("- id: ${SECRET} $${x}"), "p@ss/w#rd ${x}");
    assert_eq!(id("- id: mysql://me:${SECRET}@db/x"), "mysql://me:p%40ss%2Fw%23rd@db/x");
    assert!(problem("- id: a\n  poll: ${SECRET}").contains("`${SECRET}` is not a duration"));
    assert!(problem("- id: ${OTHER}").contains("OTHER is not set"));
    assert!(!problem("- {id: a, password:hunter2}").contains("hunter2"));
}

#[test]
fn shared_keys_count_as_known_to_the_remainder() {
    #[derive(Deserialize)]
    struct Shared {
        kinds: Vec<crate::Kind>,
    }
    let node = Node::parse("{kinds: Alarm, id: a, knids: b}", "a.yaml").unwrap();
    let (shared, rest) = node.read_shared::<Shared>().unwrap();
    assert_eq!(shared.kinds, [crate::Kind::Alarm]);
    assert_eq!(rest.read::<Device>().unwrap_err().remedy, "did you mean `kinds`?");
}

#[test]
fn anchors_work_within_limits() {
    let read = devices("- &a {id: a, unit: 3}\n- {<<: *a, id: b}").unwrap();
    assert_eq!((read[1].id.as_str(), read[1].unit), ("b", Some(3)));
    let doubling: String = (1..30).map(|n| format!("- &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert!(problem(&format!("- &a0 x\n{doubling}")).contains("more than 1000000 values"));
    assert!(problem(&format!("{}{}", "[".repeat(40), "]".repeat(40))).contains("32 levels"));
}

#[test]
fn units_are_required_and_exact() {
    assert_eq!("1h 30min".parse(), Ok(Period(Duration::from_secs(5400))));
    assert_eq!("2 GiB".parse(), Ok(ByteSize(2 << 30)));
    for wrong in ["", "5", "-1s", "1,5s", "1s 5", "5 parsecs", "99999999d"] {
        assert!(wrong.parse::<Period>().is_err(), "{wrong}");
    }
    assert_eq!(format!("{} {}", Period::millis(250), ByteSize(1536)), "250ms 1.5KiB");
}
