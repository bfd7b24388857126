//! An unknown key in an options object fails the test, and `lab check` finds it without a run.

use crate::support::{ALLOW_LOCALHOST, Folder, Reply, Server};

/// A script with `KEY` in it, a slip for that key, and the key that was meant.
type Slip = (&'static str, &'static str, &'static str);

const CLIENT: &str = "LET api = NET::REST::CLIENT(@url)\n";

const WITHOUT_BROWSER: &[Slip] = &[
    ("QUERY ONE '/' IN api WITH {KEY: 'DELETE'}", "metod", "method"),
    ("QUERY ONE '/' IN api USING http WITH {...{}, 'KEY': {}}", "header", "headers"),
    ("QUERY ONE '/' IN api OPTIONS {KEY: 'response'}", "errormod", "errorMode"),
    ("FUNC ask(client) => QUERY '/' IN client WITH {KEY: {}}\nask(api)", "qeury", "query"),
    ("FOR client IN [api] { QUERY '/' IN client WITH {KEY: 1} }", "bdy", "body"),
    ("NET::REST::CLIENT({baseUrl: @url, KEY: 500})", "timeuot", "timeout"),
    ("IO::NET::HTTP::GET({url: @url, KEY: {}})", "header", "headers"),
    ("IO::NET::HTTP::POST({url: @url, KEY: 1})", "boddy", "body"),
    ("IO::NET::HTTP::PUT({url: @url, KEY: 1})", "boddy", "body"),
    ("IO::NET::HTTP::DELETE({url: @url, KEY: 1})", "boddy", "body"),
    ("IO::NET::HTTP::DO({url: @url, KEY: 'PUT'})", "metod", "method"),
    ("IO::FS::WRITE('out', TO_BINARY('a'), {KEY: 'a'})", "mod", "mode"),
    #[cfg(feature = "html")]
    ("DOCUMENT(@url, {KEY: 'memory'})", "drivr", "driver"),
    #[cfg(feature = "html")]
    ("PARSE('', {viewport: {KEY: 800}})", "widht", "width"),
    #[cfg(feature = "html")]
    ("DOCUMENT(@url, {ignore: {statusCodes: [{code: 404, KEY: '*'}]}})", "uri", "url"),
    #[cfg(feature = "html")]
    ("DOCUMENT(@url, {cookies: {name: 'a', value: 'b', KEY: '/'}})", "pth", "path"),
    #[cfg(feature = "html")]
    ("DOCUMENT(@url, {cookies: {a: {name: 'a', value: 'b', KEY: '/'}}})", "pth", "path"),
    #[cfg(feature = "html")]
    ("DOCUMENT_EXISTS(@url, {KEY: {}})", "header", "headers"),
];

/// Writes each script as `N.fql`, with the slip or without it, and gives the names.
fn write(folder: &Folder, slips: &[Slip], is_mended: bool) -> Vec<String> {
    let mut names = Vec::new();
    for (index, &(script, slip, meant)) in slips.iter().enumerate() {
        let script = script.replace("KEY", if is_mended { meant } else { slip });
        let name = format!("{index}.fql");
        folder.write(&name, format!("{CLIENT}{script}\nRETURN T::TRUE(true)"));
        names.push(name);
    }
    names
}

fn assert_check_finds(slips: &[Slip]) {
    let folder = Folder::new();
    write(&folder, slips, true);
    folder.lab(&["check", "."]).succeeds();
    for (name, (_, slip, meant)) in write(&folder, slips, false).iter().zip(slips) {
        folder
            .lab(&["check", name])
            .fails_with(&format!("unknown field `{slip}`"))
            .fails_with(&format!("did you mean `{meant}`?"))
            .fails_with(&format!("{name}:2:"))
            .fails_with(" 1 error,");
    }
}

#[test]
fn a_misspelt_key_fails_before_anything_is_sent() {
    let (server, folder) = (Server::start(|_| Reply::new(200, "{}")), Folder::new());
    let url = format!("--param=url:{}", server.url);
    let names = write(&folder, WITHOUT_BROWSER, false);
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let arguments = [&[ALLOW_LOCALHOST, &url], &names[..]].concat();
    let output = folder.run(&arguments).reports(&[], &names);
    for (name, (_, slip, _)) in names.iter().zip(WITHOUT_BROWSER) {
        assert!(
            output.verdict(name).error.contains(&format!("unknown field `{slip}`")),
            "{output}"
        );
    }
    assert_eq!(server.paths(), [""; 0]);

    write(&folder, WITHOUT_BROWSER, true);
    folder.run(&arguments).reports(&names, &[]);
}

#[test]
fn check_finds_a_misspelt_key() {
    assert_check_finds(WITHOUT_BROWSER);
}

#[test]
#[cfg(feature = "html")]
fn check_finds_a_misspelt_key_that_needs_a_browser_to_run() {
    assert_check_finds(&[
        ("DISPATCH 'click' IN @element WITH {KEY: 'right'}", "buton", "button"),
        ("DISPATCH 'scroll' IN @element WITH {by: {KEY: 1}}", "yy", "y"),
        ("DISPATCH @name IN @element WITH {text: 'a', KEY: 5}", "dealy", "delay"),
        ("WAITFOR EVENT 'navigation' IN @page OPTIONS {KEY: 'a'}", "traget", "target"),
        ("WAITFOR EVENT 'click' IN @element OPTIONS {listener: {KEY: true}}", "onse", "once"),
        ("WAIT_ELEMENT(@page, 'a', {KEY: true})", "display", "displayed"),
        ("WAIT_CLASS(@element, 'a', {KEY: 5})", "timout", "timeout"),
        ("SCROLL_ELEMENT(@element, {KEY: 'smooth'})", "behaviour", "behavior"),
        ("COOKIE_SET(@page, @first, [{name: 'a', KEY: 'b'}])", "vlaue", "value"),
        ("SCREENSHOT(@page, {KEY: 'png'})", "fromat", "format"),
        ("PDF(@page, {KEY: 1})", "marginTp", "marginTop"),
    ]);
}

#[test]
#[cfg(feature = "html")]
fn check_accepts_objects_that_only_look_like_unknown_options() {
    let script = "
        QUERY '/' IN @api WITH {METHOD: 'PUT', body: {metod: 1}, headers: {any: 1}, [@key]: 1}
        DOCUMENT(@url, {cookies: {session: @cookie}})
        SCROLL_ELEMENT(@page, {kind: 'css', value: 'a'})
        WAIT_ATTR(@page, 'a', 'style', {color: 'red'})
        WAIT_ELEMENT(@page, {kind: 'css', value: 'a'})
        WAITFOR EVENT 'navigation' IN @element OPTIONS {delegate: 'a'}
        FUNC PDF(page, options) => options
        RETURN T::OBJECT(PDF(@page, {any: 1}))";
    Folder::new().write("a.fql", script).lab(&["check", "a.fql"]).succeeds();
}

#[test]
#[cfg(feature = "html")]
fn a_query_of_a_page_takes_no_options() {
    let folder = Folder::new();
    folder.write("a.fql", "RETURN QUERY 'a' IN PARSE('') USING css WITH {method: 'GET'}");
    for command in ["run", "check"] {
        folder.lab(&[command, "a.fql"]).fails_with("unknown field `method`");
    }
}

#[test]
fn a_script_cannot_catch_the_error_and_a_test_must_name_it() {
    let (folder, call) = (Folder::new(), "NET::REST::CLIENT({baseUri: 1})");
    folder.eval(&[], &format!("RETURN {call} ON ERROR RETURN 7")).fails_with("`baseUri`");
    let suite = format!("query:\n  text: '{call}'\nexpect:\n  error:\n    contains: baseUri\n");
    folder.write("a.yaml", suite).lab(&["check", "a.yaml"]).succeeds();
    folder.run(&["a.yaml"]).reports(&["a.yaml"], &[]);
    folder.write("a.fail.fql", call).lab(&["check", "a.fail.fql"]).fails_with("`baseUri`");
    folder.run(&["a.fail.fql"]).fails_with("`baseUri`");
}

#[test]
fn every_function_with_options_declares_their_keys() {
    for function in lab::runtime::families().flat_map(|family| family.functions) {
        let mut parameters = function.parameters.split(", ");
        if parameters.any(|name| matches!(name.trim_end_matches('?'), "options" | "config")) {
            assert!(function.options.is_some(), "{} needs `with_options`", function.names[0]);
        }
    }
}
