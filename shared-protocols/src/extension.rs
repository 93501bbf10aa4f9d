//! The embedded kernel's extra calls. [`WAIT`] needs a [`crate::boot::cap::WAIT`], and each label a
//! capability that is [`crate::boot::cap::EXTENDED`]. List registers travel in GICv2's 32-bit
//! layout on either GIC, two to a word.

/// The slot of the capability for a system call that seL4 lacks: [`WAIT`], [`ALARM`], or a firmware
/// monitor's.
pub const SLOT: usize = 8;

/// A system call that does up to three things and then receives, as `Recv` does.
///
/// | Register | In | Out |
/// |---|---|---|
/// | x0 | a notification slot to signal, or 0 | the badge |
/// | x1 | a [`reply`] | the message's label and length |
/// | x2 | the value for [`reply::COMPLETE`] | first word |
/// | x3 to x5 | up to the first 0: as for [`label::LIST`], for the capability's vCPU | more words |
/// | x6 | | after a vCPU's fault, its operand |
///
/// On Arm, x8 to x17, the flags and `TPIDR_EL0` come back with earlier values of the caller's own.
/// Saving them would take `checked` latency past its target.
///
/// The operand of a trapped instruction is the register that it stores, or x0 for a call. That
/// of a maintenance fault is the number of [`label::TAKE`]s before it.
///
/// With a notification x1 is 0, unless that was there already. Then the slot has not been
/// signalled, and x1 hands it back for the next wait.
pub const WAIT: i64 = -64;

/// In the badge of a notification: the virtual timer of [`WAIT`]'s vCPU has fired. That is
/// no fault. The bit is that of a call, which such a PD never gets.
pub const TIMER: u64 = crate::sel4::BADGE_CALL;
/// The same for its physical timer. The bit is that of a fault, so only a label shows one.
pub const PHYSICAL_TIMER: u64 = crate::sel4::BADGE_FAULT;

/// A system call: notifies the caller once, at the time in its first register, in place of any
/// earlier such request. It needs a [`crate::boot::cap::ALARM`].
pub const ALARM: i64 = -96;

/// What [`WAIT`] does with the vCPU whose fault is unanswered.
pub mod reply {
    /// Leaves it stopped.
    pub const NONE: u64 = 0;
    /// Lets it go on where it was.
    pub const RESUME: u64 = 1;
    /// `COMPLETE + n` sets register `n` (none if 31), and steps over the instruction.
    pub const COMPLETE: u64 = 32;
}

/// Invocation labels. They are for a vCPU's capability, unless stated.
pub mod label {
    /// Fills a list register: its index in the upper half of the first word, and its value below.
    ///
    /// With the `HW` bit, a masking line (see [`ROUTE`]) is *linked*. When the guest ends it, the real
    /// line is acknowledged, and there is no fault.
    pub const LIST: u64 = 0x100;
    /// Holds the vCPU, closes its routes, and empties its list registers. The reply has the list
    /// registers in two words, then the active priorities with [`super::taken`] above them, then
    /// the number of interrupts that routes have delivered since the last time.
    pub const TAKE: u64 = 0x101;
    /// Fills the list registers from two words, applies the third ([`super::give`]), and lets the
    /// vCPU run again.
    pub const GIVE: u64 = 0x102;
    /// Has the kernel deliver an interrupt by itself, while routes are open. It takes the first
    /// list register only for a level, and if the others are full: see [`super::taken::BOUNCED`].
    /// The words are the identifier, the list register's value (0 removes the route; the `HW` bit
    /// is for a level), and the slot of the interrupt's capability unless it is the timer or an SGI.
    ///
    /// A value that is not pending is no route, and makes a *masking* line. When that comes, the less
    /// urgent ones are masked until its list register ends, its value is set anew, or a [`TAKE`].
    ///
    /// From [`super::DOORBELL`] on, the identifier is a doorbell's, and the value names its line. The
    /// end of that interrupt is reported.
    pub const ROUTE: u64 = 0x103;
    /// Has the kernel carry out the vCPU's requests for SGIs. The word is the guest-physical
    /// address of `GICD_SGIR`. An SGI that has no open route comes back as [`super::SGI_FAULT`].
    pub const ROUTE_SGIS: u64 = 0x104;
    /// Puts the vCPU's system registers and timer in their state at power-on, and with a nonzero
    /// word its CPU interface too.
    pub const RESET: u64 = 0x105;
    /// For an interrupt's capability: the reply's word is 1 if the line is asserted now.
    pub const ASSERTED: u64 = 0x106;
    /// Replies with the guest-physical address of the guest's virtual address in the first word,
    /// or with all ones.
    pub const TRANSLATE: u64 = 0x107;
    /// For a shared interrupt's capability: makes it edge-triggered if the word is nonzero, and
    /// level-triggered if not.
    pub const TRIGGER: u64 = 0x108;
    /// For a vCPU with direct delivery: sets up one of its private lines, or one of the caller's
    /// shared lines, which then goes to this vCPU. The words are the identifier and a
    /// [`super::setting`].
    pub const CONFIGURE: u64 = 0x109;
    /// For the same lines: the second word is the offset of `GICD_ISPENDR`, `ICPENDR`, `ISACTIVER`
    /// or `ICACTIVER`, whose effect it has, or 0. The reply's words are whether the line is pending
    /// and whether it is active. For the caller's shared lines and the timers, any vCPU will do.
    pub const STATE: u64 = 0x10a;
    /// Replies with the two halves of the vector register whose number is the first word.
    pub const READ_VECTOR: u64 = 0x10b;
    /// Sets that register from the next two words, as a load does.
    pub const WRITE_VECTOR: u64 = 0x10c;
    /// Replies with one of the caller's *crowded* lines that has fired, or with 0. Such lines have no
    /// capability, and share one channel.
    pub const FIRED: u64 = 0x10d;
    /// For the crowded line in the first word: does as the second says, which is [`ASSERTED`],
    /// [`TRIGGER`] with the third, or 0 to acknowledge it.
    pub const CROWDED: u64 = 0x10e;
    /// For [`super::WAIT`]'s vCPU: while the caller waits and has no offer open, the kernel makes
    /// the offer for a masking line, or for an SGI that the vCPU sends to itself. It notifies the VMM
    /// and leaves the caller waiting, until anything else comes for it. It may add one more masking
    /// line, behind any that is as urgent. The caller's first event then is a notification, which has
    /// the lines' channels, and none for an SGI. The words are the slot that notifies the VMM, and
    /// the guest-physical address of `GICD_SGIR`.
    pub const OFFER: u64 = 0x10f;
    /// For the thread of a stopped vCPU: does as [`super::reply::COMPLETE`]. The words are the
    /// register and its value.
    pub const COMPLETE: u64 = 0x120;
}

/// More numbers for seL4's calls that read and write a vCPU's registers.
pub mod register {
    /// The virtual address of its last abort.
    pub const FAULT_ADDRESS: u64 = 0x40;
    /// `SPSR_abt` of an AArch32 guest.
    pub const SPSR_ABORT: u64 = 0x41;
    /// Its `SPSR_und`.
    pub const SPSR_UNDEFINED: u64 = 0x42;
    /// Its `IFSR`.
    pub const IFSR: u64 = 0x43;
}

/// Bits in [`label::CONFIGURE`], above the line's priority.
pub mod setting {
    /// The line is enabled.
    pub const ENABLED: u16 = 1 << 8;
    /// It is edge-triggered. A private line's trigger is fixed.
    pub const EDGE: u16 = 1 << 9;
}

/// Bits in the reply to [`label::TAKE`].
pub mod taken {
    /// The guest has ended an interrupt that was in no list register.
    pub const ENDED_UNLISTED: u64 = 1 << 32;
    /// The timer's line is asserted.
    #[deprecated = "the kernel never sets it; ask with `label::STATE`"]
    pub const TIMER_ASSERTED: u64 = 1 << 33;
    /// The last line for the first list register was not listed, because a route had that.
    pub const BOUNCED: u64 = 1 << 34;
    /// The position of 16 bits for the SGIs that were queued. The number of their sender follows.
    pub const QUEUED: u32 = 40;
}

/// Bits in [`label::GIVE`].
pub mod give {
    /// Opens the routes.
    pub const OPEN_ROUTES: u64 = 1 << 0;
    /// Some active interrupt is in no list register: its end faults, as [`super::WATCHED`], and
    /// `ICC_DIR_EL1` traps.
    pub const WATCH_UNLISTED: u64 = 1 << 1;
    /// More interrupts wait: the vCPU faults, as [`super::WATCHED`], once none listed is pending.
    pub const WATCH_PENDING: u64 = 1 << 2;
    /// With open routes: SGIs that find no list register may wait in the kernel's queue.
    pub const QUEUE_SGIS: u64 = 1 << 3;
}

/// Stands for the first of a guest's doorbells: in [`label::ROUTE`], and in place of the line in the
/// fault for a private one. That fault tells of a ring that its route could not list.
pub const DOORBELL: u64 = 1024;

/// In place of a list register's index in a maintenance fault: something watched has happened.
pub const WATCHED: u64 = u64::MAX;

/// A fault of the vCPU to which SGIs were sent. Its words are the sender and the SGIs, as bits.
pub const SGI_FAULT: u64 = 0x20;
