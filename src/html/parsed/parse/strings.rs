//! The texts and names of tokens, made with as little copying and hashing as may be.

use std::mem;
use std::ops::Range;

use html5ever::LocalName;
use html5ever::tendril::StrTendril;

/// A tendril holds this many bytes in itself. Copying them is quicker than slicing another tendril.
const INLINE_LENGTH: usize = 8;

/// Text that arrives in pieces. While they follow each other in the source, nothing is copied.
#[derive(Default)]
pub struct Pieces {
    in_source: Range<usize>,
    copied: Vec<u8>,
}

impl Pieces {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.in_source.is_empty() && self.copied.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, piece: &[u8], source: &str) {
        let start = piece.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
        if start < source.len() && self.is_empty() {
            self.in_source = start..start + piece.len();
        } else {
            self.push_more(piece, start, source);
        }
    }

    #[inline(never)]
    fn push_more(&mut self, piece: &[u8], start: usize, source: &str) {
        if start == self.in_source.end && start < source.len() && self.copied.is_empty() {
            self.in_source.end += piece.len();
        } else {
            self.copied.extend_from_slice(&source.as_bytes()[mem::take(&mut self.in_source)]);
            self.copied.extend_from_slice(piece);
        }
    }

    /// `source_text` is the same as `source`.
    #[inline(always)]
    pub fn take(&mut self, source: &StrTendril, source_text: &str) -> StrTendril {
        if self.copied.is_empty() {
            let range = mem::take(&mut self.in_source);
            if range.len() <= INLINE_LENGTH {
                return StrTendril::from_slice(&source_text[range]);
            }
            return source.subtendril(range.start as u32, range.len() as u32);
        }
        self.take_copied()
    }

    #[inline(never)]
    fn take_copied(&mut self) -> StrTendril {
        let text =
            StrTendril::try_from_byte_slice(&self.copied).expect("the pieces are whole characters");
        self.copied.clear();
        text
    }
}

/// The atoms of the names that were seen last. A page has few names, and has them many times.
pub struct Names {
    /// Each has a name of up to 15 bytes as it was written, and its length in the 16th.
    keys: [u128; 256],
    atoms: [Option<LocalName>; 256],
}

impl Default for Names {
    fn default() -> Self {
        Self { keys: [0; 256], atoms: [const { None }; 256] }
    }
}

impl Names {
    /// The name of a tag or an attribute that is written at `range`.
    #[inline(always)]
    pub fn atom(&mut self, source: &str, range: Range<usize>) -> LocalName {
        let (length, onward) = (range.len(), &source.as_bytes()[range.start..]);
        let Some(bytes) = onward.first_chunk().filter(|_| length < 16) else {
            return new_atom(&source[range]);
        };
        let key = u128::from_le_bytes(*bytes) & ((1 << (8 * length)) - 1) | (length as u128) << 120;
        let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let place = (hash >> 56) as usize;
        match &mut self.atoms[place] {
            Some(known) if self.keys[place] == key => known.clone(),
            other => {
                self.keys[place] = key;
                other.insert(new_atom(&source[range])).clone()
            }
        }
    }
}

#[inline(never)]
fn new_atom(written: &str) -> LocalName {
    if written.bytes().any(|byte| byte == 0 || byte.is_ascii_uppercase()) {
        return written.to_ascii_lowercase().replace('\0', "\u{fffd}").into();
    }
    written.into()
}
