//! Our trees beside those that html5ever builds from its own tokens, in another library's nodes.

use dom_query::NodeData;
use html5ever::tokenizer::{
    BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};
use html5ever::tree_builder::TreeBuilder;
use html5ever::{QualName, TokenizerResult};

use super::*;
use crate::html::parsed::tree::NodeRef;

const TAGS: &str = "a b i p div li ul table tr td caption select option form template title \
    textarea script style xmp pre svg math mi annotation-xml foreignObject desc body html head \
    frameset br noscript nobr button h1 A DiV sCript x\0Y sixteen-letters-x a-name-of-more-than-sixteen é";
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    " a", "\r\nA\0b", " c\r\n=\r\n1", " a=1", " A='2'", " b=\"x&amp;y\"", " c=&notit=", " =", " é=é", " d=\"\r\n\0\"", "/",
    " xlink:href=x", " viewbox=1", " encoding=text/html", " type=hidden", " an-attribute-of-some-length",
    " a b c d e f g h i j k l m n o p q r a q s",
];
#[rustfmt::skip]
const SCRAPS: &[&str] = &[
    "text", " ", "\n", "\r", "\r\n", "\0", "é", "日本", "\u{feff}", "<", ">", "</", "</>", "&", "&amp", "&amp;",
    "&notin;", "&noti", "&#65", "&#x1F600;", "&#0;", "&#x80;", "&#xD800;", "&#", "-", "--", "<!--", "-->", "--!>",
    "<!>", "<?", "<?php a ?>", "<?xml é?>", "?>", "<![CDATA[", "]]>", "]", "\"", "'", "<x y='", "<plaintext",
    "<!doctype html>", "<!DOCTYPE a PUBLIC 'b' \"c\">", "<!doctype", "<!--<script>", "</script ",
];

fn soup(random: &mut fastrand::Rng) -> String {
    let tags: Vec<_> = TAGS.split(' ').collect();
    let mut soup = String::new();
    for _ in 0..random.usize(..30) {
        let Some(opening) = ["<", "<", "</"].get(random.usize(..6)) else {
            soup += SCRAPS[random.usize(..SCRAPS.len())];
            continue;
        };
        soup.extend([*opening, tags[random.usize(..tags.len())]]);
        while random.u8(..3) == 0 {
            soup += ATTRIBUTES[random.usize(..ATTRIBUTES.len())];
        }
        soup.push('>');
    }
    soup
}

fn describe<'a>(name: &QualName, attrs: impl Iterator<Item = (&'a QualName, &'a str)>) -> String {
    format!("{name:?} {:?}", Vec::from_iter(attrs))
}

fn ours(node: NodeRef<'_>) -> String {
    let own = match node.data() {
        Data::Element(it) => {
            let name = QualName::new(None, it.namespace.uri().clone(), it.name.clone());
            describe(&name, node.attrs().iter().map(|it| (&it.name, &*it.value)))
        }
        Data::Text(text) => format!("{:?}", &**text),
        Data::Comment(text) => format!("comment {:?}", &**text),
        Data::Doctype(it) => format!("{:?}", [&*it.name, &it.public_id, &it.system_id]),
        Data::Document | Data::Fragment => String::new(),
    };
    format!("{own}({})\n", String::from_iter(node.content().child_nodes().map(ours)))
}

fn theirs(node: dom_query::NodeRef<'_>) -> String {
    let own = node.query_or(String::new(), |node| match &node.data {
        NodeData::Element(it) => {
            describe(&it.name, it.attrs.iter().map(|it| (&it.name, &*it.value)))
        }
        NodeData::Text { contents } => format!("{:?}", &**contents),
        NodeData::Comment { contents } => format!("comment {:?}", &**contents),
        NodeData::Doctype { name, public_id, system_id } => {
            format!("{:?}", [&**name, public_id, system_id])
        }
        _ => String::new(),
    });
    let content = node.element_ref().and_then(|element| element.template_contents);
    let holder = content.map_or(node, |id| dom_query::NodeRef::new(id, node.tree));
    format!("{own}({})\n", String::from_iter(holder.children_it(false).map(theirs)))
}

/// html5ever takes a parse error for a token, and so keeps the line break in `<pre></>\n`.
struct WithoutErrors(TreeBuilder<dom_query::NodeId, dom_query::Document>);

impl TokenSink for WithoutErrors {
    type Handle = dom_query::NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<Self::Handle> {
        match token {
            Token::ParseError(_) => TokenSinkResult::Continue,
            _ => self.0.process_token(token, line),
        }
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.0.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

fn their_document(html: &str) -> dom_query::Document {
    let builder = TreeBuilder::new(dom_query::Document::default(), TreeBuilderOpts::default());
    // Decoding has already dropped a byte order mark.
    let options = TokenizerOpts { discard_bom: false, ..TokenizerOpts::default() };
    let (tokenizer, input) =
        (Tokenizer::new(WithoutErrors(builder), options), BufferQueue::default());
    input.push_back(html.into());
    while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
    tokenizer.end();
    tokenizer.sink.0.sink
}

#[test]
fn tag_soup_gives_the_tree_that_html5ever_gives() {
    for seed in 0..5000 {
        let html = soup(&mut fastrand::Rng::with_seed(seed));
        let expected = their_document(&html);
        let Ok((tree, _)) = document(&html, &mut false) else { panic!("seed {seed}: {html:?}") };
        assert_eq!(ours(tree.root()), theirs(expected.root()), "seed {seed}: {html:?}");
    }
}
