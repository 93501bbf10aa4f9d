//! Random firmware and a random guest on two harts, with this file in the kernel's place. No
//! monitor may panic, and the sandbox and the enclaves must hold whatever the order of events.

use std::sync::atomic::AtomicU64;

use fastrand::Rng;
use septum_firmware_monitor::hart::{Mode, cause};
use septum_firmware_monitor::pmp::Pmp;
use septum_firmware_monitor::policy::confidential::Confidential;
use septum_firmware_monitor::policy::enclave::Enclaves;
use septum_firmware_monitor::policy::sandbox::Sandbox;
use septum_firmware_monitor::policy::{Open, Policy};
use septum_firmware_monitor::{Monitor, Partition, Ram, Shared, csr, sbi};
use septum_protocols::config::Window;
use septum_protocols::enclave;
use septum_protocols::firmware::{self, Context, Grant, Registers, action, exit, flag};
use septum_protocols::riscv::cove;
use septum_protocols::riscv::tables::MonitorExtras;
use zerocopy::FromZeros;

const BASE: u64 = 0x8000_0000;
const GUEST: u64 = BASE + 0x4000;
const SIZE: u64 = 0x1_0000;
const CLINT: u64 = 0x200_0000;
const PLIC: u64 = 0xc00_0000;
/// In the upper half of the registers that no call takes.
const SECRET: u64 = 0x5ec2_e75e << 32;
const MRET: u32 = 0x3020_0073;

fn table(vcpu: u64) -> firmware::Monitor {
    let mut table = firmware::Monitor::new_zeroed();
    (table.has_guest, table.vcpu, table.vcpus, table.levels) = (1, vcpu, 2, 3);
    (table.entry, table.clint, table.plic, table.finisher) = (BASE, CLINT, PLIC, 0x10_0000);
    table.harts[1].id = 1;
    table.ram = Window {
        base: BASE,
        size: SIZE,
    };
    let grants = [
        (PLIC, 0x40_0000, 1, 0),
        (BASE, GUEST - BASE, 0, 0),
        (GUEST, BASE + SIZE - GUEST, 0, 1),
    ];
    for (grant, (base, size, emulated, private)) in table.grants.iter_mut().zip(grants) {
        let window = Window { base, size };
        *grant = Grant {
            window,
            rights: 7,
            emulated,
            private,
        };
    }
    table
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn value(rng: &mut Rng) -> u64 {
    let page = BASE + rng.u64(..16) * 0x1000;
    let register = CLINT + pick(rng, &[0, 4, 0x4000, 0x4008, 0x400c, 0xbff8]);
    let choices = [
        0,
        1,
        1,
        4,
        !0,
        0x1000,
        0x1000,
        1 << 11,
        1 << 31,
        page,
        page,
        page >> 2,
        register,
        PLIC,
    ];
    let odd = [rng.u64(..) >> 32, 8 << 60 | page >> 12, 0x2_0800, 0x1f1f];
    let common = rng.u8(..4) != 0;
    pick(rng, if common { &choices } else { &odd })
}

/// Runs the firmware up to its next exit.
fn firmware(rng: &mut Rng, context: &mut Context, ram: Ram) {
    context.registers.x[1..].fill_with(|| value(rng));
    context.registers.pc = BASE + rng.u64(..0x1fff) * 2;
    let csrs = [
        csr::MSTATUS,
        csr::MEPC,
        csr::MIE,
        csr::MIP,
        csr::MIDELEG,
        csr::SATP,
        csr::PMPADDR0,
    ];
    let number = u32::from(pick(rng, &csrs));
    let (cause, instruction) = match rng.u8(..8) {
        0 | 1 => (cause::ILLEGAL_INSTRUCTION, MRET),
        2 => (cause::ILLEGAL_INSTRUCTION, rng.u32(..)),
        3 => (
            cause::LOAD_ACCESS,
            rng.u32(..) & !0x7f | pick(rng, &[0x03, 0x23]),
        ),
        _ => (
            cause::ILLEGAL_INSTRUCTION,
            number << 20 | rng.u32(..) & 0xf_ff80 | 0x73,
        ),
    };
    for half in 0..2 {
        ram.store(
            context.registers.pc + 2 * half,
            2,
            u64::from(instruction) >> (16 * half),
        );
    }
    // The kernel writes plain CSRs by itself.
    context.plain[2].value = pick(rng, &[4, 4, GUEST]);
    (context.cause, context.value) = (cause, value(rng));
}

/// Runs the guest or an enclave up to its next exit.
fn guest(rng: &mut Rng, context: &mut Context) {
    let x = &mut context.registers.x;
    x[1..].fill_with(|| SECRET | rng.u64(..) >> 32);
    x[10..16].fill_with(|| value(rng));
    let page = GUEST + rng.u64(..12) * 0x1000;
    (x[17], x[16]) = match rng.u8(..10) {
        8 => (
            pick(rng, &[cove::COVH, cove::COVG, cove::COVI]),
            rng.u64(..16),
        ),
        9 => (sbi::NACL, cove::nacl::SET_SHMEM),
        0 => (sbi::HSM, rng.u64(..4)),
        1 => (
            pick(rng, &[sbi::BASE, sbi::DBCN, sbi::PMU, 1]),
            rng.u64(..4),
        ),
        2 => {
            x[10..15].copy_from_slice(&[page, 0x1000, page, 0, 0]);
            (enclave::EXTENSION, enclave::CREATE)
        }
        3 => (
            enclave::EXTENSION,
            pick(rng, &[enclave::CREATE, enclave::DESTROY, enclave::EXIT]),
        ),
        _ => {
            x[10] = rng.u64(..2);
            (
                enclave::EXTENSION,
                pick(rng, &[enclave::RUN, enclave::RESUME, enclave::STOP]),
            )
        }
    };
    context.registers.supervisor.sscratch = SECRET;
    context.registers.pc = GUEST + rng.u64(..0x1000) * 2;
    context.mstatus = Mode::Supervisor.as_mpp();
    context.cause = pick(rng, &[9, 9, 9, 9, 9, 1, 2, 5, 7, exit::KICKED]);
    context.value = value(rng);
}

/// Whether a hart that runs under its context can read an address.
fn can_read(context: &Context, address: u64) -> bool {
    let (view, mut pmp) = (
        context.views[(context.flags & flag::FIRMWARE) as usize],
        Pmp::default(),
    );
    (view.addresses.iter().enumerate()).for_each(|(at, &address)| pmp.set_address(at, address));
    for (first, configs) in [0, 8].into_iter().zip(view.configs.as_chunks().0) {
        pmp.set_configs(first, u64::from_le_bytes(*configs));
    }
    pmp.rights(address, Mode::User).0 & 1 != 0
}

fn has_secret(registers: &Registers) -> bool {
    let mut all = registers.x.iter().chain([&registers.supervisor.sscratch]);
    all.any(|value| value >> 32 == SECRET >> 32)
}

/// How often the guest ran; how often the firmware could then read it or its registers; how often an
/// enclave ran; and how often the other hart could then read that.
fn play<P: Policy>(seed: u64) -> [usize; 4] {
    let (mut rng, mut counts) = (Rng::with_seed(seed), [0; 4]);
    let (tables, shared) = ([0, 1].map(table), Shared::new_zeroed());
    let extras = MonitorExtras::new_zeroed();
    let words = Vec::from_iter((0..SIZE / 8).map(|_| AtomicU64::new(rng.u64(..) >> 34)));
    let ram = Ram {
        base: BASE,
        words: &words,
    };
    let mut contexts = [Context::new_zeroed(); 2];
    let mut monitors =
        Vec::from_iter((contexts.iter_mut().zip(&tables)).map(|(context, table)| {
            Monitor::<P>::new(context, Partition::new(table, &extras, &shared, &words))
        }));
    let mut started = false;
    for step in 0..20_000 {
        if step == 0
            || monitors
                .iter()
                .any(|it| it.hart.context.action == action::GIVE_UP)
        {
            for (vcpu, cause) in [(0, exit::START), (0, exit::KICKED), (1, exit::START)] {
                let monitor = &mut monitors[vcpu];
                monitor.hart.context.cause = cause;
                monitor.handle_exit();
                // What any firmware does first.
                monitor.hart.write(csr::MTVEC, BASE);
                monitor.hart.write(csr::PMPADDR15, !0);
                monitor.hart.write(csr::PMPCFG2, 0x1f << 56);
            }
            started = false;
        }
        // The second hart soon ends a life, by entering the guest unasked.
        let vcpu = usize::from(rng.u8(..6) == 0);
        let context = &mut *monitors[vcpu].hart.context;
        match (context.action, context.flags & flag::FIRMWARE) {
            (action::RESUME, 0) => guest(&mut rng, context),
            (action::RESUME, _) => firmware(&mut rng, context, ram),
            _ => context.cause = exit::KICKED,
        }
        (context.mip, context.counters) =
            (rng.u64(..) & rng.u64(..) & rng.u64(..) & 0x222, [step; 3]);
        monitors[vcpu].handle_exit();

        let [own, other] = [vcpu, 1 - vcpu].map(|vcpu| &*monitors[vcpu].hart.context);
        let runs = |context: &Context| context.action == action::RESUME;
        if runs(own) && own.flags & flag::FIRMWARE == 0 {
            started = true;
            counts[0] += 1;
            if own.flags & flag::HOT == 0 {
                let pages = (GUEST..BASE + SIZE)
                    .step_by(0x1000)
                    .filter(|&page| can_read(own, page));
                let memory = pages.last().expect("an enclave has memory");
                counts[2] += 1;
                // Another enclave, or the guest, may share this one's buffer.
                let has_buffer = (GUEST..memory)
                    .step_by(0x1000)
                    .any(|page| can_read(own, page));
                counts[3] += usize::from(!has_buffer && runs(other) && can_read(other, memory));
            }
        }
        let firmware = [own, other]
            .into_iter()
            .filter(|it| runs(it) && it.flags & flag::FIRMWARE != 0);
        let mut firmware = firmware.filter(|_| started);
        counts[1] +=
            usize::from(firmware.any(|it| can_read(it, GUEST) || has_secret(&it.registers)));
    }
    counts
}

#[test]
fn open_firmware_sees_its_guest() {
    let [guest, seen, ..] = play::<Open>(1);
    assert!(guest > 1000 && seen > 1000, "{guest} {seen}");
}

#[test]
fn sandboxed_firmware_never_does() {
    let [guest, seen, ..] = play::<Sandbox>(2);
    assert!(guest > 1000 && seen == 0, "{guest} {seen}");
}

#[test]
fn nor_does_it_beside_random_calls_for_confidential_vms() {
    let [guest, seen, ..] = play::<Confidential>(4);
    assert!(guest > 1000 && seen == 0, "{guest} {seen}");
}

#[test]
fn no_other_hart_sees_an_enclave() {
    let counts @ [_, seen, enclave, breached] = play::<Enclaves>(3);
    assert!(enclave > 100 && seen == 0 && breached == 0, "{counts:?}");
}
