//! All that is said of one value: its schemas, with their `$ref`s, their `allOf` and one choice of
//! each `oneOf` and `anyOf`.

use std::ptr;

use foldhash::HashSet;
use openapiv3::Discriminator;
use serde::Deserialize;

use super::{MAX_DEPTH, MAX_STEPS, fit, scalars};
use crate::data::{Data, Map};
use crate::error::Result;
use crate::openapi::Part;

/// The type that a keyword suggests where none is named.
#[rustfmt::skip]
const IMPLIED_TYPES: [(&str, &[&str]); 4] = [
    ("object", &["properties", "additionalProperties", "required", "minProperties", "discriminator"]),
    ("array", &["items", "prefixItems", "minItems", "contains"]),
    ("string", &["pattern", "minLength", "maxLength", "format"]),
    ("number", &["minimum", "maximum", "multipleOf"]),
];

/// Which choice to take from each list of choices, in the order in which they are met.
#[derive(Default)]
pub struct Picks {
    /// The choice, and how many there are.
    made: Vec<(usize, usize)>,
    next: usize,
}

impl Picks {
    fn pick(&mut self, count: usize) -> usize {
        if self.next == self.made.len() {
            self.made.push((0, count));
        }
        self.next += 1;
        self.made[self.next - 1].0.min(count - 1)
    }

    /// Moves to the next combination, if there is one.
    pub fn advance(&mut self) -> bool {
        self.next = 0;
        while let Some((choice, count)) = self.made.pop() {
            if choice + 1 < count {
                self.made.push((choice + 1, count));
                return true;
            }
        }
        false
    }
}

pub struct Shape<'a> {
    /// The most specific is last.
    pub parts: Vec<Part<'a>>,
    /// Those of `parts` that a `$ref` names, or that a `discriminator` does.
    named: Vec<Part<'a>>,
}

struct Gathering<'a, 'b> {
    shape: Shape<'a>,
    picks: &'b mut Picks,
    open: &'b [&'a Data],
    steps: &'b mut usize,
}

impl<'a> Gathering<'a, '_> {
    /// Adds the schemas that `schema` is made of. False if one of them is open.
    fn add(&mut self, schema: &Part<'a>, nesting: usize) -> Result<bool> {
        *self.steps += 1;
        let is_open = self.open.iter().any(|open| ptr::eq(*open, schema.value));
        if is_open || *self.steps > MAX_STEPS || nesting > MAX_DEPTH {
            return Ok(false);
        }
        if self.shape.parts.contains(schema) {
            return Ok(true);
        }
        // Added before its choices are: a choice often extends the schema that offers it, and must
        // find it here instead of adding it again.
        let place = self.shape.parts.len();
        self.shape.parts.push(schema.clone());
        let target = schema.target()?;
        if let Some(target) = &target {
            // This also finds a loop of references.
            target.follow()?;
            self.shape.named.push(target.clone());
        }
        for base in target.into_iter().chain(schema.items_of("allOf")) {
            if !self.add(&base, nesting + 1)? {
                return Ok(false);
            }
        }
        self.shape.parts[place..].rotate_left(1);
        let mut lists = [schema.items_of("oneOf"), schema.items_of("anyOf")];
        if lists.iter().all(Vec::is_empty) {
            lists[0] = subtypes(schema).into_iter().map(|(_, subtype)| subtype).collect();
        }
        for choices in lists.iter().filter(|choices| !choices.is_empty()) {
            // A schema that extends this one has made the choice.
            let is_made =
                |it: &Part<'a>| it.follow().is_ok_and(|it| self.shape.parts.contains(&it));
            if choices.iter().any(is_made) {
                continue;
            }
            let (nulls, others): (Vec<_>, Vec<_>) =
                choices.iter().partition(|choice| choice.value["type"] == "null");
            let choice = [others, nulls].concat()[self.picks.pick(choices.len())];
            if !self.add(choice, nesting + 1)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn discriminator(schema: &Part<'_>) -> Option<Discriminator> {
    match schema.value.get("discriminator")? {
        // Swagger 2's form.
        Data::String(name) => {
            Some(Discriminator { property_name: name.clone(), ..Discriminator::default() })
        }
        other => Discriminator::deserialize(other).ok(),
    }
}

/// The `mapping` of its `discriminator`, whose values are references or the names of schemas.
fn subtypes<'a>(schema: &Part<'a>) -> Vec<(String, Part<'a>)> {
    let mut found = Vec::new();
    for (tag, name) in discriminator(schema).map(|it| it.mapping).unwrap_or_default() {
        let named = schema.resolve(&format!("#/components/schemas/{name}"));
        if let Ok(subtype) = named.or_else(|_| schema.resolve(&name)?.follow()) {
            found.push((tag, subtype));
        }
    }
    found
}

impl<'a> Shape<'a> {
    /// `None` if the value would lie inside a value of one of its own schemas, which are `open`.
    pub fn gather(
        schemas: &[Part<'a>],
        picks: &mut Picks,
        open: &[&'a Data],
        steps: &mut usize,
    ) -> Result<Option<Self>> {
        let shape = Self { parts: Vec::new(), named: Vec::new() };
        let mut gathering = Gathering { shape, picks, open, steps };
        for schema in schemas {
            if !gathering.add(schema, 0)? {
                return Ok(None);
            }
        }
        Ok(Some(gathering.shape))
    }

    /// The values of a keyword, the most specific first.
    fn all(&self, keyword: &str) -> Vec<&'a Data> {
        self.parts.iter().rev().filter_map(|part| part.value.get(keyword)).collect()
    }

    pub fn largest(&self, keyword: &str) -> Option<usize> {
        self.all(keyword).into_iter().filter_map(Data::as_u64).max().map(|it| it as usize)
    }

    pub fn smallest(&self, keyword: &str) -> Option<usize> {
        self.all(keyword).into_iter().filter_map(Data::as_u64).min().map(|it| it as usize)
    }

    /// Whether a value that is built from the parts may still not fit.
    pub fn is_in_doubt(&self) -> bool {
        ["oneOf", "anyOf", "not", "if"].iter().any(|keyword| !self.all(keyword).is_empty())
    }

    /// A type that all parts allow; `null` only if there is no other.
    pub fn kind(&self) -> Option<&'a str> {
        let lists: Vec<_> = self.all("type").into_iter().map(fit::type_names).collect();
        let is_allowed = |kind: &&str| {
            let covers = |name: &&str| name == kind || (*name, *kind) == ("number", "integer");
            lists.iter().all(|names| names.iter().any(covers))
        };
        let named = || lists.iter().flatten().copied();
        let kind = named().filter(is_allowed).min_by_key(|kind| *kind == "null").or(named().next());
        let is_used = |keyword: &&str| !self.all(keyword).is_empty();
        kind.or_else(|| Some(IMPLIED_TYPES.iter().find(|(_, all)| all.iter().any(is_used))?.0))
    }

    /// Each `const`, and the members of each `enum`.
    pub fn listed(&self) -> Vec<&'a Data> {
        let members = self.all("enum").into_iter().filter_map(Data::as_array).flatten();
        self.all("const").into_iter().chain(members).collect()
    }

    /// YAML reads `example: 12345` as a number, whatever the type beside it.
    pub fn as_its_type(&self, value: &Data) -> Data {
        match value {
            Data::Number(_) | Data::Bool(_) if self.kind() == Some("string") => {
                value.to_string().into()
            }
            _ => value.clone(),
        }
    }

    /// The first example, `const`, `default` or member of an `enum` that fits all of `schemas`.
    pub fn given(
        &self,
        schemas: &[Part<'a>],
        variant: usize,
        judge: &mut fit::Judge,
    ) -> Option<Data> {
        // The example of one part says nothing of the properties that others add.
        let last_with_properties =
            self.parts.iter().rposition(|part| part.value.get("properties").is_some());
        let is_joined = self.all("properties").len() > 1;
        let whole = if is_joined { last_with_properties.unwrap_or(0) } else { 0 };
        let outermost = schemas.last().and_then(|schema| schema.follow().ok());
        let (mut suggested, mut allowed) = (Vec::new(), self.listed());
        for (index, part) in self.parts.iter().enumerate().rev() {
            if !is_joined || index > whole || Some(part) == outermost.as_ref() {
                suggested.extend(examples(part.value).chain(part.value.get("default")));
            }
        }
        if variant > 0 {
            suggested.clear();
            let turn = variant % allowed.len().max(1);
            allowed.rotate_left(turn);
        }
        suggested.extend(&allowed);
        let mut fitting = |value: &Data| {
            let readings = [value.clone(), self.as_its_type(value)];
            readings.into_iter().find(|value| judge.fits_all(schemas, value))
        };
        // A null shows nothing of the value.
        let found = suggested.iter().copied().filter(|it| !it.is_null()).find_map(&mut fitting);
        found.or_else(|| allowed.iter().copied().filter(|it| it.is_null()).find_map(fitting))
    }

    /// Values for a property: what a `discriminator` asks for, and what an object's example has.
    pub fn suggested(&self, name: &str, variant: usize) -> Vec<Data> {
        let mut values = Vec::new();
        for part in &self.parts {
            if discriminator(part).is_some_and(|it| it.property_name == name) {
                let mut mapped = subtypes(part);
                mapped.retain(|(_, subtype)| self.parts.contains(subtype));
                values.extend(mapped.into_iter().map(|(tag, _)| Data::from(tag)));
                let is_offer = |it: &Part<'_>| {
                    ["oneOf", "anyOf"].iter().any(|key| it.value.get(key).is_some())
                };
                let own =
                    self.named.iter().find(|it| !is_offer(it) && it.value.get("$ref").is_none());
                values.extend(own.map(|own| Data::from(own.name())));
            }
        }
        if variant == 0 {
            let examples = self.parts.iter().rev().flat_map(|part| examples(part.value));
            values.extend(examples.filter_map(|example| example.get(name)).cloned());
        }
        values
    }

    /// The property of a `discriminator` counts as required.
    pub fn required(&self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for part in &self.parts {
            let listed = part.value["required"].as_array().into_iter().flatten();
            let tag = &part.value["discriminator"];
            for name in listed.chain([tag, &tag["propertyName"]]).filter_map(Data::as_str) {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }

    /// Those that have a schema, then those that are only required.
    pub fn property_names(&self, required: &[&'a str]) -> Vec<&'a str> {
        let described =
            self.parts.iter().filter_map(|part| part.collection("properties")?.value.as_object());
        let names = described.flat_map(Map::keys).map(String::as_str);
        let mut seen = HashSet::default();
        names.chain(required.iter().copied()).filter(|name| seen.insert(*name)).collect()
    }

    /// A name for one more property than the schema lists.
    pub fn new_property_name(&self, number: usize) -> String {
        let patterns = self.all("patternProperties").into_iter().filter_map(Data::as_object);
        match (patterns.flat_map(Map::keys).next(), self.all("propertyNames").first()) {
            (Some(pattern), _) => {
                scalars::string(&serde_json::json!({"pattern": pattern}), number - 1)
            }
            (None, Some(rules)) => scalars::string(rules, number - 1),
            (None, None) => format!("property{number}"),
        }
    }

    /// What the parts say of a property or an item, after those parts themselves.
    pub fn members(
        &self,
        schemas_in: &dyn Fn(&Part<'a>) -> Vec<Part<'a>>,
    ) -> (Vec<&'a Data>, Vec<Part<'a>>) {
        let (mut owners, mut schemas) = (Vec::new(), Vec::new());
        for part in &self.parts {
            for schema in schemas_in(part) {
                owners.push(part.value);
                schemas.push(schema);
            }
        }
        (owners, schemas)
    }

    /// The formats and the tightest bounds of all parts, as one schema.
    pub fn rules(&self) -> Data {
        let mut rules = Map::new();
        for (key, value) in self.parts.iter().filter_map(|part| part.value.as_object()).flatten() {
            let is_looser = match (rules.get(key).and_then(Data::as_f64), value.as_f64()) {
                (Some(known), Some(new)) if key.starts_with("min") => new < known,
                (Some(known), Some(new)) if key.starts_with("max") => new > known,
                _ => false,
            };
            if !is_looser && !value.is_array() && !value.is_object() {
                rules.insert(key.clone(), value.clone());
            }
        }
        rules.into()
    }
}

fn examples(schema: &Data) -> impl Iterator<Item = &Data> {
    let listed = schema["examples"].as_array().into_iter().flatten();
    schema.get("example").into_iter().chain(listed).chain(schema.get("x-example"))
}
