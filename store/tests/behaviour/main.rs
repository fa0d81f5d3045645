//! The store as its callers see it, on a disk that works.

mod clock;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod format;
mod model;
mod outputs;
mod reading;
mod space;
mod threads;

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use millrace_model::{Kind, Record};
use millrace_store::{Cursor, HistoryQuery, Selection, Store, StoreSettings};

use self::common::*;

fn open(directory: &Path) -> Store {
    open_with(directory, &StoreSettings::default())
}

fn cursor(store: &Store, id: &str) -> Cursor {
    store.cursor(id, Selection::everything())
}

/// Commits numbered records of the source `press`, ten at a time.
fn fill(store: &Store, kind: Kind, numbers: RangeInclusive<u64>, noise: usize) {
    for number in numbers {
        store.append(numbered("press", kind, number, noise).into());
        if number % 10 == 0 {
            store.flush().unwrap();
        }
    }
    store.flush().unwrap();
}

fn numbers(records: &[Record]) -> Vec<u64> {
    records.iter().map(number_of).collect()
}

fn query(selection: Selection) -> HistoryQuery {
    HistoryQuery { selection, from: None, until: None, columns: None }
}

fn history(store: &Store, query: HistoryQuery) -> Vec<Record> {
    store.history(query).map(Result::unwrap).collect()
}

/// Relative to `root`, sorted.
fn files_in(root: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let name = PathBuf::from(entry.file_name());
        match entry.path().is_dir() {
            true => found.extend(files_in(&entry.path()).iter().map(|file| name.join(file))),
            false => found.push(name),
        }
    }
    found.sort();
    found
}

fn copy_of(directory: &Path) -> tempfile::TempDir {
    let copy = scratch();
    for file in files_in(directory) {
        let target = copy.path().join(&file);
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(directory.join(&file), target).unwrap();
    }
    copy
}
