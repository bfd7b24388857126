//! Parameters, headers and forms are text, which may stand for a number, a Boolean, a list or an
//! object. Their schema says which.

use crate::data::{self, Data, Map};
use crate::openapi::{Parameter, Part, sample};

/// A schema is made of at most this many others.
const MAX_PARTS: usize = 256;
const MAX_NESTING: usize = 16;

/// How one text may hold a list or an object.
#[derive(Clone, Copy)]
pub struct Style {
    /// What stands between its items. `None` if each has a field of its own.
    separator: Option<char>,
    takes_json: bool,
}

impl Style {
    pub const BODY: Self = Self { separator: Some(','), takes_json: true };

    pub fn of(parameter: &Parameter<'_>) -> Self {
        let (part, is_query) = (parameter.part.value, parameter.place == "query");
        if !parameter.content.media_type.is_empty() {
            return Self { separator: None, takes_json: true };
        }
        // Only OpenAPI 3 has `schema`, and there a query's lists are exploded by default.
        let is_exploded = is_query && part.get("schema").is_some() && part["explode"] != false;
        let separator = match part["style"].as_str().or(part["collectionFormat"].as_str()) {
            Some("spaceDelimited" | "ssv") => Some(' '),
            Some("pipeDelimited" | "pipes") => Some('|'),
            Some("tsv") => Some('\t'),
            Some("multi") => None,
            _ => (!is_exploded).then_some(','),
        };
        Self { separator, takes_json: !is_query }
    }
}

/// The reading of `value`, whose leaves are text, that fits `schema`; or else the nearest one.
pub fn read(value: &Data, schema: &Part<'_>, style: Style) -> Data {
    read_as(value, std::slice::from_ref(schema), style, 0)
}

/// `schemas`, and all that they join or offer as choices.
pub fn parts<'a>(schemas: &[Part<'a>]) -> Vec<Part<'a>> {
    let (mut found, mut pending) = (Vec::new(), schemas.to_vec());
    while let Some(part) = pending.pop() {
        if !found.contains(&part) && found.len() < MAX_PARTS {
            pending.extend(part.target().ok().flatten());
            pending.extend(["allOf", "anyOf", "oneOf"].iter().flat_map(|key| part.items_of(key)));
            found.push(part);
        }
    }
    found
}

/// The value may be meant for any of `schemas`.
fn read_as(value: &Data, schemas: &[Part<'_>], style: Style, nesting: usize) -> Data {
    let fits = |value: &Data| schemas.iter().any(|schema| sample::fits(schema, value));
    let parts = parts(schemas);
    let wants = |kind: &str, keyword: &str| {
        let is_named = |part: &Part<'_>| sample::type_names(&part.value["type"]).contains(&kind);
        parts.iter().any(|part| is_named(part) || part.value.get(keyword).is_some())
    };
    if schemas.is_empty() || nesting > MAX_NESTING {
        return value.clone();
    }
    let list = |items: &[Data]| -> Data {
        let read = |(index, item)| {
            let schemas =
                Vec::from_iter(parts.iter().filter_map(|it| sample::item_schema(it, index)));
            read_as(item, &schemas, style, nesting + 1)
        };
        items.iter().enumerate().map(read).collect()
    };
    let object = |fields: &Map| -> Data {
        let read = |(name, field): (&String, &Data)| {
            let schemas =
                Vec::from_iter(parts.iter().flat_map(|it| sample::property_schemas(it, name)));
            (name.clone(), read_as(field, &schemas, style, nesting + 1))
        };
        fields.iter().map(read).collect()
    };
    let (wants_list, wants_object) = (wants("array", "items"), wants("object", "properties"));
    let text = match value {
        Data::String(text) => text,
        Data::Array(items) => return list(items),
        // An uploaded file.
        Data::Object(fields) if fields.contains_key("filename") && fields.contains_key("size") => {
            return if wants_list {
                list(std::slice::from_ref(value))
            } else {
                fields["filename"].clone()
            };
        }
        // As in `tags[0]=a&tags[1]=b`.
        Data::Object(fields)
            if wants_list && fields.keys().all(|key| key.parse::<usize>().is_ok()) =>
        {
            return list(&Vec::from_iter(fields.values().cloned()));
        }
        Data::Object(fields) => return object(fields),
        other => return other.clone(),
    };
    let mut readings = vec![value.clone()];
    let typed = data::from_json(text.as_bytes()).ok().filter(|typed| match typed {
        Data::Array(_) | Data::Object(_) => style.takes_json,
        other => other.is_number() || other.is_boolean(),
    });
    readings.extend(typed.clone());
    let pieces: Vec<_> = text.split(style.separator.as_slice()).map(str::trim).collect();
    let mut nearest = typed.filter(|_| !wants("string", "pattern"));
    if wants_object {
        readings.extend(pairs(&pieces).as_ref().map(object));
    }
    if wants_list {
        let items = list(&Vec::from_iter(pieces.iter().map(|&piece| Data::from(piece))));
        nearest = nearest.filter(Data::is_array).or(Some(items.clone()));
        readings.extend([items, list(std::slice::from_ref(value))]);
    }
    readings.into_iter().find(fits).or(nearest).unwrap_or_else(|| value.clone())
}

/// From `a,1,b,2` or `a=1,b=2`.
fn pairs(pieces: &[&str]) -> Option<Map> {
    let words: Vec<_> = pieces.iter().flat_map(|piece| piece.splitn(2, '=')).collect();
    words.chunks(2).map(|pair| Some((pair[0].to_owned(), (*pair.get(1)?).into()))).collect()
}

/// Fields such as `filter[state]=open` and `ids[]=1` as the objects and lists that they stand for.
pub fn nest(fields: &Map) -> Map {
    let mut nested = Data::Object(Map::new());
    for (name, value) in fields {
        let keys = name.trim_end_matches("[]").splitn(MAX_NESTING, '[');
        let mut place = &mut nested;
        for key in keys {
            if !place.is_object() {
                *place = Map::new().into();
            }
            place = &mut place[key.trim_end_matches(']')];
        }
        let is_lone_item = name.ends_with("[]") && !value.is_array();
        *place = if is_lone_item { vec![value.clone()].into() } else { value.clone() };
    }
    match nested {
        Data::Object(fields) => fields,
        _ => Map::new(),
    }
}
