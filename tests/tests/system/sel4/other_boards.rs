//! Boards that Septum has no partitions for on seL4: those that only the SDK knows.

use std::os::unix::fs::symlink;

use septum_tests::{Platform, Session, on_platforms, sdk};

on_platforms!([sel4]: a_plain_system_builds_for_a_board_that_only_the_sdk_knows);

const PLAIN: &str =
    r#"<protection_domain name="p"><program_image path="echo.elf"/></protection_domain>"#;

fn a_plain_system_builds_for_a_board_that_only_the_sdk_knows(platform: Platform) {
    let project = platform.project("");
    std::fs::create_dir_all(project.path("sdk/board")).unwrap();
    for part in ["bin", "VERSION"] {
        symlink(sdk().join(part), project.path("sdk").join(part)).unwrap();
    }
    symlink(
        sdk().join("board").join(platform.board),
        project.path("sdk/board/ours"),
    )
    .unwrap();
    let build = |body: &str, code| {
        let file = project.write("system.xml", &format!("<system>{body}</system>"));
        let mut septum = Platform {
            board: "ours",
            ..platform
        }
        .septum("build", &file);
        septum
            .env("MICROKIT_SDK", project.path("sdk"))
            .arg("-o")
            .arg(project.path("image"));
        Session::start(&mut septum).finish(code)
    };
    assert!(build(PLAIN, 0).contains("to be loaded at 0x70000000"));
    assert!(
        build(&crate::actor("a", 0, "say hello"), 1).contains("<partition> needs a board file")
    );
}
