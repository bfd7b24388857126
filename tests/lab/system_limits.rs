//! Under a limit of the system, a test that runs away fails alone.

use std::process::{Command, Stdio};

use crate::support::{Folder, LAB, Output, Process};

const RUNAWAYS: [(&str, &str); 4] = [
    ("items.fql", "RETURN FOR i IN 1..999999999 RETURN i"),
    ("list.fql", "VAR a = [1]\nFOR i IN 1..99 { a = UNION(a, a) }\nRETURN 1"),
    ("rows.fql", "RETURN FOR i IN 1..999999999 RETURN RANGE(1, 1000)"),
    ("calls.fql", "FUNC deeper(n) => 1 + deeper(n + 1)\nRETURN deeper(0)"),
];
/// It holds 24 MB for a while, which is more than a test gets without asking.
const MODEST: &str = "LET a = RANGE(1, 1000000)\nWAIT(200)\nRETURN T::EQ(LENGTH(a), 1000000)";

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
        for name in ["items.fql", "list.fql", "rows.fql"] {
            assert!(output.verdict(name).error.contains(&limit), "{output}");
        }
    }
}

#[test]
fn a_lower_max_memory_still_holds() {
    let folder = Folder::with(&[("a.fql", MODEST)]);
    run_under("-v", 2, &folder, "--max-memory=20MiB a.fql").fails_with("memory limit of 20 MiB");
}
