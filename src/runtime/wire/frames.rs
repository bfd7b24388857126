//! HTTP/2 frames (RFC 9113) as a client reads and writes them. Bytes in, events out: no I/O.

use loona_hpack::Decoder;

use crate::error::{Error, Result};
use crate::limits::MIB;

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// The protocol's default, which every peer accepts and which we never raise.
pub const MAX_PAYLOAD: usize = 16_384;
pub const DEFAULT_WINDOW: u32 = 65_535;
pub const MAX_WINDOW: u32 = (1 << 31) - 1;

/// Large, because each diagnostic in an error's trailers repeats the whole script.
const MAX_HEADER_BLOCK: usize = 16 * MIB;
const HEADER_TABLE_SIZE: usize = 4096;
const FRAME_HEADER: usize = 9;

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PUSH_PROMISE: u8 = 5;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;

pub const END_STREAM: u8 = 0x01;
pub const ACK: u8 = 0x01;
pub const END_HEADERS: u8 = 0x04;
const PADDED: u8 = 0x08;
const PRIORITY: u8 = 0x20;

pub const ENABLE_PUSH: u16 = 2;
pub const MAX_CONCURRENT_STREAMS: u16 = 3;
pub const INITIAL_WINDOW_SIZE: u16 = 4;

#[derive(Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// `cost` is what the frame takes from the flow-control windows: its bytes and its padding.
    Data {
        stream: u32,
        bytes: &'a [u8],
        cost: u32,
        end: bool,
    },
    Headers {
        stream: u32,
        fields: Fields,
        end: bool,
    },
    Reset {
        stream: u32,
        code: u32,
    },
    Settings {
        max_streams: Option<u32>,
        window: Option<u32>,
    },
    Ping(&'a [u8]),
    GoAway {
        last_stream: u32,
        code: u32,
        reason: &'a [u8],
    },
    /// Stream 0 is the connection.
    Credit {
        stream: u32,
        amount: u32,
    },
}

/// The header fields that gRPC gives a meaning.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Fields {
    pub http_status: Option<String>,
    pub content_type: Option<String>,
    pub grpc_status: Option<String>,
    pub grpc_message: Option<String>,
    pub grpc_details: Option<String>,
}

/// Reads what a server sends, in pieces of any size. After an error it is of no further use.
pub struct Reader {
    /// The start of a frame whose end has not arrived.
    partial: Vec<u8>,
    block: Option<Block>,
    decoder: Decoder<'static>,
    seen_settings: bool,
}

/// A header block that awaits CONTINUATION frames.
struct Block {
    stream: u32,
    end: bool,
    bytes: Vec<u8>,
}

impl Default for Reader {
    fn default() -> Self {
        let mut decoder = Decoder::new();
        decoder.set_max_allowed_table_size(HEADER_TABLE_SIZE);
        Self { partial: Vec::new(), block: None, decoder, seen_settings: false }
    }
}

impl Reader {
    /// Hands each event that `bytes` completes to `handle`.
    pub fn read(
        &mut self,
        bytes: &[u8],
        mut handle: impl FnMut(Event<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.partial);
        buffer.extend_from_slice(bytes);
        let mut rest = buffer.as_slice();
        while let Some((header, after)) = rest.split_first_chunk::<FRAME_HEADER>() {
            let length = (word(header) >> 8) as usize;
            let (kind, flags, stream) = (header[3], header[4], word(&header[5..]) & MAX_WINDOW);
            if !self.seen_settings && (kind != SETTINGS || flags & ACK != 0) {
                return Err(Error::runtime("the peer does not speak HTTP/2"));
            }
            if length > MAX_PAYLOAD {
                return Err(Error::runtime(format!("a frame of {length} bytes is too large")));
            }
            let Some((payload, after)) = after.split_at_checked(length) else { break };
            if let Some(event) = self.frame(kind, flags, stream, payload)? {
                handle(event)?;
            }
            rest = after;
        }
        buffer.drain(..buffer.len() - rest.len());
        self.partial = buffer;
        Ok(())
    }

    fn frame<'a>(
        &mut self,
        kind: u8,
        flags: u8,
        stream: u32,
        payload: &'a [u8],
    ) -> Result<Option<Event<'a>>> {
        let malformed =
            || Error::runtime(format!("malformed frame of type {kind} on stream {stream}"));
        if let Some(block) = self.block.take() {
            if kind != CONTINUATION || stream != block.stream {
                return Err(Error::runtime("a header block was interrupted"));
            }
            return self.extend_block(block, flags, payload);
        }
        let end = flags & END_STREAM != 0;
        Ok(Some(match (kind, stream, payload.len()) {
            (DATA, 1.., length) => {
                let bytes = unpadded(flags, payload).ok_or_else(malformed)?;
                Event::Data { stream, bytes, cost: length as u32, end }
            }
            (HEADERS, 1.., _) => {
                let start = if flags & PRIORITY == 0 { 0 } else { 5 };
                let bytes = unpadded(flags, payload).and_then(|bytes| bytes.get(start..));
                let block = Block { stream, end, bytes: Vec::new() };
                return self.extend_block(block, flags, bytes.ok_or_else(malformed)?);
            }
            (RST_STREAM, 1.., 4) => Event::Reset { stream, code: word(payload) },
            (SETTINGS, 0, 0) | (PING, 0, 8) if flags & ACK != 0 => return Ok(None),
            (SETTINGS, 0, length) if length % 6 == 0 && flags & ACK == 0 => {
                self.seen_settings = true;
                let setting = |id: u16| {
                    let mut entries = payload.chunks_exact(6);
                    entries.rfind(|entry| entry[..2] == id.to_be_bytes()).map(|it| word(&it[2..]))
                };
                let window = setting(INITIAL_WINDOW_SIZE);
                if window > Some(MAX_WINDOW) {
                    return Err(malformed());
                }
                Event::Settings { max_streams: setting(MAX_CONCURRENT_STREAMS), window }
            }
            (PING, 0, 8) => Event::Ping(payload),
            (GOAWAY, 0, 8..) => Event::GoAway {
                last_stream: word(payload) & MAX_WINDOW,
                code: word(&payload[4..]),
                reason: &payload[8..],
            },
            (WINDOW_UPDATE, _, 4) if word(payload) & MAX_WINDOW != 0 => {
                Event::Credit { stream, amount: word(payload) & MAX_WINDOW }
            }
            (DATA | HEADERS | RST_STREAM | SETTINGS | PUSH_PROMISE, ..)
            | (PING | GOAWAY | WINDOW_UPDATE | CONTINUATION, ..) => return Err(malformed()),
            // Priorities and extensions.
            _ => return Ok(None),
        }))
    }

    fn extend_block(
        &mut self,
        mut block: Block,
        flags: u8,
        bytes: &[u8],
    ) -> Result<Option<Event<'static>>> {
        block.bytes.extend_from_slice(bytes);
        if block.bytes.len() > MAX_HEADER_BLOCK {
            return Err(Error::runtime(format!(
                "a header block is larger than {} MiB",
                MAX_HEADER_BLOCK / MIB
            )));
        }
        if flags & END_HEADERS == 0 {
            self.block = Some(block);
            return Ok(None);
        }
        // Blocks of streams that we have reset are decoded too: they change the shared table.
        let mut fields = Fields::default();
        let decoded = self.decoder.decode_with_cb(&block.bytes, |name, value| {
            let field = match &*name {
                b":status" => &mut fields.http_status,
                b"content-type" => &mut fields.content_type,
                b"grpc-status" => &mut fields.grpc_status,
                b"grpc-message" => &mut fields.grpc_message,
                b"grpc-status-details-bin" => &mut fields.grpc_details,
                _ => return,
            };
            field.get_or_insert_with(|| String::from_utf8_lossy(&value).into_owned());
        });
        decoded.map_err(|error| Error::runtime(format!("malformed header block: {error}")))?;
        Ok(Some(Event::Headers { stream: block.stream, fields, end: block.end }))
    }
}

/// The big-endian number in the first four bytes.
fn word(bytes: &[u8]) -> u32 {
    bytes.first_chunk().copied().map_or(0, u32::from_be_bytes)
}

fn unpadded(flags: u8, payload: &[u8]) -> Option<&[u8]> {
    if flags & PADDED == 0 {
        return Some(payload);
    }
    let (&padding, rest) = payload.split_first()?;
    rest.get(..rest.len().checked_sub(padding.into())?)
}

pub fn write(out: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    out.extend_from_slice(&(payload.len() as u32).to_be_bytes()[1..]);
    out.extend_from_slice(&[kind, flags]);
    out.extend_from_slice(&stream.to_be_bytes());
    out.extend_from_slice(payload);
}

/// Opens a gRPC call. The fields are short literals, so no table is shared with the peer.
pub fn write_request_headers(out: &mut Vec<u8>, stream: u32, authority: &str, path: &str) {
    let mut block = Vec::with_capacity(160);
    if stream == 1 {
        // An empty table, announced once, suits whatever size the peer allows later.
        block.push(0x20);
    }
    // `:method POST` and `:scheme http` are entries 3 and 6 of the static table.
    block.extend_from_slice(&[0x83, 0x86]);
    for (name, value) in [
        (":path", path),
        (":authority", authority),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
    ] {
        block.push(0);
        for text in [name, value] {
            debug_assert!(text.len() < 127, "a length must fit its first byte");
            block.push(text.len() as u8);
            block.extend_from_slice(text.as_bytes());
        }
    }
    write(out, HEADERS, END_HEADERS, stream, &block);
}

pub fn error_name(code: u32) -> &'static str {
    const NAMES: [&str; 14] = [
        "NO_ERROR",
        "PROTOCOL_ERROR",
        "INTERNAL_ERROR",
        "FLOW_CONTROL_ERROR",
        "SETTINGS_TIMEOUT",
        "STREAM_CLOSED",
        "FRAME_SIZE_ERROR",
        "REFUSED_STREAM",
        "CANCEL",
        "COMPRESSION_ERROR",
        "CONNECT_ERROR",
        "ENHANCE_YOUR_CALM",
        "INADEQUATE_SECURITY",
        "HTTP_1_1_REQUIRED",
    ];
    NAMES.get(code as usize).copied().unwrap_or("an unknown error")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Consecutive header blocks from a grpc-go server: Huffman strings and the dynamic table.
    const CAPTURED: [&str; 4] = [
        "885f8b1d75d0620d263d4c4d6564",
        "88be",
        "40889acac8b21234da8f013040899acac8b5254207317f00",
        "88c07f0001337f008a56f32ac2fa928cd4164f",
    ];

    fn hex(text: &str) -> Vec<u8> {
        let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
        (0..text.len()).step_by(2).map(byte).collect()
    }

    /// The type, the flags, the stream and the payload.
    type Frame<'a> = (u8, u8, u32, &'a [u8]);

    fn bytes_of(frames: &[Frame]) -> Vec<u8> {
        let mut out = Vec::new();
        write(&mut out, SETTINGS, 0, 0, &[]);
        for &(kind, flags, stream, payload) in frames {
            write(&mut out, kind, flags, stream, payload);
        }
        out
    }

    fn events(bytes: &[u8], piece: usize) -> Result<Vec<String>> {
        let (mut reader, mut seen) = (Reader::default(), Vec::new());
        for piece in bytes.chunks(piece) {
            reader.read(piece, |event| {
                seen.push(format!("{event:?}"));
                Ok(())
            })?;
        }
        Ok(seen)
    }

    fn conversation() -> Vec<u8> {
        let blocks = CAPTURED.map(hex);
        bytes_of(&[
            (HEADERS, END_HEADERS, 1, &blocks[0]),
            (DATA, PADDED, 1, b"\x02hi\0\0"),
            (PING, 0, 0, b"12345678"),
            (HEADERS, END_HEADERS | PRIORITY, 3, &[&[0; 5], &blocks[1][..]].concat()),
            (HEADERS, END_HEADERS | END_STREAM, 3, &blocks[2]),
            (0x42, 0xff, 9, b"an extension"),
            (HEADERS, END_STREAM, 5, &blocks[3][..4]),
            (CONTINUATION, 0, 5, &blocks[3][4..11]),
            (CONTINUATION, END_HEADERS, 5, &blocks[3][11..]),
            (SETTINGS, 0, 0, &[0, 4, 0, 0, 0, 1, 0, 3, 0, 0, 0, 7, 0, 4, 0, 0, 0, 9]),
            (WINDOW_UPDATE, 0, 0, &[0x80, 0, 0, 5]),
            (RST_STREAM, 0, 1, &[0, 0, 0, 8]),
            (GOAWAY, 0, 0, b"\0\0\0\x03\0\0\0\x0bcalm"),
        ])
    }

    #[test]
    fn reads_every_kind_of_frame_and_the_captured_header_blocks() {
        let text = |text: &str| Some(text.to_owned());
        let head = || Fields {
            http_status: text("200"),
            content_type: text("application/grpc"),
            ..Fields::default()
        };
        let success =
            Fields { grpc_status: text("0"), grpc_message: text(""), ..Fields::default() };
        let error =
            Fields { grpc_status: text("3"), grpc_message: text("%C3%A9 failed"), ..head() };
        let expected = [
            Event::Settings { max_streams: None, window: None },
            Event::Headers { stream: 1, fields: head(), end: false },
            Event::Data { stream: 1, bytes: b"hi", cost: 5, end: false },
            Event::Ping(b"12345678"),
            Event::Headers { stream: 3, fields: head(), end: false },
            Event::Headers { stream: 3, fields: success, end: true },
            Event::Headers { stream: 5, fields: error, end: true },
            Event::Settings { max_streams: Some(7), window: Some(9) },
            Event::Credit { stream: 0, amount: 5 },
            Event::Reset { stream: 1, code: 8 },
            Event::GoAway { last_stream: 3, code: 11, reason: b"calm" },
        ]
        .map(|event| format!("{event:?}"));
        let bytes = conversation();
        for piece in 1..=bytes.len() {
            assert_eq!(events(&bytes, piece).unwrap(), expected, "in pieces of {piece}");
        }
    }

    #[test]
    fn refuses_what_the_protocol_forbids() {
        let cases: [&[Frame]; 14] = [
            &[(DATA, 0, 0, b"x")],
            &[(DATA, PADDED, 1, b"\x02x")],
            &[(DATA, 0, 1, &[0; MAX_PAYLOAD + 1])],
            &[(HEADERS, END_HEADERS | PRIORITY, 1, b"\x88")],
            &[(HEADERS, END_HEADERS, 1, b"\xff\x00")],
            &[(HEADERS, END_HEADERS, 1, b"\x3f\xff\x7f\x88")],
            &[(HEADERS, 0, 1, b"\x88"), (DATA, 0, 1, b"")],
            &[(HEADERS, 0, 1, b"\x88"), (CONTINUATION, END_HEADERS, 3, b"")],
            &[(CONTINUATION, END_HEADERS, 1, b"\x88")],
            &[(PUSH_PROMISE, END_HEADERS, 1, &[0, 0, 0, 2])],
            &[(SETTINGS, 0, 0, &[0, 4, 0x80, 0, 0, 0])],
            &[(PING, 0, 0, b"short")],
            &[(GOAWAY, 0, 0, b"short")],
            &[(WINDOW_UPDATE, 0, 0, &[0; 4])],
        ];
        for (index, frames) in cases.into_iter().enumerate() {
            assert!(events(&bytes_of(frames), 100).is_err(), "case {index}");
        }
        let error = events(b"HTTP/1.1 400 Bad Request\r\n\r\n", 100).unwrap_err().to_string();
        assert_eq!(error, "the peer does not speak HTTP/2");
    }

    #[test]
    fn an_endless_header_block_is_refused() {
        let mut frames = vec![(HEADERS, 0, 1, &[0x88; MAX_PAYLOAD][..])];
        frames.extend([(CONTINUATION, 0, 1, frames[0].3)].repeat(MAX_HEADER_BLOCK / MAX_PAYLOAD));
        assert!(
            events(&bytes_of(&frames), MIB).unwrap_err().to_string().contains("larger than 16 MiB")
        );
    }

    #[test]
    fn damaged_input_reads_alike_however_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(7);
        let (original, mut refused) = (conversation(), 0);
        for _ in 0..1500 {
            let mut bytes = original[..random.usize(1..=original.len())].to_vec();
            for _ in 0..random.usize(0..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            let whole = events(&bytes, bytes.len());
            assert_eq!(events(&bytes, random.usize(1..20)), whole);
            refused += usize::from(whole.is_err());
        }
        assert!((100..1400).contains(&refused), "{refused} refused");
    }
}
