//! CSSX queries, run against a small page that is parsed from text.

use serde_json::json;

use crate::{Target, scripts, stretched};

pub const CSSX: Target = Target {
    name: "cssx",
    run: |input| {
        let script = "LET page = PARSE(@given.page) RETURN QUERY @given.query IN page USING css";
        let given = json!({"page": PAGE, "query": stretched(input)});
        scripts::run(script.to_owned(), &given.to_string());
    },
    seeds: || {
        let piped = CALLS.split_whitespace().map(|call| format!("ul > li, a[href] >> {call}"));
        let nested = ":join(\"é\", :text(:take(2, li:nth-child(2n+1):not(.a))))".to_owned();
        piped.chain([nested, ":indexOf(li, #b)".to_owned()]).map(String::into_bytes).collect()
    },
    words: || {
        format!(
            r"{CALLS} >> * li #b .a [href^= :is( :has( :nth-child( :nth-last-of-type( n- 2147483647
            -2147483648 1e99 \ \31 é i]"
        )
    },
};

const PAGE: &str = r#"<base href="http://lab.test/a/"><ul><li class="a">1,234.5 €<li id="b"> é <b>x</b>
    <li>2024-02-29</ul><a href="../b?c=d#e">-7</a><input value="v">"#;

const CALLS: &str = r#":text() :ownText() :html() :outerHtml() :value() :attr("href") :prop("id")
    :url("href") :trim() :normalize() :replace("\d","$0$0") :regex("(.)(.)",2) :toNumber()
    :toDate("2006-01-02") :absUrl() :parseUrl() :parent() :children("b") :next() :prev() :siblings()
    :closest("ul") :within("ul") :has("b") :matches(".a") :not(".a") :withAttr("id") :withText("x")
    :take(2) :skip(1) :slice(1,2) :compact() :distinct() :dedupeByAttr("id") :dedupeByText()
    :first() :last() :nth(1) :count() :len() :exists() :empty() :one() :join(",")"#;
