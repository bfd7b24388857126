//! Comparing two PNG pictures, and drawing where they differ.

use std::cell::RefCell;
use std::io::Cursor;

use png::{ColorType, Transformations};

use crate::fql::{Error, Result};
use crate::limits;
use crate::sandbox::Actual;

/// Chrome draws nothing much larger.
pub const MAX_PIXELS: u64 = 64_000_000;
/// By how much a channel may be off, from rounding, in pixels that count as the same.
const ROUNDING: u8 = 2;
const MARK: Pixel = [255, 0, 0];

type Pixel = [u8; 3];

/// A picture that was just taken.
pub struct Shot {
    pub png: Vec<u8>,
    /// The share of its pixels that may differ.
    tolerance: f64,
    /// The PNG that it was last compared with and did not match.
    expected: RefCell<Option<Vec<u8>>>,
}

impl Shot {
    pub fn new(png: Vec<u8>, tolerance: f64) -> Self {
        Self { png, tolerance, expected: RefCell::default() }
    }

    /// A PNG of this picture, faded, with the pixels that differed in red.
    pub fn difference(&self) -> Result<Option<Vec<u8>>> {
        let Some(expected) = self.expected.take() else { return Ok(None) };
        let (expected, actual) = (Picture::decode(&expected)?, Picture::decode(&self.png)?);
        let width = expected.width.max(actual.width);
        let height = expected.height.max(actual.height);
        reserve(width, height)?;
        let mut bytes = Vec::with_capacity(width * height * 3);
        for y in 0..height {
            limits::check()?;
            for x in 0..width {
                bytes.extend(match (expected.pixel(x, y), actual.pixel(x, y)) {
                    (Some(old), Some(new)) if is_same(old, new) => faded(new),
                    _ => MARK,
                });
            }
        }
        Picture { width, height, bytes }.encode().map(Some).map_err(Error::runtime)
    }

    /// How it differs, if that is beyond the tolerance.
    fn mismatch(&self, expected: &Picture) -> Result<Option<String>> {
        let actual = Picture::decode(&self.png)?;
        if (actual.width, actual.height) != (expected.width, expected.height) {
            return Ok(Some(format!(
                "expected {} by {} pixels, got {} by {}",
                expected.width, expected.height, actual.width, actual.height
            )));
        }
        let pairs = expected.pixels().iter().zip(actual.pixels());
        let count = pairs.filter(|&(&old, &new)| !is_same(old, new)).count();
        let total = actual.pixels().len();
        let share = count as f64 / total as f64;
        // Rounded up, so that the figure would do as a tolerance.
        let shown = (share * 1e6).ceil() / 1e6;
        Ok((share > self.tolerance).then(|| {
            let tolerance = self.tolerance;
            format!("{count} of {total} pixels differ, or {shown}; the tolerance is {tolerance}")
        }))
    }
}

impl Actual for Shot {
    fn noun(&self) -> &'static str {
        "picture"
    }

    fn format(&self) -> &'static str {
        "a PNG"
    }

    fn compare(&self, name: &str, stored: &[u8]) -> Result<()> {
        if stored == self.png {
            return Ok(());
        }
        let Some(reason) = self.mismatch(&Picture::decode(stored)?)? else { return Ok(()) };
        self.expected.replace(Some(stored.to_vec()));
        Err(Error::script(format_args!("the page differs from the picture {name}: {reason}")))
    }

    fn content(&self) -> Result<Vec<u8>> {
        Ok(self.png.clone())
    }
}

struct Picture {
    width: usize,
    height: usize,
    /// Red, green and blue of each pixel, row by row.
    bytes: Vec<u8>,
}

impl Picture {
    /// Takes any form of PNG, since an optimiser may have been over the file.
    fn decode(png: &[u8]) -> Result<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(png));
        decoder.set_transformations(Transformations::normalize_to_color8());
        let mut reader = decoder.read_info().map_err(Error::usage)?;
        let (width, height) = (reader.info().width as usize, reader.info().height as usize);
        reserve(width, height)?;
        let mut bytes = vec![0; reader.output_buffer_size().unwrap_or_default()];
        let kind = reader.next_frame(&mut bytes).map_err(Error::usage)?.color_type;
        if kind != ColorType::Rgb {
            bytes = bytes.chunks_exact(kind.samples()).flat_map(on_white).collect();
        }
        Ok(Self { width, height, bytes })
    }

    fn encode(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, self.width as u32, self.height as u32);
        encoder.set_color(ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.bytes)?;
        writer.finish()?;
        Ok(png)
    }

    fn pixels(&self) -> &[Pixel] {
        self.bytes.as_chunks().0
    }

    fn pixel(&self, x: usize, y: usize) -> Option<Pixel> {
        self.pixels().get(y * self.width + x).copied().filter(|_| x < self.width)
    }
}

fn reserve(width: usize, height: usize) -> Result<()> {
    if width as u64 * height as u64 > MAX_PIXELS {
        return Err(too_large(width, height));
    }
    Ok(limits::reserve(width * height * 4)?)
}

pub fn too_large(width: usize, height: usize) -> Error {
    let limit = MAX_PIXELS / 1_000_000;
    Error::usage(format_args!("{width} by {height} is past the limit of {limit} million pixels"))
}

/// A pixel of one to four samples: grey or colour, with or without alpha.
fn on_white(samples: &[u8]) -> Pixel {
    let (colour, alpha) = match *samples {
        [grey] => ([grey; 3], u8::MAX),
        [grey, alpha] => ([grey; 3], alpha),
        [red, green, blue, alpha] => ([red, green, blue], alpha),
        _ => ([samples[0], samples[1], samples[2]], u8::MAX),
    };
    colour.map(|channel| 255 - (u16::from(255 - channel) * u16::from(alpha) / 255) as u8)
}

fn is_same(old: Pixel, new: Pixel) -> bool {
    old == new || (0..3).all(|channel| old[channel].abs_diff(new[channel]) <= ROUNDING)
}

fn faded(pixel: Pixel) -> Pixel {
    let grey = pixel.iter().map(|&channel| u16::from(channel)).sum::<u16>() / 3;
    [(191 + grey / 4) as u8; 3]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    fn png(kind: ColorType, width: u32, samples: &[u8]) -> Vec<u8> {
        let mut png = Vec::new();
        let height = (samples.len() / kind.samples()) as u32 / width;
        let mut encoder = png::Encoder::new(&mut png, width, height);
        encoder.set_color(kind);
        encoder.write_header().unwrap().write_image_data(samples).unwrap();
        png
    }

    #[test]
    fn the_form_of_a_png_makes_no_difference() {
        let shot = Shot::new(png(ColorType::Rgb, 2, &[9, 9, 9, 255, 255, 255]), 0.0);
        for (kind, samples) in [
            (ColorType::Grayscale, &[9, 255][..]),
            (ColorType::GrayscaleAlpha, &[11, 255, 0, 0]),
            (ColorType::Rgba, &[9, 7, 9, 255, 255, 255, 255, 255]),
        ] {
            assert_eq!(shot.compare("a.png", &png(kind, 2, samples)), Ok(()));
        }
        assert_eq!(shot.compare("a.png", b"GIF89a").unwrap_err().kind, ErrorKind::Usage);
    }

    #[test]
    fn the_tolerance_is_a_share_of_the_pixels_and_excuses_no_other_size() {
        let grey = |width, samples: &[u8]| png(ColorType::Grayscale, width, samples);
        let holds = |tolerance, stored: Vec<u8>| {
            Shot::new(grey(2, &[0, 0, 0, 0]), tolerance).compare("a.png", &stored).is_ok()
        };
        assert!(holds(0.25, grey(2, &[0, 3, 0, 0])));
        assert!(!holds(0.24, grey(2, &[0, 3, 0, 0])));
        assert!(!holds(0.99, grey(4, &[0, 0, 0, 0])));
    }

    #[test]
    fn the_difference_marks_what_changed_and_what_only_one_has() {
        let shot = Shot::new(png(ColorType::Grayscale, 2, &[0, 0]), 0.0);
        shot.compare("a.png", &png(ColorType::Grayscale, 3, &[0, 50, 0])).unwrap_err();
        let difference = Picture::decode(&shot.difference().unwrap().unwrap()).unwrap();
        assert_eq!(difference.pixels(), [[191; 3], MARK, MARK]);
    }
}
