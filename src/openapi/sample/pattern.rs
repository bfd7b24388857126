//! Text that matches a `pattern`.

use std::ops::RangeInclusive;
use std::rc::Rc;

use regex_syntax::hir::{Class, Hir, HirKind};

use super::MAX_LENGTH;
use crate::limits;
use crate::pattern::{self, Regex};

const MAX_TRIES: usize = 200;
/// A class gives one of these if it can, and the first that it has unless the text must vary.
const READABLE: &str = "abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ_-.!@#$%&*";

/// A pattern in JavaScript's syntax, as far as Lab's own engine can stand in for that.
struct Pattern {
    /// Without its look-arounds.
    body: Rc<Regex>,
    /// Those that look ahead from its start, each with whether it must match.
    conditions: Vec<(Rc<Regex>, bool)>,
}

impl Pattern {
    fn read(source: &str) -> Option<Self> {
        // The text before each open group, and the group's own.
        let (mut outer, mut text) = (Vec::<String>::new(), String::new());
        let (mut conditions, mut is_in_class) = (Vec::new(), false);
        let mut letters = source.chars();
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => match letters.next()? {
                    'u' => {
                        text += &format!("\\x{{{}}}", String::from_iter(letters.by_ref().take(4)))
                    }
                    // Not JavaScript's, but specs have it from other languages.
                    'Z' => text.push('$'),
                    other => text.extend(['\\', other]),
                },
                '(' if !is_in_class => outer.push(std::mem::take(&mut text)),
                ')' if !is_in_class => {
                    let group = std::mem::replace(&mut text, outer.pop()?);
                    if !["?=", "?!", "?<=", "?<!"].iter().any(|start| group.starts_with(start)) {
                        text.extend(["(", &group, ")"]);
                    } else if outer.is_empty() && text == "^" && !group.starts_with("?<") {
                        let condition = pattern::regex(&format!("^(?:{})", &group[2..])).ok()?;
                        conditions.push((condition, group.starts_with("?=")));
                    }
                }
                _ => {
                    is_in_class = letter == '[' || is_in_class && letter != ']';
                    text.push(letter);
                }
            }
        }
        Some(Self { body: pattern::regex(&text).ok()?, conditions })
    }

    fn matches(&self, text: &str) -> bool {
        self.body.is_match(text)
            && self.conditions.iter().all(|(regex, is_wanted)| regex.is_match(text) == *is_wanted)
    }
}

/// A pattern that cannot be read matches everything.
pub fn matches(pattern: &str, text: &str) -> bool {
    Pattern::read(pattern).is_none_or(|pattern| pattern.matches(text))
}

/// A match of about `length` characters, within `lengths`. Each `variant` is likely to give another.
pub fn example(
    source: &str,
    length: usize,
    lengths: &RangeInclusive<usize>,
    variant: usize,
) -> Option<String> {
    let pattern = Pattern::read(source)?;
    for attempt in 0..MAX_TRIES {
        limits::check().ok()?;
        let seed = (variant * MAX_TRIES + attempt) as u64;
        let write = |extra| {
            let random = (seed > 0).then(|| fastrand::Rng::with_seed(seed));
            let mut writer = Writer { text: Vec::new(), extra, random, steps: 0 };
            writer.write(pattern.body.tree());
            String::from_utf8_lossy(&writer.text).into_owned()
        };
        let shortest = write(0);
        let longer = write(length.saturating_sub(shortest.chars().count()));
        // A pattern with no `$` allows anything after its match.
        let padded = format!("{longer:a<0$}", lengths.start());
        let is_right =
            |text: &String| lengths.contains(&text.chars().count()) && pattern.matches(text);
        if let Some(text) = [longer, shortest, padded].into_iter().find(is_right) {
            return Some(text);
        }
    }
    None
}

struct Writer {
    text: Vec<u8>,
    /// How many more characters repetitions may add to their least.
    extra: usize,
    /// Without it, the first of everything is taken.
    random: Option<fastrand::Rng>,
    steps: usize,
}

impl Writer {
    fn choose(&mut self, count: usize) -> usize {
        self.random.as_mut().map_or(0, |random| random.usize(..count.max(1)))
    }

    fn write(&mut self, tree: &Hir) {
        self.steps += 1;
        if self.steps > 10 * MAX_LENGTH {
            return;
        }
        match tree.kind() {
            HirKind::Literal(literal) => self.text.extend(&literal.0),
            HirKind::Class(Class::Unicode(class)) => {
                let has = |it: &char| {
                    class.iter().any(|range| (range.start()..=range.end()).contains(it))
                };
                let mut letters: Vec<_> = READABLE.chars().filter(has).collect();
                if letters.is_empty() {
                    letters.extend(class.iter().map(|range| range.end()));
                }
                let letter = letters.get(self.choose(letters.len())).copied().unwrap_or_default();
                self.text.extend(letter.encode_utf8(&mut [0; 4]).bytes());
            }
            HirKind::Repetition(repetition) => {
                for count in 0..repetition.max.unwrap_or(u32::MAX) {
                    if count >= repetition.min {
                        let size = repetition.sub.properties().minimum_len().unwrap_or(1).max(1);
                        let Some(left) = self.extra.checked_sub(size) else { break };
                        self.extra = left;
                    }
                    self.write(&repetition.sub);
                }
            }
            HirKind::Capture(group) => self.write(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.write(part)),
            HirKind::Alternation(choices) => {
                let choice = self.choose(choices.len());
                self.write(&choices[choice]);
            }
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generated_pattern_gets_a_match() {
        let atoms =
            ["a", r"\d", "[A-F]", r"[^\s/]", "(x|yz)", r"\.", r"\u00e9", "(?:a-)", "[(]", "."];
        let counts = ["", "", "?", "*", "+", "{3}", "{2,5}"];
        let mut random = fastrand::Rng::with_seed(4);
        for variant in 0..300 {
            let mut source = "^".to_owned();
            for _ in 0..random.usize(1..5) {
                source.extend([
                    atoms[random.usize(..atoms.len())],
                    counts[random.usize(..counts.len())],
                ]);
            }
            source.push('$');
            let text = example(&source, 6, &(0..=99), variant % 3).expect(&source);
            let regex = Regex::new(&source.replace(r"\u00e9", "é")).unwrap();
            assert!(regex.is_match(&text), "{source}: {text}");
        }
    }
}
