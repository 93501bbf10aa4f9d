//! Health's timer, where that is not the core's physical one: the embedded kernel's alarm, or a TTC on
//! boards where seL4 lets no PD use the core's own.

use septum_board::Device;
use septum_link::Alarm;
use septum_microkit::{Pd, Perms};
use septum_protocols::wiring::health;
use septum_source::Diagnostics;

use crate::devices;
use crate::draft::{Draft, device_map};
use crate::role::Duty;

impl<'a> Draft<'a> {
    /// Health's right to the kernel's alarm, which leaves the cores' timers to guests and drivers.
    pub fn alarms(&self) -> Vec<Alarm> {
        let health = self.roles.shared(Duty::Health);
        let alarm = health.map(|pd| Alarm {
            pd: pd.into(),
            channel: health::TIMER as u8,
        });
        Vec::from_iter(alarm.filter(|_| self.setting.has_extensions()))
    }

    /// The TTC that health takes, by name.
    pub fn ttc(&self) -> Option<(&'a str, &'a Device)> {
        let board = &self.model.board;
        let name = board.microkit.as_ref()?.timer.as_deref()?;
        self.setting.is_sel4().then(|| (name, &board.devices[name]))
    }

    /// Gives health that TTC in place of the core's timer. Returns its rate, or 0 if there is none.
    pub fn give_ttc(&mut self, pd: &mut Pd) -> u64 {
        let Some((_, ttc)) = self.ttc() else {
            return 0;
        };
        let region = self.region_at("health_timer".into(), ttc.regs[0].pages(), pd.span);
        pd.maps.push(device_map(&region, health::TTC, Perms::RW));
        pd.irqs[0] = devices::irq(ttc.irqs[0], health::TIMER);
        self.model.board.clocks[&ttc.clocks[0]].into()
    }

    /// Reports the partitions that want it too.
    pub fn check_ttc(&self, report: &mut Diagnostics) {
        let Some((name, ttc)) = self.ttc() else {
            return;
        };
        let owned = self.model.partitions.iter().flat_map(|p| &p.devices);
        let page = ttc.regs[0].pages();
        for owned in owned.filter(|owned| owned.device.regs.iter().any(|r| r.overlaps(page))) {
            report
                .error(owned.regs_span, format!("on seL4, health needs `{name}`"))
                .help("this board's seL4 lets no PD use the core's timer; take another TTC");
        }
    }
}
