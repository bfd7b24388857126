//! Replies as servers send them, rewritten into the strict form that ureq reads.
//!
//! Only what has one plain meaning is mended. A reply that is cut short stays cut short.

use std::io::{self, BufRead, BufReader, Read};

use ureq::http::HeaderName;

const BUFFER_SIZE: usize = 16 * 1024;
const MAX_CHUNK_LINE: usize = 64 * 1024;

#[derive(Clone, Copy)]
enum Next {
    Head,
    ChunkSize,
    /// This many bytes of a chunk.
    ChunkData(u64),
    ChunkEnd,
    Trailer,
    /// Bytes that pass as they are, until the next reply.
    Rest,
}

pub struct TidyReplies<R> {
    input: BufReader<R>,
    max_head: usize,
    next: Next,
    /// The head or line that was read last, as it came.
    raw: Vec<u8>,
    /// The same, mended; and how much of that has been handed on.
    mended: Vec<u8>,
    handed_on: usize,
}

impl<R: Read> TidyReplies<R> {
    pub fn new(input: R, max_head: usize) -> Self {
        let input = BufReader::with_capacity(BUFFER_SIZE, input);
        Self { input, max_head, next: Next::Head, raw: vec![], mended: vec![], handed_on: 0 }
    }

    pub fn get_mut(&mut self) -> &mut R {
        self.input.get_mut()
    }

    pub fn expect_reply(&mut self) {
        self.next = Next::Head;
        self.raw.clear();
    }

    /// Whether any byte of the expected reply has come.
    pub fn has_begun(&self) -> bool {
        !self.raw.is_empty() || !matches!(self.next, Next::Head)
    }

    pub fn has_unread_bytes(&self) -> bool {
        self.handed_on < self.mended.len() || !self.input.buffer().is_empty()
    }

    /// Adds a line to `raw`. False if the input ended first, or `raw` grew past `limit`.
    fn read_line(&mut self, limit: usize) -> io::Result<bool> {
        let room = limit.saturating_add(1).saturating_sub(self.raw.len());
        let amount = (&mut self.input).take(room as u64).read_until(b'\n', &mut self.raw)?;
        Ok(amount > 0 && self.raw.ends_with(b"\n") && self.raw.len() <= limit)
    }

    /// Hands on what was read as it is, for ureq to refuse.
    fn give_up(&mut self) -> Next {
        self.mended.extend(&self.raw);
        Next::Rest
    }

    fn read_head(&mut self) -> io::Result<Next> {
        loop {
            if !self.read_line(self.max_head)? {
                return Ok(self.give_up());
            }
            // Blank lines may come first.
            let head = self.raw.trim_ascii_start();
            if head.ends_with(b"\n\r\n") || head.ends_with(b"\n\n") {
                return Ok(mend_head(head, &mut self.mended));
            }
            if !head.is_empty() && !head.starts_with(b"HTTP/") {
                return Ok(self.give_up());
            }
        }
    }

    fn read_chunk_line(&mut self) -> io::Result<Next> {
        if !self.read_line(MAX_CHUNK_LINE)? {
            return Ok(self.give_up());
        }
        let line = self.raw.trim_ascii();
        Ok(match self.next {
            Next::ChunkSize => match chunk_size(line) {
                Some(size) => {
                    self.mended.extend(format!("{size:x}\r\n").bytes());
                    if size == 0 { Next::Trailer } else { Next::ChunkData(size) }
                }
                None => self.give_up(),
            },
            Next::Trailer if !line.is_empty() => Next::Trailer,
            _ if !line.is_empty() => self.give_up(),
            next => {
                self.mended.extend(b"\r\n");
                if matches!(next, Next::Trailer) { Next::Rest } else { Next::ChunkSize }
            }
        })
    }
}

impl<R: Read> Read for TidyReplies<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.handed_on == self.mended.len() {
            self.mended.clear();
            self.handed_on = 0;
            self.raw.clear();
            self.next = match self.next {
                Next::Rest => return self.input.read(buffer),
                Next::ChunkData(0) => Next::ChunkEnd,
                Next::ChunkData(left) => {
                    let amount = (&mut self.input).take(left).read(buffer)?;
                    self.next = Next::ChunkData(left - amount as u64);
                    return Ok(amount);
                }
                Next::Head => match self.read_head()? {
                    _ if self.raw.is_empty() => return Ok(0),
                    next => next,
                },
                Next::ChunkSize | Next::ChunkEnd | Next::Trailer => self.read_chunk_line()?,
            };
        }
        let amount = (&self.mended[self.handed_on..]).read(buffer)?;
        self.handed_on += amount;
        Ok(amount)
    }
}

/// The size in a line such as `1a;name=value`.
fn chunk_size(line: &[u8]) -> Option<u64> {
    let digits = line.split(|&byte| byte == b';').next()?.trim_ascii();
    if !digits.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Writes a whole head in the strict form, and says what follows it.
fn mend_head(head: &[u8], out: &mut Vec<u8>) -> Next {
    let mut lines = head.trim_ascii_end().split(|&byte| byte == b'\n').peekable();
    let status_line = lines.next().unwrap_or_default();
    // The reason phrase is left out: nothing reads it, and it may hold any byte.
    let mut words = status_line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let (version, status) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    for piece in [version, b" ", status, b" \r\n"] {
        out.extend(piece);
    }
    let mut is_chunked = false;
    while let Some(line) = lines.next() {
        // Like a browser, pass over a line that is not a header.
        let Some(colon) = memchr::memchr(b':', line) else { continue };
        let name = line[..colon].trim_ascii();
        let line_start = out.len();
        out.extend(name);
        out.push(b':');
        let value_start = out.len();
        push_value(out, &line[colon + 1..]);
        while let Some(folded) = lines.next_if(|line| matches!(line, [b' ' | b'\t', ..])) {
            out.push(b' ');
            push_value(out, folded);
        }
        let mut is_kept = is_token(name);
        if name.eq_ignore_ascii_case(b"transfer-encoding") {
            let value = out[value_start..].trim_ascii();
            let says_chunked = value.eq_ignore_ascii_case(b"chunked");
            let is_repeated = says_chunked && is_chunked;
            is_kept = !is_repeated && !value.eq_ignore_ascii_case(b"identity");
            is_chunked |= says_chunked;
        }
        if is_kept {
            out.extend(b"\r\n");
        } else {
            out.truncate(line_start);
        }
    }
    out.extend(b"\r\n");
    match status {
        b"101" => Next::Rest,
        [b'1', ..] => Next::Head,
        _ if is_chunked => Next::ChunkSize,
        _ => Next::Rest,
    }
}

fn is_token(name: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    !name.is_empty() && (name.iter().all(is_plain) || HeaderName::from_bytes(name).is_ok())
}

/// A control byte becomes U+FFFD, as any other byte that is not text does when it is read.
fn push_value(out: &mut Vec<u8>, value: &[u8]) {
    for &byte in value.trim_ascii() {
        if byte.is_ascii_control() && byte != b'\t' {
            out.extend("\u{fffd}".bytes());
        } else {
            out.push(byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNTIDY: &[u8] =
        b"\r\nHTTP/1.1 103 Hints\r\n\r\nHTTP/1.1  200 \x01\nA : 1\r\n\t2\r\nnoise\r\n\
        B C: 3\r\nD: \x00\r\nTransfer-Encoding:\r\n Chunked\r\n\r\n\
        0003 ;a=\"b\"\n\n\r\n\nA\r\n0123456789\r\n0;last\r\nSum: 1\r\n\r\n";
    const TIDY: &str = "HTTP/1.1 103 \r\n\r\nHTTP/1.1 200 \r\nA:1 2\r\nD:\u{fffd}\r\n\
        Transfer-Encoding: Chunked\r\n\r\n3\r\n\n\r\n\r\na\r\n0123456789\r\n0\r\n\r\n";

    fn tidy(input: impl Read) -> String {
        io::read_to_string(TidyReplies::new(input, 1000)).unwrap()
    }

    #[test]
    fn a_reply_reads_the_same_wherever_its_packets_end() {
        for split in 0..=UNTIDY.len() {
            assert_eq!(tidy(UNTIDY[..split].chain(&UNTIDY[split..])), TIDY, "{split}");
        }
    }

    #[test]
    fn a_cut_reply_never_gains_an_end() {
        for length in 0..UNTIDY.len() {
            assert!(!tidy(&UNTIDY[..length]).ends_with("\r\n0\r\n\r\n"), "{length}");
        }
    }
}
