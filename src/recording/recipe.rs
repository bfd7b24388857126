//! How a test made each credential from its parameters, so that a replay can tell it from a wrong one.
//!
//! A recording keeps a parameter's name and nothing of its value. With a hash, anyone who has the
//! file could try passwords against it.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha1::{Digest, Sha1};

use super::parameters::{MAX_PATHS, Parameters, Path};
use crate::data::Data;
use crate::net::percent_decode;
use crate::secrets::{self, Part, StandIns};
use crate::{sort, text};

/// A shorter value may occur inside a word by chance.
const MIN_INSIDE_WORD: usize = 6;

/// By stand-in.
pub type Recipes = BTreeMap<String, Recipe>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recipe {
    Joined(Vec<Piece>),
    /// `user:password` in Base64. One stand-in takes the place of both.
    Basic {
        user: Vec<Piece>,
        password: Vec<Piece>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// The value that one of these parameters has now.
    Parameter(Vec<Path>),
    /// A user name, a scheme or a separator that the script spells out. It must not change. It is
    /// kept as the start of a hash, since some services take a key as the user name.
    Fixed {
        length: usize,
        hash: String,
    },
    Any,
}

/// What is known of a test while its recording is written.
pub struct Clues<'a> {
    pub parameters: &'a Parameters,
    pub scripts: &'a str,
    pub stand_ins: &'a StandIns,
}

impl Clues<'_> {
    /// Nothing if no part of the credential can be checked.
    pub fn recipe_of(&self, sent: &str) -> Option<Recipe> {
        if self.is_literal(sent) {
            return None;
        }
        match basic_pair(sent) {
            Some((user, password)) if self.paths_of(sent).is_empty() => {
                // A parameter that holds both may have any user name under replay.
                let wholes = [format!("{user}:{password}"), format!("Basic {sent}")];
                let is_given_whole = wholes.iter().any(|whole| !self.paths_of(whole).is_empty());
                (!is_given_whole).then(|| self.basic(&user, &password))
            }
            _ => {
                let pieces = self.pieces(sent).or_else(|| self.pieces(&percent_decode(sent)));
                pieces.map(Recipe::Joined)
            }
        }
    }

    fn basic(&self, user: &str, password: &str) -> Recipe {
        let any = || vec![Piece::Any];
        let pieces = |text| self.pieces(text).unwrap_or_else(any);
        if password.is_empty() {
            // Then the user name is the key.
            return Recipe::Basic { user: pieces(user), password: vec![Piece::fixed("")] };
        }
        if user == password {
            // The recipe must not show that they are equal, so each gets a parameter of its own.
            let (passwords, users): (Vec<_>, Vec<_>) =
                self.paths_of(user).into_iter().partition(|path| names_credential(path));
            let only = |paths: Vec<_>| match paths.len() {
                1 => vec![Piece::Parameter(paths)],
                _ => any(),
            };
            let user = match self.is_literal(user) {
                true if users.is_empty() => vec![Piece::fixed(user)],
                true => any(),
                false => only(users),
            };
            return Recipe::Basic { user, password: only(passwords) };
        }
        Recipe::Basic { user: self.user_pieces(user), password: pieces(password) }
    }

    fn user_pieces(&self, user: &str) -> Vec<Piece> {
        let paths = self.paths_of(user);
        let is_literal = self.is_literal(user);
        if !is_literal && self.may_name(user, &paths) {
            vec![Piece::Parameter(paths)]
        } else if self.is_secret(user) || !is_literal && !paths.is_empty() {
            self.pieces(user).unwrap_or(vec![Piece::Any])
        } else if is_literal {
            vec![Piece::fixed(user)]
        } else {
            self.joined(user).unwrap_or(vec![Piece::Any])
        }
    }

    /// For a text that is a credential.
    fn pieces(&self, text: &str) -> Option<Vec<Piece>> {
        let paths = self.paths_of(text);
        match paths.len() {
            _ if self.is_literal(text) => None,
            1 => Some(vec![Piece::Parameter(paths)]),
            // Only with a secret part. For the password `grace!`, "@user, then a sign" gives it away.
            0 if self.holds_secret_parameter(text) => self.joined(text),
            // Naming several could tell that a password is the user's name.
            _ => None,
        }
    }

    /// The parameters that occur in `text`, with what is between them.
    fn joined(&self, text: &str) -> Option<Vec<Piece>> {
        let (values, mut found) = (self.parameters.within(text), Vec::new());
        for (value, paths) in &values {
            if self.may_name(value, paths) && !self.is_literal(value) {
                let starts = text.match_indices(value).map(|(start, _)| start);
                let starts = starts.filter(|&start| is_no_accident(text, start, value.len()));
                found.extend(starts.map(|start| (start, start + value.len(), paths)));
            }
        }
        // Of two that start together, the longer counts.
        sort::by(&mut found, |left, right| left.0.cmp(&right.0).then(right.1.cmp(&left.1)));
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (start, end, paths) in found {
            if start >= done {
                pieces.extend(self.gap(&text[done..start], done == 0));
                pieces.push(Piece::Parameter(paths.clone()));
                done = end;
            }
        }
        pieces.extend(self.gap(&text[done..], false));
        (done > 0).then_some(pieces)
    }

    /// Text beside a parameter may be a password too, unless it is a separator, or a first word
    /// as in `Custom KEY` and `ada:PASSWORD`.
    fn gap(&self, text: &str, is_first: bool) -> Option<Piece> {
        let is_label = is_first && text.ends_with([' ', ':']) && !self.is_secret(text);
        let is_harmless = is_label || !text.contains(char::is_alphanumeric);
        match text {
            "" => None,
            _ if is_harmless && self.scripts.contains(text) => Some(Piece::fixed(text)),
            _ => Some(Piece::Any),
        }
    }

    fn paths_of(&self, text: &str) -> Vec<Path> {
        let found = self.parameters.within(text).into_iter().find(|(value, _)| *value == text);
        found.map(|(_, paths)| paths).unwrap_or_default()
    }

    /// Several paths are named only for a value that is no credential.
    fn may_name(&self, value: &str, paths: &[Path]) -> bool {
        paths.len() == 1
            || (2..=MAX_PATHS).contains(&paths.len()) && !self.is_credential(value, paths)
    }

    fn holds_secret_parameter(&self, text: &str) -> bool {
        self.parameters.within(text).iter().any(|(value, paths)| self.is_credential(value, paths))
    }

    fn is_credential(&self, value: &str, paths: &[Path]) -> bool {
        self.is_secret(value) || paths.iter().any(|path| names_credential(path))
    }

    fn is_secret(&self, text: &str) -> bool {
        !self.stand_ins.find(Part::Other, text).is_empty()
    }

    /// What a script spells out, as `'ada'` or `'ada:'`, may equal a parameter by chance.
    fn is_literal(&self, text: &str) -> bool {
        ['"', '\'', '`'].iter().any(|quote| {
            let forms = [format!("{quote}{text}{quote}"), format!("{quote}{text}:")];
            forms.iter().any(|form| self.scripts.contains(form))
        })
    }
}

fn names_credential(path: &[String]) -> bool {
    path.last().is_some_and(|name| secrets::is_credential_name(name))
}

/// Whether a parameter's value that is found in `text` is long enough, or a word of its own.
fn is_no_accident(text: &str, start: usize, length: usize) -> bool {
    let is_word = !text[..start].ends_with(char::is_alphanumeric)
        && !text[start + length..].starts_with(char::is_alphanumeric);
    length >= MIN_INSIDE_WORD || length > 1 && is_word
}

/// The user and the password in what follows `Basic `.
pub fn basic_pair(encoded: &str) -> Option<(String, String)> {
    let pair = BASE64_STANDARD.decode(encoded).ok()?;
    let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
    Some((user.into(), password.into()))
}

impl Recipe {
    /// Whether it makes `sent` from the values that the parameters have now.
    pub fn makes(&self, sent: &str, parameters: &Parameters) -> bool {
        match self {
            Self::Basic { user, password } => basic_pair(sent).is_some_and(|sent| {
                join_to(user, &sent.0, parameters) && join_to(password, &sent.1, parameters)
            }),
            // The credential may be escaped, as in a URL.
            Self::Joined(pieces) if let [Piece::Parameter(paths)] = &pieces[..] => {
                let mut values = paths.iter().flat_map(|path| parameters.values_at(path));
                values.any(|value| secrets::are_same_value(value, sent))
            }
            Self::Joined(pieces) => {
                join_to(pieces, sent, parameters)
                    || join_to(pieces, &percent_decode(sent), parameters)
            }
        }
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        match self {
            Self::Joined(pieces) => pieces.iter().chain(&[]),
            Self::Basic { user, password } => user.iter().chain(password),
        }
    }

    /// The form in a recording.
    pub fn to_data(&self) -> Data {
        let list = |pieces: &[Piece]| pieces.iter().map(Piece::to_data).collect::<Data>();
        match self {
            Self::Joined(pieces) => json!({ "joined": list(pieces) }),
            Self::Basic { user, password } => {
                json!({ "user": list(user), "password": list(password) })
            }
        }
    }

    /// A damaged recipe makes no credential.
    pub fn from_data(data: &Data) -> Self {
        let list = |key| items(&data[key]).map(Piece::from_data).collect();
        match data.get("user") {
            Some(_) => Self::Basic { user: list("user"), password: list("password") },
            None => Self::Joined(list("joined")),
        }
    }

    /// The names and keys in its paths, to be masked.
    pub fn keys_mut(&mut self) -> Vec<&mut String> {
        let pieces = match self {
            Self::Joined(pieces) => pieces.iter_mut().chain(&mut []),
            Self::Basic { user, password } => user.iter_mut().chain(password),
        };
        let mut keys = Vec::new();
        for piece in pieces {
            if let Piece::Parameter(paths) = piece {
                keys.extend(paths.iter_mut().flatten());
            }
        }
        keys
    }
}

/// Whether the pieces, one after the other, can give `text`.
fn join_to(pieces: &[Piece], text: &str, parameters: &Parameters) -> bool {
    // Where in `text` the pieces so far can end.
    let mut ends = BTreeSet::from([0]);
    for piece in pieces {
        let starts = std::mem::take(&mut ends);
        match piece {
            Piece::Any => ends.extend(starts.first().into_iter().flat_map(|&at| at..=text.len())),
            Piece::Fixed { length, .. } => {
                for start in starts {
                    let end = start.saturating_add(*length);
                    if text.get(start..end).is_some_and(|it| Piece::fixed(it) == *piece) {
                        ends.insert(end);
                    }
                }
            }
            Piece::Parameter(paths) => {
                for value in paths.iter().flat_map(|path| parameters.values_at(path)) {
                    let fits =
                        |start: &&usize| text.as_bytes()[**start..].starts_with(value.as_bytes());
                    ends.extend(starts.iter().filter(fits).map(|start| start + value.len()));
                }
            }
        }
    }
    ends.contains(&text.len())
}

impl Piece {
    fn fixed(text: &str) -> Self {
        Self::Fixed { length: text.len(), hash: text::hexadecimal(&Sha1::digest(text)[..3]) }
    }

    fn to_data(&self) -> Data {
        match self {
            Self::Parameter(paths) => json!({ "paths": paths }),
            Self::Fixed { length, hash } => json!({ "length": length, "hash": hash }),
            Self::Any => "any".into(),
        }
    }

    fn from_data(data: &Data) -> Self {
        let path = |keys| items(keys).filter_map(Data::as_str).map(String::from).collect();
        match (data["length"].as_u64(), data["hash"].as_str()) {
            _ if data == "any" => Self::Any,
            (Some(length), Some(hash)) => {
                Self::Fixed { length: length as usize, hash: hash.into() }
            }
            _ => Self::Parameter(items(&data["paths"]).map(path).collect()),
        }
    }
}

fn items(data: &Data) -> impl Iterator<Item = &Data> {
    data.as_array().into_iter().flatten()
}
