//! Inline styles, and the two spellings of style and `data-` names.

use crate::fql::{Fields, Result, Text, Value};

/// The declarations of a `style` attribute. A semicolon in quotes or brackets ends nothing.
pub fn parse(style: &str) -> Fields {
    let (mut quote, mut depth, mut escaped) = (None, 0_usize, false);
    let declarations = style.split(|character| {
        match (character, quote) {
            _ if escaped => escaped = false,
            ('\\', _) => escaped = true,
            (_, Some(open)) if open == character => quote = None,
            (_, Some(_)) => {}
            ('"' | '\'', None) => quote = Some(character),
            ('(', None) => depth += 1,
            (')', None) => depth = depth.saturating_sub(1),
            (';', None) => return depth == 0,
            _ => {}
        }
        false
    });
    let pairs = declarations.filter_map(|declaration| declaration.split_once(':'));
    pairs
        .map(|(name, value)| {
            let name = name.trim();
            let name = if name.starts_with("--") { name.into() } else { name.to_ascii_lowercase() };
            (name, value.trim().into())
        })
        .collect()
}

/// A value that is a bare number, as an opacity is, as a Float. Upstream's static driver does so.
pub fn typed(value: &Value) -> Result<Value> {
    let digits =
        value.as_str().filter(|text| text.bytes().all(|b| b.is_ascii_digit() || b == b'.'));
    Ok(digits.and_then(|digits| digits.parse().ok()).map_or_else(|| value.clone(), Value::Float))
}

pub fn format(declarations: &Fields) -> Result<Text> {
    let mut style = Text::new();
    for (name, value) in declarations.iter().filter(|(_, value)| !value.is_none()) {
        let separator = if style.is_empty() { "" } else { " " };
        style.push_str(&format!("{separator}{}: {};", property_name(name), value.to_text()?));
    }
    Ok(style)
}

/// The text that an attribute is set to, or none to remove it. A style may be an object.
pub fn attribute_text(name: &str, value: &Value) -> Result<Option<Text>> {
    match (value, value.as_object()) {
        (Value::None, _) => Ok(None),
        (_, Some(object)) if name == "style" => format(&object.fields()).map(Some),
        _ => value.to_text().map(Some),
    }
}

/// `backgroundColor` as `background-color`. A custom property keeps its case.
pub fn property_name(name: &str) -> Text {
    if name.starts_with("--") { name.into() } else { hyphenate(name) }
}

pub fn hyphenate(name: &str) -> Text {
    let mut hyphenated = Text::new();
    for character in name.chars() {
        if character.is_ascii_uppercase() {
            hyphenated.push('-');
        }
        hyphenated.push(character.to_ascii_lowercase());
    }
    hyphenated
}

/// `data-product-id` as `productId`.
pub fn dataset_name(name: &str) -> Text {
    let mut camel = Text::new();
    for character in name.strip_prefix("data-").unwrap_or(name).chars() {
        if character.is_ascii_lowercase() && camel.ends_with('-') {
            camel.pop();
            camel.push(character.to_ascii_uppercase());
        } else {
            camel.push(character);
        }
    }
    camel
}
