//! Long lists in a JSON file of parameters, which stay text until a script reads them.
//!
//! A script needs values of its own. Building them from the text is several times as fast as
//! building a [`Data`] tree first, and takes a third of the memory.
//!
//! Such a list is kept as its first items, in which credentials are looked for, and then an object
//! `{MARK: text, "origin": ..}`.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;

use super::value::json;
use super::{Error, Result, Value};
use crate::data::{self, Data, Marker};
use crate::secrets::SEARCHED_ITEMS;
use crate::text;

const LONG: usize = 256 * 1024;
static MARK: Marker = Marker::new();

/// As [`data::from_json_file`]. `name` is for a mistake that shows only when a long list is read.
pub fn from_json_file(name: &str, text: &str) -> serde_json::Result<Data> {
    // After a mistake, reading it all gives the message.
    with_lists_as_text(name, text).map_or_else(|| data::from_json_file(text), Ok)
}

/// Reads the text without its long lists, each of which leaves `[{MARK: number}]` in its place.
fn with_lists_as_text(name: &str, text: &str) -> Option<Data> {
    if text.len() < LONG {
        return None;
    }
    let (mut outline, mut lists) = (String::new(), Vec::new());
    let (mut position, mut copied) = (0, 0);
    while let Some(offset) = memchr::memchr2(b'"', b'[', &text.as_bytes()[position..]) {
        let start = position + offset;
        let value = &text[start..][..first_value::<IgnoredAny>(&text[start..])?.1];
        position = start + value.len();
        if value.len() >= LONG
            && let Some(mut items) = first_items(value)
        {
            let origin = format!("{name}:{}", text::position(text, start).0);
            items.push(json!({ MARK.key(): value, "origin": origin }));
            outline
                .extend([&text[copied..start], &json!([{ MARK.key(): lists.len() }]).to_string()]);
            lists.push(Data::Array(items));
            copied = position;
        }
    }
    if lists.is_empty() {
        return None;
    }
    outline.push_str(&text[copied..]);
    let mut data = data::from_json_file(&outline).ok()?;
    put_back(&mut data, &mut lists);
    Some(data)
}

/// The value that `text` starts with, and where it ends.
fn first_value<T: DeserializeOwned>(text: &str) -> Option<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, values.byte_offset()))
}

/// `None` unless it is a list that has more.
fn first_items(list: &str) -> Option<Vec<Data>> {
    let (mut items, mut rest) = (Vec::new(), list.strip_prefix('[')?);
    while items.len() < SEARCHED_ITEMS {
        let (item, after) = rest.split_at(first_value::<IgnoredAny>(rest)?.1);
        items.push(data::from_json_file(item).ok()?);
        rest = after.trim_ascii_start().strip_prefix(',')?;
    }
    Some(items)
}

fn put_back(data: &mut Data, lists: &mut [Data]) {
    if let Data::Object(fields) = data {
        fields.values_mut().for_each(|field| put_back(field, lists));
    } else if let Some(list) =
        data.get(0).and_then(|it| lists.get_mut(it.get(MARK.key())?.as_u64()? as usize))
    {
        *data = list.take();
    }
}

/// The JSON of a long list.
pub(super) fn text_of(data: &Data) -> Option<&str> {
    data.get(SEARCHED_ITEMS)?.get(MARK.key())?.as_str()
}

/// `None` for other data.
pub(super) fn read(data: &Data) -> Option<Result<Value>> {
    Some(json::decode_file(text_of(data)?).map_err(|error| {
        if error.is_limit() {
            return error;
        }
        let origin = data[SEARCHED_ITEMS]["origin"].as_str().unwrap_or_default();
        Error::usage(format_args!("{origin}: {error} of the list that starts there"))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fql::Input;

    fn long_list(last: &str) -> String {
        format!("[ {}{last}]", "{\"id\": 1.5, \"text\": \"] \\\" [\"},\r\n".repeat(10_000))
    }

    #[test]
    fn a_file_with_long_lists_gives_the_same_parameters() {
        let (list, text) = (long_list("18446744073709551617"), "x".repeat(LONG));
        let file = format!(
            r#"{{"a[\"": [[1]], "rows": {list}, "in": {{"few": [{list}], "text": "{text}", "rows":{list}}}}}"#
        );
        let (lazy, whole) =
            (from_json_file("p", &file).unwrap(), data::from_json_file(&file).unwrap());
        assert!(text_of(&lazy["rows"]).is_some() && text_of(&lazy["in"]["rows"]).is_some());
        let input = Input::Data(&lazy);
        assert_eq!(data::from_json(input.to_json().unwrap().as_bytes()).unwrap(), whole);
        assert_eq!(json::to_data(&input.to_value(&[]).unwrap()).unwrap(), whole);
    }

    #[test]
    fn a_mistake_in_a_long_list_is_located() {
        let file = |last| format!("{{\n\"rows\": {}}}", long_list(last));
        assert_eq!(from_json_file("p", &file("nul")).unwrap_err().line(), 10_002);
        let data = from_json_file("p.json", &file(r#"{"a": 1, "a": 2}"#)).unwrap();
        let error = read(&data["rows"]).unwrap().err().unwrap();
        let expected = "p.json:2: invalid JSON: the key `a` is repeated at line 10001 column 10";
        assert!(error.message.starts_with(expected) && !error.is_catchable(), "{error:?}");
    }
}
