//! The SBI calls that the kernel leaves to the broker. A VMM sees only the debug console's bytes.

use septum_protocols::calls;
use septum_protocols::riscv::sbi::*;
use septum_protocols::status::Cause;
use septum_protocols::syndrome::Access;
use septum_protocols::vmm::Exit;
use septum_protocols::wiring::MAX_VCPUS;

use super::{Harts, Riscv};
use crate::broker::{Broker, Question};
use crate::machine::Resumption;

/// A call to the debug console, which moves a byte with each of the VMM's answers.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    write: bool,
    /// The buffer's offset in RAM.
    offset: u64,
    size: u64,
    done: u64,
}

impl<'a, M: Harts> Broker<'a, M, Riscv<'a>> {
    #[inline(never)]
    pub(super) fn call(&mut self, vcpu: usize, [name, first, second, third]: [u64; 4]) {
        const ATTEST: u64 = calls::ATTEST as u64 & 0xffff;
        let config = self.pages.config;
        let harts = config.plic.harts.iter().take(self.vcpu_count);
        let target = harts
            .map(|hart| hart.id.into())
            .position(|id: u64| id == first);
        let target = target.map(|target| (target, self.running >> target & 1 != 0));
        let outcome = match (name >> 32, name & 0xffff_ffff, target) {
            (HSM, HART_START | HART_GET_STATUS, None) => INVALID_PARAM,
            (HSM, HART_START, Some((_, true))) => ALREADY_AVAILABLE,
            (HSM, HART_START, _) if config.ram.offset(second).is_none() => INVALID_ADDRESS,
            (HSM, HART_START, Some((target, _))) => {
                self.start_vcpu(target, second, third);
                SUCCESS
            }
            (HSM, HART_GET_STATUS, Some((_, true))) => STARTED,
            (HSM, HART_GET_STATUS, _) => STOPPED,
            (HSM, HART_STOP, _) if self.running == 1 << vcpu => {
                return self.stop(Cause::PoweredOff, vcpu, 0, 0);
            }
            (HSM, HART_STOP, _) => {
                self.running &= !(1 << vcpu);
                return self.machine.stop(vcpu);
            }
            // The kernel has the default retentive state. The other default is not supported.
            (HSM, HART_SUSPEND, _) if first as u32 != 1 << 31 => INVALID_PARAM,
            (SRST, 0, _) => match (first as u32, second as u32) {
                (_, 2..0xe000_0000) | (3.., _) => INVALID_PARAM,
                (0, _) => return self.stop(Cause::PoweredOff, vcpu, 0, 0),
                (1 | 2, _) => return self.stop(Cause::Reset, vcpu, 0, 0),
            },
            (DBCN, CONSOLE_WRITE_BYTE, _) => return self.ask_console(vcpu, Some(first as u8)),
            (DBCN, function @ (CONSOLE_WRITE | CONSOLE_READ), _) => {
                let fits = |offset: &u64| third == 0 && first <= config.ram.size - offset;
                match config.ram.offset(second).filter(fits) {
                    Some(_) if first == 0 => SUCCESS,
                    Some(offset) => {
                        let transfer = Transfer {
                            write: function == CONSOLE_WRITE,
                            offset,
                            size: first,
                            done: 0,
                        };
                        return self.move_byte(vcpu, transfer);
                    }
                    None => INVALID_PARAM,
                }
            }
            (SEPTUM, ATTEST, _) if config.attest != 0 => {
                let [buffer, size, nonce @ ..] = self.machine.arguments(vcpu);
                match self.request_report(vcpu, buffer, size, nonce) {
                    Ok(()) => return,
                    Err(error) => error as u64,
                }
            }
            _ => NOT_SUPPORTED,
        };
        self.finish_call(vcpu, outcome);
    }

    /// The answer to a store completes the call with 0.
    fn ask_console(&mut self, vcpu: usize, byte: Option<u8>) {
        let access = Access {
            write: byte.is_some(),
            size: 8,
            register: 0,
            signed: false,
            wide: true,
        };
        let address = CONSOLE_ADDRESS;
        let exit = byte.map_or(Exit::Read { address }, |byte| Exit::Write {
            address,
            value: byte.into(),
        });
        self.ask(vcpu, Question::Access(access), exit);
    }

    fn move_byte(&mut self, vcpu: usize, transfer: Transfer) {
        let at = transfer.offset + transfer.done;
        let byte = || (self.machine.word(at / 8 * 8) >> (at % 8 * 8)) as u8;
        self.ask_console(vcpu, transfer.write.then(byte));
        self.gic.transfers[vcpu % MAX_VCPUS] = Some(transfer);
    }

    /// How a vCPU goes on that would go on as `how`, unless it has more bytes to move.
    #[inline(always)]
    pub(super) fn continue_transfer(&mut self, vcpu: usize, how: Resumption) -> Option<Resumption> {
        match (self.gic.transfers[vcpu % MAX_VCPUS].take(), how) {
            (Some(transfer), Resumption::Complete { value, .. }) => {
                let value = self.byte_moved(vcpu, transfer, value)?;
                Some(Resumption::Complete { register: 0, value })
            }
            _ => Some(how),
        }
    }

    /// Takes the VMM's answer, and returns the number of bytes if the transfer is over.
    #[inline(never)]
    fn byte_moved(&mut self, vcpu: usize, mut transfer: Transfer, answer: u64) -> Option<u64> {
        if !transfer.write {
            let Ok(byte) = answer.try_into() else {
                return Some(transfer.done);
            };
            self.machine.set_byte(transfer.offset + transfer.done, byte);
        }
        transfer.done += 1;
        if transfer.done == transfer.size {
            return Some(transfer.done);
        }
        self.move_byte(vcpu, transfer);
        None
    }
}
