//! `lab schema`: the schemas take what the parsers take, and refuse what they refuse.

use std::collections::BTreeSet;
use std::fs;

use lab::case::Files;
use lab::config::{Arguments, Command, Config, flags};
use lab::data::yaml::Document;
use serde_json::{Value, json};

use crate::manual;
use crate::support::Folder;

/// Every name here is a file that can be read as rows, so that only a value's shape is judged.
const FILES: [&str; 9] = ["a.csv", "true", "false", "0", "1", "2", "-1", "1.5", "b.csv"];

fn values() -> Vec<Value> {
    let values = json!([
        null, true, false, 0, 1, 2, -1, 1.5, "", " ", "a.csv", [], ["a.csv"], [null], [""], [["a.csv"]],
        [{"a": 1}], {}, {"a": 1}, {"lab": 1}, {"text": "RETURN 1"}, {"file": "a.csv"}, {"contains": "a"}
    ]);
    values.as_array().unwrap().clone()
}

/// Texts that only some kinds of value take.
const SPELLINGS: &[&str] = &[
    "5", "+5", "-5", "1.5", "0", "1e3", "500ms", "1h30m", "1.5S", "2d", "5 s", "5x", "ms",
    "512MiB", "1 gb", "2k", "1.5G", "1TiB", "true", "T", "False", "tRue", "yes", "no",
];

struct Schema {
    json: Value,
    compiled: boon::Schemas,
    index: boon::SchemaIndex,
}

impl Schema {
    fn named(name: &str) -> Self {
        let json = Folder::new().lab(&["schema", name]).json();
        let (mut compiled, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        compiler.add_resource("urn:lab", json.clone()).unwrap();
        let index = compiler.compile("urn:lab", &mut compiled).unwrap();
        Self { json, compiled, index }
    }

    fn takes(&self, document: &Value) -> bool {
        self.compiled.validate(document, self.index).is_ok()
    }

    /// The keys of the mapping whose schema is at `pointer`. Each must be described.
    fn keys(&self, pointer: &str) -> BTreeSet<String> {
        let keys = self.json.pointer(pointer).unwrap()["properties"].as_object().unwrap();
        assert!(keys.values().all(|key| key["description"].is_string()), "{pointer}");
        keys.keys().cloned().collect()
    }

    #[track_caller]
    fn assert_agrees(&self, documents: &[Value], is_parsed: impl Fn(usize, &Value) -> bool) {
        let (mut taken, mut faults) = (0, Vec::new());
        for (index, document) in documents.iter().enumerate() {
            let is_taken = self.takes(document);
            taken += usize::from(is_taken);
            if is_taken != is_parsed(index, document) {
                faults.push(format!("the schema alone says {is_taken} to {document}"));
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        assert!(taken > 50 && documents.len() - taken > 50, "{taken} of {}", documents.len());
    }
}

fn folder_of_rows() -> Folder {
    Folder::with(&FILES.map(|name| (name, "a\n1\n")))
}

fn with(mut object: Value, key: &str, value: &Value) -> Value {
    object[key] = value.clone();
    object
}

fn assert_agrees_on_suites(schema: &Schema, suites: &[Value]) {
    let folder = folder_of_rows();
    for (index, suite) in suites.iter().enumerate() {
        folder.write(&format!("{index}.yaml"), suite.to_string());
    }
    let listed = folder.lab(&["run", "--list", "*.yaml"]).stdout;
    let parsed: BTreeSet<usize> =
        listed.lines().map(|id| id.split('.').next().unwrap().parse().unwrap()).collect();
    schema.assert_agrees(suites, |index, _| parsed.contains(&index));
}

/// The keys that the parser lists when `suite` has an unknown one.
fn parser_keys(suite: &str) -> BTreeSet<String> {
    let stderr = Folder::with(&[("a.yaml", suite)]).lab(&["run", "--list", "a.yaml"]).stderr;
    let keys = stderr.split_once("the keys here are: ").expect(&stderr).1;
    keys.trim().split(", ").map(Into::into).collect()
}

#[test]
fn the_suite_schema_has_the_keys_of_the_parser() {
    let schema = Schema::named("suite");
    for (pointer, suite) in [
        ("/definitions/test", "tests: [{qqqq: 1}]"),
        ("/definitions/step", "setup: {qqqq: 1}"),
        ("/definitions/replay/anyOf/2", "replay: {qqqq: 1}"),
        ("/properties/expect", "expect: {qqqq: 1}"),
        ("/properties/expect/properties/error", "expect: {error: {qqqq: 1}}"),
    ] {
        assert_eq!(schema.keys(pointer), parser_keys(suite), "{pointer}");
    }
    let mut top = parser_keys("tests: [{qqqq: 1}]");
    top.insert("tests".into());
    assert_eq!(schema.keys(""), top);
}

#[test]
fn the_suite_schema_takes_the_values_that_the_parser_takes() {
    let schema = Schema::named("suite");
    let (plain, step) = (json!({"text": "RETURN 1"}), json!({"text": "RETURN 1"}));
    let mut tests = Vec::new();
    for value in values() {
        for key in schema.keys("/definitions/test") {
            tests.extend([with(plain.clone(), &key, &value), with(json!({}), &key, &value)]);
        }
        for (outer, pointer, filled) in [
            ("setup", "/definitions/step", &step),
            ("replay", "/definitions/replay/anyOf/2", &json!({"file": "a.csv"})),
            ("expect", "/properties/expect", &json!({"snapshot": "a.csv"})),
        ] {
            for key in schema.keys(pointer) {
                for inner in [filled.clone(), json!({})] {
                    tests.push(with(plain.clone(), outer, &with(inner, &key, &value)));
                }
            }
        }
        tests.push(with(plain.clone(), "expect", &json!({"error": {"contains": value}})));
        tests.push(json!({"query": value, "assert": step}));
    }
    for text in SPELLINGS {
        tests.extend([with(plain.clone(), "timeout", &json!(text)), json!({"skip": text})]);
    }
    let mut suites: Vec<_> = tests.iter().map(|test| json!({"tests": [test]})).collect();
    suites.extend(tests);
    suites.extend(values().iter().map(|value| json!({"tests": value})));
    suites.extend(["x-a", "_a", ".a", "asert"].map(|key| with(plain.clone(), key, &json!(1))));
    assert_agrees_on_suites(&schema, &suites);
}

#[test]
fn the_suite_schema_knows_which_keys_go_together() {
    let step = json!({"text": "RETURN 1"});
    let keys = [
        ("text", json!("RETURN 1")),
        ("ref", json!("a.csv")),
        ("query", step.clone()),
        ("assert", step),
        ("skip", json!(true)),
        ("expect", json!({})),
        ("expect", json!({"error": {}})),
        ("expect", json!({"snapshot": "a.csv"})),
    ];
    let mut suites = Vec::new();
    for choice in 0..1 << keys.len() {
        let chosen = keys.iter().enumerate().filter(|(bit, _)| choice >> bit & 1 == 1);
        let test = chosen.fold(json!({}), |test, (_, (key, value))| with(test, key, value));
        suites.extend([json!({"tests": [test]}), test]);
    }
    // A test may take its query or its judge from the suite.
    suites.push(json!({"query": keys[2].1, "tests": [{"assert": keys[3].1}]}));
    suites.push(json!({"assert": keys[3].1, "tests": [{"query": keys[2].1}]}));
    let schema = Schema::named("suite");
    assert_agrees_on_suites(&schema, &suites);
}

#[test]
fn the_project_schema_has_the_keys_and_takes_the_values_of_the_parser() {
    let (schema, folder) = (Schema::named("project"), folder_of_rows());
    let path = folder.path().join("lab.yaml");
    let read = |project: &Value| {
        fs::write(&path, project.to_string()).unwrap();
        let words = lexopt::Parser::from_args(["--config".as_ref(), path.as_os_str()]);
        let arguments = Arguments::parse(Command::Check, words).unwrap();
        let mut config = Config::without_project(Command::Check, &arguments);
        config.read_project()?;
        let code = config.project.unwrap().code(&mut Files::default(), &Default::default());
        code.map(drop)
    };
    let note = read(&json!({"qqqq": 1})).unwrap_err().note_lines().concat();
    let mut keys: BTreeSet<_> =
        note.split_once("flags, and ").unwrap().1.split(", ").map(str::to_owned).collect();
    keys.extend(flags::GROUPS.iter().flat_map(|group| group.flags).map(|flag| flag.name.into()));
    assert!(schema.keys("").is_subset(&keys));
    assert!(schema.keys("/definitions/environment").is_subset(&keys));

    let mut projects = values();
    keys.extend(["x-a".into(), "qqqq".into()]);
    // The names of environments and reporters are more than a shape.
    for key in keys.iter().filter(|key| !["env", "reporter"].contains(&key.as_str())) {
        let spellings = SPELLINGS.iter().filter(|_| key != "import").map(|text| json!(text));
        projects.extend(values().into_iter().chain(spellings).map(|value| json!({ key: value })));
    }
    for key in &keys {
        let value = if key == "reporter" { json!("json") } else { json!(0) };
        projects.push(json!({"env": "a", "environments": {"a": { key: value }}}));
    }
    schema.assert_agrees(&projects, |_, project| read(project).is_ok());
    assert!(
        schema.takes(&json!({"reporter": "json"})) && !schema.takes(&json!({"reporter": "jsn"}))
    );
}

#[test]
fn every_suite_and_project_in_the_fixtures_and_the_manual_fits() {
    let mut files = Vec::new();
    for folder in ["fixtures", "src/cli/starter"] {
        let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
        for path in glob::glob(&format!("{root}/{folder}/**/*.y*ml")).unwrap().flatten() {
            files.push((path.display().to_string(), fs::read_to_string(path).unwrap()));
        }
    }
    for block in manual::pages().into_iter().flat_map(|(_, blocks)| blocks) {
        let name = block.words.iter().find_map(|word| word.strip_prefix("file="));
        files.extend(name.filter(|name| name.ends_with(".yaml")).map(|it| (it.into(), block.text)));
    }
    let (suite, project) = (Schema::named("suite"), Schema::named("project"));
    let (mut count, mut faults) = (0, Vec::new());
    for (name, text) in files {
        let document = Document::parse(&name, text).unwrap().into_data();
        let is_suite = ["text", "ref", "query", "tests"].iter().any(|key| !document[key].is_null());
        let schema = match name.ends_with("lab.yaml") {
            true => &project,
            false if is_suite => &suite,
            false => continue,
        };
        count += 1;
        if let Err(error) = schema.compiled.validate(&document, schema.index) {
            faults.push(format!("{name}: {error:#}"));
        }
    }
    assert!(count > 40 && faults.is_empty(), "{count} files\n{}", faults.join("\n"));
}

#[test]
fn init_writes_the_schemas_that_its_files_name() {
    let folder = Folder::new();
    folder.lab(&["init"]).succeeds();
    for (inner, file, name) in [(".", "lab.yaml", "project"), ("tests", "orders.yaml", "suite")] {
        let text = folder.read(&format!("{inner}/{file}"));
        let path = text.lines().next().unwrap().split_once("$schema=").unwrap().1;
        assert_eq!(folder.read(&format!("{inner}/{path}")), folder.lab(&["schema", name]).stdout);
    }
    folder.lab(&["schema", "mock"]).is_rejected("takes one of: suite, project");
}
