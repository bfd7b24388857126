//! An integer beyond 64 bits keeps its digits wherever it travels.

use crate::served::Served;
use crate::support::{ALLOW_LOCALHOST, Folder, Reply, Server};

/// Pairs that round to one Float: past `i64`, `u64` and `u128`, and below `i64` and `i128`.
const NEIGHBOURS: [(&str, &str); 5] = [
    ("9223372036854775808", "9223372036854775809"),
    ("18446744073709551616", "18446744073709551617"),
    ("1234567890123456789012345678901234567890123", "1234567890123456789012345678901234567890124"),
    ("-9223372036854775809", "-9223372036854775810"),
    ("-200000000000000000000000000000000000001", "-200000000000000000000000000000000000002"),
];

fn all() -> String {
    format!("[{}]", NEIGHBOURS.map(|(one, other)| format!("{one},{other}")).join(","))
}

#[test]
fn parameters_from_flags_and_files_come_back_whole() {
    let (all, one) = (all(), NEIGHBOURS[1].1);
    let folder = Folder::with(&[
        ("a.json", &format!(r#"{{"json": {all}, "float": 1.50e3}}"#)),
        ("b.yaml", &format!("yaml: &all {all}\nhuge: 1e300\nalias: *all")),
    ]);
    let flag = format!("--param=list:{all},one:{one},hash:12e4567");
    let output = folder.eval(
        &[&flag, "--param-file=a.json", "--param-file=b.yaml"],
        "RETURN [@list, @json, @yaml, @alias, @one, @hash, TYPENAME(@float), @huge]",
    );
    assert_eq!(
        output.succeeds().stdout.trim(),
        format!(r#"[{all},{all},{all},{all},{one},"12e4567","Float",1e+300]"#)
    );
}

#[test]
fn a_reply_is_sent_back_as_it_came() {
    let server = Server::start(|_| Reply::new(200, all()));
    let script = format!(
        "LET api = NET::REST::CLIENT('{}') LET ids = QUERY '/' IN api
         RETURN QUERY '/' IN api WITH {{method: 'POST', body: ids, query: {{id: ids[3]}}}}",
        server.url
    );
    assert_eq!(Folder::new().eval(&[ALLOW_LOCALHOST], &script).succeeds().stdout.trim(), all());
    let sent = &server.requests()[1];
    assert_eq!(sent.body, all().as_bytes());
    assert_eq!(sent.path, format!("/?id={}", NEIGHBOURS[1].1));
}

#[test]
fn neighbours_differ_between_steps_and_in_snapshots() {
    for (one, other) in NEIGHBOURS {
        let query = "query: {text: 'RETURN [@id]'}";
        let check = "T::EQ(@lab.data.query.result, [@want])";
        let folder = Folder::with(&[
            ("snapshot.yaml", &format!("{query}\nexpect: {{snapshot: id.json}}")),
            (
                "steps.yaml",
                &format!("{query}\nassert: {{text: '{check}', params: {{want: {one}}}}}"),
            ),
        ]);
        let suites = ["snapshot.yaml", "steps.yaml"];
        let run = |flags: &[&str]| folder.run(&[flags, &suites].concat());
        let same = format!("--param=id:{one}");
        run(&[&same, "--update-snapshots"]).succeeds();
        assert!(folder.read("id.json").contains(&format!(" {one}\n")));
        run(&[&same]).reports(&suites, &[]);
        run(&[&format!("--param=id:{other}")])
            .reports(&[], &suites)
            .fails_with(&format!("$[0]: expected {one}, got {other}"));
    }
}

#[test]
fn a_mock_serves_and_echoes_them() {
    let all = all();
    let spec = format!(
        r#"paths:
  /fixed: {{get: {{x-lab-mock: {{body: {all}}}}}}}
  /example: {{get: {{responses: {{200: {{content: {{application/json: {{examples: {{a: {{value: {all}}}}}}}}}}}}}}}}}
  /echo: {{post: {{x-lab-mock: {{bodyTemplate: '{{{{ toJson .Body }}}} {{{{ index .Body.ids 3 }}}}'}}}}}}"#
    );
    let served = Served::start(Folder::new().write("api.yaml", spec), &["--mock=api.yaml"]);
    served.get("/fixed").says(200, &all);
    served.get("/example").says(200, &all);
    let id = NEIGHBOURS[1].1;
    let body = format!(r#"{{"ids":{all},"text":"{id}"}}"#);
    served
        .ask("POST /echo", &["Content-Type: application/json"], &body)
        .is(200, &format!("{body} {id}"));
}
