//! Each kind of entry in a real image is changed in turn, and the audit must name the rule that breaks.

use std::mem::offset_of;

use septum_protocols::boot::{self, BootInfo, Candidate, Load, ThreadSpec, VcpuSpec, cap};
use septum_protocols::config;
use septum_protocols::iommu::{self, Placed};
use septum_protocols::ring::Route;
use septum_protocols::riscv::image::{self as riscv, Thread, pmp};
use septum_protocols::schedule::{Domain, Slot, Table};
use septum_protocols::sel4::slot;
use septum_protocols::wiring::{CONFIG, broker, vmm};
use septum_tests::{Platform, on_platforms};

use super::image::{Image, at};
use super::{memory, partition, septum};

/// What is changed, the rule that must fail, and how.
type Case = (&'static str, &'static str, fn(&mut Image));

const ARM_RAM: u64 = 0x4000_0000;
const ARM_RTC: u64 = 0x0901_0000;
const ARM_GPIO: u64 = 0x0903_0000;
/// A slot that no PD of these systems uses.
const FREE: usize = slot::IRQ + 60;

const EVERYWHERE: &[Case] = &[
    ("a VMM's page is the guest's RAM", "memory", |it| {
        it.redirect(
            it.root("a_vmm"),
            vmm::FROM_VMM,
            it.of("a_broker", broker::GUEST_RAM),
        )
    }),
    ("a broker has its neighbour's RAM", "memory", |it| {
        it.redirect(
            it.root("a_broker"),
            broker::GUEST_RAM,
            it.of("b_broker", broker::GUEST_RAM),
        )
    }),
    ("a VMM's page is its own table", "kernel", |it| {
        it.redirect(it.root("a_vmm"), vmm::FROM_VMM, it.root("a_vmm"))
    }),
    ("a VMM's page is the kernel's code", "kernel", |it| {
        it.redirect(it.root("a_vmm"), vmm::FROM_VMM, it.start())
    }),
    ("a VMM's page is its capabilities", "kernel", |it| {
        it.redirect(it.root("a_vmm"), vmm::FROM_VMM, it.spec("a_vmm"))
    }),
    ("a VMM's page is a schedule", "kernel", |it| {
        it.redirect(
            it.root("a_vmm"),
            vmm::FROM_VMM,
            it.schedule(2).max(it.schedule(3)),
        )
    }),
    ("a VMM's page is a register", "devices", |it| {
        it.redirect(it.root("a_vmm"), vmm::FROM_VMM, 0x0200_0000)
    }),
    ("a map is missing", "agreement", |it| {
        it.set(it.entry(it.root("a_vmm"), vmm::FROM_VMM), 0)
    }),
    ("a descriptor has a reserved bit", "format", |it| {
        it.flip(it.entry(it.root("a_vmm"), vmm::FROM_VMM), 1 << 58)
    }),
    ("a VMM notifies a neighbour", "signals", |it| {
        it.grant("a_vmm", FREE, cap::NOTIFICATION, it.index("b_broker"))
    }),
    ("a VMM calls health", "signals", |it| {
        it.grant("a_vmm", FREE, cap::ENDPOINT, it.index("health"))
    }),
    ("a VMM controls its guest", "control", |it| {
        it.grant("a_vmm", FREE, cap::TCB, it.index("a"))
    }),
    ("a broker controls another guest", "control", |it| {
        it.grant("a_broker", FREE, cap::VCPU, it.index("b"))
    }),
    ("a broker waits for another guest", "control", |it| {
        it.grant("c_broker", FREE, cap::WAIT, it.index("d"))
    }),
    ("a VMM runs its guest", "control", |it| {
        it.grant("a_vmm", FREE, cap::RUN, it.index("a"))
    }),
    ("a guest interrupts another", "control", |it| {
        it.grant("a", FREE, cap::FELLOW, it.index("b"))
    }),
    ("a VMM calls the firmware", "control", |it| {
        it.grant("a_vmm", slot::SMC, cap::SMC, 0)
    }),
    ("a VMM has the counters", "control", |it| {
        it.grant("a_vmm", FREE, cap::COUNTER, 23)
    }),
    ("a capability names nobody", "format", |it| {
        it.grant("a_vmm", FREE, cap::TCB, 127)
    }),
    ("a guest's faults go to its VMM", "control", |it| {
        it.put(at!(it.spec("a"), ThreadSpec, parent), &[it.index("a_vmm")])
    }),
    ("a broker masks another's line", "lines", |it| {
        it.grant("b_broker", FREE, cap::IRQ, 77)
    }),
    ("a line goes to a VMM", "lines", |it| {
        it.put(
            it.info(offset_of!(BootInfo, lines) + 4 * 77),
            &[1, 0, it.index("a_vmm"), 9],
        )
    }),
    ("a broker's table has another's line", "lines", |it| {
        let place = it.of("b_broker", at!(CONFIG, config::Broker, spis));
        it.put(place, &[77, 0, 0, 0, config::source::DEVICE]);
    }),
    ("a VMM is on another's core", "time", |it| {
        it.flip(at!(it.spec("a_vmm"), ThreadSpec, core), 3)
    }),
    ("a VMM outranks its broker", "time", |it| {
        it.put(at!(it.spec("a_vmm"), ThreadSpec, priority), &[254])
    }),
    ("a VMM has no budget", "agreement", |it| {
        it.set(at!(it.spec("a_vmm"), ThreadSpec, budget), 10_000)
    }),
    ("a window is longer", "time", |it| {
        it.flip(at!(it.schedule(2).max(it.schedule(3)), Table, slots), 64)
    }),
    ("a window is another's", "time", |it| {
        let first = at!(it.schedule(2).max(it.schedule(3)), Table, slots);
        it.put(at!(first, Slot, domain), &[2]);
    }),
    ("a window admits everyone", "time", |it| {
        let first =
            at!(it.schedule(2).max(it.schedule(3)), Table, domains) + size_of::<Domain>() as u64;
        it.set(at!(first, Domain, outside), 0);
    }),
    ("a load fills the kernel", "kernel", |it| {
        it.set(
            it.info(size_of::<BootInfo>() + offset_of!(Load, destination)),
            it.start(),
        )
    }),
    ("a device has another stream", "dma", |it| {
        let first = at!(CONFIG, iommu::Table, devices);
        it.flip(it.of("iommu", at!(first, iommu::Device, stream)), 1);
    }),
    ("a device is unprotected", "dma", |it| {
        let first = at!(CONFIG, iommu::Table, devices);
        it.put(it.of("iommu", at!(first, iommu::Device, unprotected)), &[1]);
    }),
];

const WITH_AN_IOMMU: &[Case] = &[("a device has a neighbour's RAM", "dma", |it| {
    let root = it.word(it.of("iommu", at!(iommu::wiring::PLACED, Placed, roots)));
    let ram = it.word(it.of("a_broker", at!(CONFIG, config::Broker, ram)));
    it.redirect(root, ram, it.of("b_broker", broker::GUEST_RAM));
})];

const WITH_MPUS: &[Case] = &[("an MPU's entry is of other RAM", "dma", |it| {
    let place = it.of("iommu", at!(CONFIG, iommu::Table, mpus.entries));
    it.flip(place, 1 << 23);
})];

const ON_ARM: &[Case] = &[
    ("a guest has its neighbour's RAM", "memory", |it| {
        it.redirect(it.root("a"), ARM_RAM, it.of("b", ARM_RAM))
    }),
    ("a guest has the distributor", "devices", |it| {
        it.redirect(it.root("a"), ARM_RTC, 0x0800_0000)
    }),
    ("a VMM writes its offers", "memory", |it| {
        it.flip(it.entry(it.root("a_vmm"), vmm::TO_VMM), 1 << 7)
    }),
    ("a device's registers can be run", "agreement", |it| {
        it.flip(it.entry(it.root("a"), ARM_RTC), 1 << 54)
    }),
    ("a guest's RAM is uncached", "agreement", |it| {
        it.flip(it.entry(it.root("a"), ARM_RAM), 1 << 3)
    }),
    ("two guests have one VMID", "format", |it| {
        let [a, b] = ["a", "b"].map(|name| at!(it.spec(name), ThreadSpec, vttbr));
        it.flip(a, (it.word(a) ^ it.word(b)) >> 48 << 48);
    }),
    ("the kernel can run a guest's RAM", "format", |it| {
        it.flip(it.entry(it.kernel_root(), it.of("a", ARM_RAM)), 1 << 54)
    }),
    ("an IPC buffer is another's page", "kernel", |it| {
        let buffer = boot::thread(it.index("a_vmm").into()) + boot::THREAD_IPC_BUFFER;
        it.redirect(it.kernel_root(), buffer, it.of("b_broker", broker::TO_VMM));
    }),
    ("a core hands a line to a VMM", "lines", |it| {
        it.put(
            it.kernel(boot::core(1) + boot::CORE_LINES + 2 * 34),
            &[128 + it.index("b_vmm")],
        )
    }),
    ("offers go to another's page", "kernel", |it| {
        it.set(
            at!(it.beside("a", boot::VCPU_SPEC), VcpuSpec, offers),
            it.of("b_broker", broker::TO_VMM),
        )
    }),
    ("a doorbell's route goes to another core", "routes", |it| {
        it.flip(at!(it.beside("a", boot::VCPU_RINGS), Route, core), 2)
    }),
    ("a doorbell's gate is another page", "routes", |it| {
        it.set(
            at!(it.beside("a", boot::VCPU_RINGS), Route, gate),
            it.of("b_broker", broker::TO_VMM),
        )
    }),
    ("a broker watches a device's line", "routes", |it| {
        it.grant("b_broker", FREE, cap::PENDING, 34)
    }),
    ("an attachable device is another", "devices", |it| {
        it.redirect(it.root("b"), ARM_GPIO, ARM_RTC)
    }),
    ("an attachable device is attached", "format", |it| {
        it.flip(it.entry(it.root("b"), ARM_GPIO), 1)
    }),
    ("attaching switches another descriptor on", "format", |it| {
        let list = it.word(it.kernel(at!(boot::CANDIDATES, Candidate, descriptors)));
        it.flip(list, 8);
    }),
    ("attaching brings another line", "lines", |it| {
        it.put(it.kernel(at!(boot::CANDIDATES, Candidate, lines)), &[34])
    }),
];

/// The address of a guest's PMP entry. The first is dormant.
fn pmp_address(image: &Image, guest: &str, entry: u64) -> u64 {
    at!(image.beside(guest, riscv::THREAD), Thread, pmp.addresses) + 8 * entry
}

fn pmp_settings(image: &Image, guest: &str) -> u64 {
    at!(image.beside(guest, riscv::THREAD), Thread, pmp.settings)
}

const ON_RISCV: &[Case] = &[
    ("a guest has its neighbour's RAM", "memory", |it| {
        it.set(pmp_address(it, "d", 1), it.word(pmp_address(it, "c", 1)))
    }),
    ("a guest has the kernel", "kernel", |it| {
        it.set(pmp_address(it, "d", 1), it.start() >> 2 | 0x1ff)
    }),
    ("a guest claims another hart's lines", "devices", |it| {
        it.set(pmp_address(it, "a", 0), it.word(pmp_address(it, "b", 0)))
    }),
    ("an entry is locked", "format", |it| {
        it.flip(pmp_settings(it, "d"), 0x80 << 8)
    }),
    ("a guest's RAM cannot be run", "agreement", |it| {
        it.flip(pmp_settings(it, "d"), u64::from(pmp::X) << 8)
    }),
    ("a VMM writes its offers", "memory", |it| {
        it.flip(it.entry(it.root("a_vmm"), vmm::TO_VMM), 1 << 2)
    }),
    ("a page is global", "format", |it| {
        it.flip(it.entry(it.root("a_vmm"), vmm::TO_VMM), 1 << 5)
    }),
    ("a PD has no translation", "format", |it| {
        it.set(at!(it.spec("a_vmm"), ThreadSpec, vttbr), 0)
    }),
    ("the PDs' fence is open", "format", |it| {
        let settings = at!(
            it.start() + riscv::PLATFORM,
            riscv::Platform,
            pd_pmp.settings
        );
        it.flip(settings, u64::from(pmp::R) << (8 * pmp::FIRST_FOR_PDS));
    }),
    ("an IPC buffer is another's page", "kernel", |it| {
        it.set(
            at!(it.beside("a_vmm", riscv::THREAD), Thread, ipc_buffer),
            it.of("b_broker", broker::TO_VMM),
        )
    }),
    ("a broker has another hart", "lines", |it| {
        it.flip(
            it.of("a_broker", at!(CONFIG, config::Broker, plic.harts)),
            2,
        )
    }),
];

fn each_breaks_its_rule(platform: Platform, body: &str, cases: &[Case]) {
    let project = platform.project(body);
    let [file, path] = ["system.xml", "image"].map(|it| project.path(it));
    septum(platform, &["build", "-o"], &file, Some(&path)).unwrap();
    septum(platform, &["audit"], &file, Some(&path)).unwrap();
    let whole = Image::new(std::fs::read(&path).unwrap(), platform.is_riscv());
    let missed = cases.iter().filter_map(|(what, rule, corrupt)| {
        let mut image = whole.clone();
        corrupt(&mut image);
        std::fs::write(&path, image.bytes).unwrap();
        match septum(platform, &["audit"], &file, Some(&path)) {
            Err(text) if text.contains(&format!("rule `{rule}`")) => None,
            verdict => Some(format!(
                "{what}: {}\n",
                verdict.err().unwrap_or("it passes".into())
            )),
        }
    });
    let missed = String::from_iter(missed);
    assert!(missed.is_empty(), "{missed}");
}

fn each_kind_of_entry_is_checked(platform: Platform) {
    let (master, dma) = match platform.is_icicle() {
        true => ("eth0", WITH_MPUS),
        false => ("edu0", WITH_AN_IOMMU),
    };
    let (second, own) = match platform.is_riscv() {
        true => (partition("b", "1", "", ""), ON_RISCV),
        false => (
            partition(
                "b",
                "1",
                r#"delivery="fast""#,
                r#"<device name="gpio0" attachable="true"/>"#,
            ),
            ON_ARM,
        ),
    };
    let devices = format!(r#"{}<device name="{master}"/>"#, platform.device().0);
    let windows =
        r#"<window partition="c" duration="500us"/><window partition="d" duration="500us"/>"#;
    let body = [
        partition("a", "0", "", &devices),
        second,
        partition("c", "2", "", ""),
        partition("d", "2", "", ""),
        memory("", r#"perms="r""#),
        format!(
            r#"<schedule cpu="{}" period="1ms">{windows}</schedule>"#,
            platform.core(2)
        ),
    ];
    each_breaks_its_rule(platform, &body.concat(), &[EVERYWHERE, dma, own].concat());
}

#[test]
fn a_page_of_another_colour_is_found() {
    let case: Case = ("a page has another colour", "colors", |it| {
        it.flip(it.entry(it.root("a"), ARM_RAM), 8 << 12)
    });
    each_breaks_its_rule(
        Platform::GICV2,
        &partition("a", "0", r#"colors="0-3""#, ""),
        &[case],
    );
}

on_platforms!([gicv2, gicv3, riscv, icicle]: each_kind_of_entry_is_checked);
