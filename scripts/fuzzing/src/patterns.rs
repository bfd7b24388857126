//! Regular expressions, globs and durations.

use lab::duration::{self, Nanoseconds};
use lab::pattern::{Glob, Regex};

use crate::{Target, lines, listed};

pub const PATTERNS: Target = Target {
    name: "patterns",
    run: |input| {
        let Some((kind, rest)) = input.split_first() else { return };
        let [pattern, text, template] = lines(rest);
        match kind % 4 {
            0 => regex(&pattern, &text, &template),
            1 => globs(&pattern, &text),
            2 => _ = lab::source::Glob::filter(&pattern).map(|glob| glob.matches(&text)),
            _ => length_of_time(&pattern),
        }
    },
    seeds: || {
        listed(&[
            "0(?i)(?P<name>\\w+)\\s[[:alpha:]\\d-]{1,3}?\\b|\\Qa.\\E\\pL$\né ab c\n${name}$1$$",
            "0[^\\x{41}-\\177\\P{Greek}]*(?s:.)\\z\nabc",
            "1{a,b*}[!c-e]?\\*\nbxyz*",
            "2**/{a,b}[0-9]*.fql\nx/a1.fql",
            "0\x02(a*\x02b\x02)*\x02\n\x02a\x02",
            "2\x02**/*a\x02b\n\x02a/a\x02",
            "3-1h2.5m3e2µs",
        ])
    },
    words: || {
        r"(?i) (?U) (?m) (?: (?P< (?< \Q \E \b \B \A \z \pL \p{^ \x{ \W \S [^ [: :] [:^word:] {1000}
          {0,} *? && -- ~~ ${ ** [! ns µs ms 9223372036854775808 e-9 é 😀"
            .into()
    },
};

fn regex(pattern: &str, text: &str, template: &str) {
    let regex = match Regex::new(pattern) {
        Ok(regex) => regex,
        Err(reason) => return assert!(!reason.to_string().is_empty()),
    };
    let _ = (regex.replace_all(text, template), regex.split(text, usize::MAX));
    if let Ok(found) = regex.find(text) {
        assert_eq!(found.is_some(), regex.is_match(text));
    }
    if let Ok(replaced) = regex.replace_all(text, "${0}") {
        assert_eq!(replaced, text);
    }
}

fn globs(pattern: &str, text: &str) {
    let escaped: String = text.chars().flat_map(|character| ['\\', character]).collect();
    for compile in [Glob::new, Glob::for_paths] {
        assert!(compile(&escaped).expect("any text can be escaped").matches(text));
        let _ = compile(pattern).map(|glob| glob.try_matches(text));
    }
    // Empty braces change nothing, but take a pattern of stars alone through the other matcher.
    if let (Ok(plain), Ok(braced)) = (Glob::new(pattern), Glob::new(&format!("{{}}{pattern}"))) {
        assert_eq!(plain.matches(text), braced.matches(text));
    }
}

fn length_of_time(text: &str) {
    if let Ok(nanoseconds) = duration::parse_nanoseconds(text) {
        let shown = Nanoseconds(nanoseconds).to_string();
        assert_eq!(duration::parse_nanoseconds(&shown), Ok(nanoseconds));
    }
}
