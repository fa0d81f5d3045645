//! Writing to sled so that a commit survives a power cut.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use fs2::FileExt;
use sled::IVec;

use super::commit::Commit;
use super::{DatabaseId, frame, thrift};
use crate::codec::schemas::SchemaTable;
use crate::error::{At, Result};
use crate::files::{self, Files};

/// sled's unit of log space. It puts anything above a quarter of this in a file of its own.
const SLED_SEGMENT: usize = 256 * 1024;
/// sled writes a leaf anew, with all its values, at its tenth change. A tree that is left before
/// then keeps the log append-only, and each byte is written once.
const VALUES_IN_A_TREE: u32 = 8;

/// Must be dropped after any error: sled keeps it, and a failed sync cannot be repeated.
pub struct Database {
    id: DatabaseId,
    path: PathBuf,
    /// sled's own `flush` does not empty the disk's cache, so its log is synced through this.
    log: File,
    /// `None` only while it is dropped.
    trees: Option<Trees>,
    schemas: SchemaTable,
    pub commits: u32,
    /// The size of those commits.
    pub bytes: u64,
}

struct Trees {
    sled: sled::Db,
    current: Option<sled::Tree>,
    count: u32,
    values_in_current: u32,
    bytes_in_current: usize,
}

impl Database {
    /// `room` is how much of the disk it may take at once.
    pub fn create(files: &Files, id: DatabaseId, room: u64) -> Result<Self> {
        let (directory, path) = (id.directory(files), id.log(files));
        files::create_private(&directory)?;
        let log = files::open_private(&path).at(&path)?;
        files::sync(&directory)?;
        files::sync(&files.hot())?;
        thrift::keep_large_blocks_mapped();
        let config = sled::Config::new().path(&directory).segment_size(SLED_SEGMENT);
        let config = config.cache_capacity(1 << 20).flush_every_ms(None);
        let open = || config.open().and_then(|sled| sled.flush().map(|_| sled));
        let sled = thrift::with_sleepy_threads(|| without_panic(open)).at(&path)?;
        // A sync that grows the file must write the file system's own tables too. Where this is
        // refused, a commit only costs that much more.
        let _ = log.allocate(room.min(SLED_SEGMENT as u64));
        let trees =
            Trees { sled, current: None, count: 0, values_in_current: 0, bytes_in_current: 0 };
        Ok(Self {
            id,
            path,
            log,
            trees: Some(trees),
            schemas: SchemaTable::default(),
            commits: 0,
            bytes: 0,
        })
    }

    /// Returns once the commit is durable.
    pub fn write(&mut self, commit: &mut Commit) -> Result<()> {
        let known = self.schemas.schemas.len();
        let payload = commit.encode(&mut self.schemas);
        let frames: Vec<IVec> =
            frame::split(self.id.salt, self.commits, &payload).map(IVec::from).collect();
        // Later commits cannot be read without these schemas, so one damaged byte must not lose them.
        let copies = if self.schemas.schemas.len() > known { 2 } else { 1 };
        let trees = self.trees.as_mut().expect("present until dropped");
        without_panic(|| {
            (0..copies).flat_map(|_| &frames).try_for_each(|frame| trees.insert(frame))?;
            trees.sled.flush()
        })
        .at(&self.path)?;
        self.log.sync_data().at(&self.path)?;
        self.commits += 1;
        thrift::free_garbage();
        if let [whole] = &frames[..] {
            commit.share(whole);
        }
        self.bytes += (copies * (payload.len() + frames.len() * frame::HEADER)) as u64;
        Ok(())
    }

    pub fn id(&self) -> DatabaseId {
        self.id
    }
}

impl Trees {
    fn insert(&mut self, frame: &IVec) -> sled::Result<()> {
        let fits = self.values_in_current < VALUES_IN_A_TREE
            && self.bytes_in_current + frame.len() <= frame::LARGEST_PART;
        let tree = match &self.current {
            Some(tree) if fits => tree,
            _ => {
                (self.values_in_current, self.bytes_in_current) = (0, 0);
                self.count += 1;
                self.current.insert(self.sled.open_tree(self.count.to_be_bytes())?)
            }
        };
        tree.insert([self.values_in_current as u8], frame)?;
        self.values_in_current += 1;
        self.bytes_in_current += frame.len();
        Ok(())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = without_panic(|| Ok(self.trees.take().map(drop)));
        thrift::free_garbage();
    }
}

/// sled panics on some I/O errors, such as a failed sync while it closes.
fn without_panic<T>(work: impl FnOnce() -> sled::Result<T>) -> sled::Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(std::io::Error::other("sled gave up after an I/O error").into()))
}
