//! What a partition's VMM decides. It is untrusted: it has no vCPU, no GIC and no guest memory, and
//! all that it does is a request, which its broker checks.

#![no_std]
#![forbid(unsafe_code)]

mod pci;
mod psci;
mod uart;

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use septum_protocols::config;
use septum_protocols::console::Terminal;
use septum_protocols::id::VcpuId;
use septum_protocols::iommu::{Headers, Signalling};
use septum_protocols::riscv::CONSOLE_ADDRESS;
use septum_protocols::uart::Kind;
use septum_protocols::vmm::{Exit, FromVmm, Mailbox, Request, RequestKind, ToVmm};
use septum_protocols::wiring::MAX_VCPUS;

use crate::pci::Pci;
use crate::uart::Uart;

// A round has, for each vCPU, an injection, an answer and a change of the UART's line, and one more.
const _: () = assert!(3 * MAX_VCPUS < septum_protocols::vmm::REQUESTS);

/// The serial numbers of the last offer and exit that have been answered for a vCPU.
#[derive(Clone, Copy, Debug, Default)]
struct Answered {
    offer: u32,
    exit: u32,
}

/// A VMM.
#[derive(Debug)]
pub struct Vmm<'a> {
    config: &'a config::Vmm,
    from_vmm: &'a FromVmm,
    mailboxes: &'a [Mailbox],
    answered: [Answered; MAX_VCPUS],
    uart: Uart<'a>,
    pci: Option<Pci<'a>>,
    tell: fn(usize, Signalling),
    /// The level of the UART's line, as the broker last heard it.
    uart_line: bool,
    /// Set when there are new requests for the broker. The caller clears it.
    pub has_requests: bool,
}

impl<'a> Vmm<'a> {
    /// A VMM whose guest is about to start. Without a terminal, the UART's output is discarded.
    pub fn new(
        config: &'a config::Vmm,
        to_vmm: &'a ToVmm,
        from_vmm: &'a FromVmm,
        terminal: Option<&'a Terminal>,
    ) -> Self {
        Self {
            config,
            from_vmm,
            mailboxes: &to_vmm.vcpus[..(config.vcpus as usize).min(MAX_VCPUS)],
            answered: Default::default(),
            uart: Uart::new(Kind::from_code(config.uart_kind), terminal),
            pci: None,
            tell: |_, _| {},
            uart_line: false,
            has_requests: false,
        }
    }

    /// Shows the guest these PCI functions.
    pub fn plug_in(&mut self, headers: &'a Headers) {
        self.pci = Some(Pci::new(headers));
    }

    /// Has `tell` pass on each change that the guest makes to how the function in a slot signals.
    pub fn pass_on_signalling(&mut self, tell: fn(usize, Signalling)) {
        self.tell = tell;
    }

    /// Asks for every injection on offer: to wait would gain nothing. Says whether any vCPU also
    /// waits for [`Self::serve_exits`].
    #[inline]
    pub fn inject(&mut self) -> bool {
        // Most guests have one vCPU. The target for `checked` latency has no time for its loop.
        match self.mailboxes {
            [only] => self.inject_into(VcpuId::FIRST, only),
            all => (VcpuId::all().zip(all)).fold(false, |exits, (vcpu, mailbox)| {
                exits | self.inject_into(vcpu, mailbox)
            }),
        }
    }

    #[inline]
    fn inject_into(&mut self, vcpu: VcpuId, mailbox: &Mailbox) -> bool {
        let answered = &mut self.answered[vcpu];
        let has_exit = mailbox.exit_serial.load(Relaxed) != answered.exit;
        let serial = mailbox.offer_serial.load(Acquire);
        if core::mem::replace(&mut answered.offer, serial) != serial {
            let lines = mailbox.offer.load(Relaxed);
            if lines != 0 {
                self.request(RequestKind::Inject, vcpu, serial, lines);
            }
        }
        has_exit
    }

    /// Answers the exits that can be, and follows the UART. Says whether to notify the console.
    pub fn serve_exits(&mut self) -> bool {
        for (vcpu, mailbox) in VcpuId::all().zip(self.mailboxes) {
            let serial = mailbox.exit_serial.load(Acquire);
            if serial == self.answered[vcpu].exit {
                continue;
            }
            if let Some(exit) = mailbox.exit() {
                let Some(value) = self.answer(exit) else {
                    continue;
                };
                // The guest must not go on before its line shows what it has just done.
                self.follow_uart_line();
                self.request(RequestKind::Answer, vcpu, serial, value);
            }
            self.answered[vcpu].exit = serial;
        }
        self.follow_uart_line();
        self.uart.take_news()
    }

    /// `None` leaves the guest waiting, until the console has made room.
    fn answer(&mut self, exit: Exit) -> Option<u64> {
        if let Some(pci) = &mut self.pci
            && let Some(value) = pci.answer(self.config.pci, exit)
        {
            if let Some((slot, signalling)) = pci.news.take() {
                (self.tell)(slot, signalling);
            }
            return Some(value);
        }
        let offset = |address| self.config.uart.offset(address).unwrap_or(u64::MAX);
        match exit {
            Exit::Read {
                address: CONSOLE_ADDRESS,
            } => Some(self.uart.take_byte().map_or(u64::MAX, u64::from)),
            Exit::Write {
                address: CONSOLE_ADDRESS,
                value,
            } => self.uart.send_byte(value as u8).then_some(0),
            Exit::Read { address } => Some(self.uart.read(offset(address)).into()),
            Exit::Write { address, value } => {
                self.uart.write(offset(address), value as u32).then_some(0)
            }
            Exit::Psci {
                function,
                argument,
                running,
            } => Some(psci::decide(function, argument, running, self.config.vcpus)),
        }
    }

    fn follow_uart_line(&mut self) {
        let high = self.uart.is_interrupting();
        if core::mem::replace(&mut self.uart_line, high) != high {
            let kind = if high {
                RequestKind::Raise
            } else {
                RequestKind::Lower
            };
            self.request(kind, VcpuId::FIRST, 0, self.config.uart_intid.into());
        }
    }

    #[inline]
    fn request(&mut self, kind: RequestKind, vcpu: VcpuId, serial: u32, value: u64) {
        // The broker runs first on this core, and empties the ring before the next round.
        self.from_vmm.push(Request {
            kind: kind.number(),
            vcpu: vcpu.index() as u8,
            serial,
            value,
        });
        self.has_requests = true;
    }
}
