//! Above `secure-firmware`: a GICv3 as TF-A leaves it, and what a firmware can get wrong.

use septum_test_guests::quirks::{FIRMWARE, WORDS, Word};
use septum_tests::{Platform, test_guest};

use super::{Chip, IDS, scenario};
use crate::actor;

/// Two cores, since one that is never started would spin in the firmware.
fn above_firmware(body: &str, quirks: &[(Word, u64)]) -> Chip {
    let changes = [(IDS, "ids = [0, 1]"), ("[23, 23, 23, 23]", "[23, 23]")];
    let (chip, entry) = Chip::altered(Platform::GICV3, body, &changes).through_rom(Some(FIRMWARE));
    let firmware = format!("loader,file={}", test_guest("secure-firmware").display());
    let chip = chip
        .with("-machine", "secure=on,acpi=off")
        .with("-m", "2064M")
        .with("-device", &firmware);
    let words = quirks.iter().copied().chain([(Word::Entry, entry)]);
    words.fold(chip, |chip, (word, value)| {
        let address = WORDS + 8 * word as u64;
        chip.with(
            "-device",
            &format!("loader,addr={address:#x},data={value:#x},data-len=8"),
        )
    })
}

fn greeter() -> String {
    actor("a", 0, "say hello")
}

/// The second would switch a defence off for the whole core.
#[test]
fn the_firmwares_workarounds_are_passed_on() {
    let body = crate::instructions::prodder("", "workarounds");
    for (has, expected) in [
        (1, "[[0, 1], [-2, -1], [0, 3]]"),
        (0, "[[-1, -1], [-1, -1], [-1, -1]]"),
    ] {
        let chip = above_firmware(&body, &[(Word::HasWorkarounds, has)]);
        assert_eq!(chip.boot().line_after("workarounds: "), expected);
    }
}

#[test]
fn priorities_work_where_the_firmware_takes_fiqs() {
    for (delivery, name) in [
        ("checked", "behind_urgent"),
        ("checked", "coarse_priorities"),
        ("fast", "coarse_priorities"),
        ("direct", "coarse_priorities"),
    ] {
        above_firmware(&scenario("1", delivery, name), &[]).says("[gic] passed");
    }
}

#[test]
fn the_firmware_may_keep_only_lines_that_the_system_does_not_use() {
    let keeping = |line: u64| {
        let body = greeter().replace("</partition>", r#"<device name="rtc0"/></partition>"#);
        above_firmware(&body, &[(Word::KeptLine, line + 1)])
    };
    keeping(39).says("[a] hello");
    keeping(34).refuses("core 0: the system uses line 34, which is secure or absent");
    keeping(26).refuses("the system uses line 26");
    keeping(0).refuses("the system uses line 0");
    keeping(7).refuses("SGI 7 does not arrive");
}

#[test]
fn every_core_must_arrive() {
    // The kernel's patience is in seconds of a counter that it takes for a slow one.
    let quirks = [(Word::LosesCores, 1), (Word::FirstHertz, 1_000_000)];
    above_firmware(&greeter(), &quirks).refuses("core 1, MPIDR 0x1, was started and never arrived");
}

#[test]
fn the_cores_must_agree_on_the_counters_frequency() {
    let at = |later| {
        let quirks = [(Word::FirstHertz, 50_000_000), (Word::LaterHertz, later)];
        above_firmware(&greeter(), &quirks)
    };
    at(50_000_000).says("[a] hello");
    at(24_000_000)
        .refuses("core 1: CNTFRQ_EL0 says 24000000 Hz, and the first core's says 50000000");
    // The second core gives the reason, when the first has passed all of its own checks.
    at(1000).refuses("core 1: CNTFRQ_EL0 says 1000 Hz, and the kernel needs");
}

#[test]
fn the_mmu_and_lpis_must_be_off() {
    above_firmware(&greeter(), &[(Word::LeavesMmuOn, 1)]).refuses("entered with the MMU on");
    above_firmware(&greeter(), &[(Word::LeavesLpisOn, 1)]).refuses("has left the GIC's LPIs on");
}
