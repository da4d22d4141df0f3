//! The bytes of each field of a stored [`Demand`](super::Demand). They are few, because `kubectl get -o yaml` shows them.

use super::{
    stored::{DAMAGED, Stored},
    whole,
};
use crate::Time;

const LONGEST_LIST: usize = 128;

/// How exactly the cells of a table are kept.
#[derive(Clone, Copy)]
pub(super) enum Precision {
    /// Two cells to a byte.
    Rough = 4,
    Fine = 8,
}

impl Precision {
    fn top(self) -> u8 {
        u8::MAX >> (8 - self as u8)
    }

    fn cells_in_a_byte(self) -> usize {
        8 / self as usize
    }

    /// The steps grow with the square root of a count, as its random error does.
    fn amount(self, step: u8, largest: f64) -> f64 {
        largest * (f64::from(step) / f64::from(self.top())).powi(2)
    }
}

#[derive(Default)]
pub(super) struct Writer {
    bytes: Vec<u8>,
    last_time: i64,
}

impl Writer {
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// As LEB128.
    fn integer(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes.push(value.to_le_bytes()[0] | 0x80);
            value >>= 7;
        }
        self.bytes.push(value.to_le_bytes()[0]);
    }

    /// As its distance from the last time, with the sign in the lowest bit.
    pub fn time(&mut self, time: i64) {
        let step = time - std::mem::replace(&mut self.last_time, time);
        self.integer(step.unsigned_abs() << 1 | u64::from(step < 0));
    }

    pub fn count(&mut self, count: u32) {
        self.integer(count.into());
    }

    #[expect(clippy::cast_possible_truncation, reason = "seven digits are plenty for an estimate")]
    pub fn amounts<'a>(&mut self, amounts: impl IntoIterator<Item = &'a f64>) {
        self.bytes.extend(amounts.into_iter().flat_map(|amount| (*amount as f32).to_le_bytes()));
    }

    /// Leaves out the empty cells at both ends. What rounding takes from one cell goes to the next, so that sums hold.
    pub fn table(&mut self, cells: &[f64], precision: Precision) {
        let largest = cells.iter().copied().fold(0.0, f64::max);
        let mut owed = 0.0_f64;
        let mut step_of = |cell: &f64| {
            owed += cell;
            // A small peak must not vanish to make up for a large one that was rounded up.
            let exact = f64::from(precision.top()) * (owed.max(cell / 2.0) / largest).sqrt();
            let step = u8::try_from(whole(exact + 0.5)).unwrap_or(u8::MAX).min(precision.top());
            let step = if *cell > 0.0 { step } else { 0 };
            owed -= precision.amount(step, largest);
            step
        };
        let steps: Vec<u8> = cells.iter().map(&mut step_of).collect();
        let first = steps.iter().position(|step| *step > 0).unwrap_or(0);
        let end = steps.iter().rposition(|step| *step > 0).map_or(0, |last| last + 1);
        self.amounts([&largest]);
        self.integer(first as u64);
        self.integer((end - first) as u64);
        for pair in steps[first..end].chunks(precision.cells_in_a_byte()) {
            self.bytes.push(pair[0] | pair.get(1).map_or(0, |second| second << 4));
        }
    }

    /// Of a list that is too long, only the end is kept.
    pub fn list<T>(&mut self, items: impl ExactSizeIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        let dropped = items.len().saturating_sub(LONGEST_LIST);
        self.integer((items.len() - dropped) as u64);
        for item in items.skip(dropped) {
            write(self, item);
        }
    }
}

pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    /// Each time has eight bytes, and each count and cell has four.
    is_wide: bool,
    last_time: i64,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], is_wide: bool) -> Self {
        Self { bytes, is_wide, last_time: 0 }
    }

    pub fn is_at_end(&self) -> bool {
        self.bytes.is_empty()
    }

    fn bytes<const N: usize>(&mut self) -> Stored<[u8; N]> {
        let (first, rest) = self.bytes.split_first_chunk().ok_or(DAMAGED)?;
        self.bytes = rest;
        Ok(*first)
    }

    fn integer(&mut self) -> Stored<i64> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let [byte] = self.bytes()?;
            value |= i64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(DAMAGED)
    }

    pub fn time(&mut self) -> Stored<i64> {
        self.last_time = if self.is_wide {
            i64::from_le_bytes(self.bytes()?)
        } else {
            let step = self.integer()?;
            self.last_time + if step & 1 == 0 { step >> 1 } else { -(step >> 1) }
        };
        Time::from_timestamp(self.last_time, 0).map(|_| self.last_time).ok_or(DAMAGED)
    }

    pub fn count(&mut self) -> Stored<u32> {
        if self.is_wide {
            self.bytes().map(u32::from_le_bytes)
        } else {
            self.integer()?.try_into().map_err(|_| DAMAGED)
        }
    }

    pub fn number(&mut self) -> Stored<f64> {
        Some(f64::from(f32::from_le_bytes(self.bytes()?))).filter(|number| number.is_finite()).ok_or(DAMAGED)
    }

    /// Fills each with a number that is not negative.
    pub fn amounts<'n>(&mut self, amounts: impl IntoIterator<Item = &'n mut f64>) -> Stored<()> {
        for amount in amounts {
            *amount = Some(self.number()?).filter(|number| *number >= 0.0).ok_or(DAMAGED)?;
        }
        Ok(())
    }

    /// Fills cells that are all zero.
    pub fn table(&mut self, cells: &mut [f64], precision: Precision) -> Stored<()> {
        if self.is_wide {
            return self.amounts(cells);
        }
        let mut largest = 0.0;
        self.amounts([&mut largest])?;
        let (first, length) = (self.count()? as usize, self.count()? as usize);
        let stored = cells.get_mut(first..).and_then(|rest| rest.get_mut(..length)).ok_or(DAMAGED)?;
        for pair in stored.chunks_mut(precision.cells_in_a_byte()) {
            let [byte] = self.bytes()?;
            for (cell, step) in pair.iter_mut().zip([byte & precision.top(), byte >> 4]) {
                *cell = precision.amount(step, largest);
            }
        }
        Ok(())
    }

    pub fn list<T, List: FromIterator<T>>(&mut self, read: impl Fn(&mut Self) -> Stored<T>) -> Stored<List> {
        (0..self.count()?).map(|_| read(self)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_peak_survives_the_rounding_of_large_ones() {
        let (mut out, mut read) = (Writer::default(), [0.0; 5]);
        out.table(&[100.0, 94.0, 0.0, 0.0, 5.0], Precision::Rough);
        Reader::new(&out.into_bytes(), false).table(&mut read, Precision::Rough).unwrap();
        assert!(read[4] > 1.5 && (read.iter().sum::<f64>() - 199.0).abs() < 5.0, "{read:?}");
    }
}
