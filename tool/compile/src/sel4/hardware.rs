//! The SDK's kernel against the board file.
//!
//! seL4 is built for one machine and checks none of it, so on another it hangs in silence.

use septum_board::extent::Extent;
use septum_board::{Arch, Board, InterruptController};
use septum_microkit::SdkKernel;
use septum_model::Model;
use septum_source::Diagnostics;

/// Reports each way in which `sel4` cannot run on the model's board, or cannot run its partitions.
pub fn check(sel4: &SdkKernel, model: &Model, report: &mut Diagnostics) {
    let board = &model.board;
    let name = board.microkit.as_ref().map_or("", |it| &it.board);
    let kernel = format!("the SDK's `{}` kernel for `{name}`", sel4.config());
    let has_guests = !model.partitions.is_empty();

    let mismatches = match architecture(sel4, board) {
        Some(mismatch) => vec![mismatch],
        None => [gic, ram, cores]
            .iter()
            .filter_map(|check| check(sel4, board))
            .collect(),
    };
    for mismatch in &mismatches {
        let advice =
            "correct the board file, or name a kernel for this hardware in `microkit.board`";
        report
            .error(None, format!("{kernel} {mismatch}"))
            .help(advice);
    }
    if !has_guests || !mismatches.is_empty() {
        return;
    }
    for (option, purpose) in needs(board) {
        if !sel4.has_option(option) {
            report
                .error(None, format!("{kernel} lacks {purpose}"))
                .help(format!(
                    "build the SDK with seL4's `CONFIG_{option}`, or use `--kernel embedded`"
                ));
        }
    }
    if board.interrupt_controller.version() == 3 {
        report
            .warning(None, "on a GICv3, seL4 gives guests their interrupts at the wrong priorities")
            .help("priority P arrives as P / 8: a mask may not hold the line back, and only the top two bits order lines")
            .help("Linux runs, but a guest that relies on priorities needs `--kernel embedded`");
    }
}

/// seL4's options that partitions need on `board`, each with what it gives.
fn needs(board: &Board) -> Vec<(&'static str, &'static str)> {
    let mut needs = vec![
        (
            "ARM_HYPERVISOR_SUPPORT",
            "hypervisor mode, which partitions need",
        ),
        (
            "EXPORT_PCNT_USER",
            "the counter for PDs, which brokers and health read",
        ),
    ];
    if board.microkit.as_ref().is_some_and(|it| it.timer.is_none()) {
        let purpose = "the timer for PDs, which health needs unless `microkit.timer` names another";
        needs.push(("EXPORT_PTMR_USER", purpose));
    }
    needs
}

fn architecture(sel4: &SdkKernel, board: &Board) -> Option<String> {
    let (built, has) = match sel4.target.arch {
        septum_microkit::Arch::Aarch64 => (Arch::Aarch64, board.arch),
        septum_microkit::Arch::Riscv64 => (Arch::Riscv64, board.arch),
    };
    (built != has).then(|| format!("is built for {built}, but the board is {has}"))
}

fn gic(sel4: &SdkKernel, board: &Board) -> Option<String> {
    let frames = match board.interrupt_controller {
        InterruptController::Gicv2 {
            distributor,
            cpu_interface,
            virtual_control,
            ..
        } => {
            let mut frames = vec![
                ("distributor", distributor),
                ("cpu_interface", cpu_interface),
            ];
            frames.extend(
                sel4.target
                    .hypervisor
                    .then_some(("virtual_control", virtual_control)),
            );
            frames
        }
        InterruptController::Gicv3 {
            distributor,
            redistributors,
            ..
        } => {
            vec![
                ("distributor", distributor),
                ("redistributors", redistributors),
            ]
        }
        InterruptController::Plic { .. } | InterruptController::Aplic(_) => return None,
    };
    let built = if sel4.has_option("ARM_GIC_V3_SUPPORT") {
        3
    } else {
        2
    };
    let has = board.interrupt_controller.version();
    if built != has {
        return Some(format!(
            "is built for a GICv{built}, but the board has a GICv{has}"
        ));
    }
    let kept: Vec<_> = sel4.kept_registers().iter().map(Extent::from).collect();
    let is_elsewhere = |(_, frame): &(_, Extent)| !kept.iter().any(|it| it.overlaps(*frame));
    let (name, frame) = frames.into_iter().find(is_elsewhere)?;
    Some(format!(
        "has its GIC elsewhere: the board's `{name}` is at {frame}, and the kernel's registers are at {}",
        list(&kept, ToString::to_string)
    ))
}

fn ram(sel4: &SdkKernel, board: &Board) -> Option<String> {
    let banks: Vec<_> = board.banks().collect();
    let missing: Vec<_> = sel4
        .ram
        .iter()
        .flat_map(|bank| Extent::from(bank).less(&banks))
        .collect();
    let places = list(&missing, ToString::to_string);
    (!missing.is_empty()).then(|| format!("uses RAM that the board lacks: {places}"))
}

/// A kernel for one core runs on whichever starts it.
fn cores(sel4: &SdkKernel, board: &Board) -> Option<String> {
    let (built, ids) = (sel4.target.cores as usize, &board.cpus.ids);
    if built > ids.len() {
        return Some(format!(
            "waits for {built} cores, but the board has {}",
            ids.len()
        ));
    }
    let started = sel4
        .core_ids()
        .filter(|started| built > 1 && !ids.starts_with(started))?;
    let [started, ids] = [&started, ids].map(|ids| list(ids, |id| format!("{id:#x}")));
    Some(format!(
        "starts the cores {started}, but the board's are {ids}"
    ))
}

fn list<T>(items: &[T], words: impl Fn(&T) -> String) -> String {
    Vec::from_iter(items.iter().map(words)).join(", ")
}
