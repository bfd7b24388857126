//! The text that the tokenizer reads. Its own reader is fast only in a build that unrolls loops.

use std::convert::Infallible;

use html5gum::Reader;
use wide::u8x16;

/// A bit of its own for each byte that the tokenizer often looks for. All others share the lowest.
static CLASSES: [u16; 256] = {
    let (mut classes, bytes) = ([1; 256], b"\0\t\n\x0c\r \"&'-/<=>`");
    let mut index = 0;
    while index < bytes.len() {
        classes[bytes[index] as usize] = 2 << index;
        index += 1;
    }
    classes
};

/// A text or a quoted value ends at no more bytes than this. Names have more, and are short.
const FEW_STOPS: usize = 4;

pub struct Input<'a>(pub &'a [u8]);

impl Reader for Input<'_> {
    type Error = Infallible;

    #[inline(always)]
    fn read_byte(&mut self) -> Result<Option<u8>, Infallible> {
        Ok(self.0.split_off_first().copied())
    }

    fn try_read_string(&mut self, wanted: &[u8], is_exact: bool) -> Result<bool, Infallible> {
        let Some((start, rest)) = self.0.split_at_checked(wanted.len()) else { return Ok(false) };
        let fits =
            if is_exact { start.iter().eq(wanted) } else { start.eq_ignore_ascii_case(wanted) };
        if fits {
            self.0 = rest;
        }
        Ok(fits)
    }

    /// One byte, or a run that has none of `stops`.
    #[inline(always)]
    fn read_until<'b>(
        &'b mut self,
        stops: &[u8],
        _: &'b mut [u8; 4],
    ) -> Result<Option<&'b [u8]>, Infallible> {
        // A NUL is a token of its own, even in CDATA, where the tokenizer does not look for it.
        let mut classes = CLASSES[0];
        for stop in stops {
            classes |= CLASSES[usize::from(*stop)];
        }
        let is_plain = |byte: &u8| CLASSES[usize::from(*byte)] & classes == 0;
        let mut length = 0;
        if stops.len() <= FEW_STOPS && self.0.first().is_some_and(is_plain) {
            while let Some(chunk) = self.0[length..].first_chunk() {
                let chunk = u8x16::from_array(*chunk);
                let mut found = chunk.simd_eq(u8x16::splat(0));
                for stop in stops {
                    found |= chunk.simd_eq(u8x16::splat(*stop));
                }
                match found.to_bitmask() {
                    0 => length += 16,
                    bits => return Ok(self.0.split_off(..length + bits.trailing_zeros() as usize)),
                }
            }
        }
        while self.0.get(length).is_some_and(is_plain) {
            length += 1;
        }
        Ok(self.0.split_off(..length.max(1)))
    }
}
