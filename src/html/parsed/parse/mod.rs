//! Bytes or text to a tree, within the attempt's limits.

mod input;
mod sink;
mod strings;
#[cfg(test)]
mod tests;
mod tokens;

use std::mem;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use html5ever::tree_builder::{QuirksMode, TreeBuilderOpts, TreeSink};

use super::tree::{Data, NodeId, Tree};
use crate::data::xml;
use crate::limits::{self, Halt};
use sink::Sink;
use tokens::{Builder, Stop};

/// How many bytes, from the first that is not ASCII, an encoding is guessed from.
const DETECTION_SAMPLE: usize = 256 * 1024;
/// Room is made at the start for no more nodes than this. A larger page grows within the limits.
const MAX_EXPECTED_NODES: usize = 64 * 1024;

/// The encoding is that of a byte order mark, else `declared`, else a `<meta>`, else UTF-8 if the
/// bytes are that, else the one that they look like.
pub fn bytes(
    bytes: &[u8],
    declared: Option<&'static Encoding>,
) -> Result<(Tree, &'static Encoding), Halt> {
    let mut certain = Encoding::for_bom(bytes).map(|(encoding, _)| encoding).or(declared);
    loop {
        limits::reserve(bytes.len())?;
        let (text, encoding, is_damaged) = certain.unwrap_or(UTF_8).decode(bytes);
        let mut is_tentative = certain.is_none();
        match document(&text, &mut is_tentative) {
            Ok(_) if is_tentative && is_damaged => certain = Some(legacy_encoding(bytes)),
            Ok((mut tree, noscripts)) => {
                parse_noscripts(&mut tree, &noscripts)?;
                return Ok((tree, encoding));
            }
            Err(Stop::Encoding(named)) => certain = Some(named),
            Err(Stop::Halt(halt)) => return Err(halt),
        }
    }
}

/// The tree, and its `<noscript>` elements.
fn document(text: &str, is_tentative: &mut bool) -> Result<(Tree, Vec<NodeId>), Stop> {
    // A page has about as many nodes as tags.
    let tags = memchr::memchr_iter(b'<', text.as_bytes()).count();
    let tree = Tree::with_capacity((tags + tags / 4).min(MAX_EXPECTED_NODES));
    let sink = Sink::new(tree, NodeId::ROOT);
    let builder = Builder::new(sink, TreeBuilderOpts::default());
    tokens::feed(&builder, text, is_tentative)?;
    let noscripts = builder.sink.noscripts.take();
    Ok((builder.sink.finish(), noscripts))
}

/// Of a page that is not UTF-8 and has no `<meta>` for it.
fn legacy_encoding(bytes: &[u8]) -> &'static Encoding {
    xml::own_encoding(bytes).ok().filter(|named| *named != UTF_8).unwrap_or_else(|| {
        let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + DETECTION_SAMPLE);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..end], end == bytes.len());
        detector.guess(None, Utf8Detection::Deny)
    })
}

/// Turns the text of each `<noscript>` into elements. Parsing the page with scripting off would do
/// so too, but then an `<img>` in one would end the `<head>`, unlike in a browser.
fn parse_noscripts(tree: &mut Tree, noscripts: &[NodeId]) -> Result<(), Halt> {
    for id in noscripts {
        let html = tree.get(*id).text().into_owned();
        replace_content(tree, *id, &html)?;
    }
    Ok(())
}

/// Parses `html` as the content of an element, and puts it in place of that element's children.
pub fn replace_content(tree: &mut Tree, element: NodeId, html: &str) -> Result<(), Halt> {
    if !tree.get(element).is_element() {
        return Ok(());
    }
    let top = tree.create(Data::Fragment);
    let quirks_mode = if tree.has_quirks { QuirksMode::Quirks } else { QuirksMode::NoQuirks };
    let sink = Sink::new(mem::take(tree), top);
    let options =
        TreeBuilderOpts { scripting_enabled: false, quirks_mode, ..TreeBuilderOpts::default() };
    let builder = Builder::new_for_fragment(sink, element, None, options);
    let outcome = tokens::feed(&builder, html, &mut false);
    *tree = builder.sink.finish();
    if let Err(Stop::Halt(halt)) = outcome {
        return Err(halt);
    }
    let content = tree.get(element).content().id;
    tree.remove_children(content);
    // The tree builder puts a fragment inside an <html> element.
    if let Some(holder) = tree.get(top).first_child() {
        tree.move_children(holder.id, content);
    }
    Ok(())
}
