//! Physical interrupts that no route has taken.

use septum_gic::intid::{FIRST_SPECIAL, FIRST_SPI, HYPERVISOR_TIMER, MAINTENANCE, VIRTUAL_TIMER};
use septum_gic::physical::KICK;
use septum_protocols::extension::label;
use septum_protocols::sel4::error;

use super::{devices, posted, routes, vcpu};
use crate::cpu::Cpu;
use crate::invoke::{Invocation, Outcome};
use crate::thread::Thread;
use crate::{boot, ipc, travel};

/// Handles an interrupt that has just been acknowledged.
pub extern "C" fn on_interrupt(
    cpu: &'static Cpu,
    interrupted: Option<&'static Thread>,
    acknowledged: u32,
) -> ! {
    let (gic, intid) = (cpu.arch.gic(), acknowledged as u16 & 0x3ff);
    let line = boot::info().lines[usize::from(intid)];
    if line.used == 0 && intid != VIRTUAL_TIMER {
        own_interrupt(cpu, intid, acknowledged);
    }
    gic.drop_priority(acknowledged);
    // The line stays active until its owner acknowledges it.
    if !routes::follow(cpu, intid, acknowledged) {
        if intid == VIRTUAL_TIMER {
            vcpu::timer_fired(cpu, interrupted);
        } else {
            ipc::notify(cpu, Thread::get(line.thread.into()), line.channel);
        }
    }
    cpu.run()
}

#[inline(never)]
fn own_interrupt(cpu: &'static Cpu, intid: u16, acknowledged: u32) -> ! {
    if intid < FIRST_SPECIAL {
        let gic = cpu.arch.gic();
        gic.drop_priority(acknowledged);
        match intid {
            MAINTENANCE => vcpu::maintain(cpu),
            HYPERVISOR_TIMER => cpu.clock.ring(cpu),
            KICK => {
                travel::collect(cpu);
                // After the threads, so that a vCPU finds what was posted before its return.
                posted::collect(cpu);
                routes::collect_sgis(cpu);
            }
            FIRST_SPI.. if devices::forward(cpu, intid) => cpu.run_again(),
            _ => {}
        }
        gic.finish(acknowledged);
    }
    cpu.run_again()
}

/// Sleeps until an interrupt comes, and handles it.
pub fn wait_for_interrupt(cpu: &'static Cpu) -> ! {
    barrier!("dsb sy", "wfi");
    on_interrupt(cpu, None, cpu.arch.gic().acknowledge())
}

pub fn kick(from: &Cpu, to: &Cpu) {
    let number = to.number.get() as usize;
    from.arch
        .gic()
        .kick(number, boot::header().cores[number].mpidr);
}

/// Lets a line interrupt again.
pub fn acknowledge(cpu: &Cpu, intid: u16) {
    // What the owner did to silence the device must have reached it.
    barrier!("dsb sy");
    cpu.arch.gic().deactivate(intid);
}

pub fn invoke_irq(cpu: &Cpu, intid: u16, request: &Invocation) -> Outcome {
    if request.is(boot::info().labels.irq_ack) {
        acknowledge(cpu, intid);
        Ok(0)
    } else if request.label == label::ASSERTED {
        request.reply([cpu.arch.gic().is_pending(intid).into()])
    } else if request.label == label::TRIGGER && intid >= FIRST_SPI {
        let [edge] = request.arguments()?;
        // Sixteen lines share the register, and their owners may be on other cores.
        let _alone = boot::shared().triggers.lock();
        cpu.arch.gic().enable(intid, edge != 0);
        Ok(0)
    } else {
        Err(error::ILLEGAL_OPERATION)
    }
}
