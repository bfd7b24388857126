//! A quick guess at whether a value fits a schema in a reply, to choose among examples and choices.
//!
//! It compiles nothing and is in every build, unlike the validator of `schema`. It decides no verdict:
//! a keyword that it does not know, or a `$ref` that leads nowhere, counts as met.

use super::{pattern, scalars};
use crate::data::{Data, number};
use crate::openapi::Part;

/// Choices within choices multiply. Past these, the rest counts as met.
const MAX_STEPS: usize = 500_000;
const MAX_NESTING: usize = 100;

pub fn fits(schema: &Part<'_>, value: &Data) -> bool {
    Judge::default().fits(schema, value, 0)
}

/// The value of a `type`, which is a name or a list of them.
pub fn type_names(kind: &Data) -> Vec<&str> {
    kind.as_array().into_iter().flatten().chain([kind]).filter_map(Data::as_str).collect()
}

/// What a schema says of one property.
pub fn property_schemas<'a>(schema: &Part<'a>, name: &str) -> Vec<Part<'a>> {
    let mut found = Vec::from_iter(schema.collection("properties").and_then(|all| all.get(name)));
    for (pattern, part) in schema.entries_of("patternProperties") {
        if pattern::matches(pattern, name) {
            found.push(part);
        }
    }
    if found.is_empty() {
        found.extend(schema.get("additionalProperties").filter(|other| *other.value != true));
    }
    found
}

/// The schemas that are each for one position in a list.
pub fn leading_items<'a>(schema: &Part<'a>) -> Vec<Part<'a>> {
    schema.items_of(if schema.value["items"].is_array() { "items" } else { "prefixItems" })
}

pub fn item_schema<'a>(schema: &Part<'a>, index: usize) -> Option<Part<'a>> {
    let rest = if schema.value["items"].is_array() { "additionalItems" } else { "items" };
    leading_items(schema).into_iter().nth(index).or_else(|| schema.get(rest))
}

/// Its steps are counted over all the values that it is asked about.
#[derive(Default)]
pub struct Judge {
    steps: usize,
}

impl Judge {
    pub fn fits_all(&mut self, schemas: &[Part<'_>], value: &Data) -> bool {
        schemas.iter().all(|schema| self.fits(schema, value, 0))
    }

    fn fits(&mut self, schema: &Part<'_>, value: &Data, nesting: usize) -> bool {
        self.steps += 1;
        let Data::Object(keywords) = schema.value else { return *schema.value != false };
        let is_nullable = || ["nullable", "x-nullable"].iter().any(|key| schema.value[key] == true);
        if self.steps > MAX_STEPS || nesting > MAX_NESTING || value.is_null() && is_nullable() {
            return true;
        }
        self.steps += schema.value["enum"].as_array().map_or(0, Vec::len) / 100;
        keywords.iter().all(|(keyword, rule)| meets(keyword, rule, value))
            && value.as_f64().is_none_or(|number| scalars::is_within_bounds(schema.value, number))
            && self.members_fit(schema, value, nesting + 1)
            && self.fits_combined(schema, value, nesting + 1)
    }

    fn members_fit(&mut self, schema: &Part<'_>, value: &Data, nesting: usize) -> bool {
        match value {
            Data::Array(items) => items.iter().enumerate().all(|(index, item)| {
                item_schema(schema, index).is_none_or(|schema| self.fits(&schema, item, nesting))
            }),
            Data::Object(fields) => {
                let required = schema.value["required"].as_array().into_iter().flatten();
                let is_due = |name: &&str| schema.value["properties"][name]["writeOnly"] != true;
                required.filter_map(Data::as_str).filter(is_due).all(|it| fields.contains_key(it))
                    && fields.iter().all(|(name, field)| {
                        let schemas = property_schemas(schema, name);
                        schemas
                            .iter()
                            .all(|it| !it.is_set("writeOnly") && self.fits(it, field, nesting))
                    })
            }
            _ => true,
        }
    }

    fn fits_combined(&mut self, schema: &Part<'_>, value: &Data, nesting: usize) -> bool {
        let mut fits = |part: &Part<'_>| self.fits(part, value, nesting);
        let (any, one) = (schema.items_of("anyOf"), schema.items_of("oneOf"));
        let branch = schema.get("if").map(|test| if fits(&test) { "then" } else { "else" });
        let mut all = schema.items_of("allOf");
        all.extend(schema.target().ok().flatten());
        all.extend(branch.and_then(|branch| schema.get(branch)));
        all.iter().all(&mut fits)
            && (any.is_empty() || any.iter().any(&mut fits))
            && (one.is_empty() || one.iter().filter(|choice| fits(choice)).count() == 1)
            && !schema.get("not").is_some_and(|other| fits(&other))
    }
}

/// For the keywords that hold no schema.
fn meets(keyword: &str, rule: &Data, value: &Data) -> bool {
    let size = match (keyword, value) {
        ("type", _) => return type_names(rule).iter().any(|name| has_type(value, name)),
        ("const", _) => return is_equal(rule, value),
        ("enum", _) => {
            return rule.as_array().is_none_or(|all| all.iter().any(|it| is_equal(it, value)));
        }
        ("pattern", Data::String(text)) => {
            return rule.as_str().is_none_or(|pattern| pattern::matches(pattern, text));
        }
        ("format", Data::String(text)) => return scalars::has_format(text, rule),
        ("uniqueItems", Data::Array(items)) if *rule == true => {
            let mut seen = foldhash::HashSet::default();
            return items.iter().all(|item| seen.insert(item.to_string()));
        }
        ("minLength" | "maxLength", Data::String(text)) => text.chars().count(),
        ("minItems" | "maxItems", Data::Array(items)) => items.len(),
        ("minProperties" | "maxProperties", Data::Object(fields)) => fields.len(),
        _ => return true,
    } as u64;
    rule.as_u64()
        .is_none_or(|bound| if keyword.starts_with("min") { size >= bound } else { size <= bound })
}

fn is_equal(left: &Data, right: &Data) -> bool {
    match (left, right) {
        (Data::Number(left), Data::Number(right)) => number::equal(left, right),
        _ => left == right,
    }
}

fn has_type(value: &Data, name: &str) -> bool {
    match name {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.as_number().is_some_and(number::is_integer),
        "number" => value.is_number(),
        "string" | "file" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}
