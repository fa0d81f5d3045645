//! The program that is cut off. It appends numbered entries, delivers some, and says on stdout what
//! it has been promised and what it has done.

use std::path::Path;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use millrace_model::{Kind, Record};
use millrace_store::{Cursor, Entry, Lane, Limits, Reject, Selection, Store};

use crate::common::*;

pub const OUTPUT: &str = "plant";

/// Small enough that a run seals several times, and must remove segments.
const MAX_SIZE: u64 = 512 << 10;

/// An entry has at most one record for each lane.
pub fn record_of(entry: u64, lane: Lane) -> Option<Record> {
    match lane {
        Lane::Main => Some(numbered(
            "press",
            Kind::Reading,
            entry,
            if entry.is_multiple_of(3) { 300 } else { 40 },
        )),
        Lane::Alarm => entry.is_multiple_of(16).then(|| numbered("press", Kind::Alarm, entry, 1)),
        _ => entry.is_multiple_of(5).then(|| numbered("files", Kind::Row, entry, 3)),
    }
}

pub fn last_entry(store: &Store) -> u64 {
    store.state("entry").map_or(0, |bytes| u64::from_le_bytes((*bytes).try_into().unwrap()))
}

/// In an `outage` the output takes no readings, so that some must be evicted.
pub fn run(directory: &Path, seed: u64, outage: bool) {
    let mut random = Rng::with_seed(seed);
    let store = open_with(directory, &limited_to(MAX_SIZE));
    // What the store does by itself at a start may come before the first entry, or after it.
    thread::sleep(Duration::from_millis(random.u64(..2) * 30));
    let mut cursor = store.cursor(OUTPUT, Selection::everything());
    let first = last_entry(&store) + 1;
    println!("recovered {}", first - 1);
    for number in first..first + random.u64(20..250) {
        let records =
            Lane::DELIVERED.into_iter().filter_map(|lane| record_of(number, lane)).collect();
        store.append(
            Entry { records, ..Entry::default() }.with_state("entry", number.to_le_bytes()),
        );
        if random.u8(..4) == 0 && store.flush().is_ok() {
            println!("durable {number}");
        }
        if random.u8(..6) == 0 || number % 20 == 0 {
            let lanes = Lane::DELIVERED.into_iter().filter(|lane| !outage || *lane != Lane::Main);
            lanes.for_each(|lane| deliver(&mut cursor, lane, &mut random));
        }
        if number % 30 == 0 {
            retry_rejects(&store);
        }
    }
}

fn report_delivered(record: &Record) {
    match record.schema.kind {
        Kind::Event => println!("gap {} {}", gap_count([record]), record.id),
        kind => println!("delivered {} {} {}", number_of(record), Lane::of(kind) as u8, record.id),
    }
}

fn deliver(cursor: &mut Cursor, lane: Lane, random: &mut Rng) {
    while let Some(batch) = cursor.read(lane, Limits { records: 8, ..PLENTY }).unwrap() {
        let (mut taken, mut rejects) = (batch.records, Vec::new());
        if lane != Lane::Alarm && random.u8(..40) == 0 {
            let reject =
                |record| Reject { by: OUTPUT.into(), reason: "no".into(), origin: None, record };
            rejects.extend(taken.pop().map(reject));
        }
        taken.iter().for_each(report_delivered);
        if rejects.is_empty() {
            cursor.acknowledge(batch.end, None);
        } else if cursor.acknowledge_rejecting(batch.end, None, rejects).is_err() {
            cursor.rewind();
        }
    }
}

fn retry_rejects(store: &Store) {
    for (id, reject) in store.rejects().map(Result::unwrap) {
        report_delivered(&reject.record);
        store.append(Entry { resolved: vec![id], ..Entry::default() });
    }
}
