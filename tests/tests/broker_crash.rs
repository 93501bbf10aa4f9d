//! What health says when a broker has crashed. No guest can bring that about, so this spoils the
//! broker's program.

use std::fs;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol};
use septum_tests::{Platform, Session, built};

/// Makes an installation in `home` whose broker crashes when it should stop its guest.
fn install_spoilt_broker(home: &Path) {
    let folder = home.join("aarch64");
    fs::create_dir_all(&folder).unwrap();
    let whole = fs::read(built("lib/septum/aarch64/irq-broker.elf")).unwrap();
    let (file, mut spoilt) = (object::File::parse(&*whole).unwrap(), whole.clone());
    let text = file.section_by_name(".text").unwrap();
    let is_stop = |name: &str| name.contains("4life") && name.contains("4stop");
    for symbol in file.symbols().filter(|it| it.name().is_ok_and(is_stop)) {
        let offset = text.file_range().unwrap().0 + symbol.address() - text.address();
        spoilt[offset as usize..][..4].fill(0);
    }
    assert!(spoilt != whole, "the broker has no function `life::stop`");
    fs::write(folder.join("irq-broker.elf"), spoilt).unwrap();
    Platform::GICV2.complete_home(home);
}

#[test]
fn a_crashed_broker_has_no_counts_and_holds_nothing_up() {
    let project = Platform::GICV2.project(
        r#"<partition name="a" cpus="0" memory="16MiB">
             <kernel path="actor.elf" cmdline="load 30000000"/>
           </partition>
           <partition name="b" cpus="1" memory="16MiB">
             <kernel path="actor.elf" cmdline="say up; key"/>
           </partition>"#,
    );
    install_spoilt_broker(&project.path("home"));
    let mut septum = Platform::GICV2.septum_run(&project.path("system.xml"));
    let mut session = Session::start(septum.env("SEPTUM_HOME", project.path("home")));
    session.see("a: fault: broker crashed");
    session.see("[b] up");
    session.console('c');
    session.expect("a: no counts: its broker has crashed");
    session.see("b: recorded ");
    // It stays over when it is told to stop, so the board powers off once `b` has ended.
    for key in ['0', 's', '1'] {
        session.console(key);
    }
    session.send(" ");
    assert!(!session.finish(1).contains("a: recorded"));
}
