//! Taking one level of escapes off a text, be they of JSON, a URL or HTML.

/// A text with one level less, which can tell where each of its bytes came from.
pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// The end of each escape, here and in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// It is `None` if `text` has no escape.
    pub fn of(text: &[u8]) -> Option<Self> {
        let (mut bytes, mut ends, mut done) = (Vec::new(), Vec::new(), 0);
        for at in memchr::memchr3_iter(b'\\', b'%', b'&', text) {
            if at < done {
                continue;
            }
            let rest = &text[at + 1..];
            let Some((escape, length)) = (match text[at] {
                b'%' => number(rest.get(..2), 16).map(|byte| (Escape::Byte(byte as u8), 2)),
                b'&' => after_ampersand(rest),
                _ => after_backslash(rest),
            }) else {
                continue;
            };
            bytes.extend(&text[done..at]);
            match escape {
                Escape::Byte(byte) => bytes.push(byte),
                Escape::Character(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
            done = at + 1 + length;
            ends.push((bytes.len(), done));
        }
        if ends.is_empty() {
            return None;
        }
        bytes.extend(&text[done..]);
        Some(Self { bytes, ends })
    }

    pub fn original_offset(&self, offset: usize) -> usize {
        let passed = self.ends.partition_point(|&(end, _)| end <= offset);
        let (here, original) = self.ends[..passed].last().copied().unwrap_or_default();
        original + offset - here
    }
}

enum Escape {
    Byte(u8),
    Character(char),
}

fn after_backslash(rest: &[u8]) -> Option<(Escape, usize)> {
    let byte = match *rest.first()? {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 8,
        b'f' => 12,
        byte @ (b'"' | b'\'' | b'/' | b'\\') => byte,
        b'u' => {
            let unit_at = |at: usize| number(rest.get(at..at + 4), 16).map(|unit| unit as u16);
            let units = [unit_at(1)?, unit_at(7).unwrap_or(0)];
            let character = char::decode_utf16(units).next()?.ok()?;
            return Some((Escape::Character(character), 6 * character.len_utf16() - 1));
        }
        _ => return None,
    };
    Some((Escape::Byte(byte), 1))
}

fn after_ampersand(rest: &[u8]) -> Option<(Escape, usize)> {
    let end = rest.iter().take(10).position(|&byte| byte == b';')?;
    let character = match &rest[..end] {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(Some(digits), 16)?)?,
        [b'#', digits @ ..] => char::from_u32(number(Some(digits), 10)?)?,
        _ => return None,
    };
    Some((Escape::Character(character), end + 1))
}

fn number(digits: Option<&[u8]>, radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits?).ok()?, radix).ok()
}
