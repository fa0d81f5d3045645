//! Varints, checksums and compression.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// LZ4 cannot expand by more.
const MOST_EXPANSION: usize = 256;

#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn take_varint(input: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

pub fn take_length(input: &mut &[u8]) -> Option<usize> {
    take_varint(input)?.try_into().ok()
}

#[inline]
pub fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline]
pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

pub fn take_array<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

pub fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub fn take_sized<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_length(input)?;
    input.split_off(..length)
}

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    lz4_flex::block::compress_prepend_size(bytes)
}

pub fn decompress(mut bytes: &[u8]) -> Option<Vec<u8>> {
    let length = u32::from_le_bytes(take_array(&mut bytes)?) as usize;
    (length / MOST_EXPANSION <= bytes.len())
        .then(|| lz4_flex::block::decompress(bytes, length).ok())?
}

pub fn serialize(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("every stored type has a known length")
}

/// The length of a parcel's header: the length and CRC-32 of what follows.
pub const PARCEL_HEADER: usize = 8;

/// `value`, compressed and checksummed.
pub fn wrap(value: &impl Serialize) -> Vec<u8> {
    let body = compress(&serialize(value));
    [&(body.len() as u32).to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body[..]].concat()
}

/// Ignores whatever follows the parcel.
pub fn unwrap<T: DeserializeOwned>(mut parcel: &[u8]) -> Option<T> {
    let length = u32::from_le_bytes(take_array(&mut parcel)?) as usize;
    let checksum = u32::from_le_bytes(take_array(&mut parcel)?);
    let body = parcel.get(..length).filter(|body| crc32fast::hash(body) == checksum)?;
    postcard::from_bytes(&decompress(body)?).ok()
}
