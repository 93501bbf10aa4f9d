//! The guest's calls for clocks, resets and pins. The tool has worked out which it may make.

use septum_protocols::eemi::{NO_ACCESS, SERVICE};

use super::{Broker, Controller};
use crate::machine::{Host, Machine};

impl<M: Machine> Broker<'_, M> {
    /// Whether `function` is the firmware's, on a board that has such firmware.
    pub(super) fn is_eemi(&self, function: u32) -> bool {
        function & !0xffff == SERVICE && self.pages.config.eemi.rules[0].calls != 0
    }

    /// The arguments are a copy, so what is checked is what is passed on.
    pub(super) fn eemi_call(&mut self, vcpu: usize, function: u32, [x1, x2, x3]: [u64; 3]) {
        let [x0, x1] = match self.pages.config.eemi.find(function as u16, x1) {
            Some(rule) if rule.forward != 0 => self.machine.firmware([function.into(), x1, x2, x3]),
            Some(_) => [0, 0],
            None => [NO_ACCESS, 0],
        };
        self.machine.set_register(vcpu, 1, x1);
        self.finish_call(vcpu, x0);
    }
}

impl<M: Host, C> Broker<'_, M, C>
where
    Self: Controller,
{
    /// Powers the devices, starts their clocks and releases their resets. To touch one that the
    /// guest has left without could abort, or hang the bus. What is so already fails harmlessly.
    pub(super) fn prepare_devices(&mut self) {
        let calls = self.pages.config.eemi.preparations.iter();
        for call in calls.take_while(|call| call[0] != 0) {
            let [number, a, b, c, d] = call.map(u64::from);
            (self.machine).firmware([u64::from(SERVICE) | number, a | b << 32, c | d << 32, 0]);
        }
    }
}
