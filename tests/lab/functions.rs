//! The function tables: their rules, the manual's page that is made from them, and the behaviour
//! that a case in `fixtures/language` cannot show.

use std::collections::HashSet;
use std::{env, fs};

use lab::fql::{Family, Function};
use serde_json::json;

use crate::support::Folder;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
const INTRODUCTION: &str = r#"# Functions

<!-- Made from the function tables. To update: UPDATE_DOCS=1 cargo test --test lab functions -->

Names ignore letter case. `name?` is an optional argument, and `name...` stands for any number of them.
Positions start at 0, and in a String they count code points. Only the functions under `ARRAYS::MUT::`
and `OBJECT::MUT::` change an array or object that they are given.

An assertion gives `true`, or fails with your message, the expected value and the actual one. In a
[page check](#page-checks), `messageOrOptions` is that message, or `{timeout, message}`.

```fql
LET order = {id: "A-17", prices: [4, 8.5]}
T::MATCH(order.id, "^[A-Z]-\d+$", "the id has the wrong form")
T::EQ(SUM(order.prices), 12.5)
RETURN T::NOT::HAS(order, "error")
```

Regular expressions use [RE2 syntax](https://github.com/google/re2/wiki/Syntax), in which `\w`, `\d`, `\s`
and `\b` are ASCII. A date layout shows how `Mon Jan 2 15:04:05 -0700 2006` would be written, as
[in Go](https://pkg.go.dev/time#pkg-constants).
"#;

fn row(function: &Function) -> String {
    let aliases: Vec<_> = function.names[1..].iter().map(|name| format!("`{name}`")).collect();
    let also =
        if aliases.is_empty() { String::new() } else { format!(" Also {}.", aliases.join(", ")) };
    let (name, summary) = (function.names[0], function.summary.replace('|', r"\|"));
    format!("| `{name}({})` | {summary}{also} |\n", function.parameters)
}

fn section(family: &Family) -> String {
    let rows: String = family.functions.iter().map(row).collect();
    format!("\n## {}\n\n| Function | What it does |\n|---|---|\n{rows}", family.title)
}

#[test]
#[cfg_attr(not(feature = "browser"), ignore = "the page lists the functions of every feature")]
fn the_page_is_up_to_date() {
    let page = INTRODUCTION.to_owned() + &lab::runtime::families().map(section).collect::<String>();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    let saved = fs::read_to_string(PAGE).unwrap_or_default();
    assert!(saved.lines().eq(page.lines()), "docs/functions.md is stale: set UPDATE_DOCS=1");
}

#[test]
fn names_are_unique_and_in_upper_case() {
    let mut seen = HashSet::new();
    for name in
        lab::runtime::families().flat_map(|family| family.functions).flat_map(|row| row.names)
    {
        assert_eq!(*name, name.to_uppercase());
        assert!(seen.insert(name), "{name} has two rows");
    }
    assert!(seen.len() > 300);
}

#[test]
fn now_is_at_the_offset_that_tz_names() {
    for (zone, offset) in [("Asia/Kathmandu", "+05:45"), ("UTC", "Z"), ("ABC3", "-03:00")] {
        let script = "RETURN DATE_FORMAT(NOW(), 'Z07:00')";
        assert_eq!(Folder::new().lab_with(&[("TZ", zone)], &["eval", "-e", script]).json(), offset);
    }
}

#[test]
fn print_stays_out_of_the_result() {
    assert_eq!(Folder::new().eval(&[], "PRINT('a', 1) RETURN [2]").json(), json!([2]));
}

#[test]
fn a_failed_test_shows_what_it_printed() {
    let script = "PRINT('cart', [1, 2], NONE, REPEAT('x', 20000)) T::FAIL()";
    let output = Folder::with(&[("a.fql", script)]).lab(&["run", "a.fql"]);
    assert!(!output.fails_with("cart [1,2] NONE xxx").stdout.contains(&"x".repeat(10_001)));
}

#[test]
fn large_results_stop_at_the_memory_limit() {
    let inputs = "LET text = REPEAT('a', 4000000) LET many = (FOR i IN 1..1000 RETURN text)";
    for call in [
        "RANGE(1, 10000000000)",
        "TO_ARRAY(1..10000000000)",
        "TO_OBJECT(1..1000000)",
        "REPEAT(text, 16)",
        "SPLIT(text, '')",
        "JOIN(many, '')",
        "CONCAT(many)",
        "PATH::JOIN(many)",
        "PATH::CLEAN(REPEAT('a/', 2500000))",
        "TRIM('a', REPEAT('a', 8000000))",
        r#"JSON_STRINGIFY(REPEAT(JSON_PARSE('"\u0001"'), 5000000))"#,
        "REPLACE(text, 'a', text)",
        "REGEX_REPLACE(text, 'a', text)",
        "REGEX_REPLACE(LEFT(text, 50000), '.+', REPEAT('$0', 1000))",
        "REGEX_FIND_ALL(LEFT(text, 400000), 'a')",
        "REGEX_FIND(LEFT(text, 400000), REPEAT('(', 200) + 'a*' + REPEAT(')', 200))",
        "FMT(REPEAT('{0}', 1000), text)",
    ] {
        let script = format!("{inputs} RETURN LENGTH({call})?");
        Folder::new().eval(&["--max-memory=32MiB"], &script).fails_with("memory limit of 32 MiB");
    }
}

#[test]
fn a_long_wait_or_search_stops_at_the_deadline() {
    let text = "REPEAT(CRYPTO::RANDOM_TOKEN(60000), 100)";
    let search = format!(r"RETURN T::NOT::MATCH({text}, '[a-z]\w{{1000}}-')?");
    for script in ["RETURN WAIT(1h)?", &search] {
        Folder::new().eval(&["--timeout=1"], script).fails_with("timed out");
    }
}

/// Without a look at the deadline, each would read half a terabyte.
#[test]
fn a_walk_over_one_long_text_many_times_stops_at_the_deadline() {
    let inputs = "LET text = REPEAT('0', 250000) LET other = LEFT(text, 249999) + '1'
        VAR many = [text] FOR i IN 1..20 { many = [...many, ...many] }";
    std::thread::scope(|scope| {
        for walk in [
            "other IN many",
            "ARRAYS::INDEX_OF(many, other)",
            "many == many",
            "many < many",
            "UNIQUE([many])",
            "TO_INT(many)",
            "TO_FLOAT(many)",
            "OBJECT::ZIP(many, many)",
            "OBJECT::KEEP_KEYS({}, many)",
            "T::HAS({[other]: 1}, many)",
        ] {
            scope.spawn(move || {
                let script = format!("{inputs} LET result = {walk} RETURN 1");
                let output = Folder::new().eval(&["--timeout=1"], &script);
                assert!(!output.fails_with("timed out").stderr.contains("given up"), "{walk}");
            });
        }
    });
}

#[test]
fn a_failed_assertion_lists_no_differences_that_would_outgrow_the_memory_limit() {
    let fail = |count: usize| {
        Folder::new().eval(&["--max-memory=32MiB"], &format!("T::EQ([1..{count}], [[0]])"))
    };
    assert!(fail(100).fails_with("assertion error").stderr.contains("more"));
    assert!(!fail(1_000_000).fails_with("assertion error").stderr.contains("more"));
}
