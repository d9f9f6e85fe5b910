//! The command on a PJRT plugin. `scripts/test` installs one, and runs these tests.

use crate::Folder;

#[test]
fn a_missing_plugin_is_an_error() {
    for command in ["devices", "run f.mlir"] {
        let outcome = Folder::new().tanjit(&format!("{command} --backend pjrt:./none.so"));
        assert_eq!(outcome.status, 2);
        assert!(
            outcome.stderr.starts_with("error: pjrt:./none.so: expected"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn a_listed_plugin_runs_programs_by_name_and_by_path() {
    let plugin = std::env::var("TANJIT_TEST_PLUGIN").unwrap_or("cpu".into());
    let (folder, name) = (Folder::new(), plugin.split(',').next().unwrap());
    let listing = folder.output("devices");
    let (_, rest) = listing.split_once(&format!("\npjrt:{name} (")).expect(&listing);
    let (path, _) = rest.split_once(")\n  0: ").expect(&listing);
    for (k, command) in
        [format!("run --backend pjrt:{name}"), format!("bench --seconds 0 --backend pjrt:{path}")]
            .iter()
            .enumerate()
    {
        folder.output(&format!("{command} f.mlir --input x.npy --input y.npy --output-dir {k}"));
        assert_eq!(folder.load(&format!("{k}/0.npy")), [941.0]);
        assert_eq!(folder.load(&format!("{k}/1.npy")), [2.0, 4.0, 6.0]);
    }
}
