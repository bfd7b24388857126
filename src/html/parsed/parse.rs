//! Bytes or text to a tree, within the attempt's limits.

use std::cell::Cell;

use dom_query::{Document, Element, NodeData, NodeId, NodeRef};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};
use html5ever::tendril::TendrilSink;
use html5ever::tokenizer::TokenizerOpts;
use html5ever::tree_builder::Tracer;
use html5ever::{ParseOpts, Parser, TokenizerResult};

use super::markup;
use crate::limits::{self, Halt};

/// The parser searches its open elements for many tags, so depth multiplies its time.
const MAX_DEPTH: usize = 5000;
/// How much is parsed between two checks of the limits.
const CHUNK: usize = 4096;

/// The encoding is that of a byte order mark, else `declared`, else a `<meta>`, else UTF-8.
pub fn bytes(
    bytes: &[u8],
    declared: Option<&'static Encoding>,
) -> Result<(Document, &'static Encoding), Halt> {
    let mut certain = Encoding::for_bom(bytes).map(|(encoding, _)| encoding).or(declared);
    loop {
        limits::reserve(bytes.len())?;
        let (text, encoding, _) = certain.unwrap_or(UTF_8).decode(bytes);
        match feed(
            html5ever::parse_document(Document::default(), options()),
            &text,
            certain.is_none(),
        )? {
            Ok(document) => return Ok((document, encoding)),
            Err(named) => certain = Some(named),
        }
    }
}

/// Parses `html` as the content of an element, and puts it in place of that element's children.
pub fn replace_content(element: NodeRef<'_>, html: &str) -> Result<(), Halt> {
    let Some(name) = element.qual_name_ref().map(|name| name.clone()) else { return Ok(()) };
    let parser = html5ever::parse_fragment(Document::default(), options(), name, Vec::new(), true);
    let Ok(fragment) = feed(parser, html, false)? else { return Ok(()) };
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
    mut tentative: bool,
) -> Result<Result<Document, &'static Encoding>, Halt> {
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rest.floor_char_boundary(CHUNK));
        rest = after;
        parser.input_buffer.push_back(chunk.into());
        loop {
            match parser.tokenizer.feed(&parser.input_buffer) {
                TokenizerResult::Done => break,
                TokenizerResult::EncodingIndicator(label) if tentative => {
                    match Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding) {
                        Some(named) if named == UTF_8 => tentative = false,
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
