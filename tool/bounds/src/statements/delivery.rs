//! The loops of a broker or a VMM, in a wake-up that passes one line on. No other line of the partition is
//! pending or active, and the VMM is Septum's own.

use super::Rounds::{By, Fixed};
use super::Statements;

const LIST_REGISTERS: u64 = 4;

#[rustfmt::skip]
pub const DELIVERY: Statements = Statements {
    loops: &[
        // The record has the one line, and so has the one request.
        ("broker/src/record.rs",   "check insert withdraw close_gap", Fixed(1)),
        ("broker/requests.rs",     "take_requests", Fixed(1)),
        ("gic/controller.rs",      "inject gather", Fixed(1)),
        ("gic/interface.rs",       "supports", Fixed(1)),
        ("gic/lists.rs",           "share_out", Fixed(1)),
        ("gic/transitions.rs",     "fire_in_order", Fixed(1)),
        ("riscv/confidential.rs",  "record", Fixed(2 * septum_protocols::config::MAX_ATTACHABLE as u64)),
        // A table of the tool's, which has at most a page.
        ("runtime/src/riscv.rs",   "copy", Fixed(septum_protocols::PAGE / 8)),
        ("gic/lists.rs",           "take", Fixed(LIST_REGISTERS)),
        // A vCPU is settled a second time to open its routes.
        ("partition/settle.rs",    "settle_all", By(|it| 2 * it.vcpus)),
        ("partition/settle.rs",    "release_vcpus must_wait", By(|it| it.vcpus)),
        ("gic/direct.rs",          "repeat_levels", By(|it| it.lines)),
        ("aplic/sources.rs",       "forward", By(|it| 2 * it.lines)),
        ("plic/controller.rs",     "settle", By(|it| it.lines)),
        ("plic/sources.rs",        "most_urgent", By(|it| 2 * it.lines)),
        ("partition/doorbells.rs", "hear_rings tend_doorbells", By(|it| it.doorbells)),
        ("src/doorbell.rs",        "listen", By(|it| it.members)),
        ("shared_devices.rs",      "hear_gate", Fixed(1)),
        ("pd/host.rs",             "notify", Fixed(1)),
        ("partition/src/lib.rs",   "inject", By(|it| it.vcpus)),
    ],
    calls: &[
        // Once to change a vCPU's routes, and once to open them. Other calls return at once.
        ("gic/lists.rs",           "take", |it| 2 * it.vcpus),
    ],
    unused: &[
        // No exit is under way, and health has no order.
        ("broker/events.rs",       "fault", |_| true),
        ("broker/requests.rs",     "answer", |_| true),
        ("broker/life.rs",         "", |_| true),
        ("partition/attest.rs",    "", |_| true),
        ("partition/src/main.rs",  "serve", |_| true),
        // These are for other lines.
        ("broker/src/record.rs",   "pass_over", |_| true),
        ("gic/lists.rs",           "make_room take_back end_parked", |_| true),
        ("gic/transitions.rs",     "send_sgi", |_| true),
        ("partition/doorbells.rs", "", |it| it.doorbells == 0),
    ],
    left_out: &[],
};
