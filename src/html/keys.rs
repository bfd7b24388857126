//! Keys of the US layout, and the strokes that press and type them.

use super::browser::Stroke;
use crate::fql::{Error, Result, Text};
use crate::text;

pub const SHIFT: u8 = 8;
/// A modifier's bit is the one that the DevTools protocol gives it.
const MODIFIERS: [(&str, u8); 4] = [("Alt", 1), ("Control", 2), ("Meta", 4), ("Shift", SHIFT)];

/// The keys that enter no character, with their key codes.
#[rustfmt::skip]
const NAMED: &[(&str, u32)] = &[
    ("Backspace", 8), ("Tab", 9), ("Enter", 13), ("Shift", 16), ("Control", 17), ("Alt", 18),
    ("Pause", 19), ("CapsLock", 20), ("Escape", 27), ("PageUp", 33), ("PageDown", 34), ("End", 35),
    ("Home", 36), ("ArrowLeft", 37), ("ArrowUp", 38), ("ArrowRight", 39), ("ArrowDown", 40),
    ("PrintScreen", 44), ("Insert", 45), ("Delete", 46), ("Meta", 91), ("ContextMenu", 93),
    ("NumLock", 144), ("ScrollLock", 145),
];

/// Each key's code, its key code, and its characters without and with Shift.
#[rustfmt::skip]
const SYMBOLS: &[(&str, u32, char, char)] = &[
    ("Space", 32, ' ', ' '), ("Digit0", 48, '0', ')'), ("Digit1", 49, '1', '!'),
    ("Digit2", 50, '2', '@'), ("Digit3", 51, '3', '#'), ("Digit4", 52, '4', '$'),
    ("Digit5", 53, '5', '%'), ("Digit6", 54, '6', '^'), ("Digit7", 55, '7', '&'),
    ("Digit8", 56, '8', '*'), ("Digit9", 57, '9', '('), ("Semicolon", 186, ';', ':'),
    ("Equal", 187, '=', '+'), ("Comma", 188, ',', '<'), ("Minus", 189, '-', '_'),
    ("Period", 190, '.', '>'), ("Slash", 191, '/', '?'), ("Backquote", 192, '`', '~'),
    ("BracketLeft", 219, '[', '{'), ("Backslash", 220, '\\', '|'), ("BracketRight", 221, ']', '}'),
    ("Quote", 222, '\'', '"'), ("NumpadMultiply", 106, '*', '*'), ("NumpadAdd", 107, '+', '+'),
    ("NumpadSubtract", 109, '-', '-'), ("NumpadDecimal", 110, '.', '.'),
    ("NumpadDivide", 111, '/', '/'),
];

/// The fields of a DOM keyboard event.
#[derive(Clone)]
pub struct Key {
    pub key: Text,
    pub code: Text,
    pub key_code: u32,
    pub text: Option<char>,
}

impl Key {
    /// A character, a key's name such as `Enter`, or its code such as `KeyA` or `ShiftLeft`.
    pub fn named(name: &str) -> Result<Self> {
        Self::find(name).ok_or_else(|| {
            let names = NAMED.iter().map(|(name, _)| *name);
            Error::invalid_argument(format_args!("unknown key `{name}`"))
                .suggest(text::nearest(name, names))
        })
    }

    fn find(name: &str) -> Option<Self> {
        let mut characters = name.chars();
        if let (Some(character), None) = (characters.next(), characters.next()) {
            return match character {
                '\n' | '\r' => Self::find("Enter"),
                '\t' => Self::find("Tab"),
                _ => Some(Self::character(character)),
            };
        }
        let is_modifier = |name: &&str| MODIFIERS.iter().any(|(modifier, _)| modifier == name);
        let sided = name.strip_suffix("Left").or(name.strip_suffix("Right")).filter(is_modifier);
        let key = sided.unwrap_or(if name == "NumpadEnter" { "Enter" } else { name });
        let numbered = |prefix| name.strip_prefix(prefix)?.parse::<u32>().ok();
        let function = numbered("F").filter(|number| (1..=24).contains(number));
        let key_code = NAMED.iter().find(|(known, _)| *known == key).map(|(_, code)| *code);
        if let Some(key_code) = key_code.or(function.map(|number| 111 + number)) {
            let code = if is_modifier(&name) { format!("{name}Left").into() } else { name.into() };
            let text = (key == "Enter").then_some('\r');
            return Some(Self { key: key.into(), code, key_code, text });
        }
        if let Some(&[letter @ b'A'..=b'Z']) = name.strip_prefix("Key").map(str::as_bytes) {
            return Some(Self::character(letter.to_ascii_lowercase().into()));
        }
        let (key_code, character) = match numbered("Numpad") {
            Some(digit) => (96 + digit.min(9), char::from_digit(digit, 10)?),
            None => SYMBOLS.iter().find(|symbol| symbol.0 == name).map(|key| (key.1, key.2))?,
        };
        Some(Self { code: name.into(), key_code, ..Self::character(character) })
    }

    fn character(character: char) -> Self {
        let upper = character.to_ascii_uppercase();
        let (code, key_code) = if upper.is_ascii_uppercase() {
            (format!("Key{upper}").into(), upper.into())
        } else {
            let symbol = SYMBOLS.iter().find(|key| key.2 == character || key.3 == character);
            symbol.map_or((Text::new(), 0), |key| (key.0.into(), key.1))
        };
        Self { key: character.into(), code, key_code, text: Some(character) }
    }

    /// The same key while Shift is held.
    pub fn shifted(&self) -> Self {
        match self.text.filter(char::is_ascii_graphic) {
            Some(plain) if !self.code.starts_with("Numpad") => {
                let symbol = SYMBOLS.iter().find(|key| key.0 == self.code);
                Self::character(symbol.map_or(plain.to_ascii_uppercase(), |key| key.3))
            }
            _ => self.clone(),
        }
    }

    /// Zero for a key that is no modifier.
    pub fn modifier(&self) -> u8 {
        MODIFIERS.iter().find(|(name, _)| *name == self.key).map_or(0, |(_, bit)| *bit)
    }
}

/// Holds the keys down together, then lets go. A name may join several, as `Control+a` does.
pub fn chord(names: &[Text]) -> Result<Vec<Stroke>> {
    let mut keys = Vec::new();
    for name in names {
        let mut rest = name.as_str();
        while let Some((first, others)) = rest.split_once('+').filter(|parts| !parts.0.is_empty()) {
            keys.push(Key::named(first)?);
            rest = others;
        }
        keys.push(Key::named(rest)?);
    }
    if keys.is_empty() {
        return Err(Error::invalid_argument("there is no key to press"));
    }
    let releases = keys.iter().rev().cloned().map(Stroke::Up);
    Ok(keys.iter().cloned().map(Stroke::Down).chain(releases).collect())
}

/// The strokes that enter one character of a text.
pub fn typing(character: char) -> Vec<Stroke> {
    let key = match character {
        '\n' | '\r' => Key::find("Enter"),
        _ => (!character.is_control()).then(|| Key::character(character)),
    };
    match key {
        Some(key) => vec![Stroke::Down(key.clone()), Stroke::Up(key)],
        None => vec![Stroke::Insert(character)],
    }
}
