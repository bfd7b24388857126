//! Plain trees that can cross threads: parameters, suites, mock specs, results.

mod alignment;
mod browser_json;
pub mod csv;
mod difference;
mod json;
mod marker;
pub mod number;
pub mod references;
#[cfg(any(feature = "formats", feature = "html"))]
pub mod xml;
pub mod xml_characters;
pub mod yaml;

pub use browser_json::from_browser_json;
pub use difference::{Step, are_multi_line, differences, show_at, subset_differences, write_path};
pub use json::{for_each_json_item, from_json, from_json_file, from_large_json_file};
pub use marker::Marker;

/// Objects keep their keys in insertion order, and whole numbers stay exact.
pub type Data = serde_json::Value;
pub type Map = serde_json::Map<String, Data>;

/// The parameters of one run on a remote engine: unique names, each with its value as JSON.
pub type Params<'a> = [(&'a str, &'a str)];

/// Writes a JSON object from values that are JSON already.
pub fn write_object(out: &mut String, fields: &Params<'_>) {
    out.push('{');
    for (index, (name, json)) in fields.iter().enumerate() {
        out.extend([if index == 0 { "" } else { "," }, &Data::from(*name).to_string(), ":", json]);
    }
    out.push('}');
}

/// `text` as it is written between the quotes of a JSON string.
pub fn inside_json_string(text: &str) -> String {
    let quoted = Data::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Visits `data` and each value inside it, with the nearest key above that value. That of `data` is `key`.
pub fn visit_all<'a>(key: &'a str, data: &'a Data, visit: &mut dyn FnMut(&'a str, &'a Data)) {
    visit(key, data);
    match data {
        Data::Array(items) => items.iter().for_each(|item| visit_all(key, item, visit)),
        Data::Object(fields) => fields.iter().for_each(|(key, field)| visit_all(key, field, visit)),
        _ => {}
    }
}

/// Changes each string in `data` but the keys.
pub fn change_strings(data: &mut Data, change: &dyn Fn(&mut String)) {
    match data {
        Data::String(text) => change(text),
        Data::Array(items) => items.iter_mut().for_each(|item| change_strings(item, change)),
        Data::Object(fields) => fields.values_mut().for_each(|field| change_strings(field, change)),
        _ => {}
    }
}
