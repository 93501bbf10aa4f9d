//! Microkit's tool, behind a script that alters its report.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use septum_tests::{Platform, on_platforms, sdk};

use super::partition;

fn a_report_that_differs_stops_the_build(platform: Platform) {
    let project = platform.project(&partition("a", "0", "", platform.device().0));
    let [folder, tool, image] = ["sdk", "sdk/bin/microkit", "image"].map(|it| project.path(it));
    fs::create_dir_all(tool.parent().unwrap()).unwrap();
    for entry in fs::read_dir(sdk()).unwrap().map(Result::unwrap) {
        if entry.file_name() != "bin" {
            symlink(entry.path(), folder.join(entry.file_name())).unwrap();
        }
    }
    let script = "#!/bin/sh\n\"$REAL_TOOL\" \"$@\" && sed -i \"$CHANGE\" report.txt\n";
    fs::write(&tool, script).unwrap();
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    for (change, finding) in [
        ("s/Priority: 252/Priority: 254/", "another priority or core"),
        (
            "s/Object: 'ntfn_console'/Object: 'tcb_a_0'/",
            "`a_vmm` other capabilities",
        ),
        ("s/Badge: 0x2$/Badge: 0x4/", "other capabilities"),
        (
            "s/@ 0x000009010000/@ 0x000009020000/",
            "`a_device0_rtc0` other frames",
        ),
        ("s/@ 0x000009010000/@ 0x000009000000/", "frames overlap"),
        ("", "to be loaded at"),
    ] {
        let mut septum = platform.septum("build", &project.path("system.xml"));
        septum
            .arg("-o")
            .arg(&image)
            .env("MICROKIT_SDK", &folder)
            .env("CHANGE", change);
        let output = septum
            .env("REAL_TOOL", sdk().join("bin/microkit"))
            .output()
            .unwrap();
        let text = String::from_utf8(output.stderr).unwrap();
        assert!(text.contains(finding), "{change}: {text}");
        assert_eq!(
            [output.status.success(), image.exists()],
            [change.is_empty(); 2]
        );
    }
}

on_platforms!([sel4]: a_report_that_differs_stops_the_build);
