//! Regular expressions that behave as Go's do.

use std::ops::Range;

use regex_automata::Input;
use regex_syntax::hir::Hir;

use super::engines::Engines;
use super::simulation::Slot;
use super::{InvalidPattern, syntax};
use crate::limits::{self, Halt};

#[derive(Debug)]
pub struct Regex {
    engines: Engines,
    is_empty: bool,
    names: Vec<(Box<str>, usize)>,
}

/// One match. Group 0 is the whole of it.
pub struct Groups<'a> {
    text: &'a str,
    slots: Vec<Slot>,
}

impl<'a> Groups<'a> {
    fn span(&self, group: usize) -> Option<Range<usize>> {
        let [start, end] = self.slots.as_chunks().0.get(group)?;
        Some(start.as_ref()?.get()..end.as_ref()?.get())
    }

    /// Where the whole match is, in bytes.
    pub fn range(&self) -> Range<usize> {
        self.span(0).unwrap_or_default()
    }

    /// Empty for a group that took no part in the match.
    pub fn get(&self, group: usize) -> &'a str {
        self.span(group).map_or("", |span| &self.text[span])
    }

    /// The text of every group, from group 0.
    pub fn iter(&self) -> impl Iterator<Item = &'a str> {
        (0..self.slots.len() / 2).map(|group| self.get(group))
    }
}

impl Regex {
    /// Compiles a pattern in Go's RE2 syntax.
    pub fn new(pattern: &str) -> Result<Self, InvalidPattern> {
        let translation = syntax::translate(pattern)?;
        let regex = Self::from_translated(&translation.pattern)?;
        Ok(Self { names: translation.names, is_empty: pattern.is_empty(), ..regex })
    }

    pub(super) fn from_translated(pattern: &str) -> Result<Self, InvalidPattern> {
        syntax::check_length(pattern)?;
        let tree = regex_syntax::parse(pattern).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => InvalidPattern(error.kind().to_string()),
            regex_syntax::Error::Translate(error) => InvalidPattern(error.kind().to_string()),
            _ => "invalid syntax".into(),
        })?;
        let engines = Engines::new(tree).ok_or(syntax::TOO_LARGE)?;
        Ok(Self { engines, is_empty: false, names: Vec::new() })
    }

    pub fn tree(&self) -> &Hir {
        &self.engines.tree
    }

    pub(super) fn size(&self) -> usize {
        self.engines.size()
    }

    /// The name and number of each named group. A name may repeat.
    pub fn names(&self) -> &[(Box<str>, usize)] {
        &self.names
    }

    /// For use outside a test; a script's search is [`Self::try_is_match`].
    pub fn is_match(&self, text: &str) -> bool {
        self.engines.is_match(text)
    }

    /// [`Self::is_match`] that stops at the test's deadline.
    pub fn try_is_match(&self, text: &str) -> Result<bool, Halt> {
        self.engines.search(&Input::new(text), &mut [])
    }

    /// Whether a search of `length` bytes that cannot be stopped could go far past a deadline.
    #[cfg(feature = "schema")]
    pub fn may_take_long(&self, length: usize) -> bool {
        self.engines.is_costly(length, &[])
    }

    /// The first match.
    pub fn find<'a>(&self, text: &'a str) -> Result<Option<Groups<'a>>, Halt> {
        let mut groups = self.empty_groups(text, true);
        Ok(self.find_from(0, &mut groups)?.then_some(groups))
    }

    /// Visits the matches that do not overlap, until `visit` gives false. It is faster without
    /// `with_groups`, and then only group 0 is filled.
    pub fn each_match<'a, E: From<Halt>>(
        &self,
        text: &'a str,
        with_groups: bool,
        mut visit: impl FnMut(&Groups<'a>) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut groups = self.empty_groups(text, with_groups);
        let (mut start, mut previous_end) = (0, None);
        while start <= text.len() && self.find_from(start, &mut groups)? {
            let found = groups.range();
            // An empty match right after another does not count.
            if previous_end != Some(found.end) && !visit(&groups)? {
                break;
            }
            previous_end = Some(found.end);
            start = found.end;
            if found.is_empty() {
                start += text[start..].chars().next().map_or(1, char::len_utf8);
            }
        }
        Ok(())
    }

    /// Replaces every match with `template`, in which `$1`, `$name`, `${name}` and `$$` expand.
    pub fn replace_all(&self, text: &str, template: &str) -> Result<String, Halt> {
        let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
        self.each_match(text, template.contains('$'), |groups| {
            out.push_str(&text[copied..groups.range().start]);
            copied = groups.range().end;
            self.expand(template, groups, &mut out).map(|()| true)
        })?;
        out.push_str(&text[copied..]);
        Ok(out)
    }

    /// The text between matches, in at most `limit` parts; the last keeps the rest.
    pub fn split<'a>(&self, text: &'a str, limit: usize) -> Result<Vec<&'a str>, Halt> {
        if limit == 0 || text.is_empty() {
            return Ok(if limit == 0 || self.is_empty { Vec::new() } else { vec![text] });
        }
        let (mut parts, mut separator) = (Vec::new(), 0..0);
        self.each_match(text, false, |groups| {
            let has_room = parts.len() + 1 < limit;
            // An empty match at either end separates nothing.
            if has_room && groups.range().end > 0 {
                parts.push(&text[separator.end..groups.range().start]);
                separator = groups.range();
            }
            Ok::<_, Halt>(has_room)
        })?;
        if separator.start < text.len() {
            parts.push(&text[separator.end..]);
        }
        Ok(parts)
    }

    fn expand(
        &self,
        mut template: &str,
        groups: &Groups<'_>,
        out: &mut String,
    ) -> Result<(), Halt> {
        while let Some((before, after)) = template.split_once('$') {
            let (piece, rest) = match group_reference(after) {
                Some((name, rest)) => (self.group_text(name, groups), rest),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            limits::reserve(piece.len())?;
            out.extend([before, piece]);
            template = rest;
        }
        out.push_str(template);
        Ok(())
    }

    fn group_text<'a>(&self, name: &str, groups: &Groups<'a>) -> &'a str {
        let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
        let named = || {
            let mut numbers = self.names.iter().filter(|(known, _)| **known == *name);
            numbers.find(|(_, number)| groups.span(*number).is_some()).map(|(_, number)| *number)
        };
        number.or_else(named).map_or("", |number| groups.get(number))
    }

    fn empty_groups<'a>(&self, text: &'a str, with_groups: bool) -> Groups<'a> {
        let count = if with_groups { self.engines.slot_count() } else { 2 };
        Groups { text, slots: vec![None; count] }
    }

    fn find_from(&self, start: usize, groups: &mut Groups<'_>) -> Result<bool, Halt> {
        groups.slots.fill(None);
        let found =
            self.engines.search(&Input::new(groups.text).range(start..), &mut groups.slots)?;
        // Callers copy the groups, and nested ones hold the same text many times over.
        if found && groups.slots.len() > 2 {
            limits::reserve(groups.iter().map(str::len).sum())?;
        }
        Ok(found)
    }
}

/// The name in the `name` or `{name}` that follows a `$`, and the text after it.
fn group_reference(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let start = braced.unwrap_or(text);
    let after = start.trim_start_matches(|next: char| next.is_alphanumeric() || next == '_');
    let name = &start[..start.len() - after.len()];
    let rest = if braced.is_some() { after.strip_prefix('}')? } else { after };
    (!name.is_empty()).then_some((name, rest))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn quoted_text_matches_itself_alone() {
        let mut random = fastrand::Rng::with_seed(12);
        for _ in 0..300 {
            let text: String = (0..random.usize(..8)).map(|_| random.char(' '..='~')).collect();
            let escape = |next: char| match next.is_alphanumeric() {
                true => next.to_string(),
                false => format!("\\{next}"),
            };
            let escaped: String = text.chars().map(escape).collect();
            for pattern in [format!(r"^\Q{text}\E$"), format!("^{escaped}$")] {
                let regex = Regex::new(&pattern).unwrap();
                assert!(regex.is_match(&text) && !regex.is_match(&format!("{text}x")), "{pattern}");
            }
        }
    }

    #[test]
    fn a_costly_search_finds_the_same_matches() {
        let regex = Regex::new(r"\b(a{2,400})(b?)").unwrap();
        let text = format!("{0}aaab{0}caa aa", " ".repeat(40_000));
        let replaced = regex.replace_all(&text, "<$2$1>").unwrap();
        assert_eq!(replaced.split_whitespace().collect::<Vec<_>>(), ["<baaa>", "caa", "<aa>"]);
        assert_eq!(regex.try_is_match(&" ".repeat(80_000)), Ok(false));
    }

    #[test]
    fn a_costly_search_stops_at_the_deadline() {
        let mut random = fastrand::Rng::with_seed(13);
        let text: String = (0..2_000_000).map(|_| random.char('a'..='b')).collect();
        let regex = Regex::new("a[ab]{1000}[^ab]").unwrap();
        let budget = limits::Budget { timeout: Duration::from_millis(50), memory: usize::MAX };
        assert_eq!(budget.run(|| regex.try_is_match(&text)), Err(Halt::Timeout(budget.timeout)));
        let groups = Regex::new(&"([ab]*)".repeat(100)).unwrap();
        assert_eq!(budget.run(|| groups.find(&text).err()), Some(Halt::Timeout(budget.timeout)));
    }
}
