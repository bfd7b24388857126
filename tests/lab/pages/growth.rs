//! Searches of a static page that are large enough to meet the test's time or memory limit, if their
//! cost grew with the square of the page.

use crate::support::Folder;

const COUNT: usize = 30_000;

/// Each expression must give its number. `page` has a heading and a list of `COUNT` terms.
fn assert_counts(cases: &[(String, usize)]) {
    let term = |n| format!("<dt id=t{n}>k{n}</dt><dd aria-labelledby=t{n}><a href=#>{n}</a></dd>");
    let html = format!("<h1>Terms</h1><dl>{}</dl>", String::from_iter((0..COUNT).map(term)));
    let mut script = String::from(
        "LET page = PARSE(IO::FS::READ('page.html'))
        LET list = ELEMENT(page, 'dl')
        LET terms = ELEMENTS(page, 'dt')\n",
    );
    for (expression, count) in cases {
        script += &format!("T::EQ({expression}, {count})\n");
    }
    let folder = Folder::with(&[("page.html", &html), ("a.fql", &(script + "RETURN TRUE"))]);
    folder.run(&["--timeout=120", "--max-memory=256MiB", "a.fql"]).reports(&["a.fql"], &[]);
}

#[test]
fn xpath_axes_are_linear() {
    let cases = [
        ("//dt/following-sibling::dd", COUNT),
        ("//dd/preceding-sibling::dt[last()]", 1),
        ("//dt/following-sibling::*[@id][position() < 3]", COUNT - 1),
        ("//dt/following::a | //a/preceding::dt", 2 * COUNT),
        ("//a/preceding::h1[1]", 1),
        ("//a/ancestor::dl[contains(., 'k1')]//a", COUNT),
        ("//dt[following-sibling::dd/a = '7']", 8),
        ("//dt[count(preceding-sibling::dt) = count(../dt) - 1]", 1),
        ("//a[not(. = preceding::a)]", COUNT),
        ("//dt[@id = //dd/@aria-labelledby]", COUNT),
        ("//a[not(. < //a)]", 1),
        ("//dt[not(@id = preceding::dd/@aria-labelledby)]", COUNT),
        ("//dt[contains(following-sibling::dd/a, '29999')]", 1),
        ("//dd[(following-sibling::dt | following::a)[1]]", COUNT - 1),
        ("//dt/following-sibling::dd[position() mod 2]", COUNT),
        ("//dt/following-sibling::dd[position() mod 2 = 0]", COUNT - 1),
        ("//dd/preceding-sibling::*[(position() - 1) mod 4 = 0 and @id]", COUNT),
        ("//dt[following-sibling::dd[position() mod 3 = 0]]", COUNT - 2),
        ("//dt/following-sibling::dt[position() = 2 or position() = last()]", COUNT - 2),
        ("//dt[count(preceding-sibling::dt | preceding-sibling::dd) = 4]", 1),
        ("//dt[count(preceding-sibling::dt | . | following-sibling::dt) = 30000]", COUNT),
        ("//*[count(. | //dd) = count(//dd)]", COUNT),
    ];
    assert_counts(
        &cases.map(|(path, count)| (format!("ELEMENTS_COUNT(page, X(`{path}`))"), count)),
    );
}

#[test]
fn css_selectors_are_linear() {
    let cases = [
        ("dl:contains(k1) > dt", COUNT),
        ("#t0 ~ dd", COUNT),
        (":is(:is(h2 ~ *) ~ *) ~ *", 0),
        ("dt:has(~ dd:last-child)", COUNT),
        ("dl:not(:has(img)) a", COUNT),
        ("dd:nth-last-of-type(2n), :nth-child(odd of dt)", COUNT),
    ];
    assert_counts(&cases.map(|(css, count)| (format!("ELEMENTS_COUNT(page, `{css}`)"), count)));
}

#[test]
fn searches_in_a_loop_are_linear() {
    let holds_for_each =
        |test| (format!("LENGTH((FOR term, i IN terms FILTER {test} RETURN 1))"), COUNT);
    assert_counts(&[
        holds_for_each("i < list.length AND list[2 * i] == term"),
        holds_for_each("i < LENGTH(list.children) AND list.children[2 * i] == term"),
        holds_for_each("term.parentElement.children[2 * i] == term"),
        holds_for_each("LENGTH(term.parentElement.children) == 2 * LENGTH(terms)"),
        holds_for_each("LAST(list.children) == list.children[LENGTH(list.children) - 1]"),
        holds_for_each("XPATH(term, 'count(preceding-sibling::dt)') == i"),
        holds_for_each(
            "ELEMENT_EXISTS(term.nextElementSibling, 'dl:contains(k1) :nth-child(even) a')",
        ),
        holds_for_each(
            "ELEMENT_EXISTS(term.nextElementSibling, BY::ROLE('link', {name: TO_STRING(i)}))",
        ),
    ]);
}

#[test]
fn the_ends_of_a_list_are_quick_to_find_while_the_page_changes() {
    let count = "ELEMENTS_COUNT(term.nextElementSibling, 'dd:nth-child(2) a, dd:last-of-type a')";
    assert_counts(&[(
        format!("SUM((FOR term IN terms ATTR_SET(term, 'n', '1') RETURN {count}))"),
        2,
    )]);
}

#[test]
fn a_search_near_an_element_is_quick_after_each_change() {
    let after = |change, xpath| {
        let body = format!("LET next = term.nextElementSibling {change} RETURN XPATH({xpath})");
        (format!("SUM((FOR term, i IN terms {{ {body} }}))"), COUNT)
    };
    assert_counts(&[
        after("ATTR_SET(term, 'n', '1')", "next, 'number(id(@aria-labelledby)/@n)'"),
        after("INNER_TEXT_SET(term, '1')", "next, 'number(preceding-sibling::dt[1])'"),
        after("INNER_HTML_SET(next, '<i></i><b>1</b>')", "next, 'sum(i/following-sibling::b)'"),
        after("DELETE next[0]", "next[0], 'count(../*)'"),
    ]);
}
