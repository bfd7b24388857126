//! Under a limit of the system, a test that runs away fails alone.

use std::process::{Command, Stdio};

use crate::support::{Folder, LAB, Output, Process};

const RUNAWAYS: [(&str, &str); 4] = [
    ("text.fql", "VAR s = 'x'\nFOR i IN 1..99 { s += s }\nRETURN 1"),
    ("list.fql", "VAR a = [1]\nFOR i IN 1..99 { a = UNION(a, a) }\nRETURN 1"),
    ("rows.fql", "LET s = REPEAT('x', 20000)\nRETURN FOR i IN 1..999999999 RETURN {text: s + i}"),
    ("calls.fql", "FUNC deeper(n) => 1 + deeper(n + 1)\nRETURN deeper(0)"),
];
/// It holds 30 MB for a while, which is more than a test gets without asking.
const MODEST: &str =
    "LET s = REPEAT(REPEAT('x', 10000), 3000)\nWAIT(200)\nRETURN T::EQ(LENGTH(s), 30000000)";

fn run_under(flag: &str, gib: usize, folder: &Folder, arguments: &str) -> Output {
    let script =
        format!("ulimit {flag} {}; exec \"$0\" run --reporter=simple {arguments}", gib << 20);
    let mut command = Command::new("sh");
    command.args(["-c", &script, LAB]).current_dir(folder.path());
    Process::start(command.stdout(Stdio::piped()).stderr(Stdio::piped())).finish()
}

#[test]
fn a_runaway_test_fails_alone_and_names_the_limit() {
    let folder = Folder::with(&RUNAWAYS);
    folder.write("a.fql", MODEST).write("s.fql", MODEST).write("z.fql", MODEST);
    // An unoptimised build has larger stacks, and still room for two workers.
    for (flag, gib) in [("-v", 1), ("-d", 2)] {
        let output = run_under(flag, gib, &folder, "-c=8 -t=100 *.fql");
        let output = output.reports(&["a.fql", "s.fql", "z.fql"], &RUNAWAYS.map(|(name, _)| name));
        let limit = format!("ulimit {flag} of {} MiB", gib << 10);
        for name in ["text.fql", "list.fql", "rows.fql"] {
            assert!(output.verdict(name).error.contains(&limit), "{output}");
        }
    }
}

#[test]
fn a_lower_max_memory_still_holds() {
    let folder = Folder::with(&[("a.fql", MODEST)]);
    run_under("-v", 2, &folder, "--max-memory=20MiB a.fql").fails_with("memory limit of 20 MiB");
}
