//! The sled databases that take commits until they are sealed.

pub mod commit;
mod database;
mod frame;
mod thrift;

use std::path::PathBuf;

pub use database::Database;

use crate::error::Result;
use crate::files::{self, Files};

/// Names a database's directory.
#[derive(Clone, Copy)]
pub struct DatabaseId {
    /// Rises from one database to the next.
    pub number: u64,
    /// Random, and part of each checksum, so that no bytes from elsewhere pass for a commit.
    salt: u32,
}

impl DatabaseId {
    pub fn new(number: u64) -> Self {
        Self { number, salt: fastrand::u32(..) }
    }

    /// Oldest first.
    pub fn list(files: &Files) -> Result<Vec<Self>> {
        let parse = |name: &String| {
            let (number, salt) = name.split_once('-')?;
            let number = u64::from_str_radix(number, 16).ok()?;
            Some(Self { number, salt: u32::from_str_radix(salt, 16).ok()? })
        };
        Ok(files::list(&files.hot())?.iter().filter_map(parse).collect())
    }

    pub fn directory(self, files: &Files) -> PathBuf {
        files.hot().join(format!("{:012x}-{:08x}", self.number, self.salt))
    }

    /// The file in which sled keeps its log.
    pub fn log(self, files: &Files) -> PathBuf {
        self.directory(files).join("db")
    }
}
