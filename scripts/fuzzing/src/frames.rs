//! HTTP/2 frames: what a server sends reads the same however it is cut into pieces.

use lab::runtime::wire::frames::{self, Reader};

use crate::Target;

pub const FRAMES: Target = Target {
    name: "frames",
    run: |input| {
        let Some((&piece, bytes)) = input.split_first() else { return };
        assert_eq!(events(bytes, usize::MAX), events(bytes, usize::from(piece) + 1));
    },
    seeds: || {
        let frames: [(u8, u8, u32, &[u8]); 8] = [
            (frames::DATA, 0x09, 1, b"\x02body\0\0"),
            (frames::HEADERS, 0x04, 1, b"\x88\x40\x0bgrpc-status\x010\xbe"),
            (frames::HEADERS, 0x2c, 1, b"\x01\0\0\0\0\0\x3f\x01\x48\x82\x64\x02\0"),
            (frames::HEADERS, 0, 1, b"\x88"),
            (frames::RST_STREAM, 0, 1, b"\0\0\0\x08"),
            (frames::PING, 0, 0, b"12345678"),
            (frames::GOAWAY, 0, 0, b"\0\0\0\x01\0\0\0\0bye"),
            (frames::WINDOW_UPDATE, 0, 0, b"\0\0\x01\0"),
        ];
        let seed = |(kind, flags, stream, payload)| {
            let mut out = vec![2];
            frames::write(&mut out, frames::SETTINGS, 0, 0, b"\0\x04\0\0\xff\xff");
            frames::write(&mut out, kind, flags, stream, payload);
            frames::write(&mut out, frames::CONTINUATION, frames::END_HEADERS, 1, b"\x5f\x01a");
            out
        };
        frames.map(seed).into()
    },
    words: || ":status content-type grpc-status grpc-message grpc-status-details-bin".into(),
};

fn events(bytes: &[u8], piece: usize) -> (Vec<String>, lab::error::Result<()>) {
    let (mut reader, mut events) = (Reader::default(), Vec::new());
    let end = bytes.chunks(piece).try_for_each(|piece| {
        reader.read(piece, |event| {
            events.push(format!("{event:?}"));
            Ok(())
        })
    });
    (events, end)
}
