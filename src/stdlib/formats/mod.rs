//! Ferret's add-ons for scrapers, under their names and with their shapes: `CSV`, `XML`, `YAML`,
//! `TOML`, `WEB::ROBOTS` and `WEB::SITEMAP`.

mod csv;
mod robots;
mod sitemap;
mod stream;
mod toml;
mod writing;
mod xml;
mod yaml;

use std::fmt::Display;

use crate::fql::{Call, Error, Family, Function, Purpose, Result, Text, Value};
use crate::{limits, text};

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "CSV, XML, YAML and TOML", functions: &[
    Function::new(&["CSV::DECODE"], "data, options?", |call| csv::objects(call)?.into_list(),
        "The rows of CSV as objects, whose keys come from the first row.").with_options(1, &csv::OPTIONS),
    Function::new(&["CSV::DECODE_ROWS"], "data, options?", |call| csv::arrays(call)?.into_list(),
        "The rows of CSV as arrays, the first row included.").with_options(1, &csv::OPTIONS),
    Function::new(&["CSV::DECODE_STREAM"], "data, options?", |call| csv::objects(call).map(Value::host),
        "As `CSV::DECODE`, for a loop that reads one row at a time.").with_options(1, &csv::OPTIONS),
    Function::new(&["CSV::DECODE_ROWS_STREAM"], "data, options?", |call| csv::arrays(call).map(Value::host),
        "As `CSV::DECODE_ROWS`, for a loop that reads one row at a time.").with_options(1, &csv::OPTIONS),
    Function::new(&["CSV::ENCODE"], "rows, options?", csv::encode,
        "An array of objects, or of arrays, as CSV.").with_options(1, &csv::OPTIONS),
    Function::new(&["XML::DECODE"], "data", xml::decode, "XML as `{type: \"document\", root}`."),
    Function::new(&["XML::DECODE_STREAM"], "data", xml::decode_stream,
        "The `startElement`, `text` and `endElement` events of XML, for a loop."),
    Function::new(&["XML::ENCODE"], "node", xml::encode, "A document or an element as XML."),
    Function::new(&["XML::ROOT"], "node", xml::root, "The root of a document, an element itself, or NONE for text."),
    Function::new(&["XML::TEXT"], "node", xml::text, "All the text in a node."),
    Function::new(&["XML::ATTR"], "node, name", xml::attribute, "An attribute of an element or of the root, or NONE."),
    Function::new(&["XML::CHILDREN"], "node", xml::children, "The elements and texts right inside an element or the root."),
    Function::new(&["YAML::DECODE"], "data", yaml::decode, "The value of one YAML document."),
    Function::new(&["YAML::DECODE_ALL"], "data", yaml::decode_all, "The values of all the YAML documents in a text."),
    Function::new(&["YAML::ENCODE"], "value", yaml::encode, "A value as YAML."),
    Function::new(&["TOML::DECODE"], "data, options?", toml::decode, "TOML as an object.")
        .with_options(1, &toml::DECODE_OPTIONS),
    Function::new(&["TOML::ENCODE"], "object, options?", toml::encode, "An object as TOML.")
        .with_options(1, &toml::ENCODE_OPTIONS),
]};

#[rustfmt::skip]
pub static CRAWLING: Family = Family { title: "Robots and sitemaps", functions: &[
    Function::new(&["WEB::ROBOTS::PARSE"], "text", robots::parse, "A robots.txt as `{groups, sitemaps, host}`."),
    Function::new(&["WEB::ROBOTS::ALLOWS"], "robots, path, userAgent?", robots::allows,
        "Whether a crawler may fetch a path or URL.").purpose(Purpose::Question),
    Function::new(&["WEB::ROBOTS::MATCH"], "robots, path, userAgent?", robots::explain,
        "The rule that decides that, as `{allowed, directive, pattern, userAgent}`."),
    Function::new(&["WEB::ROBOTS::SITEMAPS"], "robots", robots::sitemaps, "The sitemaps that a robots.txt names."),
    Function::new(&["WEB::SITEMAP::FETCH"], "url, options?", sitemap::fetch,
        "One sitemap, as `{type: \"urlset\", urls}` or `{type: \"sitemapindex\", sitemaps}`.")
        .with_options(1, &sitemap::OPTIONS),
    Function::new(&["WEB::SITEMAP::URLS"], "url, options?", |call| sitemap::pages(call)?.into_list(),
        "The pages of a sitemap, and of all those that it leads to.").with_options(1, &sitemap::OPTIONS),
    Function::new(&["WEB::SITEMAP::STREAM"], "url, options?", |call| sitemap::pages(call).map(Value::host),
        "As `WEB::SITEMAP::URLS`, for a loop that fetches each sitemap when it gets there.")
        .with_options(1, &sitemap::OPTIONS),
]};

/// The first argument, a String or Binary, as text with no byte order mark.
fn input(call: &Call<'_>, format: &str) -> Result<Text> {
    if let Value::String(text) = call.value(0)
        && !text.starts_with('\u{feff}')
    {
        return Ok(text.clone());
    }
    let bytes = call.bytes(0)?;
    limits::reserve(2 * bytes.len())?;
    match text::decode(bytes) {
        Ok(text) => Ok(text.as_ref().into()),
        Err(cause) => Err(Error::script(format_args!("invalid {format}: {cause}"))),
    }
}

/// For a fault at the byte `offset` of `text`.
fn invalid(format: &str, text: &str, offset: usize, cause: impl Display) -> Error {
    let (line, column) = text::position(text, offset);
    let error =
        Error::script(format_args!("invalid {format}: line {line}, column {column}: {cause}"));
    explain_escaped_quotes(error, text, line)
}

/// For an error whose span is in `text`, and not in the script.
fn locate(format: &str, text: &str, mut error: Error) -> Error {
    let offset = error.span.take().map_or(0, |span| span.start as usize);
    if error.is_limit() {
        return error;
    }
    let mut located = invalid(format, text, offset, &error);
    located.notes.append(&mut error.notes);
    located
}

/// For an error in that line of `text`, which a script may have written as `"a \"b\""`.
fn explain_escaped_quotes(error: Error, text: &str, line: usize) -> Error {
    match text.lines().nth(line - 1) {
        Some(line) if line.contains("\\\"") && !error.is_limit() => error.note(
            "an FQL string keeps the backslash of `\\\"`; put text with double quotes in single ones",
        ),
        _ => error,
    }
}
