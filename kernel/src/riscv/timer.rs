//! A hart's one comparator, shared among the scheduler, the resident vCPU and its firmware.

use septum_kernel_core::NEVER;
use septum_protocols::id::CoreId;

use super::devices::{self, Register};
use super::system::{pending, status};
use super::tables::platform;

/// How long a broker is taken to need for one access, at most.
const ACCESS_MICROSECONDS: u64 = 4;

pub fn now() -> u64 {
    devices::mtime().read()
}

/// Those for whom the timer interrupts the kernel.
#[derive(Clone, Copy)]
pub enum Alarm {
    Scheduler,
    Firmware,
}

pub struct Timer {
    comparator: Register<u64>,
    /// By [`Alarm`].
    alarms: [u64; 2],
    /// The earliest of those.
    first_alarm: u64,
    /// The guest's deadline, unless it has a comparator of its own.
    guest: u64,
    has_sstc: bool,
    /// Whether the guest's last interruptible access was put off.
    has_put_off: bool,
}

impl Timer {
    pub fn new(hart: CoreId, has_sstc: bool) -> Self {
        let comparator = devices::mtimecmp(hart);
        comparator.write(NEVER);
        Self {
            comparator,
            alarms: [NEVER; 2],
            first_alarm: NEVER,
            guest: NEVER,
            has_sstc,
            has_put_off: false,
        }
    }

    fn program(&self) {
        self.comparator.write(self.first_alarm.min(self.guest));
    }

    pub fn get(&self, alarm: Alarm) -> u64 {
        self.alarms[alarm as usize]
    }

    pub fn set(&mut self, alarm: Alarm, time: u64) {
        if self.get(alarm) != time {
            self.alarms[alarm as usize] = time;
            self.first_alarm = self.alarms.into_iter().fold(NEVER, u64::min);
            self.program();
        }
    }

    /// Ends an alarm if its time has come, and says whether it has.
    pub fn take_if_due(&mut self, alarm: Alarm) -> bool {
        let is_due = self.get(alarm) <= now();
        if is_due {
            self.set(alarm, NEVER);
        }
        is_due
    }

    pub fn guest(&self) -> u64 {
        if self.has_sstc {
            csrr!(stimecmp)
        } else {
            self.guest
        }
    }

    pub fn set_for_guest(&mut self, time: u64) {
        if self.has_sstc {
            return csr!(csrw stimecmp, time);
        }
        csr!(csrc mip, pending::STIP);
        self.guest = time;
        self.program();
    }

    /// Raises or lowers the guest's interrupt. With Sstc only the comparator can.
    pub fn force_for_guest(&mut self, is_raised: bool) {
        match (self.has_sstc, is_raised) {
            (true, _) => self.set_for_guest(if is_raised { 0 } else { NEVER }),
            (false, true) => csr!(csrs mip, pending::STIP),
            (false, false) => csr!(csrc mip, pending::STIP),
        }
    }

    /// Interrupts the guest if its time has come, and says whether that is all there is to do.
    pub fn serve_guest(&mut self) -> bool {
        let now = now();
        if self.guest <= now {
            csr!(csrs mip, pending::STIP);
            self.guest = NEVER;
            self.program();
        }
        now < self.first_alarm
    }

    /// A guest takes no interrupt while its broker has one of its accesses. So if its timer could
    /// interrupt one, and is about to, this waits for that and says that the guest must try again.
    /// It never does so twice in a row, or a fast timer could hold the access up for ever.
    ///
    /// This is policy. It keeps the timer's latency in a storm of `checked` interrupts within twice
    /// the quiet one, which a trip to the broker could not.
    #[inline(never)]
    pub fn puts_off_access(&mut self) -> bool {
        // Neither bit is ever set for a PD.
        if csrr!(mstatus) & status::SIE == 0 || csrr!(mie) & pending::STIP == 0 {
            return false;
        }
        let ticks = (platform().timebase * ACCESS_MICROSECONDS).div_ceil(1_000_000);
        self.has_put_off = !self.has_put_off && self.guest().saturating_sub(now()) <= ticks;
        if self.has_put_off {
            // Any other interrupt ends the wait too, and comes as soon as the guest goes on.
            barrier!("wfi");
            self.serve_guest();
        }
        self.has_put_off
    }
}
