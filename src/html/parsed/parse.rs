//! Bytes or text to a tree, within the attempt's limits.

use std::cell::Cell;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use dom_query::{Document, Element, NodeData, NodeId, NodeRef};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};
use html5ever::tendril::TendrilSink;
use html5ever::tokenizer::TokenizerOpts;
use html5ever::tree_builder::Tracer;
use html5ever::{ParseOpts, Parser, QualName, TokenizerResult, expanded_name, local_name, ns};

use super::markup;
use crate::limits::{self, Halt};

/// The parser searches its open elements for many tags, so depth multiplies its time.
const MAX_DEPTH: usize = 5000;
/// How much is parsed between two checks of the limits.
const CHUNK: usize = 4096;
/// How many bytes, from the first that is not ASCII, an encoding is guessed from.
const DETECTION_SAMPLE: usize = 256 * 1024;

/// The encoding is that of a byte order mark, else `declared`, else a `<meta>`, else UTF-8 if the
/// bytes are that, else the one that they look like.
pub fn bytes(
    bytes: &[u8],
    declared: Option<&'static Encoding>,
) -> Result<(Document, &'static Encoding), Halt> {
    let mut certain = Encoding::for_bom(bytes).map(|(encoding, _)| encoding).or(declared);
    loop {
        limits::reserve(bytes.len())?;
        let (text, encoding, is_damaged) = certain.unwrap_or(UTF_8).decode(bytes);
        let mut tentative = certain.is_none();
        let parser = html5ever::parse_document(Document::default(), options());
        match feed(parser, &text, &mut tentative)? {
            Ok(_) if tentative && is_damaged => certain = Some(legacy_encoding(bytes)),
            Ok(document) => {
                parse_noscripts(document.root())?;
                return Ok((document, encoding));
            }
            Err(named) => certain = Some(named),
        }
    }
}

/// Of a page that is not UTF-8 and has no `<meta>` for it.
fn legacy_encoding(bytes: &[u8]) -> &'static Encoding {
    let in_xml_declaration = || {
        let declaration = bytes.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?;
        let after = str::from_utf8(declaration).ok()?.split_once("encoding")?.1;
        Encoding::for_label(after.split(['"', '\'']).nth(1)?.as_bytes())
    };
    in_xml_declaration().map(Encoding::output_encoding).unwrap_or_else(|| {
        let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + DETECTION_SAMPLE);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..end], end == bytes.len());
        detector.guess(None, Utf8Detection::Deny)
    })
}

/// Turns the text of each `<noscript>` into elements. Parsing the page with scripting off would do
/// so too, but then an `<img>` in one would end the `<head>`, unlike in a browser.
fn parse_noscripts(document: NodeRef<'_>) -> Result<(), Halt> {
    let (mut roots, mut noscripts) = (vec![document], Vec::new());
    while let Some(root) = roots.pop() {
        for node in root.descendants_it() {
            match node.qual_name_ref().as_deref().map(QualName::expanded) {
                Some(expanded_name!(html "noscript")) => noscripts.push(node),
                Some(expanded_name!(html "template")) => roots.push(markup::content(node)),
                _ => {}
            }
        }
    }
    noscripts.into_iter().try_for_each(|noscript| replace_content(noscript, &noscript.text()))
}

/// Parses `html` as the content of an element, and puts it in place of that element's children.
pub fn replace_content(element: NodeRef<'_>, html: &str) -> Result<(), Halt> {
    let Some(name) = element.qual_name_ref().map(|name| name.clone()) else { return Ok(()) };
    let mut options = options();
    options.tree_builder.scripting_enabled = false;
    let parser = html5ever::parse_fragment(Document::default(), options, name, Vec::new(), false);
    let Ok(fragment) = feed(parser, html, &mut false)? else { return Ok(()) };
    markup::content(element).remove_children();
    // The parser puts a fragment inside an <html> element.
    let mut pending = Vec::from_iter(fragment.root().first_child().map(|top| (top, element)));
    while let Some((original, copy)) = pending.pop() {
        for child in markup::content(original).children_it(false) {
            limits::check()?;
            let Some(mut data) = child.query(|node| node.data.clone()) else { continue };
            if let NodeData::Element(Element { template_contents: Some(contents), .. }) = &mut data
            {
                *contents = element.tree.create_node(NodeData::Fragment);
            }
            let new = NodeRef::new(element.tree.create_node(data), element.tree);
            markup::content(copy).append_child(&new);
            pending.push((child, new));
        }
    }
    Ok(())
}

fn options() -> ParseOpts {
    // Or the parser would drop that character from the start of each chunk.
    let tokenizer = TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() };
    ParseOpts { tokenizer, ..ParseOpts::default() }
}

/// While `tentative`, it stops at a `<meta>` that names another encoding, as the standard says.
fn feed(
    parser: Parser<Document>,
    mut rest: &str,
    tentative: &mut bool,
) -> Result<Result<Document, &'static Encoding>, Halt> {
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rest.floor_char_boundary(CHUNK));
        rest = after;
        parser.input_buffer.push_back(chunk.into());
        loop {
            match parser.tokenizer.feed(&parser.input_buffer) {
                TokenizerResult::Done => break,
                TokenizerResult::EncodingIndicator(label) if *tentative => {
                    match Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding) {
                        Some(named) if named == UTF_8 => *tentative = false,
                        Some(named) if named == X_USER_DEFINED => return Ok(Err(WINDOWS_1252)),
                        Some(named) => return Ok(Err(named)),
                        None => {}
                    }
                }
                _ => {}
            }
        }
        let builder = &parser.tokenizer.sink;
        builder.sink.errors.borrow_mut().clear();
        let held = Held::default();
        builder.trace_handles(&held);
        // An open element is held once more if it is a formatting element.
        if held.count.get() > MAX_DEPTH && held.depth(&builder.sink) > MAX_DEPTH {
            return Err(Halt::Exceeded { limit: MAX_DEPTH, what: "nested elements in a page" });
        }
        limits::check()?;
    }
    Ok(Ok(parser.finish()))
}

/// The nodes that the parser holds open.
#[derive(Default)]
struct Held {
    count: Cell<usize>,
    newest: Cell<Option<NodeId>>,
}

impl Held {
    fn depth(&self, document: &Document) -> usize {
        self.newest.get().map_or(0, |id| document.tree.ancestor_ids_of_it(&id, None).count())
    }
}

impl Tracer for Held {
    type Handle = NodeId;

    fn trace_handle(&self, node: &NodeId) {
        self.count.set(self.count.get() + 1);
        self.newest.update(|newest| newest.max(Some(*node)));
    }
}
