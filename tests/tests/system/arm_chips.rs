//! Arm hardware that differs from QEMU's defaults, or from its board file.

mod firmware;
mod refusals;

use std::fs;

use septum_test_guests::EDGES;
use septum_tests::{Platform, Project, Session, on_platforms};

/// A system on an altered board file, or on a QEMU that differs from it.
struct Chip {
    platform: Platform,
    project: Project,
    arguments: Vec<String>,
}

impl Chip {
    fn new(platform: Platform, body: &str) -> Self {
        Self::altered(platform, body, &[])
    }

    /// Each change replaces the first text with the second in the board file.
    fn altered(platform: Platform, body: &str, changes: &[(&str, &str)]) -> Self {
        let project = platform.project(body);
        Self {
            platform: crate::edited_board(platform, &project, changes),
            project,
            arguments: Vec::new(),
        }
    }

    /// Adds an option for QEMU.
    fn with(mut self, option: &str, value: &str) -> Self {
        let both = [option, value].map(|argument| format!("--qemu-arg={argument}"));
        self.arguments.extend(both);
        self
    }

    /// Has every core start in a ROM, at the highest level that it has, and jump to `entry` or else
    /// to the image. Gives the image's address too.
    fn through_rom(self, entry: Option<u64>) -> (Self, u64) {
        let (system, image) = (self.project.path("system.xml"), self.project.path("image"));
        let mut septum = self.platform.septum("build", &system);
        let mut session = Session::start(septum.arg("-o").arg(&image));
        let address = session.line_after("to be loaded at 0x");
        session.finish(0);
        let address = u64::from_str_radix(&address, 16).unwrap();
        // `movz x0, #entry >> 16, lsl #16` and `br x0`
        let jump = [
            0xd2a0_0000 | entry.unwrap_or(address) as u32 >> 11,
            0xd61f_0000,
        ];
        let rom = self.project.path("rom");
        fs::write(&rom, jump.map(u32::to_le_bytes).concat()).unwrap();
        let loader = format!(
            "loader,file={},addr={address:#x},force-raw=on",
            image.display()
        );
        let rom = rom.display().to_string();
        (self.with("-bios", &rom).with("-device", &loader), address)
    }

    fn boot(&self) -> Session {
        let mut septum = self.platform.septum_run(&self.project.path("system.xml"));
        Session::start(septum.args(&self.arguments))
    }

    /// The system's guest says `text`, and all ends well.
    #[track_caller]
    fn says(&self, text: &str) {
        let mut session = self.boot();
        session.see(text);
        session.finish(0);
    }

    /// The kernel gives a reason that has `text`, nothing else is heard, and the run fails by itself.
    #[track_caller]
    fn refuses(&self, text: &str) {
        let mut septum = (self.platform).septum("run", &self.project.path("system.xml"));
        let mut session = Session::start(septum.args(&self.arguments));
        let reason = session.line_after("[septum] kernel: fault: nothing is started: ");
        assert!(reason.contains(text), "the reason lacks `{text}`");
        let output = session.finish(1);
        let spoken = output.lines().filter(|line| line.starts_with('['));
        assert_eq!(spoken.count(), 1, "something was started");
    }
}

/// A partition in which the `gic` guest plays `scenario`.
fn scenario(cpus: &str, delivery: &str, scenario: &str) -> String {
    let edges = EDGES.map(|line| format!(r#"<irq irq="{line}" trigger="edge"/>"#));
    format!(
        r#"<partition name="gic" cpus="{cpus}" memory="16MiB" delivery="{delivery}">
             <kernel path="gic.elf" cmdline="{scenario}"/>
             <device name="rtc0"/>
             <device name="gpio0"/>
             <device name="spare" phys_addr="0x0c00_0000" size="0x1000">{}</device>
           </partition>"#,
        edges.concat()
    )
}

const IDS: &str = "ids = [0, 1, 2, 3]";

/// No core has the number of its CPU interface or redistributor, and core 0 does not boot. The
/// scenarios send SGIs between cores, and move a device's line from one to another.
fn cores_are_found_by_identity(platform: Platform) {
    for (delivery, name) in [
        ("checked", "retarget_device"),
        ("fast", "sgi_ping_pong"),
        ("direct", "sgi_ping_pong"),
        ("direct", "retarget_device"),
    ] {
        let changes = [(IDS, "ids = [5, 3, 0, 2]")];
        Chip::altered(platform, &scenario("1-3", delivery, name), &changes)
            .with("-smp", "6")
            .says("[gic] passed");
    }
}

fn the_core_that_boots_needs_no_thread(platform: Platform) {
    let body = scenario("0", "checked", "timer") + &crate::actor("a", 1, "");
    // Health takes the first free core, or the last.
    let changes = [
        (IDS, "ids = [1, 2, 3, 0, 4]"),
        ("[23, 23, 23, 23]", "[23, 23, 23, 23, 23]"),
    ];
    Chip::altered(platform, &body, &changes).says("[gic] passed");
}

on_platforms!([gicv2, gicv3]: cores_are_found_by_identity, the_core_that_boots_needs_no_thread);

/// QEMU starts a second cluster with its 17th core, and a GICv4's redistributors are twice as long.
#[test]
fn a_gicv4_serves_two_clusters() {
    let changes = [(IDS, "ids = [0, 0x101, 2, 0x100]")];
    for delivery in ["fast", "direct"] {
        let body = scenario("1-3", delivery, "retarget_device");
        Chip::altered(Platform::GICV3, &body, &changes)
            .with("-machine", "gic-version=4")
            .with("-smp", "18")
            .says("[gic] passed");
    }
}

/// The kernel walks a guest's tables to fetch an instruction for the broker.
fn a_bus_error_in_a_guests_tables_is_that_guests_own(platform: Platform) {
    for delivery in ["checked", "direct"] {
        let body = scenario("1", delivery, "aborting_walk");
        let chip = Chip::new(platform, &body);
        let mut session = chip.boot();
        session.expect("[septum] gic: abort: ");
        session.console('x');
        let output = session.finish(0);
        assert_eq!(output.matches("[gic] decoded").count(), 1);
        assert!(!output.contains("kernel: fault"));
    }
}

on_platforms!([gicv2]: a_bus_error_in_a_guests_tables_is_that_guests_own);

#[test]
fn a_newer_cores_registers_do_not_outlive_a_guest() {
    let body = scenario("1", "checked", "litterer");
    let chip = Chip::new(Platform::GICV3, &body).with("-cpu", "cortex-a76");
    let mut session = chip.boot();
    for _ in 0..2 {
        session.expect("[gic] found ");
        assert_eq!(session.expect("\n"), "CSSELR 0x0, DISR 0x0");
        session.expect("[gic] left CSSELR 0x2, DISR 0x80000000");
        session.expect("[gic] LORID 0x0, ERRIDR 0x0");
    }
}
