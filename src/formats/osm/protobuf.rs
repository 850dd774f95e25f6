//! The Protocol Buffers wire format, read in place.

use super::element::damaged;
use crate::error::Result;

/// The bytes not yet read, of a message or of a packed list.
#[derive(Clone, Copy, Default)]
pub struct Wire<'a>(pub &'a [u8]);

pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

impl<'a> Wire<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for (at, byte) in self.0.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * at);
            if byte & 0x80 == 0 {
                self.0 = &self.0[at + 1..];
                return Ok(number);
            }
        }
        Err(damaged("a number is missing or has no end"))
    }

    /// Adds the next signed difference to `sum`.
    #[inline]
    pub fn advance(&mut self, sum: &mut i64) -> Result<i64> {
        *sum = sum.wrapping_add(signed(self.number()?));
        Ok(*sum)
    }

    pub fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(length).ok().and_then(|length| self.0.split_off(..length));
        taken.ok_or_else(|| damaged("a part is longer than what holds it"))
    }

    /// The next field's number and value.
    #[inline]
    pub fn field(&mut self) -> Result<Option<(u64, Value<'a>)>> {
        if self.is_empty() {
            return Ok(None);
        }
        let key = self.number()?;
        let length = match key & 7 {
            0 => return Ok(Some((key >> 3, Value::Number(self.number()?)))),
            1 => 8,
            2 => self.number()?,
            5 => 4,
            _ => return Err(damaged("a field is of no known type")),
        };
        Ok(Some((key >> 3, Value::Bytes(self.take(length)?))))
    }
}

pub fn signed(zigzag: u64) -> i64 {
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}
