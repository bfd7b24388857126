//! From the bytes of a connection to whole requests, within the limits. It never waits: it is given
//! bytes as they come, and says when it needs more.

use std::iter;
use std::mem::{self, MaybeUninit};

use httparse::Status;

use super::exchange::{Head, Refusal, Request};
use crate::limits::MIB;

const MAX_BODY_SIZE: usize = 16 * MIB;
/// For a request's line and headers, for its trailers, and for the line before a chunk.
const MAX_HEAD_SIZE: usize = 64 * 1024;
const MAX_HEADERS: usize = 256;
/// How much is kept of the first line of a request that cannot be read.
const MAX_REFUSED_LINE: usize = 1024;

pub struct Message {
    head: Head,
    body: Vec<u8>,
    pub is_old_protocol: bool,
    pub keeps_alive: bool,
}

impl Message {
    pub fn request(&self) -> Request<'_> {
        self.head.request(&self.body)
    }

    pub fn is_head(&self) -> bool {
        self.head.method() == "HEAD"
    }
}

pub enum Progress {
    Request(Message),
    /// The client waits for a `100 Continue` before it sends the body.
    ExpectsContinue,
    NeedsBytes,
}

#[derive(Default)]
pub struct Incoming {
    buffer: Vec<u8>,
    /// How much of the buffer has been read.
    used: usize,
    /// The request whose body is being read, and what comes next in it.
    partial: Option<(Message, Part)>,
}

#[derive(Clone, Copy)]
enum Part {
    Bytes { left: usize, is_chunk: bool },
    ChunkSize,
    ChunkEnd,
    Trailers,
    End,
}

impl Incoming {
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..mem::take(&mut self.used));
        self.buffer.extend_from_slice(bytes);
    }

    pub fn is_empty(&self) -> bool {
        self.used == self.buffer.len()
    }

    /// What is known of the request that [`Self::advance`] has refused: its head, or else the first
    /// two words.
    pub fn refused_head(&self) -> Head {
        if let Some((message, _)) = &self.partial {
            return message.head.clone();
        }
        let bytes = self.buffer[self.used..].trim_ascii_start();
        let mut words = bytes[..bytes.len().min(MAX_REFUSED_LINE)].split(|&byte| byte <= b' ');
        let mut word = || String::from_utf8_lossy(words.next().unwrap_or_default());
        Head::new(&word(), &word(), iter::empty())
    }

    /// After a refusal, there is no telling where the next request starts.
    pub fn advance(&mut self) -> Result<Progress, Refusal> {
        loop {
            let bytes = &self.buffer[self.used..];
            let (length, message, part) = match self.partial.take() {
                Some((message, Part::End)) => return Ok(Progress::Request(message)),
                None if bytes.is_empty() => return Ok(Progress::NeedsBytes),
                None => match read_head(bytes)? {
                    None => return Ok(Progress::NeedsBytes),
                    Some(start) if start.expects_continue => {
                        self.used += start.length;
                        self.partial = Some((start.message, start.part));
                        return Ok(Progress::ExpectsContinue);
                    }
                    Some(start) => (start.length, start.message, start.part),
                },
                Some((mut message, part)) => match read_part(part, bytes, &mut message.body) {
                    Ok(Some((length, next))) => (length, message, next),
                    stopped => {
                        self.partial = Some((message, part));
                        return stopped.map(|_| Progress::NeedsBytes);
                    }
                },
            };
            self.used += length;
            self.partial = Some((message, part));
        }
    }
}

/// A request up to its body.
struct Start {
    length: usize,
    message: Message,
    part: Part,
    expects_continue: bool,
}

fn read_head(bytes: &[u8]) -> Result<Option<Start>, Refusal> {
    let mut headers = [MaybeUninit::uninit(); MAX_HEADERS];
    let mut parsed = httparse::Request::new(&mut []);
    let status = parsed.parse_with_uninit_headers(within_head_limit(bytes), &mut headers);
    let length = match status.map_err(refusal_of)? {
        Status::Complete(length) => length,
        Status::Partial if bytes.len() < MAX_HEAD_SIZE => return Ok(None),
        Status::Partial if parsed.path.is_none() => return Err(too_long(414, "the URL is")),
        Status::Partial => return Err(too_long(431, "the headers are")),
    };
    let headers = &*parsed.headers;
    let is_old_protocol = parsed.version == Some(0);
    let has = |name, word: &str| {
        items(headers, name).any(|item| item.eq_ignore_ascii_case(word.as_bytes()))
    };
    let keeps_alive =
        !has("Connection", "close") && (!is_old_protocol || has("Connection", "keep-alive"));
    let part = first_part(headers)?;
    let expects_continue = !is_old_protocol && has("Expect", "100-continue");
    let (method, target) = (parsed.method.unwrap_or_default(), parsed.path.unwrap_or_default());
    let fields = headers.iter().map(|header| (header.name, String::from_utf8_lossy(header.value)));
    let head = Head::new(method, target, fields);
    let message = Message { head, body: Vec::new(), is_old_protocol, keeps_alive };
    Ok(Some(Start { length, message, part, expects_continue }))
}

/// The items of a header that is a list, from all of its lines.
fn items<'a>(headers: &'a [httparse::Header<'a>], name: &str) -> impl Iterator<Item = &'a [u8]> {
    let lines = headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
    lines.flat_map(|header| header.value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}

/// How the body is delimited, by RFC 9112, section 6.3.
fn first_part(headers: &[httparse::Header<'_>]) -> Result<Part, Refusal> {
    let mut lengths = items(headers, "Content-Length");
    let mut codings = items(headers, "Transfer-Encoding");
    match (lengths.next(), codings.next()) {
        (None, None) => Ok(Part::End),
        (Some(_), Some(_)) => Err(invalid("it has both Content-Length and Transfer-Encoding")),
        (None, Some(only)) if only.eq_ignore_ascii_case(b"chunked") && codings.next().is_none() => {
            Ok(Part::ChunkSize)
        }
        (None, Some(_)) => Err((501, "the only Transfer-Encoding taken is `chunked`".into())),
        (Some(digits), None) => {
            let is_number = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
            if !is_number || lengths.any(|other| other != digits) {
                return Err(invalid("its Content-Length is not one number"));
            }
            match String::from_utf8_lossy(digits).parse() {
                Ok(0) => Ok(Part::End),
                Ok(left @ ..=MAX_BODY_SIZE) => Ok(Part::Bytes { left, is_chunk: false }),
                _ => Err(body_too_large()),
            }
        }
    }
}

/// Gives how many bytes it took and what follows them, or `None` if there are too few.
fn read_part(
    part: Part,
    bytes: &[u8],
    body: &mut Vec<u8>,
) -> Result<Option<(usize, Part)>, Refusal> {
    let bad_chunk = || invalid("a chunk of its body is malformed");
    Ok(match part {
        _ if bytes.is_empty() => None,
        Part::Bytes { left, is_chunk } => {
            let length = left.min(bytes.len());
            body.extend_from_slice(&bytes[..length]);
            let next = match left - length {
                0 if is_chunk => Part::ChunkEnd,
                0 => Part::End,
                left => Part::Bytes { left, is_chunk },
            };
            Some((length, next))
        }
        Part::ChunkSize if !bytes[0].is_ascii_hexdigit() => return Err(bad_chunk()),
        Part::ChunkSize => match httparse::parse_chunk_size(within_head_limit(bytes)) {
            Ok(Status::Complete((length, 0))) => Some((length, Part::Trailers)),
            Ok(Status::Complete((length, size))) if size <= (MAX_BODY_SIZE - body.len()) as u64 => {
                Some((length, Part::Bytes { left: size as usize, is_chunk: true }))
            }
            Ok(Status::Complete(_)) => return Err(body_too_large()),
            Ok(Status::Partial) if bytes.len() < MAX_HEAD_SIZE => None,
            _ => return Err(bad_chunk()),
        },
        Part::ChunkEnd => match bytes {
            b"\r" => None,
            [b'\r', b'\n', ..] => Some((2, Part::ChunkSize)),
            _ => return Err(bad_chunk()),
        },
        Part::Trailers => {
            let mut trailers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let parsed = httparse::parse_headers(within_head_limit(bytes), &mut trailers);
            match parsed.map_err(refusal_of)? {
                Status::Complete((length, _)) => Some((length, Part::End)),
                Status::Partial if bytes.len() < MAX_HEAD_SIZE => None,
                Status::Partial => return Err(too_long(431, "the trailers are")),
            }
        }
        Part::End => None,
    })
}

fn within_head_limit(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(MAX_HEAD_SIZE)]
}

fn refusal_of(error: httparse::Error) -> Refusal {
    match error {
        httparse::Error::TooManyHeaders => {
            (431, format!("the request has more than the limit of {MAX_HEADERS} headers"))
        }
        httparse::Error::Version => {
            (505, "the first line must be a method, a URL with no spaces, and HTTP/1.1".into())
        }
        other => invalid(&other.to_string()),
    }
}

fn invalid(cause: &str) -> Refusal {
    (400, format!("the request is not valid HTTP/1.1: {cause}"))
}

fn too_long(status: u16, subject: &str) -> Refusal {
    (status, format!("{subject} longer than the limit of {} KiB", MAX_HEAD_SIZE / 1024))
}

fn body_too_large() -> Refusal {
    (413, format!("the request body is larger than the limit of {} MiB", MAX_BODY_SIZE / MIB))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The path and the body of each request, then the status of a refusal.
    fn read<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
        let (mut incoming, mut seen) = (Incoming::default(), Vec::new());
        for piece in pieces {
            incoming.push(piece);
            loop {
                match incoming.advance() {
                    Ok(Progress::Request(message)) => {
                        let Request { path, body, .. } = message.request();
                        seen.push(format!("{path} {}", body.escape_ascii()));
                    }
                    Ok(Progress::ExpectsContinue) => {}
                    Ok(Progress::NeedsBytes) => break,
                    Err((status, _)) => return [seen, vec![status.to_string()]].concat(),
                }
            }
        }
        seen
    }

    #[test]
    fn requests_read_the_same_however_they_are_split_or_damaged() {
        let stream = "GET /a HTTP/1.1\r\nCookie: n=Zoë\r\n\r\n\r\n\
            POST /b HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r\nabc\
            PUT /c HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n2;x=y\r\nde\r\n1\r\nf\r\n0\r\nT: 1\r\n\r\n\
            GET http://localhost/d?q HTTP/1.0\n\n";
        assert_eq!(read([stream.as_bytes()].into_iter()), ["/a ", "/b abc", "/c def", "/d "]);
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..3000 {
            let mut bytes = stream.as_bytes().to_vec();
            for _ in 0..random.usize(..3) {
                bytes[random.usize(..stream.len())] = b"\r\n :0f,\0\xff"[random.usize(..9)];
            }
            let (whole, split) =
                (read([&*bytes].into_iter()), read(bytes.chunks(random.usize(1..9))));
            assert_eq!(whole, split, "{}", bytes.escape_ascii());
        }
    }
}
