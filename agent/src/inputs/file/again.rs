//! A reject's line, read again after the file or the config was corrected.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::FileSettings;
use super::mark::{Inode, Look, Mark, any_path};
use super::reader::{Patience, Reader};
use super::search::Listings;
use crate::inputs::{Batch, RowOrigin, Setup};

const NEIGHBOURS: u64 = 3;

#[derive(Serialize, Deserialize)]
struct Place {
    #[serde(with = "any_path")]
    path: PathBuf,
    line: u64,
    inode: Inode,
    /// Checksums of lines nearby. The row may have been corrected, but one of these must still be
    /// where it was, or the line is now another row.
    near: Vec<(u64, u32)>,
    /// That of the line itself.
    own: Option<u32>,
}

pub fn origin(reader: &Reader, line: u64) -> RowOrigin {
    let sum = |line| Some((line, reader.line_sum(line)?));
    let mut near: Vec<_> = (line + 1..=line + NEIGHBOURS).filter_map(sum).collect();
    if near.is_empty() {
        near.extend((line.saturating_sub(NEIGHBOURS)..line).filter_map(sum));
    }
    let own = reader.line_sum(line);
    let place = Place { path: reader.path.clone(), line, inode: reader.inode, near, own };
    RowOrigin {
        shown: format!("{}:{line}", reader.path.display()),
        place: serde_json::to_string(&place).ok(),
    }
}

/// Stays where it is between rejects, so that many of one file take one pass.
#[derive(Default)]
pub struct Rereader {
    listings: Listings,
    /// Each reject may try both.
    renamed: Option<Open>,
    in_place: Option<Open>,
}

struct Open {
    reader: Reader,
    rows: Batch,
    last_asked: u64,
}

impl Rereader {
    pub fn read(
        &mut self,
        place: &str,
        settings: &FileSettings,
        setup: &Setup,
        batch: &mut Batch,
    ) -> Result<()> {
        let place: Place = serde_json::from_str(place).context("it did not come from a file")?;
        let renamed = self.listings.find_renamed(&place.path, place.inode).map(|(path, _)| path);
        let mut read_from = |open: &mut Option<Open>, path: &PathBuf| -> Result<()> {
            let open = match open.take() {
                Some(it) if it.reader.path == *path && it.last_asked < place.line => {
                    open.insert(it)
                }
                _ => {
                    let file = File::open(path).with_context(|| path.display().to_string())?;
                    let mark = Mark::new(path.clone(), Look::of(&file.metadata()?));
                    let reader = Reader::new(file.into(), &mark, settings, setup)?;
                    open.insert(Open { reader, rows: Batch::new(setup), last_asked: 0 })
                }
            };
            open.read(&place, batch)
        };
        match renamed.filter(|path| *path != place.path && !is_backup(path)) {
            Some(path) if read_from(&mut self.renamed, &path).is_ok() => Ok(()),
            _ => read_from(&mut self.in_place, &place.path),
        }
    }
}

/// An editor renames the file like this before it saves the corrected one.
fn is_backup(path: &std::path::Path) -> bool {
    let name = path.to_string_lossy();
    name.ends_with('~') || name.ends_with(".bak")
}

impl Open {
    fn read(&mut self, place: &Place, batch: &mut Batch) -> Result<()> {
        self.last_asked = place.line;
        let reader = &mut self.reader;
        while reader.position.lines + u64::from(reader.position.open_line.is_some()) < place.line {
            self.rows.clear();
            if !reader.next(Patience::Over, &mut self.rows)? {
                break;
            }
        }
        let is_in_place = |(line, sum): &(u64, u32)| reader.line_sum(*line) == Some(*sum);
        // A deleted file's inode soon goes to another, so that alone proves nothing.
        let is_only_row = place.near.is_empty()
            && (reader.path == place.path || reader.line_sum(place.line) == place.own);
        ensure!(
            (is_only_row || place.near.iter().any(is_in_place))
                && self.rows.copy_row(place.line, batch),
            "{} has changed, and line {} is no longer that row; if the row has arrived \
             since, drop this reject",
            place.path.display(),
            place.line
        );
        if reader.line_sum(place.line) != place.own {
            batch.rewritten = Some(reader.path.display().to_string());
        }
        Ok(())
    }
}
