//! The vCPUs of a PD's virtual machine.

use septum_protocols::extension::{self, reply};
use septum_protocols::sel4::{MessageInfo, slot, syscall as number};

use crate::{Channel, ChannelSet, Child, Event, Message, kernel, syscall};

/// A vCPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vcpu(usize);

impl Vcpu {
    /// The vCPU with this `id`.
    pub const fn new(id: usize) -> Self {
        Self(syscall::offset_of(id))
    }

    /// Its thread.
    pub const fn thread(self) -> Child {
        Child::among(slot::VM_TCB, self.0)
    }

    /// Invokes it, with one of seL4's labels or of [`extension::label`].
    #[inline]
    pub fn invoke(self, label: u64, words: &[u64]) -> [u64; 4] {
        syscall::call(slot::VCPU + self.0, Message::new(label, words)).words
    }

    /// Makes an interrupt pending in a list register, over whatever was there.
    #[inline]
    pub fn inject(self, index: usize, intid: u16, priority: u8, group1: bool) {
        let word = u64::from(intid) | u64::from(priority) << 16 | u64::from(group1) << 24;
        self.invoke(
            kernel::labels().vcpu_inject_irq.into(),
            &[word | (index as u64) << 32],
        );
    }

    /// Lets one of its private interrupts come again.
    pub fn ack_vppi(self, intid: u16) {
        self.invoke(kernel::labels().vcpu_ack_vppi.into(), &[intid.into()]);
    }

    /// Reads a system register, by its number in [`septum_protocols::sel4::vcpu_register`].
    pub fn read(self, register: u64) -> u64 {
        self.invoke(kernel::labels().vcpu_read_reg.into(), &[register])[0]
    }

    /// Writes one.
    pub fn write(self, register: u64, value: u64) {
        self.invoke(kernel::labels().vcpu_write_reg.into(), &[register, value]);
    }
}

/// What a VM's parent does on its way to wait for the next event. The embedded kernel does it all
/// in one system call: see [`extension::WAIT`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Wait {
    notify: u64,
    /// See [`reply`]. Without extensions, only `NONE` and `RESUME`.
    pub reply: u64,
    /// The value for `COMPLETE`.
    pub value: u64,
    /// A list register to fill on this core. Only with extensions.
    pub list: u64,
    /// More of them, up to the first 0.
    pub more: [u64; 2],
}

impl Wait {
    /// Notifies `channel`, in place of any other.
    #[inline]
    pub fn notify(&mut self, channel: Channel) {
        self.notify = channel.notify_slot();
    }

    /// Notifies `channel` as well as any other, and so at once if there is one.
    #[inline]
    pub fn notify_too(&mut self, channel: Channel) {
        match self.notify {
            0 => self.notify(channel),
            slot => Self::notify_unless(slot, channel),
        }
    }

    /// Completes the instruction of the fault in hand. Only with extensions.
    #[inline]
    pub fn complete(&mut self, register: u8, value: u64) {
        (self.reply, self.value) = (reply::COMPLETE + u64::from(register), value);
    }

    #[cold]
    fn notify_unless(slot: u64, channel: Channel) {
        if slot != channel.notify_slot() {
            channel.notify();
        }
    }

    /// Does it all, then waits. Returns the event and, with extensions, its operand. What
    /// is left in `self` is for the next wait.
    #[inline]
    pub fn finish(&mut self, extensions: bool) -> (Event, u64) {
        let wait = core::mem::take(self);
        let (input, empty) = (slot::INPUT as u64, Message::default());
        let (badge, message, operand) = if extensions {
            let words = [wait.value, wait.list, wait.more[0], wait.more[1]];
            let message = Message {
                info: MessageInfo(wait.reply),
                words,
            };
            syscall::enter(extension::WAIT, wait.notify, message, 0)
        } else if wait.reply != reply::NONE {
            if wait.notify != 0 {
                syscall::enter(number::SEND, wait.notify, empty, 0);
            }
            syscall::enter(number::REPLY_RECV, input, empty, 0)
        } else if wait.notify != 0 {
            syscall::enter(number::NB_SEND_RECV, input, empty, wait.notify)
        } else {
            syscall::enter(number::RECV, input, empty, 0)
        };
        let event = match (extensions, message.label()) {
            (false, _) => Event::decode(badge, message),
            (true, 1..) => Event::Fault((badge & 0xff) as usize, message),
            (true, 0) => {
                self.notify = message.info.0;
                Event::Notified(ChannelSet(badge))
            }
        };
        (event, operand)
    }
}
