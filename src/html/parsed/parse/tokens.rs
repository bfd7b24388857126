//! Hands the tokens of html5gum to the tree builder of html5ever, whose own tokenizer is slower.

use std::cell::Cell;
use std::ops::Range;
use std::{iter, mem};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};
use foldhash::HashSet;
use html5ever::tendril::StrTendril;
use html5ever::tokenizer::states::{self, RawKind};
use html5ever::tokenizer::{Doctype, Tag, TagKind, Token, TokenSink, TokenSinkResult};
use html5ever::tree_builder::{Tracer, TreeBuilder};
use html5ever::{Attribute, LocalName, QualName, ns};
use html5gum::{Emitter, State, Tokenizer};

use super::input::Input;
use super::sink::Sink;
use super::strings::{Names, Pieces};
use crate::html::parsed::tree::NodeId;
use crate::limits::{self, Halt};

/// The tree builder searches its open elements for many tags, so depth multiplies its time.
const MAX_DEPTH: usize = 5000;
const TAGS_BETWEEN_DEPTH_CHECKS: usize = 256;
/// Up to this many attributes, a repeated name is found by looking at each.
const FEW_ATTRIBUTES: usize = 16;

pub type Builder = TreeBuilder<NodeId, Sink>;

/// Why parsing ended before the text did.
pub enum Stop {
    Halt(Halt),
    /// A `<meta>` names another encoding.
    Encoding(&'static Encoding),
}

/// While `is_tentative`, it stops at a `<meta>` that names another encoding, as the standard says.
pub fn feed(builder: &Builder, text: &str, is_tentative: &mut bool) -> Result<(), Stop> {
    if u32::try_from(text.len()).is_err() {
        return Err(Stop::Halt(Halt::Exceeded { limit: 4, what: "GiB in a page" }));
    }
    limits::reserve(text.len()).map_err(Stop::Halt)?;
    let source = StrTendril::from_slice(text);
    let mut tokenizer = Tokenizer::new_with_emitter(
        Input(source.as_bytes()),
        Tokens::new(builder, &source, is_tentative),
    );
    if builder.is_fragment() {
        tokenizer.set_state(match builder.tokenizer_state_for_context_elem(false) {
            states::RawData(kind) => raw_state(kind),
            states::Plaintext => State::PlainText,
            _ => State::Data,
        });
    }
    tokenizer.next().map_or(Ok(()), |Ok(stop)| Err(stop))
}

fn raw_state(kind: RawKind) -> State {
    match kind {
        RawKind::Rcdata => State::RcData,
        RawKind::Rawtext => State::RawText,
        RawKind::ScriptData | RawKind::ScriptDataEscaped(_) => State::ScriptData,
    }
}

struct Tokens<'a> {
    builder: &'a Builder,
    source: &'a StrTendril,
    /// The same as `source`, which is slower to read.
    source_text: &'a str,
    position: usize,
    is_tentative: &'a mut bool,
    stop: Option<Stop>,
    tags_seen: usize,

    text: Pieces,
    kind: TagKind,
    names: Names,
    /// Where it is written, as is `attribute_name`.
    tag_name: Range<usize>,
    is_self_closing: bool,
    /// The tag whose end tag ends the raw text that is being read.
    raw_tag: &'a str,
    attributes: Vec<Attribute>,
    /// Their names, once there are more than [`FEW_ATTRIBUTES`].
    attribute_names: HashSet<LocalName>,
    attribute_name: Range<usize>,
    /// Of an attribute or a comment.
    value: Pieces,
    /// The name, the public identifier and the system identifier.
    doctype: [Option<Vec<u8>>; 3],
    forces_quirks: bool,
    /// Where the `?` of an open `<?` is.
    instruction_start: Option<usize>,
}

impl<'a> Tokens<'a> {
    fn new(builder: &'a Builder, source: &'a StrTendril, is_tentative: &'a mut bool) -> Self {
        Self {
            builder,
            source,
            source_text: source,
            position: 0,
            is_tentative,
            stop: None,
            tags_seen: 0,
            text: Pieces::default(),
            kind: TagKind::StartTag,
            names: Names::default(),
            tag_name: 0..0,
            is_self_closing: false,
            raw_tag: "",
            attributes: Vec::new(),
            attribute_names: HashSet::default(),
            attribute_name: 0..0,
            value: Pieces::default(),
            doctype: Default::default(),
            forces_quirks: false,
            instruction_start: None,
        }
    }

    /// For a token after which the tokenizer goes on as before.
    fn send(&mut self, token: Token) {
        let _ = self.builder.process_token(token, 1);
        self.check_limits();
    }

    #[inline(always)]
    fn check_limits(&mut self) {
        if let Err(halt) = limits::check() {
            self.stop = Some(Stop::Halt(halt));
        }
    }

    #[inline(never)]
    fn send_text(&mut self) {
        if !self.text.is_empty() {
            let text = self.text.take(self.source, self.source_text);
            let _ = self.builder.process_token(Token::CharacterTokens(text), 1);
        }
    }

    #[cold]
    fn send_null(&mut self) {
        self.send_text();
        self.send(Token::NullCharacterToken);
    }

    /// The tree builder knows no processing instruction, so it is a comment, as older browsers have it.
    fn send_instruction(&mut self, end: usize) {
        let Some(start) = self.instruction_start.take() else { return };
        let text = self.source_text[start..end].replace("\r\n", "\n").replace('\r', "\n");
        self.send_text();
        self.send(Token::CommentToken(text.replace('\0', "\u{fffd}").into()));
    }

    #[inline(always)]
    fn start_tag(&mut self, kind: TagKind) {
        self.kind = kind;
        self.is_self_closing = false;
        // Its first letter has been read.
        self.tag_name = self.position - 1..self.position;
    }

    #[inline(never)]
    fn finish_attribute(&mut self) {
        let name = self.names.atom(self.source_text, mem::take(&mut self.attribute_name));
        let value = self.value.take(self.source, self.source_text);
        let is_new = if self.attributes.len() < FEW_ATTRIBUTES {
            self.attributes.iter().all(|pair| pair.name.local != name)
        } else {
            self.is_new_among_many(&name)
        };
        if is_new {
            if self.attributes.capacity() == 0 {
                self.attributes = self.builder.sink.spare_attributes.take();
            }
            // Made in its place, as a node is in `Tree::create_with`.
            self.attributes.extend(iter::once_with(|| Attribute {
                name: QualName::new(None, ns!(), name),
                value,
            }));
        }
    }

    #[cold]
    fn is_new_among_many(&mut self, name: &LocalName) -> bool {
        self.check_limits();
        if self.attributes.len() == FEW_ATTRIBUTES {
            self.attribute_names = self.attributes.iter().map(|it| it.name.local.clone()).collect();
        }
        self.attribute_names.insert(name.clone())
    }

    #[cold]
    fn follow_meta(&mut self, label: &str) {
        match Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding) {
            Some(named) if named == UTF_8 => *self.is_tentative = false,
            Some(named) if named == X_USER_DEFINED => {
                self.stop = Some(Stop::Encoding(WINDOWS_1252));
            }
            Some(named) => self.stop = Some(Stop::Encoding(named)),
            None => {}
        }
    }

    #[cold]
    fn check_depth(&mut self) {
        let held = Held::default();
        self.builder.trace_handles(&held);
        let tree = self.builder.sink.tree.borrow();
        let depth = || held.newest.get().map_or(0, |id| tree.get(id).lineage().count());
        // An open element is held once more if it is a formatting element.
        if held.count.get() > MAX_DEPTH && depth() > MAX_DEPTH {
            let halt = Halt::Exceeded { limit: MAX_DEPTH, what: "nested elements in a page" };
            self.stop = Some(Stop::Halt(halt));
        }
    }

    fn push_doctype(&mut self, part: usize, piece: &[u8]) {
        self.doctype[part].get_or_insert_default().extend_from_slice(piece);
    }
}

impl Emitter for Tokens<'_> {
    type Token = Stop;

    #[inline(always)]
    fn pop_token(&mut self) -> Option<Stop> {
        self.stop.as_ref()?;
        self.stop.take()
    }

    #[inline(always)]
    fn move_position(&mut self, offset: isize) {
        self.position = self.position.wrapping_add_signed(offset);
    }

    #[inline(always)]
    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn emit_error(&mut self, _: html5gum::Error) {}

    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}

    fn emit_eof(&mut self) {
        self.send_instruction(self.source_text.len());
        self.send_text();
        self.check_depth();
        if self.stop.is_none() {
            self.send(Token::EOFToken);
            self.builder.end();
        }
    }

    #[inline(always)]
    fn emit_string(&mut self, piece: &[u8]) {
        match piece {
            [0] => self.send_null(),
            _ => self.text.push(piece, self.source_text),
        }
    }

    fn init_start_tag(&mut self) {
        self.start_tag(TagKind::StartTag);
    }

    fn init_end_tag(&mut self) {
        self.start_tag(TagKind::EndTag);
    }

    #[inline(always)]
    fn push_tag_name(&mut self, _: &[u8]) {
        self.tag_name.end = self.position;
    }

    fn set_self_closing(&mut self) {
        self.is_self_closing = true;
    }

    #[inline(always)]
    fn init_attribute(&mut self) {
        if self.attribute_name.end != 0 {
            self.finish_attribute();
        }
        self.attribute_name.start = self.position - 1;
    }

    #[inline(always)]
    fn push_attribute_name(&mut self, _: &[u8]) {
        self.attribute_name.end = self.position;
    }

    #[inline(always)]
    fn push_attribute_value(&mut self, piece: &[u8]) {
        self.value.push(piece, self.source_text);
    }

    #[inline(never)]
    fn emit_current_tag(&mut self) -> Option<State> {
        self.send_text();
        if self.attribute_name.end != 0 {
            self.finish_attribute();
        }
        let tag = Tag {
            kind: self.kind,
            name: self.names.atom(self.source_text, self.tag_name.clone()),
            self_closing: self.is_self_closing,
            attrs: mem::take(&mut self.attributes),
            had_duplicate_attributes: false,
        };
        let result = self.builder.process_token(Token::TagToken(tag), 1);
        self.check_limits();
        self.tags_seen += 1;
        if self.tags_seen.is_multiple_of(TAGS_BETWEEN_DEPTH_CHECKS) {
            self.check_depth();
        }
        match result {
            TokenSinkResult::RawData(kind) => {
                self.raw_tag = &self.source_text[self.tag_name.clone()];
                Some(raw_state(kind))
            }
            TokenSinkResult::Plaintext => Some(State::PlainText),
            TokenSinkResult::EncodingIndicator(label) if *self.is_tentative => {
                self.follow_meta(&label);
                None
            }
            _ => None,
        }
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.raw_tag.eq_ignore_ascii_case(&self.source_text[self.tag_name.clone()])
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&mut self) -> bool {
        self.send_text();
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }

    fn init_comment(&mut self) {
        self.instruction_start = None;
    }

    #[inline(never)]
    fn push_comment(&mut self, piece: &[u8]) {
        self.value.push(piece, self.source_text);
    }

    #[inline(never)]
    fn emit_current_comment(&mut self) {
        self.send_text();
        let text = self.value.take(self.source, self.source_text);
        self.send(Token::CommentToken(text));
    }

    fn init_processing_instruction(&mut self) {
        self.instruction_start = Some(self.position - 1);
    }

    fn push_processing_instruction_target(&mut self, _: &[u8]) {}

    fn push_processing_instruction_data(&mut self, _: &[u8]) {}

    fn emit_current_processing_instruction(&mut self) {
        self.send_instruction(self.position - 1);
    }

    fn init_doctype(&mut self) {}

    fn set_force_quirks(&mut self) {
        self.forces_quirks = true;
    }

    fn push_doctype_name(&mut self, piece: &[u8]) {
        self.push_doctype(0, piece);
    }

    fn set_doctype_public_identifier(&mut self, value: &[u8]) {
        self.doctype[1] = Some(value.into());
    }

    fn push_doctype_public_identifier(&mut self, piece: &[u8]) {
        self.push_doctype(1, piece);
    }

    fn set_doctype_system_identifier(&mut self, value: &[u8]) {
        self.doctype[2] = Some(value.into());
    }

    fn push_doctype_system_identifier(&mut self, piece: &[u8]) {
        self.push_doctype(2, piece);
    }

    #[inline(never)]
    fn emit_current_doctype(&mut self) {
        self.send_text();
        let [name, public_id, system_id] = mem::take(&mut self.doctype)
            .map(|part| part.map(|bytes| StrTendril::from_slice(&String::from_utf8_lossy(&bytes))));
        let force_quirks = mem::take(&mut self.forces_quirks);
        self.send(Token::DoctypeToken(Doctype { name, public_id, system_id, force_quirks }));
    }
}

/// The nodes that the tree builder holds open.
#[derive(Default)]
struct Held {
    count: Cell<usize>,
    newest: Cell<Option<NodeId>>,
}

impl Tracer for Held {
    type Handle = NodeId;

    fn trace_handle(&self, node: &NodeId) {
        self.count.set(self.count.get() + 1);
        self.newest.update(|newest| newest.max(Some(*node)));
    }
}
