//! The language and its library, through `lab eval`.
//!
//! A case in `fixtures/language/*.txt` is one or more lines of FQL, then `=> JSON` for its result or
//! `!! text` for a part of its error. Between cases, blank lines and `#` lines are passed over.

use std::{fs, thread};

use lab::data::{Data, differences};

use crate::support::{Folder, Output};

struct Case {
    place: String,
    script: String,
    expected: Result<Data, String>,
}

fn cases(folder: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    for entry in fs::read_dir(format!("{}/fixtures/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    {
        let (path, mut script) = (entry.unwrap().path(), Vec::new());
        let text = fs::read_to_string(&path).unwrap();
        for (number, line) in (1..).zip(text.lines()) {
            let place = format!("{}:{number}", path.display());
            let expected = match line.split_at_checked(3) {
                Some(("=> ", json)) => Ok(serde_json::from_str(json).expect(&place)),
                Some(("!! ", message)) => Err(message.to_owned()),
                _ if script.is_empty() && (line.is_empty() || line.starts_with('#')) => continue,
                _ => {
                    script.push(line);
                    continue;
                }
            };
            cases.push(Case { place, script: script.join("\n"), expected });
            script.clear();
        }
        assert!(script.is_empty(), "{} ends in a case with no answer", path.display());
    }
    cases
}

impl Case {
    fn failure(&self, folder: &Folder) -> Option<String> {
        let output =
            folder.eval(&[r#"--param=given:{"key":"a","big":9007199254740993}"#], &self.script);
        let holds = match &self.expected {
            Ok(expected) => serde_json::from_str(&output.stdout).is_ok_and(|actual| {
                output.code == Some(0) && differences(expected, &actual, |_| true).is_empty()
            }),
            // The excerpt repeats the script, which must not stand in for the message.
            Err(message) => {
                let mut lines = output.stderr.lines().filter(|line| !is_excerpt(line));
                output.code == Some(1) && lines.any(|line| line.contains(message))
            }
        };
        (!holds).then(|| {
            format!("{}\n{}\nexpected {:?}\n{output}", self.place, self.script, self.expected)
        })
    }
}

fn is_excerpt(line: &str) -> bool {
    line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with(['|', '│'])
}

#[test]
fn cases_give_their_answers() {
    check_cases("language");
}

/// Runs the cases in that folder of `fixtures`.
pub fn check_cases(folder: &str) {
    let (cases, folder) = (cases(folder), Folder::new());
    assert!(cases.len() > 100);
    let failures: Vec<String> = thread::scope(|scope| {
        let run = |part: &[Case]| {
            part.iter().filter_map(|case| case.failure(&folder)).collect::<Vec<_>>()
        };
        let parts: Vec<_> =
            cases.chunks(cases.len() / 4).map(|part| scope.spawn(move || run(part))).collect();
        parts.into_iter().flat_map(|part| part.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{} cases failed:\n\n{}", failures.len(), failures.join("\n"));
}

fn eval_file(flags: &[&str], script: &str) -> Output {
    Folder::with(&[("script.fql", script)]).lab(&[&["eval", "script.fql"], flags].concat())
}

fn nest(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn syntax_nests_500_deep_and_is_refused_far_past_that() {
    let forms = [
        ("(", ")"),
        ("[", "][0]"),
        ("{a: ", "}.a"),
        ("(FOR i IN [1] RETURN ", ")[0]"),
        ("`${", "}`"),
        ("f(", ")?"),
        ("-", ""),
        ("f(1) ? ", " : 0"),
    ];
    for (open, close) in forms {
        let script =
            |depth| format!("FUNC f(x) => x RETURN '' + ({})", nest(open, "1", close, depth));
        assert_eq!(eval_file(&[], &script(500)).json(), "1", "{open}");
        assert_eq!(eval_file(&[], &script(100_000)).code, Some(1), "{open}");
    }
    eval_file(&[], &format!("RETURN {}", nest("(", "1", ")", 100_000)))
        .fails_with("2000 levels of nesting");
}

#[test]
fn a_chain_has_10000_terms_and_is_refused_far_past_that() {
    let chain = |terms| format!("RETURN {}", vec!["1"; terms].join(" + "));
    assert_eq!(eval_file(&[], &chain(10_000)).json(), 10_000);
    eval_file(&[], &chain(100_000)).fails_with("20000 operators in one chain");
    // Chains inside chains add up, though each alone is short enough.
    let stacked = nest("(", "1", &format!("{})", " + 1".repeat(5000)), 10);
    eval_file(&[], &format!("RETURN {stacked}")).fails_with("operators in one chain");
}

#[test]
fn many_suppressed_calls_in_a_row_are_no_ternary() {
    let script = format!("VAR n = 0\nFUNC f() {{ n += 1 }}\n{}RETURN n", "f()?\n".repeat(5000));
    assert_eq!(eval_file(&[], &script).json(), 5000);
}

#[test]
fn endless_work_stops_at_the_deadline_and_cannot_be_caught() {
    let shared = "VAR a = [1] FOR i IN 1..80 { a = [a, a] }";
    let scripts = [
        "(FOR WHILE true { FILTER false RETURN 1 })?".to_owned(),
        "FUNC f() => f() RETURN f() ON ERROR RETURN 1".to_owned(),
        "FOR i IN 1..10000000000 {}".to_owned(),
        "RETURN WAITFOR false".to_owned(),
        "RETURN (1 / 0) ON ERROR RETRY 9999999999999".to_owned(),
        format!("{shared} RETURN (a == a)?"),
    ];
    thread::scope(|scope| {
        for script in &scripts {
            scope.spawn(move || eval_file(&["--timeout=1"], script).fails_with("timed out"));
        }
    });
}

#[test]
fn growth_stops_at_the_memory_limit() {
    for script in [
        "VAR s = 'ab' FOR WHILE true { s += s }",
        "VAR s = 'ab' FOR WHILE true { s = `x${s}${s}` }",
        "VAR a = [1] FOR WHILE true { a = [...a, ...a] }",
        "RETURN FOR i IN 1..10000000000 RETURN i",
        "RETURN 1..10000000000",
    ] {
        eval_file(&["--max-memory=32MiB"], script).fails_with("memory limit of 32 MiB");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn cycles_are_freed_between_repeats() {
    // Each run holds some 10 MiB, so forty that were not freed would pass the bound below.
    // Any one of the three cycles would keep them.
    let script = "LET rows = (FOR i IN 1..400000 RETURN i)
        LET a = {rows} a.self = a
        LET b = [rows, 0] b[1] = b
        LET c = [rows] ARRAYS::MUT::PUSH(c, c)
        RETURN a.self.self.rows[0]";
    let folder = Folder::with(&[("cycle.fql", script)]);
    let mut process = folder.start(&["run", "--reporter=simple", "--times=40", "cycle.fql"]);
    let mut peak_kib = 0;
    crate::support::wait_until("the run ends", || {
        let status =
            fs::read_to_string(format!("/proc/{}/status", process.child.id())).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak_kib = line
            .and_then(|line| line.trim_end_matches("kB").trim().parse().ok())
            .unwrap_or(peak_kib);
        process.child.try_wait().unwrap().is_some()
    });
    process.finish().succeeds();
    assert!((10_000..200_000).contains(&peak_kib), "{peak_kib} KiB");
}

/// An expression of Ints with its value, written with only the parentheses that precedence needs.
fn arithmetic(random: &mut fastrand::Rng, depth: u32) -> (String, i64, u8) {
    if depth == 0 {
        let value = random.i64(-9..10);
        return (value.to_string(), value, 3);
    }
    let (symbol, level) = [("+", 1), ("-", 1), ("*", 2)][random.usize(..3)];
    let mut side = |tighter_than| {
        let depth = random.u32(..depth);
        let (text, value, level) = arithmetic(random, depth);
        (if level > tighter_than { text } else { format!("({text})") }, value)
    };
    let ((left_text, left), (right_text, right)) = (side(level - 1), side(level));
    let value = match symbol {
        "+" => left + right,
        "-" => left - right,
        _ => left * right,
    };
    (format!("{left_text} {symbol} {right_text}"), value, level)
}

#[test]
fn generated_arithmetic_groups_by_precedence() {
    let mut random = fastrand::Rng::with_seed(11);
    let (texts, values): (Vec<_>, Vec<_>) =
        (0..500).map(|_| arithmetic(&mut random, 4)).map(|(text, value, _)| (text, value)).unzip();
    assert_eq!(
        eval_file(&[], &format!("RETURN [{}]", texts.join(",\n"))).json(),
        Data::from(values)
    );
}

#[test]
fn damaged_scripts_fail_cleanly() {
    let (cases, folder, mut random) =
        (cases("language"), Folder::new(), fastrand::Rng::with_seed(5));
    let words: Vec<&str> = cases.iter().flat_map(|case| case.script.split(' ')).collect();
    for number in 0..3000 {
        let mut script: Vec<&str> = cases[random.usize(..cases.len())].script.split(' ').collect();
        let place = random.usize(..script.len());
        match random.u8(..3) {
            0 => script.truncate(place),
            1 => script[place] = words[random.usize(..words.len())],
            _ => script.insert(place, words[random.usize(..words.len())]),
        }
        folder.write(&format!("t/{number}.fql"), script.join(" "));
    }
    let output = folder.lab(&["check", "t"]);
    let printed = format!("{}{}", output.stdout, output.stderr);
    assert!(output.code == Some(1) && printed.contains("Syntax error: expected"), "{output}");
    assert!(!printed.contains("internal error") && !printed.contains("panicked"), "{output}");
}

#[test]
fn a_script_may_have_very_many_aliases_variables_and_sorts() {
    let each = |line: fn(u32) -> String| (0..20_000).map(line).collect::<String>();
    let aliases = each(|n| format!("USE t AS t{n}\n"));
    let sorts =
        each(|n| format!("VAR v{n} = 0 FOR i IN [2, 1] {{ v{n} += i SORT i }} t0::TRUE(true)\n"));
    assert_eq!(eval_file(&["--timeout=300"], &format!("{aliases}{sorts}RETURN v19999")).json(), 3);
}

/// Two copies of the value would not fit, so each form must add to it where it is.
#[test]
fn a_value_that_is_built_in_a_loop_is_held_no_more_than_twice() {
    let (list, object) = ("(FOR i IN 1..300000 RETURN i)", "{} FOR i IN 1..70000 { v[i] = i }");
    for (start, step, length) in [
        (list, "v = APPEND(v, f(i))", "v"),
        (list, "v = [...v, f(i)]", "v"),
        (list, "v = UNION(v, [i])", "v"),
        (&format!("{{a: {list}}}"), "v.a = APPEND(v.a, i)", "v.a"),
        (&format!("{{a: {list}}}"), "v[f('a')] = [...(v[f('a')] ?? []), i]", "v.a"),
        (object, "v = {...v, [-i]: i}", "v"),
    ] {
        let script = format!(
            "FUNC f(x) => x VAR v = {start} LET before = LENGTH({length})
             FOR i IN 1..30 {{ {step} }} RETURN LENGTH({length}) - before"
        );
        assert_eq!(eval_file(&["--max-memory=30MiB"], &script).json(), 30, "{step}");
    }
}

#[test]
fn dropped_objects_with_ever_new_keys_leave_nothing_behind() {
    let script = "FOR i IN 1..8000 {
        LET row = {id: i}
        VAR bits = i
        FOR key IN 1..25 { row[`${key} ${bits % 2}`] = key bits = (bits - bits % 2) / 2 }
    }";
    eval_file(&["--max-memory=8MiB", "--timeout=300"], script).succeeds();
}

#[test]
fn check_lists_each_unknown_name_of_a_file_once() {
    let folder = Folder::with(&[
        ("a.fql", "LET total = SUMM([1])\nT::INCLUDE(totl, SUMM(rows))\nRETURN KEYS(totl, true)"),
        ("b.yaml", "import: [lib.fql]\ntext: T::TRUE(ok())"),
        ("lib.fql", "FUNC ok() => FRIST(items)\nLET all = LSAT([])"),
    ]);
    let output = folder.lab(&["check", "a.fql", "b.yaml"]).fails_with("8 errors");
    let places: Vec<_> =
        output.stdout.lines().filter_map(|line| line.trim().strip_prefix("--> ")).collect();
    let expected = "a.fql:1:13 a.fql:2:1 a.fql:2:12 a.fql:2:23 a.fql:3:8 lib.fql:1:14 lib.fql:1:20 lib.fql:2:11";
    assert_eq!(places.join(" "), expected, "{output}");
    assert!(output.stdout.contains("did you mean `total`?"), "{output}");
}

#[test]
fn a_result_does_not_hold_the_stages_that_it_was_made_in() {
    // The results take 10 to 15 MB.
    for (start, rows, stages) in [
        (
            "(FOR n IN 1..1000 RETURN n)",
            400,
            "APPEND(APPEND(APPEND(APPEND([...start], i), i), i), i)",
        ),
        ("grown", 400, "APPEND(APPEND(APPEND(APPEND([...start], i), i), i), i)"),
        (
            "ZIP((FOR n IN 1..100 RETURN 'k' + n), (FOR n IN 1..100 RETURN n))",
            1000,
            "MERGE({...MERGE({...MERGE(start, {i}), a: 1}, {b: 1}), c: 1}, {d: 1})",
        ),
        ("REPEAT('x', 10000)", 750, "CONCAT(CONCAT(CONCAT(CONCAT(start, i), i), i), i)"),
    ] {
        let script = format!(
            "VAR grown = [] FOR n IN 1..1000 {{ grown = APPEND(grown, n) }}
            LET start = {start}
            RETURN LENGTH((FOR i IN 1..{rows} RETURN {stages}))"
        );
        assert_eq!(eval_file(&["--max-memory=20MiB"], &script).json(), rows, "{stages}");
    }
}
