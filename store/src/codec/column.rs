//! The cells that the rows of a block have in one place, compressed.
//!
//! Process values move little from one reading to the next, so numbers are kept as steps of the
//! fewest bits that hold them all. That takes a few nanoseconds a value, and has no cost of setting
//! up, which matters in columns this short.

use millrace_model::Value;

use super::bytes::{
    compress, decompress, put_sized, put_varint, take_length, take_sized, take_varint, unzigzag,
    zigzag,
};
use super::cell::{self, Cell, Number};

/// A column starts with one of these, or with the tag of the numbers that it packs.
const CONSTANT: u8 = 0;
const PLAIN: u8 = 1;
/// In a packed column's width: each number is relative to the one before.
const STEPPED: u8 = 0x80;
/// Bytes that must follow a block in memory, so that any number is read with one load.
pub const PADDING: usize = 16;

/// Holds buffers from one column to the next.
#[derive(Default)]
pub struct ColumnWriter<'a> {
    cells: Vec<(&'a [u8], Option<Number>)>,
    numbers: Vec<i64>,
    scratch: Vec<u8>,
}

impl<'a> ColumnWriter<'a> {
    /// Takes the next cell from each of `rows`.
    pub fn write(&mut self, rows: &mut [&'a [u8]], out: &mut Vec<u8>) -> Option<()> {
        self.cells.clear();
        for row in rows {
            let before = *row;
            let number = match cell::skim(row)? {
                Cell::Number(number) => Some(number),
                Cell::Other { .. } => None,
            };
            self.cells.push((&before[..before.len() - row.len()], number));
        }
        let (first, _) = *self.cells.first()?;
        self.scratch.clear();
        if self.cells.iter().all(|(bytes, _)| *bytes == first) {
            out.push(CONSTANT);
            out.extend_from_slice(first);
        } else if let Some(model) = self.commonest_number() {
            self.pack(model, out);
        } else {
            self.cells.iter().for_each(|(bytes, _)| self.scratch.extend_from_slice(bytes));
            out.push(PLAIN);
            out.extend_from_slice(&compress(&self.scratch));
        }
        Some(())
    }

    /// The first number, if most cells are of its type.
    fn commonest_number(&self) -> Option<Number> {
        let numbers = || self.cells.iter().filter_map(|(_, number)| *number);
        let first = numbers().next()?;
        let alike = numbers().filter(|number| number.tag == first.tag).count();
        (alike * 2 > self.cells.len()).then_some(first)
    }

    fn pack(&mut self, first: Number, out: &mut Vec<u8>) {
        self.numbers.clear();
        let mut latest = first.bits;
        for (row, (bytes, number)) in self.cells.iter().enumerate() {
            match number {
                Some(number) if number.tag == first.tag => latest = number.bits,
                _ => {
                    put_varint(&mut self.scratch, row as u64);
                    self.scratch.extend_from_slice(bytes);
                }
            }
            self.numbers.push(latest);
        }
        let steps = || self.numbers.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        let (least, width) = spread(self.numbers.iter().copied());
        let (least_step, step_width) = spread(steps());
        out.push(first.tag);
        if step_width < width {
            out.push(step_width | STEPPED);
            put_varint(out, zigzag(least_step));
            put_varint(out, zigzag(first.bits.wrapping_sub(least_step)));
            put_sized(out, &self.scratch);
            put_bits(out, [least_step].into_iter().chain(steps()), least_step, step_width);
        } else {
            out.push(width);
            put_varint(out, zigzag(least));
            put_sized(out, &self.scratch);
            put_bits(out, self.numbers.iter().copied(), least, width);
        }
    }
}

/// The least number, and the bits needed for the distance from it to the greatest.
fn spread(numbers: impl Iterator<Item = i64>) -> (i64, u8) {
    let (least, most) = numbers
        .fold((i64::MAX, i64::MIN), |(least, most), number| (least.min(number), most.max(number)));
    (least, most.abs_diff(least).bit_width() as u8)
}

fn put_bits(out: &mut Vec<u8>, numbers: impl Iterator<Item = i64>, least: i64, width: u8) {
    let (mut waiting, mut count) = (0_u128, 0);
    for number in numbers {
        waiting |= u128::from(number.wrapping_sub(least) as u64) << count;
        count += width;
        if count >= 64 {
            out.extend_from_slice(&(waiting as u64).to_le_bytes());
            waiting >>= 64;
            count -= 64;
        }
    }
    out.extend_from_slice(&waiting.to_le_bytes()[..count.div_ceil(8).into()]);
}

/// Yields a column's values one by one. Small, since one is open for each tag of each device.
/// Offsets are into the block's bytes.
pub enum ColumnReader {
    Constant(Value),
    Plain { offset: u32 },
    Packed(Packed),
}

pub struct Packed {
    tag: u8,
    width: u8,
    stepped: bool,
    least: i64,
    previous: i64,
    /// Cells of another type, each after its row number. They end where the bits start.
    exceptions: u32,
    bits: u32,
}

impl ColumnReader {
    /// `column` starts at `offset` of a block of `length` bytes. Cells that have to be decompressed
    /// go to `unpacked`, which the caller appends to the block.
    pub fn new(
        column: &[u8],
        offset: usize,
        length: usize,
        unpacked: &mut Vec<u8>,
    ) -> Option<Self> {
        let (&tag, mut rest) = column.split_first()?;
        Some(match tag {
            CONSTANT => Self::Constant(cell::take(&mut rest)?),
            PLAIN => {
                let offset = (length + unpacked.len()).try_into().ok()?;
                unpacked.append(&mut decompress(rest)?);
                Self::Plain { offset }
            }
            _ => {
                let flags = *rest.split_off_first()?;
                let (stepped, width) = (flags & STEPPED != 0, flags & !STEPPED);
                let least = unzigzag(take_varint(&mut rest)?);
                let previous = if stepped { unzigzag(take_varint(&mut rest)?) } else { 0 };
                let exceptions = take_sized(&mut rest)?.len() as u32;
                let bits = (offset + column.len() - rest.len()).try_into().ok()?;
                let exceptions = bits - exceptions;
                let packed = Packed { tag, width, stepped, least, previous, exceptions, bits };
                (width <= 64).then_some(Self::Packed(packed))?
            }
        })
    }

    /// Rows must be asked for in order, with none left out.
    #[inline]
    pub fn next(&mut self, block: &[u8], row: usize) -> Option<Value> {
        match self {
            Self::Constant(value) => Some(value.clone()),
            Self::Plain { offset } => {
                let mut rest = block.get(*offset as usize..)?;
                let value = cell::take(&mut rest);
                *offset = (block.len() - rest.len()) as u32;
                value
            }
            Self::Packed(packed) => packed.next(block, row),
        }
    }

    /// For positions and envelopes, which are most of what a query of a few tags reads.
    #[inline]
    pub fn next_unsigned(&mut self, block: &[u8], row: usize) -> Option<u64> {
        match self {
            Self::Constant(value) => cell::unsigned(value),
            Self::Packed(packed) if packed.tag == cell::UINT && !packed.has_exceptions() => {
                Some(packed.next_bits(block, row)? as u64)
            }
            _ => cell::unsigned(&self.next(block, row)?),
        }
    }
}

impl Packed {
    fn has_exceptions(&self) -> bool {
        self.exceptions < self.bits
    }

    #[inline]
    fn next_bits(&mut self, block: &[u8], row: usize) -> Option<i64> {
        let bit = row * usize::from(self.width);
        let word = u128::from_le_bytes(*block.get(self.bits as usize + bit / 8..)?.first_chunk()?);
        let distance = (word >> (bit % 8)) & ((1 << self.width) - 1);
        let bits = self.previous.wrapping_add(self.least).wrapping_add(distance as i64);
        if self.stepped {
            self.previous = bits;
        }
        Some(bits)
    }

    #[inline]
    fn next(&mut self, block: &[u8], row: usize) -> Option<Value> {
        let bits = self.next_bits(block, row)?;
        if self.has_exceptions() {
            let mut rest = &block[self.exceptions as usize..self.bits as usize];
            if take_length(&mut rest)? == row {
                let value = cell::take(&mut rest);
                self.exceptions = self.bits - rest.len() as u32;
                return value;
            }
        }
        Number { tag: self.tag, bits }.to_value()
    }
}
