//! The validator's search for a `pattern` cannot be stopped or replaced, and a large pattern on long
//! texts may take minutes. Where it could, Lab's own engine, which obeys the deadline, tries it first.

use std::collections::BTreeSet;

use crate::data::{self, Data};
use crate::error::Result;
use crate::pattern;

const LONG: usize = 16 * 1024;

/// The patterns of a schema, at any depth.
#[derive(Default)]
pub struct Patterns(BTreeSet<String>);

impl Patterns {
    pub fn add(&mut self, schema: &Data) {
        data::visit_all("", schema, &mut |keyword, part| match (keyword, part) {
            ("pattern", Data::String(pattern)) => drop(self.0.insert(pattern.clone())),
            ("patternProperties", Data::Object(by_pattern)) => {
                self.0.extend(by_pattern.keys().cloned());
            }
            _ => {}
        });
    }

    /// Fails if the time runs out while the long texts in `value` are searched.
    pub fn try_on(&self, value: &Data) -> Result<()> {
        let texts = if self.0.is_empty() { Vec::new() } else { long_texts(value) };
        if texts.is_empty() {
            return Ok(());
        }
        let length = texts.iter().map(|text| text.len()).sum();
        for regex in self.0.iter().filter_map(|pattern| pattern::regex(pattern).ok()) {
            if regex.may_take_long(length) {
                texts.iter().try_for_each(|text| regex.try_is_match(text).map(drop))?;
            }
        }
        Ok(())
    }
}

/// Among the strings and the keys.
fn long_texts(value: &Data) -> Vec<&String> {
    let (mut texts, is_long) = (Vec::new(), |text: &&String| text.len() >= LONG);
    data::visit_all("", value, &mut |_, part| match part {
        Data::String(text) if is_long(&text) => texts.push(text),
        Data::Object(fields) => texts.extend(fields.keys().filter(is_long)),
        _ => {}
    });
    texts
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use crate::fql::{Context, Services};
    use crate::limits::Budget;
    use crate::sandbox::Sandbox;
    use crate::schema::{Cache, Schema};

    #[test]
    fn a_long_search_stops_at_the_deadline() {
        let mut random = fastrand::Rng::with_seed(13);
        let text: String = (0..2_000_000).map(|_| random.char('a'..='b')).collect();
        let services = Services::default().with(Cache::default()).with(Sandbox::new(".", true));
        let rules = json!({"items": {"pattern": "a[ab]{900}c"}}).to_string();
        let schema = Schema::from_json(&Context::new(&services), &rules).unwrap();
        let budget = Budget { timeout: Duration::from_millis(50), memory: usize::MAX };
        assert!(budget.run(|| schema.misfits(&json!([text]))).unwrap_err().is_limit());
    }
}
