//! A commit is stored as one or more sled values, each a frame with its own checksum.
//!
//! Recovery looks for frames in sled's log instead of opening it. Opening writes, which a full disk
//! refuses, and it erases everything after the first damaged byte.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::codec::bytes::take_array;

const MAGIC: [u8; 4] = *b"\xf5MRc";
/// The magic; the checksum of the rest; the commit's number; this part's number, the count of
/// parts, and this part's length.
pub const HEADER: usize = 24;
/// Larger values would go to files of their own, which sled never syncs.
pub const LARGEST_PART: usize = 56 * 1024;

fn checksum(salt: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(salt);
    hasher.update(bytes);
    hasher.finalize()
}

pub fn split(salt: u32, commit: u32, payload: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let parts = payload.len().div_ceil(LARGEST_PART) as u32;
    (0..).zip(payload.chunks(LARGEST_PART)).map(move |(part, bytes)| {
        let numbers = [0, commit, part, parts, bytes.len() as u32].map(u32::to_le_bytes);
        let mut frame = [&MAGIC, numbers.as_flattened(), bytes].concat();
        let checksum = checksum(salt, &frame[8..]);
        frame[4..8].copy_from_slice(&checksum.to_le_bytes());
        frame
    })
}

/// The payload of each commit of which `log` holds every part, in order, and where its frames lie.
pub fn salvage(salt: u32, log: &[u8]) -> impl Iterator<Item = (Vec<u8>, Range<usize>)> {
    let (mut commits, mut at) = (BTreeMap::new(), 0);
    while let Some(skipped) = log[at..].windows(MAGIC.len()).position(|bytes| bytes == MAGIC) {
        let start = at + skipped;
        at = start + MAGIC.len();
        if let Some(([commit, part, parts], bytes)) = parse(salt, &log[at..]) {
            at = start + HEADER + bytes.len();
            let (_, found, place) =
                commits.entry(commit).or_insert((parts, BTreeMap::new(), start..at));
            found.insert(part, bytes);
            place.end = at;
        }
    }
    let whole = commits.into_values().filter(|(parts, found, _)| found.len() == *parts as usize);
    whole.map(|(_, found, place)| (Vec::from_iter(found.into_values()).concat(), place))
}

fn parse(salt: u32, frame: &[u8]) -> Option<([u32; 3], &[u8])> {
    let mut rest = frame;
    let mut number = || take_array(&mut rest).map(u32::from_le_bytes);
    let (expected, numbers, length) = (number()?, [number()?, number()?, number()?], number()?);
    let bytes = rest.get(..length as usize)?;
    let checked = &frame[4..HEADER - MAGIC.len() + bytes.len()];
    (checksum(salt, checked) == expected).then_some((numbers, bytes))
}
