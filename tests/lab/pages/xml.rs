//! XML on the static driver.

use serde_json::json;

use crate::support::{ALLOW_LOCALHOST, Folder, Output, Reply, Server};

const FEED: &str = r#"<?xml version="1.0"?>
<rss xmlns:atom="http://www.w3.org/2005/Atom" xmlns:media="urn:media"><channel>
  <title>Teas</title><atom:link href="/feed"/><link>/</link>
  <item xml:lang="nb">
    <title>Tea <![CDATA[& <b>milk</b>]]></title><link>/a?b&amp;c</link><pubDate>May</pubDate>
    <guid isPermaLink="false">1</guid><media:thumbnail media:Size="2" url="/a.png"/>
  </item>
</channel></rss>"#;

const SOAP: &str = r#"<s:Envelope xmlns:s="urn:soap"><s:Body xmlns="urn:shop">
<m:Price xmlns:m="urn:one">1.5</m:Price><m:Price xmlns:m="urn:two">2</m:Price><Name>A</Name><name>b</name>
</s:Body></s:Envelope>"#;

fn on_reply(content_type: &'static str, body: impl Into<Vec<u8>>, script: &str) -> Output {
    let body = body.into();
    let site =
        Server::start(move |_| Reply::new(200, body.clone()).header("Content-Type", content_type));
    let script = format!("LET page = DOCUMENT('{}') {script}", site.url);
    Folder::new().eval(&[ALLOW_LOCALHOST], &script)
}

/// Each row is an expression, and what it gives.
fn check(content_type: &'static str, body: &str, rows: &[(&str, serde_json::Value)]) {
    let expressions: Vec<_> = rows.iter().map(|(expression, _)| *expression).collect();
    let answers = on_reply(content_type, body, &format!("RETURN [{}]", expressions.join(", ")));
    for ((expression, expected), actual) in rows.iter().zip(answers.json().as_array().unwrap()) {
        assert_eq!(actual, expected, "{expression} as {content_type}");
    }
}

#[test]
fn a_feed_is_read_as_xml_whatever_its_label() {
    let rows = [
        ("page.title", json!("Teas")),
        ("INNER_TEXT_ALL(page, 'link')", json!(["/", "/a?b&c"])),
        ("INNER_TEXT(page, 'item > title')", json!("Tea & <b>milk</b>")),
        ("XPATH(page, '//item/title/text()')", json!(["Tea & <b>milk</b>"])),
        (
            "['pubDate', 'pubdate', 'ITEM PUBDATE'][* RETURN INNER_TEXT(page, .)]",
            json!(["May", "May", "May"]),
        ),
        ("ELEMENTS_COUNT(page, '[ispermalink=false], :lang(nb) > link')", json!(2)),
        (
            r"ELEMENT(page, 'media\:Thumbnail').attributes",
            json!({"media:Size": "2", "url": "/a.png"}),
        ),
        ("XPATH(page, '//media:thumbnail/@media:Size | //atom:*/@href')", json!(["/feed", "2"])),
        ("XPATH(page, '//pubdate')[*].nodeName", json!(["pubDate"])),
        ("ELEMENT(page, 'item link').outerHTML", json!("<link>/a?b&amp;c</link>")),
    ];
    for content_type in ["application/rss+xml", "Text/XML; charset=utf-8", "text/html"] {
        check(content_type, FEED, &rows);
    }
}

#[test]
fn xpath_takes_names_as_they_are_written() {
    let rows = [
        ("XPATH(page, 'sum(/s:Envelope/s:Body/m:Price)')", json!(3.5)),
        ("XPATH(page, '//Name/text() | //Price')", json!(["A"])),
        ("XPATH(page, '//name/text()')", json!(["b"])),
        ("XPATH(page, '//m:Price/following-sibling::m:Price[1]/text()')", json!(["2"])),
        ("XPATH(page, `count(//*[local-name() = 'Price' or local-name(.) = 'Name'])`)", json!(3)),
        ("XPATH(page, `//*[namespace-uri() = 'urn:two']/text()`)", json!(["2"])),
        (
            "XPATH(page, `concat(name(/*), ' ', namespace-uri(//Name))`)",
            json!("s:Envelope urn:shop"),
        ),
        ("XPATH(page, 'count(//@* | /node()[2])')", json!(0)),
    ];
    check("application/soap+xml", SOAP, &rows);
    let script = format!("RETURN XPATH(PARSE(`{SOAP}`), '//m:Price')[*].nodeName");
    assert_eq!(Folder::new().eval(&[], &script).json(), json!(["m:Price", "m:Price"]));
}

#[test]
fn xhtml_is_xml_that_behaves_as_html() {
    let page = r#"<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head><script src="a.js"/></head>
<body><p>a&nbsp;b<br/></p><input checked="checked" type="checkbox"/></body></html>"#;
    let rows = [
        ("INNER_HTML(page, 'P')", json!("a\u{a0}b<br/>")),
        ("ELEMENT(page, BY::ROLE('checkbox')).checked", json!(true)),
    ];
    check("application/xhtml+xml", page, &rows);
    // Labelled as HTML, it need not be well-formed.
    let page = "<?xml version='1.0'?><html><body><p>a<br>b";
    check("text/html", page, &[("INNER_HTML(page, 'p')", json!("a<br/>b"))]);
}

#[test]
fn names_from_html_hide_nothing_in_xml() {
    let script = "T::TEXT(page, 'opml', 'bold') RETURN T::VISIBLE(page, 'head style')";
    on_reply("text/xml", "<opml><head><style>bold</style></head></opml>", script).succeeds();
}

#[test]
fn new_content_is_xml_too() {
    let script =
        "INNER_HTML_SET(page, 'item', '<link>/b</link><newDate/>') RETURN INNER_HTML(page, 'item')";
    assert_eq!(on_reply("text/xml", FEED, script).json(), "<link>/b</link><newDate></newDate>");
}

#[test]
fn the_encoding_is_that_of_the_reply_or_else_the_declared_one() {
    let script = "RETURN INNER_TEXT(page, 'a')";
    let body = *b"<?xml version='1.0' encoding='windows-1251'?><a>\xe9</a>";
    assert_eq!(on_reply("text/xml", body, script).json(), "й");
    assert_eq!(on_reply("text/xml; charset=latin1", body, script).json(), "é");
}

#[test]
fn broken_xml_and_outside_entities_are_errors() {
    on_reply("text/xml", "<a>\n<b></a>", "RETURN 1").fails_with("invalid XML: line 2, column 4");
    let other = Server::start(|_| Reply::new(200, "text"));
    let page = format!("<!DOCTYPE a SYSTEM '{0}' [<!ENTITY x SYSTEM '{0}'>]><a>&x;</a>", other.url);
    on_reply("text/xml", page, "RETURN 1").fails_with("&x; is outside the document");
    assert!(other.paths().is_empty());
    assert_eq!(on_reply("text/xml", "", "RETURN ELEMENTS_COUNT(page, 'a')").json(), 0);
}

#[test]
fn html_after_a_stray_xml_declaration_stays_html() {
    for start in ["<HEAD></HEAD>", "<meta charset=\"utf-8\">", "<div>"] {
        let script =
            format!("RETURN INNER_TEXT(PARSE(`<?xml version='1.0'?>{start}<p>a<br>b`), 'p')");
        assert_eq!(Folder::new().eval(&[], &script).json(), "ab");
    }
}
