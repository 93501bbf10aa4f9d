//! Every loop of the embedded kernel.

use septum_protocols::boot::LINES;
use septum_protocols::firmware::PMP_ENTRIES;
use septum_protocols::sel4::{MESSAGE_WORDS, context};
use septum_protocols::wiring::MAX_VCPUS;

use super::Rounds::{Apart, By, Fixed, Waits};
use super::{Statement, Statements};

const LIST_REGISTERS: u64 = 4;
const SGIS: u64 = 16;
/// Of either architecture, with the cycle counter.
const COUNTERS: u64 = 32;
/// Of a set of lines, 32 to a word.
const WORDS: u64 = LINES as u64 / 32;
const VCPUS: u64 = MAX_VCPUS as u64;
const PMP: u64 = PMP_ENTRIES as u64;

#[rustfmt::skip]
pub const KERNEL: Statements = Statements {
    loops: &[
        // Scheduling and messages.
        // A round that does not end it sets a thread aside, at most twice each, and looks at all its peers.
        ("core/src/schedule.rs", "choose_with_care", By(|it| (2 * it.threads + 1) * it.threads)),
        ("core/src/budget.rs",   "payer_for release", By(|it| it.threads)),
        ("core/src/senders.rs",  "enqueue dequeue", By(|it| it.all_threads)),
        // It takes each of two words once, and a thread has one bit.
        ("inbox/src/lib.rs",     "take_each", By(|it| 2 + it.all_threads)),
        ("core/src/thread.rs",   "copy_buffer", Fixed(MESSAGE_WORDS as u64)),
        ("core/src/invoke.rs",   "read_registers write_registers", Fixed(context::WORDS as u64)),
        ("core/src/message.rs",  "answer list_registers", Fixed(context::WORDS as u64)),
        // Between two sleeps: a loan, a vCPU that moves in, an event, and the FPU or a knock.
        ("src/arm/dispatch.rs",  "leave_after", Fixed(4)),
        ("src/riscv/dispatch.rs", "leave_after", Fixed(4)),

        // Arm's interrupts. A round of the vector fills a list register.
        ("",                     "vectors", Fixed(LIST_REGISTERS)),
        ("arm/vcpu/routes.rs",   "list sort", Fixed(LIST_REGISTERS)),
        ("arm/vcpu/lists.rs",    "give maintain", Fixed(LIST_REGISTERS)),
        // A broker acknowledges the two timers and the counters' line.
        ("arm/vcpu/lists.rs",    "collect_requests", Fixed(LIST_REGISTERS)),
        ("arm/vcpu/lists.rs",    "collect", By(|it| VCPUS + it.vcpus.saturating_sub(1) * SGIS)),
        ("driver/src/queue.rs",  "add", Fixed(SGIS)),
        ("driver/src/queue.rs",  "sort", Fixed(LIST_REGISTERS)),
        ("arm/trap/sgis.rs",     "send_to_fellows", By(|it| it.vcpus)),
        ("objects/crowd.rs",     "next_fired", By(|it| WORDS / 2 + it.all_lines)),
        // One for each function that sends messages.
        ("physical/its.rs",      "steer", Fixed(32)),
        // One for each level of priority.
        ("physical/v3.rs",       "forget_handlers", Fixed(128)),
        // A `direct` guest's root table.
        ("arm/direct.rs",        "set_mapped", Fixed(1024)),

        // The rest of Arm.
        ("arm/vcpu/counters.rs", "save restore write", Fixed(COUNTERS)),
        ("objects/counter.rs",   "invoke", By(|it| it.all_threads + it.threads)),
        ("objects/devices.rs",   "set_valid", By(|it| it.attachable_pages)),
        // The lines of one page.
        ("arm/system.rs",        "write_back", Fixed(64)),
        ("arm/windows.rs",       "switch_lines", Fixed(WORDS + 32)),
        // The lines and ways of the core's own caches, if those have at most 2 MiB.
        ("arm/windows.rs",       "empty_caches", Fixed((2 << 20) / 64 + 64)),

        // RISC-V.
        ("controller/plic.rs",   "let_in save restore", Fixed(WORDS)),
        // 66 registers, in each of an IMSIC's 64 files.
        ("controller/aia.rs",    "reset_guest", Fixed(66 * 64)),
        ("riscv/interrupt.rs",   "release_fenced", By(|it| it.all_threads + it.threads)),
        // M-mode has three interrupts.
        ("riscv/interrupt.rs",   "wait", Fixed(3)),
        ("vcpu/remote.rs",       "ask_for_fences send_ipis serve", Fixed(VCPUS)),
        ("firmware/entry.rs",    "set_interrupts", Fixed(VCPUS)),
        ("riscv/vcpu/state.rs",  "attach", Fixed(64)),
        ("riscv/counters.rs",    "exchange", Fixed(COUNTERS)),
        // The bytes of an access.
        ("riscv/emulate.rs",     "misaligned", Fixed(8)),
        ("firmware/entry.rs",    "clamp_views", Fixed(2)),
        ("src/firmware.rs",      "clamped", Fixed(PMP + PMP * PMP)),
        ("src/firmware.rs",      "at_grain executes", Fixed(PMP)),

        // Each of these locks is fair, and docs/kernel.md says for how long it is held.
        ("arm/direct.rs",        "announce answer enter knock leave may_have_been_unmapped while_mapped", Waits),
        ("arm/shared.rs",        "set_trigger", Waits),
        ("arm/messages.rs",      "steer", Waits),
        // The GIC finishes a write. The kernel gives up on the ITS after 2^20 polls.
        ("physical/line.rs",     "disable", Waits),
        ("physical/frame.rs",    "await_disabled", Waits),
        ("physical/flaw.rs",     "require_soon", Waits),

        // Boot.
        ("",                     "_start", Apart("one round for each core, or for each line of the image")),
        ("kernel/src/boot.rs",   "assemble", Apart("one round for each thread")),
        ("core/src/windows.rs",  "follow", Apart("one round for each domain, and for each thread")),
        ("/system.rs",           "fill", Apart("one round for each page or line that it fills")),
        ("arm/processor.rs",     "new", Apart("one round for each core")),
        ("arm/messages.rs",      "add_core", Apart("one round for each line")),
        ("boot/arrival.rs",      "first_core", Apart("one round for each core, load and thread")),
        ("boot/arrival.rs",      "summon", Apart("five seconds for a core to come")),
        ("boot/arrival.rs",      "later_core", Apart("until the first core has filled the memory")),
        ("boot/check.rs",        "counter", Apart("2^20 reads")),
        ("boot/check.rs",        "gic processor", Apart("one round for each line or thread")),
        ("boot/init.rs",         "core hart", Apart("one round for each line or thread")),
        ("physical/its.rs",      "start", Apart("one round for each table and sender")),
        ("physical/v2.rs",       "init_cpu init_distributor", Apart("one round for each register")),
        ("physical/v3.rs",       "init_distributor init_redistributor", Apart("one round for each register")),
        ("physical/v3.rs",       "redistributor", Apart("one round for each in the board's region")),
        ("boot/start.rs",        "relocate", Apart("one round for each relocation")),
        ("boot/start.rs",        "enter", Apart("one round for each hart and load, or until the first has filled the memory")),
        ("boot/examine.rs",      "soon", Apart("2^20 polls")),
        ("boot/examine.rs",      "has_counters", Apart("one round for each thread")),
        ("boot/protection.rs",   "check_addresses", Apart("16 rounds for each vCPU")),
        ("boot/survey.rs",       "for_each_reachable_csr", Apart("two rounds for each CSR")),
        ("boot/survey.rs",       "turn_off_triggers", Apart("64 rounds")),
        ("boot/aia.rs",          "examine set_up", Apart("one round for each register or source")),
        ("boot/plic.rs",         "set_up", Apart("one round for each source")),
        ("riscv/local_line.rs",  "watch", Apart("for ever, asleep, on a hart that has no thread")),
        ("/system.rs",           "halt", Apart("for ever, asleep, after a refusal or a crash")),

        // A report.
        ("kernel/src/report.rs", "write_str", Apart("one round for each byte")),
        ("kernel/src/report.rs", "transmit", Apart("until the UART has room")),
        ("src/address.rs",       "fmt", Apart("one round for each digit")),
        ("src/port.rs",          "holds", Apart("until the UART has room")),
        ("protocols/src/lib.rs", "name", Apart("one round for each of a name's 64 bytes")),
    ],
    calls: &[
        // For the entry's own event, and in each round of `leave_after`: a loan begins, or it ends.
        ("/processor.rs",        "change_over", |_| 5),
        ("/hart.rs",             "change_over", |_| 5),
        // For the entry's own event, and for a knock that has come since.
        ("core/src/arrivals.rs", "take_from", |it| 1 + u64::from(it.has_direct)),
        ("arm/vcpu/lists.rs",    "collect", |it| 1 + u64::from(it.has_direct)),
        // Each thread is sent away or notified once, and each vCPU is sent an SGI.
        ("arm/direct.rs",        "knock", |it| 2 * it.all_threads + VCPUS),
        // A core has one vCPU for each of its tenants.
        ("/processor.rs",        "exchange", |it| if it.has_windows { 6 } else { 1 }),
        ("/hart.rs",             "exchange", |it| if it.has_windows { 6 } else { 1 }),
        // A thread's time slice is refilled, or it is throttled. It may first be its caller that pays.
        ("core/src/budget.rs",   "set_aside", |it| 2 * it.threads),
    ],
    unused: &[
        // The kernel or a PD with no parent has crashed.
        ("kernel/src/report.rs", "", |_| true),
        ("/system.rs",           "halt", |_| true),
        ("arm/boot/check.rs",    "exception", |_| true),
        ("arm/direct.rs",        "", |it| !it.has_direct),
        ("arm/interrupt.rs",     "answer_knock", |it| !it.has_direct),
        ("/windows.rs",          "turn reclaim lend", |it| !it.has_windows),
        ("arm/windows.rs",       "empty_caches", |it| !it.flushes),
        ("riscv/firmware/",      "", |it| !it.has_firmware),
    ],
    left_out: &[],
};

/// What has no part in the kernel's steps that pass a line on: the line's own entry, and each wait of a broker
/// or a VMM. Nothing else comes for the core, and the line's window is open.
#[rustfmt::skip]
pub const BESIDE_A_LINE: &[Statement<()>] = &[
    ("arm/dispatch.rs",      "on_trap on_system_error", ()),
    ("riscv/dispatch.rs",    "on_exception on_run", ()),
    ("core/src/arrivals.rs", "collect take_from", ()),
    ("arm/vcpu/lists.rs",    "collect", ()),
    ("core/src/syscall.rs",  "invoke_or_refuse rare_call", ()),
    ("core/src/thread.rs",   "copy_buffer", ()),
    ("core/src/windows.rs",  "turn reclaim lend", ()),
    ("/processor.rs",        "exchange change_over", ()),
    ("/hart.rs",             "exchange change_over", ()),
];

/// What has no part in a broker's other calls on that way. It is the most urgent thread, and goes on at once.
#[rustfmt::skip]
pub const BESIDE_A_CALL: &[Statement<()>] = &[
    ("/dispatch.rs",         "on_trap on_interrupt on_system_error quick leave_after", ()),
    ("core/src/syscall.rs",  "rare_call receive wait", ()),
    ("core/src/invoke.rs",   "invoke_thread", ()),
    ("core/src/thread.rs",   "copy_buffer", ()),
    ("core/src/windows.rs",  "turn reclaim", ()),
    ("objects/devices.rs",   "", ()),
    ("objects/counter.rs",   "", ()),
    ("objects/vspace.rs",    "", ()),
    ("/processor.rs",        "exchange change_over reset_vcpu", ()),
    ("/hart.rs",             "exchange change_over reset_vcpu", ()),
];
