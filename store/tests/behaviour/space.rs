use std::pin::pin;
use std::task::{Context, Waker};

use millrace_model::Value;
use millrace_store::{Entry, Lane, Limits, Reject, StoreError};

use super::*;

const MAX_SIZE: u64 = 1 << 20;
/// With this many values, 1,000 records are about 800 KB.
const NOISE: usize = 100;

fn small_store(directory: &Path) -> Store {
    open_with(directory, &limited_to(MAX_SIZE))
}

fn wait_until_it_fits(directory: &Path) {
    let size = |file| fs::metadata(directory.join(file)).map_or(0, |it| it.len());
    assert!(eventually(|| files_in(directory).into_iter().map(size).sum::<u64>() <= MAX_SIZE));
}

fn has_room(store: &Store) -> bool {
    pin!(store.room()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[test]
fn delivered_history_goes_before_anything_is_lost() {
    let directory = scratch();
    let store = small_store(directory.path());
    let mut plant = cursor(&store, "plant");
    for hundred in 0..20 {
        fill(&store, Kind::Reading, hundred * 100 + 1..=hundred * 100 + 100, NOISE);
        drain(&mut plant, Lane::Main);
    }
    fill(&store, Kind::Reading, 2_001..=2_500, NOISE);
    wait_until_it_fits(directory.path());
    assert_eq!(numbers(&drain(&mut plant, Lane::Main)), Vec::from_iter(2_001..=2_500));
    assert_eq!(store.status().lost, 0);
}

#[test]
fn the_oldest_readings_go_last_and_are_counted_exactly_and_alarms_stay() {
    let directory = scratch();
    let store = small_store(directory.path());
    let mut plant = cursor(&store, "plant");
    fill(&store, Kind::Alarm, 1..=10, 0);
    fill(&store, Kind::Reading, 1..=600, NOISE);
    assert!(eventually(|| store.status().filling && store.status().time_left.is_some()));
    assert_eq!(store.status().lost, 0);
    let in_flight = plant.read(Lane::Main, Limits { records: 5, ..PLENTY }).unwrap().unwrap();
    fill(&store, Kind::Reading, 601..=3_000, NOISE);
    wait_until_it_fits(directory.path());

    let readings = numbers(&[in_flight.records, drain(&mut plant, Lane::Main)].concat());
    let is_newest = readings.ends_with(&Vec::from_iter(2_500..=3_000));
    assert!(is_newest && readings.len() < 1_300, "{readings:?}");
    let mut urgent = Vec::new();
    assert!(eventually(|| {
        urgent.extend(drain(&mut plant, Lane::Alarm));
        gap_count(&urgent) == 3_000 - readings.len() as u64
    }));
    assert_eq!(numbers(&urgent[..10]), Vec::from_iter(1..=10));
    assert!(urgent[10..].iter().all(|gap| &*gap.schema.source == "press"));
}

#[test]
fn a_bulk_load_waits_at_its_quota_and_evicts_no_reading() {
    let directory = scratch();
    let store = small_store(directory.path());
    let mut plant = cursor(&store, "plant");
    fill(&store, Kind::Reading, 1..=400, NOISE);
    let mut rows = 0;
    assert!(eventually(|| {
        while has_room(&store) {
            fill(&store, Kind::Row, rows + 1..=rows + 10, NOISE);
            rows += 10;
            assert!(rows < 600);
        }
        store.status().backlog_size > MAX_SIZE / 2
    }));
    assert!(!has_room(&store));
    assert_eq!(numbers(&drain(&mut plant, Lane::Rows)), Vec::from_iter(1..=rows));
    store.room().wait().unwrap();
    assert_eq!(drain(&mut plant, Lane::Main).len(), 400);
}

#[test]
fn the_backlog_of_a_removed_output_gives_way_to_that_of_a_live_one() {
    let directory = scratch();
    let store = small_store(directory.path());
    store.cursor("plant", Selection::of("press", Kind::Reading));
    store.cursor("removed", Selection::of("press", Kind::Row));
    store.retain_outputs(&["plant", "removed"]);
    fill(&store, Kind::Reading, 1..=100, NOISE);
    fill(&store, Kind::Row, 1..=400, NOISE);
    store.retain_outputs(&["plant"]);
    fill(&store, Kind::Reading, 101..=700, NOISE);
    assert!(eventually(|| store.status().lost > 0));
    assert_eq!(store.backlog("plant").records, 700);
}

#[test]
fn past_their_quota_rejects_are_refused_and_the_records_stay_owed() {
    let directory = scratch();
    let store = small_store(directory.path());
    let mut plant = cursor(&store, "plant");
    fill(&store, Kind::Reading, 1..=400, NOISE);
    let refusal = loop {
        let batch = plant.read(Lane::Main, Limits { records: 1, ..PLENTY }).unwrap().unwrap();
        let record = batch.records[0].clone();
        let reject = Reject { by: "plant".into(), reason: "no".into(), origin: None, record };
        if let Err(refusal) = plant.acknowledge_rejecting(batch.end, None, vec![reject]) {
            break refusal;
        }
    };
    assert!(matches!(refusal, StoreError::RejectsFull));
    store.flush().unwrap();
    assert_eq!(store.rejects().count() as u64 + store.backlog("plant").records, 400);
}

#[test]
fn while_nothing_can_be_written_memory_is_bounded_and_the_loss_is_counted() {
    let directory = scratch();
    let store = open(directory.path());
    let hot = directory.path().join("hot");
    fs::remove_dir(&hot).and_then(|()| fs::write(&hot, "in the way")).unwrap();
    let mut plant = cursor(&store, "plant");
    store.append(numbered("press", Kind::Alarm, 1, 0).into());
    assert!(matches!(store.flush(), Err(StoreError::Failing(_))));
    assert!(!has_room(&store));
    let mut tail = store.tail(Selection::of("press", Kind::Reading), store.head());
    let text = Value::from("x".repeat(1 << 20));
    for number in 1..=12 {
        let mut reading = numbered("press", Kind::Reading, number, 1);
        reading.values[1] = text.clone();
        store.append(reading.into());
        assert!(eventually(|| numbers(&tail.read(PLENTY).unwrap()) == [number]));
    }
    assert_eq!(store.status().lost, 5);

    fs::remove_file(hot).unwrap();
    store.room().wait().unwrap();
    let mut urgent = Vec::new();
    assert!(eventually(|| {
        urgent.extend(drain(&mut plant, Lane::Alarm));
        gap_count(&urgent) == 5
    }));
    assert_eq!(number_of(&urgent[0]), 1);
    store.close();
    let store = open(directory.path());
    assert_eq!(numbers(&drain(&mut cursor(&store, "plant"), Lane::Main)), Vec::from_iter(6..=12));
    assert_eq!(store.status().lost, 0);
}

/// Each sealing writes all state anew, which must not wear an SD card many times faster.
#[test]
fn a_large_state_is_rewritten_only_after_as_many_bytes_of_records() {
    const STATE: usize = 2 << 20;
    const READINGS: u64 = 12_000;
    let directory = scratch();
    let store = open(directory.path());
    let mut random = fastrand::Rng::with_seed(1);
    let state = Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(STATE));
    store.append(Entry::default().with_state("inputs/orders", state));
    store.flush().unwrap();
    // Records come slower than they are sealed, as on a gateway.
    let has_caught_up = || fs::read_dir(directory.path().join("hot")).unwrap().count() == 1;
    for hundred in 0..READINGS / 100 {
        let reading = |number| numbered("press", Kind::Reading, hundred * 100 + number, NOISE);
        store.append(Entry { records: (0..100).map(reading).collect(), ..Entry::default() });
        store.flush().unwrap();
        assert!(eventually(has_caught_up));
    }
    store.close();
    let segments = files_in(&directory.path().join("segments"));
    let of_readings = segments.iter().filter(|it| it.to_string_lossy().starts_with("read"));
    // The last sealing is that of the close.
    let sealings = of_readings.count() - 1;
    let of_records = READINGS as usize * NOISE * 8;
    assert!(sealings > 0 && sealings * STATE <= of_records, "{sealings} sealings");
}
