//! Every function and operator on extreme values. Changing a script's text seldom gets this far, so
//! here the input's bytes are choices, from which a script that compiles is built.

use std::sync::LazyLock;

use lab::fql::Function;

use crate::{Target, scripts};

pub const CALLS: Target = Target {
    name: "calls",
    run: |input| {
        let body = expression(&mut input.iter().copied(), 0);
        let script = format!("LET list = [3, 1, 2] LET object = {{a: 1, b: [2]}} RETURN {body}");
        if std::env::var_os("SHOW_SCRIPT").is_some() {
            eprintln!("{script}");
        }
        scripts::run(script, "null");
    },
    seeds: || {
        let call = |number: usize| vec![CALL, (number >> 8) as u8, number as u8, 1, 20, 2, 1];
        (0..FUNCTIONS.len()).map(call).collect()
    },
    words: String::new,
};

static FUNCTIONS: LazyLock<Vec<&Function>> =
    LazyLock::new(|| lab::runtime::families().flat_map(|family| family.functions).collect());

// The first byte of each kind of expression. Lower ones choose a value.
const FORM: u8 = 160;
const CALL: u8 = 200;

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "1", "2", "(-1)", "65536", "100000000", "4294967296", "9223372036854775807",
    "(-9223372036854775807 - 1)", "0.5", "(-0.0)", "1e308", "(-1e308)", "5e-324", "9.3e18",
    "TO_FLOAT('NaN')", "TO_FLOAT('Inf')", "NONE", "true", "''", "'aé😀 İß,b'", "'a'", "'/a/../b.c'",
    "'%s %5d %v {} {1} $1'", "'(a*)*|'", "'year'", "'month'", "'ms'", "'2006-01-02 MST'", "'+23:59'",
    "'America/New_York'", "'9223372036854775808'", "'{\"a\":[1e999]}'", "'%zz=='", "1ns", "(-1s)",
    "106751d", "DATE('2024-02-29T23:59:59+14:00')", "DATE('9999-12-30T00:00:00Z')",
    "DATE('0000-01-01T00:00:00Z')", "TO_BINARY('é')", "[]", "list", "[1, 'a', NONE, [2], {a: 1}]",
    "['a', 'b']", "[9223372036854775807, 9223372036854775807]", "[1e308, -1e308, 1e308]",
    "[TO_FLOAT('NaN'), 1, TO_FLOAT('Inf')]", "[['a', 1], ['b']]", "{}", "object", "(3..1)",
    "(0..9223372036854775807)", "((-9223372036854775807 - 1)..9223372036854775807)",
    "(1..100000)", "@given",
    // One that holds itself, one that is deep, one that shares its halves, and two long texts.
    "(FOR x IN [[0]] { x[0] = x RETURN x })[0]",
    "(FOR x IN [{}] { x.a = x x.b = x RETURN x })[0]",
    "(FOR _ IN [0] { VAR x = [] FOR i IN 1..3000 { x = [x] } RETURN x })[0]",
    "(FOR _ IN [0] { VAR x = [1] FOR i IN 1..60 { x = [x, x] } RETURN x })[0]",
    "(FOR _ IN [0] { VAR x = {} FOR i IN 1..60 { x = {a: x, b: x} } RETURN x })[0]",
    "(FOR _ IN [0] { VAR x = 'a' FOR i IN 1..19 { x += x } RETURN x })[0]",
    "(FOR _ IN [0] { VAR x = 'é, ' FOR i IN 1..16 { x += x } RETURN x })[0]",
    // Little memory and much work: one long text many times over, and costly patterns.
    "(FOR _ IN [0] { VAR x = [REPEAT('0', 4000000)] FOR i IN 1..15 { x = [...x, ...x] } RETURN x })[0]",
    "REPEAT('0', 3999999) + '1'", "REPEAT('(', 200) + '.*' + REPEAT(')', 200)", r"REPEAT('\pL', 100000)",
];

/// Each `#` is an expression.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "# + #", "# - #", "# * #", "# / #", "# % #", "-#", "# == #", "# < #", "# IN #", "# LIKE #",
    "# =~ #", "# ALL >= #", "# ANY IN #", "#..#", "#[#]", "#?.[#]", "#[*]", "#[**]", "[#, #]",
    "{a: #, [#]: #}", "[...#, ...#]", "{...#}", "`${#}`", "#[* FILTER . > # LIMIT #, #]",
    "FOR v IN # SORT v DESC LIMIT #, # RETURN v", "FOR v IN # RETURN DISTINCT v",
    "FOR v IN # COLLECT k = v AGGREGATE s = SUM(v), m = MAX(v) RETURN [k, s, m]",
    "FOR v IN [#] { v[#] = # RETURN v }", "FOR [a, {b}] IN # RETURN [a, b]",
    "# ON ERROR RETURN #",
];

fn expression(choices: &mut impl Iterator<Item = u8>, depth: usize) -> String {
    let mut next = || choices.next().unwrap_or(0);
    let form = match next() {
        choice if choice < FORM || depth == 4 => {
            return format!("({})", VALUES[usize::from(choice) % VALUES.len()]);
        }
        choice @ ..CALL => FORMS[usize::from(choice - FORM) % FORMS.len()].to_owned(),
        _ => {
            let number = usize::from(u16::from_be_bytes([next(), next()]));
            let function = FUNCTIONS[number % FUNCTIONS.len()];
            let count = function.fewest_arguments + usize::from(next() % 4);
            let arguments = vec!["#"; count.min(function.most_arguments)];
            format!("{}({})", function.names[0], arguments.join(", "))
        }
    };
    let parts: Vec<_> = form.split('#').collect();
    let filled = parts[1..]
        .iter()
        .fold(parts[0].to_owned(), |text, part| text + &expression(choices, depth + 1) + part);
    format!("({filled})")
}
