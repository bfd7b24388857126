//! Generated programs must give the same answer with the evaluator's fast paths and without them.
//!
//! The programs share arrays and objects between variables, change them in the middle of an
//! expression, and fail halfway through assignments, which is where a skipped copy would show.
//! Some variables are large, since only a large value is copied from its earlier versions.
//! `LAB_SEEDS=100000 cargo test --lib shortcut` tries more of them.

mod growth;
#[cfg(feature = "html")]
mod pages;

use std::time::Duration;

use crate::error::{ErrorKind, Result};
use crate::fql::value::json;
use crate::fql::{Context, Input, Library, Program, Role, Services, shortcuts};
use crate::limits::{self, Budget, Halt};
use crate::{grammar, stdlib};

const DEFAULT_SEEDS: u64 = 400;
static LIBRARY: Library = &[
    stdlib::FAMILIES,
    #[cfg(feature = "html")]
    crate::html::FAMILIES,
];

const PRELUDE: &str = r#"
VAR n = 3 VAR m = 0.5 VAR s = "a text that is too long to be inline" VAR t = "b"
VAR a = [1, 2.5, 3] VAR b = a VAR o = {x: 1, s: "o", a: [4], o: {y: 2, x: 5}} VAR p = {y: 7, x: 8}
VAR la = TO_ARRAY(1..40) VAR lb = la VAR ls = REPEAT("aé", 350) VAR lt = ls
VAR lo = ZIP((FOR k IN 1..40 RETURN `k${k}`), la) VAR lp = {...lo, a: la, s: ls, o: lo}
LET log = []
FUNC added(list, item) { LET longer = APPEND(list, item) RETURN longer }
FUNC joined(text, item) => text + item
FUNC merged(object, key, item) => MERGE(object, {[key]: item})
FUNC same(v) => v
FUNC bump() { n += 1 RETURN n }
FUNC retext() { s = s + "!" t = "c" RETURN s }
FUNC rebind() { a = [9] o = {...o, z: n} RETURN 6 }
FUNC pop() => ARRAYS::MUT::POP(a)
FUNC touch() { o.x = LENGTH(log) DELETE p.y RETURN later() }
FUNC later() { o.a = [...o.a, 0] RETURN 2 }
FUNC swap(k, u, v) => k <= 0 ? [u, v] : swap(k - 1, v, u)
FUNC gather(k, list) { LET next = [...list, k] RETURN MATCH k { 0 => list, _ => gather(k - 1, next) } }
FUNC count(k, sum) { FUNC add() => sum + k RETURN k == 0 ? sum : (k < 0 OR count(k - 1, add())) }
FUNC first(k) => k > 0 ? (first(k - 1) ?? k) : NONE
"#;
const STATE: &str = "[n, m, s, t, a, b, o, p, la, lb, ls, lt, lo, lp]";

const GRAMMAR: &str = "
number: n ¦ m ¦ 0 ¦ 1 ¦ 2 ¦ -1 ¦ 7 ¦ 2.0 ¦ 0.1 ¦ o.x ¦ p.x ¦ o.o.x ¦ a[0] ¦ @given.x ¦ <number> <operator> <number>
number: (<number> <operator> <number>) ¦ (<edge> <operator> <number>) ¦ (<number> <operator> <edge>)
number: <array>[<number>] ¦ <object>.x ¦ <object>?.y ¦ o[<key>] ¦ <effect> ¦ same(<number>) ¦ LENGTH(<array>)
number: (<test> ? <number> : <number>) ¦ count(3, <number>) ¦ first(3) ¦ (<any> ?? 1) ¦ b[n % 2] ¦ o[t]
edge: 9223372036854775807 ¦ (-9223372036854775807 - 1) ¦ 9007199254740993 ¦ 9007199254740992.0 ¦ 4294967296 ¦ 1e308
edge: SQRT(-1) ¦ -0.0 ¦ @long ¦ -1 ¦ 1s
// Each Int here rounds to one of the Floats.
large: 9007199254740993 ¦ 9007199254740992.0 ¦ 9223372036854775807 ¦ 9223372036854775808.0
effect: bump() ¦ rebind() ¦ pop() ¦ touch() ¦ LENGTH(retext()) ¦ ARRAYS::MUT::SHIFT(b) ¦ ARRAYS::MUT::POP(o.a)
effect: LENGTH(OBJECT::MUT::MERGE(o, {x: 4})) ¦ (1 / 0) ¦ (FOR j IN [1] { DELETE p.x a[0] = 8 RETURN j })[0]
operator: + ¦ + ¦ - ¦ * ¦ / ¦ %
comparison: == ¦ != ¦ < ¦ <= ¦ > ¦ >= ¦ IN ¦ NOT IN
key: 'x' ¦ 'y' ¦ 's' ¦ 'a' ¦ t ¦ n ¦ s
test: true ¦ n > 3 ¦ s == t ¦ m ¦ a == b ¦ <any> <comparison> <any> ¦ <number> <comparison> <number>
test: <edge> <comparison> <edge> ¦ (<test> AND <test>) ¦ (<test> OR <any>)
text: s ¦ t ¦ o.s ¦ '' ¦ 'x' ¦ (<text> + <any>) ¦ `${<any>}-${<text>}` ¦ CONCAT(<text>, <any>) ¦ retext()
array: a ¦ b ¦ o.a ¦ [] ¦ [n, s] ¦ @given.a ¦ [...<array>, <item>] ¦ [<item>, <item>] ¦ APPEND(<array>, <item>)
array: UNION(<array>, <array>) ¦ swap(3, <any>, <any>) ¦ gather(2, <array>) ¦ [<object>, <object>, <object>][*].x
array: (FOR r IN [<object>, <object>, <object>] FILTER r.x != <number> SORT r.y RETURN [r.x, r.y, r.z])
array: <array>[* FILTER . <comparison> <number> RETURN [., <number>]]
object: o ¦ p ¦ o.o ¦ @given ¦ {} ¦ {y: 1, x: n} ¦ {x: <number>, y: <item>} ¦ {y: <number>, z: <any>, x: <number>}
object: {x: <number>, x: <number>} ¦ {...<object>, [<key>]: <item>} ¦ JSON_PARSE(JSON_STRINGIFY(<object>))
object: MERGE(<object>, <object>) ¦ ZIP((FOR k IN 1..31 RETURN `k${k}`), TO_ARRAY(1..31))
item: n ¦ s ¦ 1 ¦ <number> ¦ <effect> ¦ <text> ¦ <any>
any: n ¦ s ¦ a ¦ o ¦ NONE ¦ <number> ¦ <number> ¦ <edge> ¦ <text> ¦ <array> ¦ <object> ¦ (<test>)
// `#` stands for the place that is assigned.
number place: n ¦ m ¦ o.x ¦ a[0] ¦ p[<key>] ¦ o.o.y
text place: s ¦ s ¦ t ¦ o.s ¦ p?.s ¦ b[1] ¦ n
array place: a ¦ a ¦ b ¦ o.a ¦ p.a ¦ o['a']
object place: o ¦ o ¦ p ¦ o.o ¦ p.o
number change: # = <number> ¦ # += <number> ¦ # -= <number> ¦ # *= <number> ¦ # /= <number> ¦ # = # + <number>
number change: # += <edge>
text change: # += <any> ¦ # = # + <item> ¦ # = # + <item> + <any> ¦ # = <number> + <number> + # + <item>
text change: # = `${#}${<item>}.` ¦ # = CONCAT(#, <item>, <any>) ¦ # = CONCAT(#) ¦ # = <text> + #
array change: # = [...#, <item>] ¦ # = [...#, <effect>] ¦ # = [...#, ...<array>] ¦ # = APPEND(#, <item>)
array change: # = APPEND(#, <item>, true) ¦ # = ARRAYS::APPEND(<array>, <item>) ¦ # = UNION(#, <array>)
array change: # = [...<array>, <item>] ¦ # = <array> ¦ # = UNION(#, <any>)
object change: # = {...#, [<key>]: <item>} ¦ # = {...#, x: <effect>} ¦ # = {...#, ...<object>}
object change: # = {...o, x: <number>} ¦ # = {...<object>, y: <item>} ¦ # = {...#} ¦ p = <object>
long list: # ¦ # ¦ # ¦ # ¦ # ¦ APPEND(<long list>, <item>) ¦ APPEND(<long list>, 7, true)
long list: UNSHIFT(<long list>, <item>) ¦ POP(<long list>) ¦ SHIFT(<long list>) ¦ SLICE(<long list>, 1, 42)
long list: REMOVE_NTH(<long list>, <number>) ¦ REMOVE_VALUE(<long list>, <number>, 2)
long list: UNION(<array>, <long list>, <array>) ¦ added(<long list>, <item>) ¦ [<item>, ...<long list>, <effect>]
long list: [...<long list>, ARRAYS::MUT::POP(#)] ¦ (<test> ? <long list> : lb)
long list: ARRAYS::MUT::SET(<long list>, 3, <item>) ¦ FLATTEN([<item>, <long list>, <array>])
long text: # ¦ # ¦ # ¦ (<long text> + <item>) ¦ `${<long text>}-${<item>}` ¦ CONCAT(<long text>, <item>)
long text: joined(<long text>, n) ¦ LEFT(<long text>, LENGTH(#) - 2) ¦ SUBSTRING(<long text>, 0, 702)
long text: RTRIM(<long text>, 'é1') ¦ FMT('{}{}', <long text>, <item>) ¦ JOIN([<long text>, t], ' ')
long text: (<test> ? <long text> : lt)
long object: # ¦ # ¦ # ¦ {...<long object>, [<long key>]: <item>} ¦ {...<long object>, ...<object>}
long object: MERGE(<long object>, <object>) ¦ {[<long key>]: <item>, k9: 0, ...<long object>}
long object: MERGE(<object>, <long object>) ¦ merged(<long object>, <long key>, <item>)
long object: OBJECT::OMIT_KEYS(<long object>, <long key>)
long object: MERGE_RECURSIVE(<long object>, {o: {[<long key>]: <number>}}) ¦ (<test> ? <long object> : lo)
long key: 'k1' ¦ `k${n}` ¦ `k${pass}` ¦ `new${pass}` ¦ 'o'
long list place: la ¦ la ¦ lb ¦ lp.a
long text place: ls ¦ ls ¦ lt ¦ lp.s
long object place: lo ¦ lo ¦ lp ¦ lp.o
// What may come between the steps of a series: another name for a version, or a write to one.
aside:  ¦  ¦  ¦ lb = la ¦ lt = ls ¦ lp.a = la ¦ lb[pass] = n ¦ la[1] = pass ¦ ARRAYS::MUT::SHIFT(lb) ¦ lo.k2 = pass
aside: DELETE lo[`k${pass}`] ¦ lp.o = lo ¦ lp.o.k3 = pass ¦ ls += pass ¦ p.kept = [la, ls, lo]
aside: lb = pass == 2 ? la : lb ¦ m = LENGTH(ls)
change: <number change with number place> ¦ <text change with text place> ¦ <array change with array place>
change: <object change with object place>
series: <long list change with long list place> ¦ <long text change with long text place>
series: <long object change with long object place>
long list change: # = <long list>
long text change: # = <long text>
long object change: # = <long object>
statement: <change> ¦ <change> ¦ <change> ¦ <change> ¦ <change> ¦ <change> ¦ <change> ¦ <change> ¦ <change>
statement: <change> <change> ¦ DELETE p[<key>] ¦ FOR _ IN 1..3 { <change> } ¦ FOR pass IN 1..6 { <series> <aside> }
statement: FOR pass IN 1..6 { <series> <aside> <series> }
statement: FOR pass IN 1..6 { LET _ = (FOR _ IN [1] { <series> RETURN 1 })? <aside> }
statement: ARRAYS::MUT::PUSH(log, TO_STRING([<any>, <test>]))
statement: ARRAYS::MUT::PUSH(log, [<large> <comparison> <large>, a[<number>]])
statement: FOR _ IN [1] { LET held = <any> <change> ARRAYS::MUT::PUSH(log, TO_STRING(held)) }
";

fn seeds() -> u64 {
    std::env::var("LAB_SEEDS").map_or(DEFAULT_SEEDS, |seeds| seeds.parse().unwrap())
}

fn program(random: &mut fastrand::Rng) -> String {
    let mut program = PRELUDE.to_owned();
    for _ in 0..8 {
        let statement = grammar::expand(GRAMMAR, "statement", 5, random);
        // Each form of a statement sees the variables in another way: as its own or a FUNC's.
        program += &match random.u8(..24) {
            0 => format!("{statement}\n"),
            1..8 => {
                let name = format!("step{}", program.len());
                format!("FUNC {name}() {{ {statement} }} LET _ = {name}()?\n")
            }
            _ => format!("LET _ = (FOR _ IN [1] {{ {statement} RETURN 1 }})?\n"),
        };
        program += &format!("ARRAYS::MUT::PUSH(log, TO_STRING({STATE})?)\n");
    }
    program + &format!("RETURN [log, {STATE}[* RETURN TYPENAME(.)]]")
}

fn run(script: &str, with_shortcuts: bool) -> Result<String> {
    shortcuts::ENABLED.set(with_shortcuts);
    let own = [
        ("given", Input::Json(r#"{"a": [1, 2], "x": 2}"#)),
        ("long", Input::Json("18446744073709551617")),
    ];
    let services = Services::default();
    let (context, budget) =
        (Context::new(&services), Budget { timeout: Duration::from_secs(60), memory: usize::MAX });
    let answer = budget.run(|| {
        let program = Program::compile(script, Role::UnderTest, &Default::default(), LIBRARY)?;
        json::to_string(&program.run(script, &Input::Object { maps: &[], own: &own }, &context)?.0)
    });
    context.end_attempt(None).and(answer)
}

/// The generated programs all have a write that makes every deep copy needed.
#[test]
fn a_deep_copy_is_left_out_only_where_no_write_can_tell() {
    for script in [
        "LET s = {x: 1} LET m = MERGE({s}, {}) s.x = 2 RETURN m",
        "LET s = [1] FUNC get() => s LET m = MERGE({}, {s: get()}) DELETE s[0] RETURN m",
        "LET s = {x: {y: 1}} LET m = MERGE({}, {x: s.x}) s.x.y = 2 RETURN m",
        "LET o = {x: {y: 1}} LET m = MERGE(o, {}) VAR s = {} s = m.x s.y = 2 RETURN o",
        "LET o = {x: {y: 1}} LET m = MERGE_RECURSIVE(o, {x: {y: 2}}) RETURN [o, m]",
        "LET o = {x: [1]} LET m = OBJECT::OMIT_KEYS(o, 'y') ARRAYS::MUT::POP(m.x) RETURN o",
        "LET o = {x: [1]} FUNC set(s) { s[0] = 2 } set(MERGE(o).x) RETURN o",
        "LET s = {x: {y: 1}} s.m = MERGE({x: s.x}) s.x = 2 RETURN s",
    ] {
        assert_eq!(run(script, true).unwrap(), run(script, false).unwrap(), "{script}");
    }
}

#[test]
fn a_script_without_writes_hides_that_merge_copied_nothing() {
    let script = "LET inner = {x: 1} RETURN [MERGE({inner}, {}), inner]";
    let services = Services::default();
    let context = Context::new(&services);
    let program = Program::compile(script, Role::Step, &Default::default(), LIBRARY).unwrap();
    let (result, _) = program.run(script, &Input::Json("{}"), &context).unwrap();
    result.member(&1_i64.into()).unwrap().remove_member(&"x".into()).unwrap();
    assert_eq!(json::to_string(&result).unwrap(), r#"[{"inner":{"x":1}},{}]"#);
}

#[test]
fn shortcuts_change_no_answer() {
    let seeds = seeds();
    let compare = move || {
        let mut finished = 0;
        for seed in 0..seeds {
            let script = program(&mut fastrand::Rng::with_seed(seed));
            let plain = run(&script, false);
            match &plain {
                Ok(_) => finished += 1,
                // The limit is the one on depth, met by a value that contains itself.
                Err(error) => assert!(
                    matches!(
                        error.kind,
                        ErrorKind::Script | ErrorKind::Limit(Halt::Exceeded { .. })
                    ),
                    "seed {seed}: {error:?}\n{script}"
                ),
            }
            assert_eq!(run(&script, true), plain, "seed {seed}:\n{script}");
        }
        assert!(finished > seeds / 2, "only {finished} programs ran to their end");
    };
    limits::spawn_worker(compare).unwrap().join().unwrap();
}
