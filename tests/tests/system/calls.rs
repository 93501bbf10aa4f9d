//! The calls that a guest makes to its broker: attaching devices, and attestation.

use std::path::Path;

use septum_tests::{Platform, Session, on_each_architecture, on_platforms};

const GPIO: &str = r#"<device name="gpio0" attachable="true"/>"#;
const OK: &str = "Ok(())";

/// A partition in which the `caller` guest does as it is told.
pub fn caller(name: &str, cpus: &str, attributes: &str, children: &str) -> String {
    format!(
        r#"<partition name="{name}" cpus="{cpus}" memory="16MiB" {attributes}>
             <kernel path="caller.elf"/>{children}
           </partition>"#
    )
}

/// The console of a system whose partitions are `a` and `b`, in that order.
pub struct Callers(Session);

impl Callers {
    pub fn ready(mut session: Session) -> Self {
        session.see("[a] ready");
        session.see("[b] ready");
        Self(session)
    }

    /// Two candidates for the PL061. `a` has two cores, and `b` has `fast` delivery.
    fn candidates(platform: Platform) -> Self {
        let b = caller("b", "2", r#"delivery="fast""#, GPIO);
        Self::ready(platform.boot(&(caller("a", "0-1", "", GPIO) + &b)))
    }

    fn send(&mut self, who: &str, command: &str) {
        self.0.console(if who == "a" { '0' } else { '1' });
        self.0.send(&format!("{command}\n"));
    }

    /// Gives each command, and checks its answer.
    #[track_caller]
    pub fn ask(&mut self, who: &str, dialogue: &[(&str, &str)]) {
        for (command, expected) in dialogue {
            self.send(who, command);
            self.0.expect(&format!("[{who}] = "));
            assert_eq!(self.0.expect("\n"), *expected, "{who}: {command}");
        }
    }

    /// Gives a command that ends in a fault, and returns the report.
    pub fn stray(&mut self, who: &str, command: &str) -> String {
        self.send(who, command);
        self.0.line_after(&format!("[septum] {who}: fault: "))
    }

    /// A report whose nonce counts up from `first`, in hexadecimal.
    fn report(&mut self, who: &str, first: u8) -> String {
        self.send(who, &format!("attest {first:x}"));
        let (text, prefix) = (self.0.expect("= ()\n"), format!("[{who}] "));
        text.lines()
            .filter_map(|line| line.strip_prefix(&prefix))
            .filter(|line| *line != "ready")
            .collect()
    }

    /// Powers off. No honest VMM may have been blamed for anything.
    #[track_caller]
    pub fn finish(mut self, code: i32) {
        self.0.console('x');
        for name in ["a", "b"] {
            assert_eq!(self.0.counts(name).refused, 0);
        }
        self.0.finish(code);
    }
}

fn a_device_has_one_owner_and_is_reset_in_between(platform: Platform) {
    let mut callers = Callers::candidates(platform);
    for (owner, other) in [("a", "b"), ("b", "a")] {
        callers.ask(
            owner,
            &[
                ("attach", OK),
                ("attach", "Err(Busy)"),
                ("load 9030400", "0"),
                ("store 9030400 f0", "()"),
            ],
        );
        callers.ask(
            other,
            &[
                ("attach", "Err(Busy)"),
                ("register 64 80", "Err(NotAttached)"),
                ("detach", "Err(NotAttached)"),
            ],
        );
        callers.ask(owner, &[("load 9030400", "f0"), ("detach", OK)]);
    }
    // Neither has it now, and neither reaches it.
    for who in ["a", "b"] {
        callers.send(who, "load 9030400");
        let report = callers.0.line_after(&format!("[septum] {who}: fault: "));
        assert!(report.contains("0x9030400"));
    }
    callers.finish(1);
}

fn a_device_is_out_of_reach_before_and_at_once_after(platform: Platform) {
    let mut callers = Callers::candidates(platform);
    callers.ask("a", &[("attach", OK), ("poll", "Some(())")]);
    assert!(callers.stray("b", "store 9030400 ff").contains("0x9030400"));
    callers.ask("a", &[("load 9030400", "0")]);
    // The other core has the mapping in its TLB.
    assert!(callers.stray("a", "detach").contains("0x9030400"));
    callers.finish(1);
}

fn interrupts_follow_the_device_and_leave_nothing(platform: Platform) {
    const ABSENT: &str = "([0, 0, 0], 0)";
    let mut callers = Callers::candidates(platform);
    for (owner, other) in [("a", "b"), ("b", "a")] {
        callers.ask(
            owner,
            &[
                ("attach", OK),
                ("register 64 48", OK),
                ("state 64", "([0, 0, 0], 48)"),
                ("enable 64", "()"),
                ("quiet", "None"),
                ("raise", "()"),
                ("take", "Some(64)"),
                ("lower", "()"),
                ("end", "()"),
                ("quiet", "None"),
                ("raise", "()"),
                ("take", "Some(64)"),
                // The board's own number means nothing here.
                ("state 27", ABSENT),
            ],
        );
        callers.ask(
            other,
            &[("enable 64", "()"), ("enable 27", "()"), ("quiet", "None")],
        );
        callers.ask(
            owner,
            &[
                // While it is active.
                ("detach", OK),
                ("state 64", ABSENT),
                ("end", "()"),
                ("attach", OK),
                ("register 27 90", OK),
                ("enable 27", "()"),
                ("quiet", "None"),
                ("raise", "()"),
                ("take", "Some(27)"),
                ("end", "()"),
                // While it is pending, since it is still high.
                ("detach", OK),
                ("quiet", "None"),
                ("state 27", ABSENT),
            ],
        );
    }
    callers.finish(0);
}

fn neither_an_edge_nor_its_trigger_reaches_the_next_owner(platform: Platform) {
    let mut callers = Callers::candidates(platform);
    let start = [
        ("attach", OK),
        ("register 64 80", OK),
        ("enable 64", "()"),
        ("quiet", "None"),
    ];
    let once = [("raise", "()"), ("take", "Some(64)"), ("end", "()")];
    callers.ask("a", &start);
    // `GICD_ICFGR6`
    callers.ask("a", &[("store 8000c18 200", "()")]);
    callers.ask("a", &once);
    callers.ask(
        "a",
        &[
            ("quiet", "None"),
            ("lower", "()"),
            ("raise", "()"),
            ("detach", OK),
            ("quiet", "None"),
        ],
    );
    callers.ask("b", &start);
    callers.ask("b", &once);
    callers.ask("b", &[("take", "Some(64)")]);
    callers.finish(0);
}

fn a_guest_that_stops_lets_go(platform: Platform) {
    let mut callers = Callers::candidates(platform);
    let hold = [
        ("attach", OK),
        ("load 9030410", "0"),
        ("register 64 80", OK),
        ("enable 64", "()"),
        ("quiet", "None"),
        ("raise", "()"),
        ("take", "Some(64)"),
    ];
    callers.ask("a", &hold);
    callers.send("a", "reset");
    callers.0.expect("[a] ready");
    callers.ask(
        "a",
        &[
            ("detach", "Err(NotAttached)"),
            ("state 64", "([0, 0, 0], 0)"),
        ],
    );
    callers.ask("b", &hold);
    callers.send("b", "load 0");
    callers.0.expect("[septum] b: fault: ");
    callers.ask("a", &hold);
    callers.finish(1);
}

fn two_guests_contend(platform: Platform) {
    let mut callers = Callers::candidates(platform);
    callers.send("a", "contend 100");
    callers.send("b", "contend 100");
    callers.0.see("[a] = ()");
    callers.0.see("[b] = ()");
    callers.finish(0);
}

fn bad_arguments_change_nothing(platform: Platform) {
    const INVALID: &str = "Err(InvalidParameter)";
    let both = format!(r#"<device name="flash1" attachable="true"/>{GPIO}"#);
    let system = caller("a", "0", "", &both) + &caller("b", "1", "", "");
    let mut callers = Callers::ready(platform.boot(&system));
    callers.ask("b", &[("call c6000100 0", "Err(NotSupported)")]);
    callers.ask(
        "a",
        &[
            ("call c6000100 2", INVALID),
            ("call c6000100 100000001", INVALID),
            ("call c6000103", "Err(NotSupported)"),
            ("attach", OK),
            ("call c6000102 1 1 64 80", INVALID),
            ("call c6000102 1 8 64 80", INVALID),
            ("call c6000102 1 0 10064 80", INVALID),
            ("call c6000102 1 0 64 100", INVALID),
            ("register 1b 80", INVALID),
            ("register 120 80", INVALID),
            ("register 21 80", "Err(InUse)"),
            ("register 11f 80", OK),
            ("register 64 80", "Err(InUse)"),
            // A device of many blocks, with no line.
            ("call c6000100 0", "Ok(0)"),
            ("load 7fffffc", "0"),
            ("call c6000102 0 0 64 80", INVALID),
            ("call c6000101 0", "Ok(0)"),
            ("load 9030400", "0"),
        ],
    );
    assert!(callers.stray("a", "load 7fffffc").contains("0x7fffffc"));
    callers.finish(1);
}

on_platforms!([gicv2, gicv3]:
    a_device_has_one_owner_and_is_reset_in_between,
    a_device_is_out_of_reach_before_and_at_once_after,
    interrupts_follow_the_device_and_leave_nothing,
    neither_an_edge_nor_its_trigger_reaches_the_next_owner,
    a_guest_that_stops_lets_go,
    two_guests_contend,
);
on_platforms!([gicv2]: bad_arguments_change_nothing);

/// What `septum verify` prints as it exits with `code`, for the nonce that counts up from `first`.
#[track_caller]
fn verify(platform: Platform, file: &Path, report: &str, first: u8, code: i32) -> String {
    let path = file.with_file_name("report");
    std::fs::write(&path, report).unwrap();
    let nonce: String = (first..first + 32)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let mut command = platform.septum("verify", file);
    Session::start(command.arg(path).args(["--nonce", &nonce])).finish(code)
}

fn reports_tell_what_runs(platform: Platform) {
    let attaches = !platform.portable && !platform.is_riscv();
    let (gpio, (device, _)) = (if attaches { GPIO } else { "" }, platform.device());
    let a = format!(r#"<initrd path="initrd"/>{device}{gpio}"#);
    let (ram, [first, second]) = (platform.ram(), [0, 1].map(|n| platform.core(n).to_string()));
    let body =
        caller("a", &first, &format!(r#"ram_base="{ram}""#), &a) + &caller("b", &second, "", "");
    let project = platform.project("");
    let file = project.write(
        "system.xml",
        &format!(r#"<system measure="true">{body}</system>"#),
    );
    let initrd = project.write("initrd", "one");
    let mut callers = Callers::ready(project.boot(&[]));

    let report = callers.report("b", 9);
    assert!(verify(platform, &file, &report, 9, 0).contains("partition `b`, start 1"));
    assert!(verify(platform, &file, &report, 8, 1).contains("differs in: nonce\n"));

    let attest = |offset: i64, size| format!("call c6000110 {:x} {size}", ram as i64 + offset);
    let load = |offset| format!("load {:x}", ram + offset);
    callers.ask(
        "a",
        &[
            (&attest(0xff_fc80, "380"), "Ok(380)"),
            (&load(0xff_fc80), "54504553"),
            (&attest(0xff_fcc0, "380"), "Err(InvalidParameter)"),
            (&attest(-0x40, "1000"), "Err(InvalidParameter)"),
            (&attest(0xf0_0008, "380"), "Err(InvalidParameter)"),
            (&attest(0xf0_0000, "37f"), "Err(InvalidParameter)"),
            (&load(0xf0_0000), "0"),
        ],
    );
    callers.send("a", "reset");
    callers.0.expect("[a] ready");
    let (prioritise, line) = match platform {
        _ if platform.is_icicle() => ("store c00016c 5", "91: uart1, priority 0x05"),
        _ if platform.is_riscv() => ("store c00002c 5", "11: rtc0, priority 0x05"),
        _ => ("store 8000420 a00000", "34: rtc0, priority 0xa0"),
    };
    callers.ask("a", &[(prioritise, "()")]);
    if attaches {
        callers.ask("a", &[("attach", OK), ("register 64 48", OK)]);
    }
    let report = callers.report("a", 1);
    let said = verify(platform, &file, &report, 1, 0);
    assert!(said.contains("partition `a`, start 2"));
    assert!(said.contains(&format!("interrupt {line}")), "{said}");
    let registered = said.contains("interrupt 100: gpio0 function 0, priority 0x48");
    assert_eq!(registered, attaches);
    std::fs::write(initrd, "two").unwrap();
    assert!(verify(platform, &file, &report, 1, 1).contains("differs in: initrd\n"));
    callers.finish(0);
}

fn there_are_no_reports_without_measure(platform: Platform) {
    let system = caller("a", "0", "", "") + &caller("b", "1", "", "");
    let mut callers = Callers::ready(platform.boot(&system));
    callers.ask("a", &[("attest 0", "NotSupported")]);
    callers.finish(0);
}

on_each_architecture!(reports_tell_what_runs, there_are_no_reports_without_measure);
