//! Commands, flags and variables.

use crate::support::Folder;

#[test]
fn version_names_lab_and_the_runtime() {
    let output = Folder::new().lab(&["version"]).succeeds();
    assert!(output.stdout.starts_with("Version\n  Self: "), "{output}");
    assert!(output.stdout.contains("\n  Runtime: built-in"), "{output}");
}
