//! The memory for what the steps make of one batch, which is held until it is stored as a whole.

use millrace_model::Record;

use super::Failure;

const COPIES_IN_A_COMMIT: u64 = 4;
const FULL: &str = "the rows read with it made too much for this gateway's memory; \
    `millrace rejects retry` takes them one by one";
const TOO_MUCH: &str =
    "what is made of it is too much for this gateway's memory; drop large fields first";

#[derive(Clone, Copy)]
pub struct Room {
    most: u64,
    used: u64,
}

impl Default for Room {
    fn default() -> Self {
        Self::of(u64::MAX)
    }
}

impl Room {
    pub fn of(bytes: u64) -> Self {
        Self { most: bytes, used: 0 }
    }

    pub fn check(&self) -> Result<(), Failure> {
        if self.used > self.most { Err(Failure::Row(FULL.into())) } else { Ok(()) }
    }

    /// What is too much alone leaves the room to the other rows.
    pub fn take(&mut self, made: &[Record]) -> Result<(), Failure> {
        let bytes: u64 = made.iter().map(size).sum();
        if bytes > self.most {
            return Err(Failure::Row(TOO_MUCH.into()));
        }
        self.used += bytes;
        self.check()
    }
}

/// Text that records share counts for each, since the store copies it.
fn size(record: &Record) -> u64 {
    let own = size_of::<Record>() + size_of_val(&*record.values);
    own as u64 + record.text_bytes() as u64 * COPIES_IN_A_COMMIT
}
