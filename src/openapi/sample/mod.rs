//! A value that fits a schema. The same schema always gives the same value.

mod fit;
mod pattern;
mod scalars;
mod shape;
pub mod xml;

pub use fit::{fits, item_schema, property_schemas, type_names};

use std::mem;

use super::Part;
use crate::data::{Data, Map};
use crate::error::Result;
use crate::limits;
use fit::Judge;
use shape::{Picks, Shape};

/// Schemas that refer to each other can describe a huge value. Each depth is tried in turn, until
/// the value takes no more than this many steps. Below the depth, only what is required is built.
const MAX_STEPS: usize = 20_000;
const DEPTHS: [usize; 5] = [24, 6, 3, 1, 0];
/// Whatever is required.
const MAX_DEPTH: usize = 32;
/// Whatever `minItems`, `minProperties` and `minLength` ask for.
const MAX_LENGTH: usize = 1000;
/// How many choices of `oneOf` and `anyOf` are tried for one value, and how many values for one
/// item of a list with `uniqueItems`.
const MAX_TRIES: usize = 16;

/// Fails only where a `$ref` leads nowhere, or at the deadline.
pub fn build(schema: &Part<'_>) -> Result<Data> {
    let mut value = None;
    for depth in DEPTHS {
        let mut builder = Builder::default();
        let wish = Wish { optional_levels: depth, level: 0, variant: 0 };
        value = builder.required_value(std::slice::from_ref(schema), wish)?;
        if builder.steps <= MAX_STEPS {
            break;
        }
    }
    Ok(value.unwrap_or_default())
}

#[derive(Clone, Copy)]
struct Wish {
    /// How many levels from here on have their optional parts too.
    optional_levels: usize,
    /// How many values lie around it.
    level: usize,
    /// Each number gives another value, where the schema has that many.
    variant: usize,
}

impl Wish {
    fn inner(self) -> Self {
        let optional_levels = self.optional_levels.saturating_sub(1);
        Self { optional_levels, level: self.level + 1, ..self }
    }

    fn only_required(self) -> Self {
        Self { optional_levels: 0, ..self }
    }
}

#[derive(Default)]
struct Builder<'a> {
    /// The schemas whose properties or items are being built, outermost first.
    open: Vec<&'a Data>,
    steps: usize,
    /// How many of the values so far do not fit, since no value that fits was found.
    misfits: usize,
    is_second_try: bool,
    judge: Judge,
}

impl<'a> Builder<'a> {
    /// As [`Self::value`], but a value that would contain itself is built once more, at its smallest.
    fn required_value(&mut self, schemas: &[Part<'a>], wish: Wish) -> Result<Option<Data>> {
        if let Some(value) = self.value(schemas, wish)? {
            return Ok(Some(value));
        }
        if self.judge.fits_all(schemas, &Data::Null) {
            return Ok(Some(Data::Null));
        }
        // If even the smallest value contains itself, there is none.
        if self.is_second_try {
            self.misfits += 1;
            return Ok(None);
        }
        let open = mem::take(&mut self.open);
        self.is_second_try = true;
        let value = self.value(schemas, wish.only_required());
        self.is_second_try = false;
        self.open = open;
        self.misfits += usize::from(matches!(value, Ok(None)));
        value
    }

    /// A value that fits all of `schemas`, or else the nearest one. `None` where it would contain
    /// itself, or lie too deep.
    fn value(&mut self, schemas: &[Part<'a>], wish: Wish) -> Result<Option<Data>> {
        let (mut picks, mut nearest, misfits) = (Picks::default(), None, self.misfits);
        for _ in 0..MAX_TRIES {
            self.misfits = misfits;
            if self.steps > MAX_STEPS || wish.level > MAX_DEPTH {
                break;
            }
            if let Some(shape) = Shape::gather(schemas, &mut picks, &self.open, &mut self.steps)? {
                if let Some(given) = shape.given(schemas, wish.variant, &mut self.judge) {
                    self.steps += weight(&given);
                    return Ok(Some(given));
                }
                let value = self.build(&shape, wish)?;
                limits::check()?;
                if !shape.is_in_doubt() || self.judge.fits_all(schemas, &value) {
                    return Ok(Some(value));
                }
                // An optional property may be what makes it fit a second choice of a `oneOf`.
                let other = match value {
                    Data::Object(_) => wish.only_required(),
                    _ => Wish { variant: wish.variant + 1, ..wish },
                };
                let other = self.build(&shape, other)?;
                if self.judge.fits_all(schemas, &other) {
                    self.misfits = misfits;
                    return Ok(Some(other));
                }
                nearest.get_or_insert(value);
            }
            if !picks.advance() {
                break;
            }
        }
        self.misfits = misfits + usize::from(nearest.is_some());
        Ok(nearest)
    }

    fn build(&mut self, shape: &Shape<'a>, wish: Wish) -> Result<Data> {
        // None of them fits, but a value that the spec names is nearer than one that it does not.
        if let Some(listed) = shape.listed().first() {
            self.steps += weight(listed);
            return Ok(shape.as_its_type(listed));
        }
        Ok(match shape.kind() {
            Some("object") => self.object(shape, wish)?.into(),
            Some("array") => self.array(shape, wish)?.into(),
            Some("string" | "file") => scalars::string(&shape.rules(), wish.variant).into(),
            Some("integer") => scalars::number(&shape.rules(), true, wish.variant),
            Some("number") => scalars::number(&shape.rules(), false, wish.variant),
            Some("boolean") => wish.variant.is_multiple_of(2).into(),
            None if wish.variant > 0 => wish.variant.into(),
            _ => Data::Null,
        })
    }

    fn object(&mut self, shape: &Shape<'a>, wish: Wish) -> Result<Map> {
        let fewest = shape.largest("minProperties").unwrap_or(0).min(MAX_LENGTH);
        let most = shape.smallest("maxProperties").unwrap_or(usize::MAX);
        let required = shape.required();
        let mut room = most.saturating_sub(required.len());
        let mut object = Map::new();
        for name in shape.property_names(&required) {
            let is_required = required.contains(&name);
            let is_wanted = wish.optional_levels > 0 || object.len() < fewest;
            if !is_required && (!is_wanted || room == 0) {
                continue;
            }
            if let Some(value) = self.property(shape, name, is_required, wish)? {
                room -= usize::from(!is_required);
                object.insert(name.to_owned(), value);
            }
        }
        for number in 1..=fewest.saturating_sub(object.len()) {
            let name = shape.new_property_name(number);
            if let Some(value) = self.property(shape, &name, true, wish)? {
                object.insert(name, value);
            }
        }
        Ok(object)
    }

    fn property(
        &mut self,
        shape: &Shape<'a>,
        name: &str,
        is_required: bool,
        wish: Wish,
    ) -> Result<Option<Data>> {
        self.steps += 1;
        let (owners, schemas) = shape.members(&|part| fit::property_schemas(part, name));
        if schemas.iter().any(|schema| *schema.value == false || schema.is_set("writeOnly")) {
            return Ok(None);
        }
        let suggested = shape.suggested(name, wish.variant);
        if let Some(value) =
            suggested.into_iter().find(|value| self.judge.fits_all(&schemas, value))
        {
            self.steps += weight(&value);
            return Ok(Some(value));
        }
        if schemas.is_empty() {
            return Ok(Some(scalars::string(&Data::Null, wish.variant).into()));
        }
        self.member(&owners, &schemas, is_required, wish)
    }

    fn array(&mut self, shape: &Shape<'a>, wish: Wish) -> Result<Vec<Data>> {
        let contained: Vec<_> = shape.parts.iter().filter_map(|it| it.get("contains")).collect();
        let least_contained = shape.largest("minContains").unwrap_or(1) * contained.len().min(1);
        let fewest = shape.largest("minItems").unwrap_or(0).max(least_contained).min(MAX_LENGTH);
        let leading = shape.parts.iter().map(|part| fit::leading_items(part).len());
        let usual = leading.fold(wish.optional_levels.min(1), usize::max);
        let length = fewest.max(usual).min(shape.smallest("maxItems").unwrap_or(usize::MAX));
        let is_unique = shape.parts.iter().any(|part| part.value["uniqueItems"] == true);
        let (mut items, mut wish) = (Vec::new(), wish);
        for index in 0..length {
            let (owners, mut schemas) =
                shape.members(&|part| fit::item_schema(part, index).into_iter().collect());
            if index < least_contained {
                schemas.extend_from_slice(&contained);
            }
            if schemas.is_empty() && index >= fewest || schemas.iter().any(|it| *it.value == false)
            {
                break;
            }
            let mut item = self.member(&owners, &schemas, index < fewest, wish)?;
            for _ in 0..MAX_TRIES {
                if !is_unique || !item.as_ref().is_some_and(|item| items.contains(item)) {
                    break;
                }
                wish.variant += 1;
                item = self.member(&owners, &schemas, index < fewest, wish)?;
            }
            let Some(item) = item else { break };
            items.push(item);
        }
        Ok(items)
    }

    /// A property or an item, which `owners` describe with `schemas`.
    fn member(
        &mut self,
        owners: &[&'a Data],
        schemas: &[Part<'a>],
        is_required: bool,
        wish: Wish,
    ) -> Result<Option<Data>> {
        self.steps += 1;
        let outer = self.open.len();
        self.open.extend(owners);
        let value = if is_required {
            self.required_value(schemas, wish.inner())
        } else {
            let misfits = self.misfits;
            let value = self.value(schemas, wish.inner());
            // Better left out than wrong.
            let fits = mem::replace(&mut self.misfits, misfits) == misfits;
            value.map(|value| value.filter(|_| fits))
        };
        self.open.truncate(outer);
        value
    }
}

/// How many steps a copy of an example counts as.
fn weight(value: &Data) -> usize {
    match value {
        Data::Array(items) => items.iter().map(weight).sum::<usize>() + items.len(),
        Data::Object(fields) => fields.values().map(weight).sum::<usize>() + fields.len(),
        Data::String(text) => text.len() / MAX_LENGTH,
        _ => 0,
    }
}

/// A value as a header or a form has it, with commas between the items of a list.
pub fn as_text(value: &Data) -> String {
    match value {
        Data::Null => String::new(),
        Data::String(text) => text.clone(),
        Data::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
