//! The fast paths for the children and attributes of a parsed page.

use super::{PRELUDE, run, seeds};
use crate::{grammar, limits};

const PAGE: &str = r#"
LET page = PARSE("<ul id=u data-id=7 style='color: red'>a<li class=x hidden>b<i>c</i><li x=''><li ID=z>d</ul><svg viewBox=1><g/></svg>")
LET list = ELEMENT(page, "ul")
"#;

/// It adds to the main grammar, whose `number` and `effect` it uses.
const GRAMMAR: &str = "
node: list ¦ list ¦ list ¦ page ¦ page.body ¦ ELEMENT(page, 'i') ¦ ELEMENT(page, 'svg') ¦ <node>.children[<index>]
node: <node>?.children?.[<index>] ¦ FIRST(<node>.children) ¦ LAST(<node>.children)
index: 0 ¦ 0 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ 1.0 ¦ 1.5 ¦ '0' ¦ NONE ¦ n - 2 ¦ o.x ¦ LENGTH(list.children) - 1 ¦ <number> ¦ <effect>
attribute: 'id' ¦ 'ID' ¦ 'data-id' ¦ 'style' ¦ 'hidden' ¦ 'x' ¦ 'viewBox' ¦ 'viewbox' ¦ 'absent' ¦ 0 ¦ t
reading: <node> ¦ <node>.children ¦ LENGTH(<node>.children) ¦ <node>.children[*].attributes.id
reading: <node>.attributes[<attribute>] ¦ <node>.attributes.class ¦ <node>.attributes?.style
";

#[test]
fn shortcuts_change_no_reading_of_a_page() {
    let compare = || {
        let (grammar, mut finished) = ([super::GRAMMAR, GRAMMAR].concat(), 0);
        for seed in 0..seeds() {
            let reading =
                grammar::expand(&grammar, "reading", 4, &mut fastrand::Rng::with_seed(seed));
            let script = format!("{PRELUDE}{PAGE}RETURN [{reading}, n, a, b, o]");
            let plain = run(&script, false);
            finished += u64::from(plain.is_ok());
            assert_eq!(run(&script, true), plain, "seed {seed}: {reading}");
        }
        assert!(finished > seeds() / 2, "only {finished} programs ran to their end");
    };
    limits::spawn_worker(compare).unwrap().join().unwrap();
}
