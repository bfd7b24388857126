//! Seeded texts from a grammar, for the tests that compare two ways to one answer.
//!
//! A line of a grammar has a rule's name, a colon, and forms with ` ¦ ` between them. A rule may
//! have several lines. In a form, `<rule>` stands for a form of that rule. So does
//! `<rule with other>`, but each `#` in it becomes one and the same form of the other rule.

use fastrand::Rng;

/// Past `depth`, it takes a form that names no rule, or else the first.
pub fn expand(grammar: &str, rule: &str, depth: usize, random: &mut Rng) -> String {
    if let Some((rule, other)) = rule.split_once(" with ") {
        let filling = expand(grammar, other, depth, random);
        return expand(grammar, rule, depth, random).replace('#', &filling);
    }
    let lines = grammar.lines().filter_map(|line| line.strip_prefix(rule)?.strip_prefix(": "));
    let forms: Vec<_> = lines.flat_map(|line| line.split(" ¦ ")).collect();
    let first = forms.first().expect(rule);
    let allowed = forms.iter().filter(|form| depth > 0 || split_at_rule(form).is_none());
    let mut rest = *random.choice(Vec::from_iter(allowed)).unwrap_or(first);
    let mut text = String::new();
    while let Some((before, inner, after)) = split_at_rule(rest) {
        text += before;
        text += &expand(grammar, inner, depth.saturating_sub(1), random);
        rest = after;
    }
    text + rest
}

/// The first rule that a form names, with what is before and after it.
fn split_at_rule(form: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = form.split_once('<')?;
    let (rule, after) = rest.split_once('>')?;
    Some((before, rule, after))
}
