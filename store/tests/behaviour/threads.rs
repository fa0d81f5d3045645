use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use millrace_model::Stamp;

use super::*;

const DIRECTORY: &str = "MILLRACE_DOOMED_STORE";

fn clock_that_fails_the_writer() -> Stamp {
    assert_ne!(std::thread::current().name(), Some("store-writer"));
    now()
}

/// It runs itself again, as the process that is to end.
#[test]
fn a_panic_of_the_writer_ends_the_process_and_loses_nothing_stored() {
    if let Some(directory) = std::env::var_os(DIRECTORY) {
        let (settings, clock) = (StoreSettings::default(), clock_that_fails_the_writer);
        let store = Store::open(directory.as_ref(), &settings, "hall", clock).unwrap();
        store.append(numbered("press", Kind::Reading, 4, 0).into());
        std::thread::sleep(Duration::from_secs(60));
        std::process::exit(0);
    }
    let directory = scratch();
    fill(&open(directory.path()), Kind::Reading, 1..=3, 0);
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.arg("a_panic_of_the_writer").env(DIRECTORY, directory.path()).current_dir(&directory);
    assert_eq!(again.output().unwrap().status.signal(), Some(libc::SIGABRT));
    let kept = history(&open(directory.path()), query(Selection::of("press", Kind::Reading)));
    assert_eq!(numbers(&kept), [1, 2, 3]);
}
