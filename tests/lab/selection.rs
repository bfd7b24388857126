//! Which local files run: walking, globs, patterns and shards.

#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::Folder;

const TREE: [&str; 6] =
    ["t/.hidden/h.fql", "t/a.fql", "t/a.smoke.fql", "t/m/b.yml", "t/m/deep/c.smoke.fql", "t/z.FQL"];

fn tree() -> Folder {
    let folder = Folder::with(&[("t/notes.txt", "")]);
    for name in TREE.iter().rev() {
        folder.write(
            name,
            if name.ends_with(".yml") { "text: RETURN 1 / 0" } else { "RETURN 1 / 0" },
        );
    }
    folder
}

fn listed(folder: &Folder, arguments: &[&str]) -> Vec<String> {
    let output = folder.lab(&[&["run", "--list"], arguments].concat()).succeeds();
    output.stdout.lines().map(str::to_owned).collect()
}

#[test]
fn folders_globs_and_patterns_select_in_order() {
    let folder = tree();
    let cases: &[(&[&str], &[usize])] = &[
        (&["t"], &[0, 1, 2, 3, 4, 5]),
        (&["t/z.FQL", "t/m/", "t/z.FQL"], &[5, 3, 4, 5]),
        (&["t/*.fql"], &[1, 2]),
        (&["t/**/*.smoke.fql"], &[2, 4]),
        (&["*/m/*.{yaml,yml}"], &[3]),
        (&["t/m/d*"], &[4]),
        (&["t?filter=*.smoke.fql"], &[2, 4]),
        (&["t", "--include=*.smoke.fql"], &[2, 4]),
        (&["t", "--include=", "--exclude="], &[0, 1, 2, 3, 4, 5]),
        (&["t", "--include=./t/*.fql", "--include=deep/"], &[1, 2, 4]),
        (&["t", "--exclude=t/m/**,.hidden"], &[1, 2, 5]),
        (&["t", "--include=m", "--exclude=*.{yml,yaml}"], &[4]),
    ];
    for (arguments, expected) in cases {
        assert_eq!(
            listed(&folder, arguments),
            Vec::from_iter(expected.iter().map(|&i| TREE[i])),
            "{arguments:?}"
        );
    }
    let url = format!("file://{}/t?filter=*/deep/*", folder.path().display());
    assert_eq!(
        listed(&folder, &[&url]),
        [crate::support::with_slashes(folder.path().join(TREE[4]))]
    );
    folder.run(&["t", "--exclude=t"]).stops_with("leaves none of 6 files");
}

#[test]
fn a_path_is_never_read_as_a_url_or_a_glob_if_it_exists() {
    let names = match cfg!(windows) {
        true => ["issue#12/a.fql", "100%25 é/a@b.fql", "[id]/{a}.fql"],
        false => ["issue#12/a.fql", "100%25 é/a:b.fql", "[id]/a?.fql"],
    };
    let folder = Folder::with(&names.map(|name| (name, "RETURN 1")));
    folder.write("issue/b.fql", "RETURN 1 / 0");
    folder.run(&["issue#12", names[1], "[id]/*.fql"]).reports(&names, &[]);
}

#[test]
fn a_location_that_cannot_be_listed_fails_whatever_the_selection() {
    let folder = Folder::with(&[("a.fql", "RETURN 1"), ("b.txt", "RETURN 1")]);
    let output = folder.run(&["a.fql", "b.txt", "gone", "none/*.fql"]);
    let output = output.reports(&["a.fql"], &["b.txt", "gone", "none/*.fql"]);
    assert_eq!((output.verdict("gone").attempts, output.verdict("gone").times), (0, 0));
    folder.run(&["a.fql", "gone", "--include=a.fql", "--shard=2/2"]).reports(&[], &["gone"]);
    folder.lab(&["run", "--list", "a.fql", "gone"]).stops_with("gone: ");
}

#[cfg(unix)]
#[test]
fn links_are_followed_once_and_pipes_are_passed_over() {
    let folder = Folder::with(&[("t/real/a.fql", "RETURN 1"), ("outside/b.fql", "RETURN 1 / 0")]);
    for (link, target) in [
        ("t/again", "real"),
        ("t/loop", "."),
        ("t/out", "../outside"),
        ("t/out2", "../outside"),
        ("t/file.fql", "real/a.fql"),
        ("t/self.fql", "self.fql"),
        ("t/lost", "gone"),
        ("t/lost.txt", "gone"),
        ("t/device.fql", "/dev/null"),
    ] {
        symlink(target, folder.path().join(link)).unwrap();
    }
    assert!(
        Command::new("mkfifo").arg(folder.path().join("t/pipe.fql")).status().unwrap().success()
    );
    folder
        .run(&["t"])
        .reports(&["t/file.fql", "t/real/a.fql"], &["t/lost", "t/self.fql", "t/out/b.fql"]);
    assert_eq!(listed(&folder, &["t/**/again/*.fql"]), ["t/again/a.fql"]);
    assert_eq!(listed(&folder, &["t/**/{a,b}.fql"]), ["t/real/a.fql", "t/out/b.fql"]);
    assert_eq!(listed(&folder, &["t/ag*/a.fql"]), ["t/again/a.fql"]);
    folder.run(&["t/pipe.fql"]).fails_with("not a regular file");
}

#[test]
fn shards_cover_each_test_once_wherever_the_checkout_is() {
    let (folder, elsewhere) = (tree(), tree());
    let absolute = elsewhere.path().join("t");
    for parts in [1, 2, 4, 7] {
        let mut all = Vec::new();
        for part in 1..=parts {
            let shard = format!("--shard={part}/{parts}");
            let (here, there) = (
                listed(&folder, &["t", &shard]),
                listed(&folder, &[absolute.to_str().unwrap(), &shard]),
            );
            assert!(
                here.len() == there.len() && here.iter().zip(&there).all(|(a, b)| b.ends_with(a))
            );
            assert!(here.len() <= TREE.len().div_ceil(parts));
            all.extend(here);
        }
        all.sort();
        assert_eq!(all, TREE);
    }
    for locations in [[TREE[1], TREE[2]], [TREE[2], TREE[1]]] {
        assert_eq!(listed(&folder, &[&locations[..], &["--shard=1/2"]].concat()), [TREE[1]]);
    }
    folder.run(&["t", "--shard=7/7"]).reports(&[], &[]);
    folder.run(&["t", "--shard=1/3", "-c", "4"]).reports(&[], &[TREE[0], TREE[3]]);
}

#[test]
fn fail_fast_starts_nothing_after_a_failure() {
    tree().run(&["t", "--fail-fast"]).reports(&[], &[TREE[0]]).fails_with(" not_run=5\n");
}

#[test]
fn a_tag_or_a_name_that_matches_nothing_is_told_beside_one_that_does() {
    let suite = "tests:
- {name: pays, tags: [payments], text: T::TRUE(true)}
- {name: starts, tags: [smoke, v1], text: T::TRUE(true)}";
    let folder = Folder::with(&[("a.yaml", suite)]);
    for (flags, warning) in [
        (["--tag=smoke", "--tag=nightly"], r#"warning: no test has the tag "nightly""#),
        (["--tag=smoke", "--tag=v2"], r#"warning: no test has the tag "v2""#),
        (["--name=starts", "--name=stops*"], r#"warning: no test has a name like "stops*""#),
    ] {
        let output = folder.run(&[flags[0], flags[1], "a.yaml"]).reports(&["a.yaml::starts"], &[]);
        assert!(output.stderr.contains(warning), "{output}");
    }
    folder.run(&["--tag=smoke", "--tag=paymnets", "a.yaml"]).fails_with("did you mean `payments`?");
}

#[test]
fn a_credential_in_a_row_stays_out_of_the_name() {
    let suite = "name: '{user} with {password} {more}'
each:
- {user: ada, password: hunter2, more: ''}
- {user: ada, password: 123456, more: {token: abcdef}}
- {user: bob, password: '', more: x}
text: T::TRUE(true)";
    let listed =
        Folder::with(&[("a.yaml", suite)]).lab(&["run", "--list", "a.yaml"]).succeeds().stdout;
    let names: Vec<_> = listed.lines().map(|id| &id["a.yaml::".len()..]).collect();
    assert_eq!(names, ["ada with *** [1]", r#"ada with *** {"token":"***"} [2]"#, "bob with x"]);
}

#[test]
fn many_suites_keep_their_order_and_their_rows_are_no_tests() {
    let folder = Folder::with(&[("t/rows.yaml", "[1]")]);
    let mut ids = Vec::from_iter((100..400).map(|number| format!("t/{number}.yaml")));
    for id in &ids {
        folder.write(id, "text: 1 == 1");
    }
    folder.write("t/399.yaml", "each: rows.yaml\ntext: T::INT(@row)");
    ids[299] += "::";
    let found = listed(&folder, &["t"]);
    assert_eq!((found.len(), &found[..299]), (300, &ids[..299]));
    assert!(found[299].starts_with(&ids[299]), "{found:?}");
}
