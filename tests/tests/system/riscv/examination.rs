//! Harts, boards and boot loaders that are not what the image was made for. Nothing may start.

use std::fs;
use std::process::Command;

use septum_tests::{Platform, Project, Session, on_platforms};

use super::run_on;
use crate::actor;
use crate::edited_board;

const REFUSAL: &str = "[septum] kernel: fault: nothing is started: ";
const PMPCFG0: u32 = 0x3a0;
const PMPCFG2: u32 = 0x3a2;
const PMPADDR0: u32 = 0x3b0;
const MSECCFG: u32 = 0x747;

/// Two partitions. The first owns the UART, so that it could speak even with no console.
fn project(platform: Platform) -> Project {
    let uart = r#"<device name="uart0"/></partition>"#;
    let first = actor("first", 0, "say started").replace("</partition>", uart);
    platform.project(&(first + &actor("second", 2, "")))
}

#[track_caller]
fn refuses(mut session: Session, reason: &str) {
    let output = session.finish(1);
    let lines: Vec<_> = output.lines().filter(|it| it.contains(REFUSAL)).collect();
    assert!(
        matches!(lines[..], [line] if line.contains(reason)),
        "{reason}"
    );
    assert_eq!(
        output.matches("started").count(),
        output.matches(REFUSAL).count()
    );
}

#[track_caller]
fn starts(mut session: Session) {
    assert!(session.finish(0).contains("started\n"));
}

/// QEMU's arguments for a boot loader on one hart, which writes CSRs and then jumps to the image,
/// or else sleeps.
fn loader(
    platform: Platform,
    project: &Project,
    hart: u32,
    writes: &[(u32, u64)],
    jumps: bool,
) -> Vec<String> {
    const POOL: u32 = 0x100;
    let load = |index: usize| (POOL + 8 * index as u32) << 20 | 0x3_3283;
    // `auipc t1, 0`, and for each write `ld t0, N(t1)` and `csrw CSR, t0`.
    let mut code = vec![0x317];
    for (index, (csr, _)) in writes.iter().enumerate() {
        code.extend([load(index), csr << 20 | 0x2_9073]);
    }
    code.extend(match jumps {
        // `jr t0`
        true => [load(writes.len()), 0x2_8067],
        // `wfi`, and a jump back to it
        false => [0x1050_0073, 0xffdf_f06f],
    });
    let mut bytes: Vec<u8> = code.into_iter().flat_map(u32::to_le_bytes).collect();
    bytes.resize(POOL as usize, 0);
    let values = writes.iter().map(|write| write.1).chain([platform.ram()]);
    bytes.extend(values.flat_map(u64::to_le_bytes));
    let file = project.path("loader.bin");
    fs::write(&file, bytes).unwrap();
    let (file, hart) = (file.display(), platform.core(hart));
    let device = format!("loader,file={file},addr=0x90000000,force-raw=on,cpu-num={hart}");
    vec!["-device".into(), device]
}

/// The stock HSS locks entry 0 as "all addresses, RWX". Here one hart's is enough to stop the other.
fn a_locked_pmp_entry_starts_nothing(platform: Platform) {
    let project = project(platform);
    let boot = |hart, entry: u32, setting: u64| {
        let register = if entry < 8 { PMPCFG0 } else { PMPCFG2 };
        let writes = [
            (PMPADDR0 + entry, !0),
            (register, setting << (entry % 8 * 8)),
        ];
        let qemu = loader(platform, &project, hart, &writes, true);
        run_on(platform, &project, &qemu)
    };
    for (hart, entry) in [(0, 0), (2, 0), (2, 15)] {
        let reason = format!("hart {} has PMP entry {entry} locked", platform.core(hart));
        refuses(boot(hart, entry, 0x9f), &reason);
    }
    starts(boot(2, 0, 0x1f));
    // No thread runs there.
    starts(boot(3, 0, 0x9f));
}

fn a_hart_that_never_arrives_starts_nothing(platform: Platform) {
    let project = project(platform);
    let boot = |hart| {
        let qemu = loader(platform, &project, hart, &[], false);
        run_on(platform, &project, &qemu)
    };
    for hart in [0, 2] {
        let reason = format!("hart {} has not arrived", platform.core(hart));
        refuses(boot(hart), &reason);
    }
    starts(boot(3));
}

on_platforms!([riscv, icicle]:
    a_locked_pmp_entry_starts_nothing,
    a_hart_that_never_arrives_starts_nothing,
);

#[test]
fn smepmp_is_undone_where_it_can_be() {
    const MMWP: u64 = 2;
    const RLB: u64 = 4;
    let (platform, project) = (Platform::RISCV, project(Platform::RISCV));
    let boot = |rules| {
        let writes = [
            (MSECCFG, RLB),
            (PMPADDR0, !0),
            (PMPCFG0, 0x9f),
            (MSECCFG, rules),
        ];
        let mut qemu = loader(platform, &project, 2, &writes, true);
        qemu.extend(["-cpu", "rv64,smepmp=true"].map(String::from));
        run_on(platform, &project, &qemu)
    };
    starts(boot(RLB));
    refuses(boot(0), "hart 2 has PMP entry 0 locked");
    refuses(
        boot(RLB | MMWP),
        "hart 2 has PMP rules that the boot loader has locked",
    );
}

/// It would stop the guest at its first instruction, and every PD too.
#[test]
fn a_boot_loaders_trigger_is_turned_off() {
    const TDATA1: u32 = 0x7a1;
    const TDATA2: u32 = 0x7a2;
    /// An address match on a fetch in S-mode or U-mode.
    const ON_FETCH: u64 = 2 << 60 | 0x1c;
    let platform = Platform::RISCV;
    let guest = actor("first", 0, "say started").replace("cpus=", "ram_base='0xa000_0000' cpus=");
    let project = platform.project(&guest);
    let elf = fs::read(platform.test_guests().join("actor.elf")).unwrap();
    let entry = u64::from_le_bytes(elf[24..32].try_into().unwrap()) + 0x2000_0000;
    let writes = [(TDATA2, entry), (TDATA1, ON_FETCH)];
    let qemu = loader(platform, &project, 0, &writes, true);
    starts(run_on(platform, &project, &qemu));
}

#[test]
fn a_hart_that_is_not_the_boards_starts_nothing() {
    let project = project(Platform::RISCV);
    for (cpu, reason) in [
        ("rv64,pmp=false", "has 0 PMP entries, and Septum needs 16"),
        ("rv64,d=false", "lacks `d` in misa"),
        ("rv64,s=false,h=false", "lacks `s` in misa"),
        ("rv64,zbb=false", "lacks `zbb`"),
        ("rv64,sv39=true", "cannot translate addresses as Sv48"),
        ("rv64,mmu=false", "cannot translate addresses as Sv39"),
    ] {
        refuses(run_on(Platform::RISCV, &project, &["-cpu", cpu]), reason);
    }
}

#[test]
fn a_board_that_is_not_its_files_starts_nothing() {
    let project = project(Platform::RISCV);
    for (edit, reason) in [
        (
            ("lines = 96", "lines = 128"),
            "finds no source 127 in the PLIC",
        ),
        (
            ("0x0c00_0000", "0x0e00_0000"),
            "finds no PLIC with a context",
        ),
        (
            ("0x0200_0000", "0x0210_0000"),
            "finds no CLINT at 0x2100000",
        ),
        (
            ("[qemu]", "[qemu]\nram = 0x4000_0000"),
            "finds no RAM just below 0x100000000",
        ),
        (
            ("\"virt\"", "\"virt,aia=aplic\""),
            "finds no PLIC with a context",
        ),
    ] {
        let board = edited_board(Platform::RISCV, &project, &[edit]);
        refuses(run_on(board, &project, &[""; 0]), reason);
    }
}

#[test]
fn an_image_that_is_started_wrongly_says_so() {
    let (platform, project) = (Platform::RISCV, project(Platform::RISCV));
    let image = project.path("image");
    let mut build = platform.septum("build", &project.path("system.xml"));
    Session::start(build.arg("-o").arg(&image)).finish(0);
    let qemu = |arguments: &[&str]| {
        let mut qemu = Command::new("qemu-system-riscv64");
        qemu.args("-M virt -m 2G -smp 4 -nic none -display none -monitor none".split(' '));
        Session::start(qemu.args(["-serial", "stdio"]).args(arguments))
    };
    let image = image.to_str().unwrap();
    qemu(&["-bios", image]).expect("started\n");
    // OpenSBI starts it as it would Linux.
    qemu(&["-kernel", image]).expect(&format!("{REFUSAL}the image was entered in S-mode"));
    let moved = format!("loader,file={image},addr=0x90000000,force-raw=on,cpu-num=0");
    qemu(&["-bios", "none", "-device", &moved]).expect(&format!(
        "{REFUSAL}the image is at 0x90000000, and was built for 0x80000000\n"
    ));
}
