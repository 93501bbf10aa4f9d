//! A guest's doorbells. The kernel rings one that has a route, since that has 400 instructions.
//!
//! It does so only through a gate that the receiver's broker has opened. Any other ring is an exit.

use septum_gic::physical::{Bank, Gic, Sgi};
use septum_protocols::address::GuestPhys;
use septum_protocols::id::{CoreId, ThreadId};
use septum_protocols::irq::WiredIrq;
use septum_protocols::ring::{Gate, Route};

use crate::arm::shared::peer;
use crate::image;

/// Carries out a vCPU's store if it is such a ring, and says whether it has.
#[inline(never)]
pub fn ring(gic: &Gic, vcpu: ThreadId, address: GuestPhys, value: u64) -> bool {
    let routes = image::thread(vcpu).into_iter().flat_map(|it| it.rings());
    let mut routes = routes.take_while(|route| route.register != 0);
    let route = routes.find(|route| route.register == address.0);
    let Some(route) = route.filter(|_| value & Route::BIT != 0) else {
        return false;
    };
    // SAFETY: RAM is mapped at its physical address, the tool names a gate, and that is an atomic.
    let gate = unsafe { &*(route.gate as *const Gate) };
    match Sgi::new(route.line.into()) {
        Some(sgi) if gate.send() => gic.send(sgi, peer(CoreId::field(route.core.into())).target()),
        None if gate.merge() => {
            // The receiver must see the guest's stores, and the gate, when it takes the line.
            barrier!("dsb sy");
            (gic.line(WiredIrq::field(route.line.into()))).strobe(Bank::SetPending);
        }
        _ => return false,
    }
    true
}
