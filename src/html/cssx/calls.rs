//! The calls of CSSX, and the literals that each takes.

use Operation::*;

#[rustfmt::skip]
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Text, OwnText, Html, OuterHtml, Value, Attr, Prop, Url, Trim, Normalize, Replace, Regex,
    ToNumber, ToDate, AbsUrl, ParseUrl, Parent, Children, Next, Prev, Siblings, Closest, Within,
    Has, Matches, Not, WithAttr, WithText, Take, Skip, Slice, Compact, Distinct, DedupeByAttr,
    DedupeByText, First, Last, Nth, Count, Len, Exists, Empty, One, Join, IndexOf,
}

/// A signature has `s` for each string and `n` for each number.
#[rustfmt::skip]
pub const ALL: &[(&str, Operation, &[&str])] = &[
    ("text", Text, &[""]), ("ownText", OwnText, &[""]), ("html", Html, &[""]),
    ("outerHtml", OuterHtml, &[""]), ("value", Value, &[""]), ("attr", Attr, &["s"]),
    ("prop", Prop, &["s"]), ("url", Url, &["s"]), ("trim", Trim, &[""]),
    ("normalize", Normalize, &[""]), ("replace", Replace, &["ss"]), ("regex", Regex, &["s", "sn"]),
    ("toNumber", ToNumber, &[""]), ("toDate", ToDate, &["", "s"]), ("absUrl", AbsUrl, &[""]),
    ("parseUrl", ParseUrl, &[""]), ("parent", Parent, &["", "s"]),
    ("children", Children, &["", "s"]), ("next", Next, &["", "s"]), ("prev", Prev, &["", "s"]),
    ("siblings", Siblings, &["", "s"]), ("closest", Closest, &["s"]), ("within", Within, &["s"]),
    ("has", Has, &["s"]), ("matches", Matches, &["s"]), ("not", Not, &["s"]),
    ("withAttr", WithAttr, &["s"]), ("withText", WithText, &["s"]), ("take", Take, &["n"]),
    ("skip", Skip, &["n"]), ("slice", Slice, &["nn"]), ("compact", Compact, &[""]),
    ("distinct", Distinct, &[""]), ("dedupeByAttr", DedupeByAttr, &["s"]),
    ("dedupeByText", DedupeByText, &[""]), ("first", First, &[""]), ("last", Last, &[""]),
    ("nth", Nth, &["n"]), ("count", Count, &[""]), ("len", Len, &[""]), ("exists", Exists, &[""]),
    ("empty", Empty, &[""]), ("one", One, &[""]), ("join", Join, &["s"]),
    ("indexOf", IndexOf, &[""]),
];

/// Such as "a string, or a string and a number".
pub fn describe(signatures: &[&str]) -> String {
    let describe = |signature: &&str| {
        let kinds = signature.chars().map(|kind| if kind == 's' { "a string" } else { "a number" });
        let kinds: Vec<_> = kinds.collect();
        if kinds.is_empty() { "no string or number".into() } else { kinds.join(" and ") }
    };
    signatures.iter().map(describe).collect::<Vec<_>>().join(", or ")
}
