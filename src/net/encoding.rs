//! Reading a body within a size limit, and undoing its `Content-Encoding`.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

use super::{Error, Response, stream};
use crate::{limits, text};

/// Each layer may grow to the size limit, so their number has a limit too.
const MAX_LAYERS: usize = 5;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Adds all of `reader` to `bytes`. Our own errors come wrapped in the `io::Error`.
pub fn read_body(limit: usize, reader: &mut dyn Read, bytes: &mut Vec<u8>) -> io::Result<()> {
    // A few compressed bytes can grow to any size without a wait.
    text::read_in_steps(reader, bytes, limit, &|bytes| {
        stream::check()?;
        if bytes.capacity() - bytes.len() < text::READ_STEP {
            limits::reserve(bytes.capacity()).map_err(Error::from)?;
        }
        Ok(())
    })?;
    if bytes.len() > limit {
        return Err(Error::TooLarge(limit).into());
    }
    Ok(stream::check()?)
}

pub fn decode(response: &mut Response, limit: usize) -> Result<(), Error> {
    // A range of a compressed file is not a compressed file.
    if response.body.is_empty() || response.status == 206 {
        return Ok(());
    }
    let mut layers = Vec::new();
    for value in response.headers.get_all("content-encoding") {
        let names = String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
        layers.extend(names.split(',').map(|name| name.trim().to_owned()));
    }
    layers.retain(|name| !matches!(&**name, "" | "identity" | "none"));
    if layers.len() > MAX_LAYERS {
        return Err(Error::Network(format!("the reply has more than {MAX_LAYERS} encodings")));
    }
    for name in layers.iter().rev() {
        response.body = decode_layer(name, &response.body, limit)?;
    }
    Ok(())
}

/// The content of a gzip file, such as `sitemap.xml.gz`, or `None` for any other bytes.
#[cfg(feature = "formats")]
pub fn inflate_if_gzip(bytes: &[u8], limit: usize) -> Result<Option<Vec<u8>>, Error> {
    if !bytes.starts_with(GZIP_MAGIC) {
        return Ok(None);
    }
    decode_layer("gzip", bytes, limit).map(Some).map_err(|error| match error {
        Error::Network(_) => Error::Network("the gzip file is damaged or cut short".into()),
        other => other,
    })
}

fn decode_layer(name: &str, mut input: &[u8], limit: usize) -> Result<Vec<u8>, Error> {
    let mut output = Vec::new();
    let mut read = |decoder: &mut dyn Read| read_body(limit, decoder, &mut output);
    let unreadable = |why: &str| {
        let name = text::abbreviate(name, 40);
        Err(Error::Network(format!("the reply has Content-Encoding {name:?}, {why}")))
    };
    let outcome = match name {
        // One file may be several, end to end. Anything else after it is padding.
        "gzip" | "x-gzip" => loop {
            match read(&mut GzDecoder::new(&mut input)) {
                Ok(()) if input.starts_with(GZIP_MAGIC) => {}
                outcome => break outcome,
            }
        },
        "deflate" if has_zlib_header(input) => read(&mut ZlibDecoder::new(input)),
        "deflate" => read(&mut DeflateDecoder::new(input)),
        #[cfg(feature = "compression")]
        "br" => read(&mut brotli_decompressor::Decompressor::new(input, 16 * 1024)),
        #[cfg(feature = "compression")]
        "zstd" => zstd(input, &mut read),
        #[cfg(not(feature = "compression"))]
        "br" | "zstd" => {
            return unreadable("and this build of Lab lacks the `compression` feature");
        }
        _ => return unreadable("and Lab reads only gzip, deflate, br and zstd"),
    };
    match outcome.map_err(Error::from) {
        Err(Error::Network(_)) => unreadable("but its body is damaged or not so encoded"),
        outcome => outcome.map(|()| output),
    }
}

/// `deflate` means the zlib format, but some servers send the bare stream.
fn has_zlib_header(input: &[u8]) -> bool {
    matches!(input, &[first, second, ..]
        if first & 0x8f == 8 && u16::from_be_bytes([first, second]) % 31 == 0)
}

#[cfg(feature = "compression")]
fn zstd(mut input: &[u8], read: &mut dyn FnMut(&mut dyn Read) -> io::Result<()>) -> io::Result<()> {
    use ruzstd::decoding::StreamingDecoder;
    use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};

    let damaged = || io::Error::from(io::ErrorKind::InvalidData);
    while !input.is_empty() {
        let mut frame = match StreamingDecoder::new(&mut input) {
            Ok(frame) => frame,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                input = input.get(length as usize..).ok_or_else(damaged)?;
                continue;
            }
            Err(_) => return Err(damaged()),
        };
        read(&mut frame)?;
        let written = frame.decoder.get_checksum_from_data();
        if written.is_some() && written != frame.decoder.get_calculated_checksum() {
            return Err(damaged());
        }
    }
    Ok(())
}
