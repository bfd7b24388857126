//! Our matches beside those of the `selectors` crate, which remembers next to nothing.

use super::*;
use crate::grammar;
use crate::html::parsed::{generated, parse};

const GRAMMAR: &str = "
selector: <compound> ¦ <compound><combinator><selector> ¦ <compound><combinator><compound>
compound: <tag> ¦ <tag><simple> ¦ <tag><simple><simple> ¦ <tag>:has(<relative>) ¦ <tag>:not(:has(<relative>))
compound: <tag>:is(<selector>, <selector>) ¦ <tag>:not(<selector>)
relative: <plain> ¦ <combinator><plain> ¦ <plain>, <combinator><plain>
plain: <tag> ¦ <tag><simple> ¦ <tag><combinator><plain>
combinator:   ¦ > ¦ + ¦ ~
tag: * ¦ * ¦ x ¦ Y ¦ z
simple: .k ¦ .j ¦ #e3 ¦ [n] ¦ [N='2'] ¦ [class~=j] ¦ [type=a] ¦ [class^=K i] ¦ [*|n] ¦ :empty ¦ :root
simple: :first-child ¦ :last-child ¦ :only-child ¦ :first-of-type ¦ :last-of-type ¦ :only-of-type
simple: :nth-child(<places>) ¦ :nth-last-child(<places>) ¦ :nth-of-type(<places>) ¦ :nth-last-of-type(<places>)
places: 2 ¦ odd ¦ 2n ¦ -n+2 ¦ n+3
";

#[test]
fn generated_selectors_match_what_the_library_matches() {
    let mut matches = 0;
    for seed in 0..150 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let html = generated::page(random);
        let (tree, page) = (parse::bytes(html.as_bytes(), None).unwrap().0, Parsed::default());
        let document = dom_query::Document::from(&*html);
        for _ in 0..30 {
            let css = grammar::expand(GRAMMAR, "selector", 5, random);
            let matcher = dom_query::Matcher::new(&css).expect(&css);
            let root = document.root();
            let elements = root.descendants_it().filter(|node| node.is_element());
            let expected: Vec<_> = elements.map(|node| node.is_match(&matcher)).collect();
            let matcher = Matcher::new(&css).expect(&css);
            let search = matcher.search(tree.root(), &page);
            // What is remembered must not depend on the order of the questions.
            let mut elements: Vec<_> = tree.root().elements().zip(expected).collect();
            let wanted = elements.iter().filter(|(_, matches)| *matches).map(|(node, _)| node.id);
            let wanted = Vec::from_iter(wanted);
            random.shuffle(&mut elements);
            for (node, expected) in elements {
                let id = node.attr("id");
                assert_eq!(search.matches(node).unwrap(), expected, "{css} on {id:?} of {html}");
                matches += usize::from(expected);
            }
            let selected = search.select(tree.root(), usize::MAX).unwrap();
            assert_eq!(Vec::from_iter(selected.iter().map(|node| node.id)), wanted, "{css}");
        }
    }
    assert!(matches > 5000, "only {matches} matches");
}
