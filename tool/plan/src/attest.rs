//! A partition's attestation PD.

use septum_board::extent::{Extent, PAGE};
use septum_microkit::{Map, Pd, Perms};
use septum_protocols::attestation::{FromAttest, Table, ToAttest};
use septum_protocols::wiring::attest;
use zerocopy::FromZeros;

use crate::broker::Broker;
use crate::draft::{Draft, device_map, end};
use crate::role::{Duty, Level, Role, Serves};

/// The name of the region in which the board's loader leaves its secret.
const SECRET: &str = "septum-secret";

impl Draft<'_> {
    /// Adds the PD, with an empty table. That describes the finished plan, so sealing fills it in.
    pub fn attest(&mut self, broker: &mut Broker) {
        let name = &self.model.partitions[broker.index].name.value;
        let (cpu, span) = (broker.pd.cpu as usize, broker.pd.span);
        let role = Role {
            duty: Duty::Attest,
            serves: Serves::Partition(broker.index),
            level: Level::Data,
            why: "signs its attestation reports",
        };
        let mut pd = Pd {
            stack_size: attest::STACK_SIZE,
            ..self.pd(format!("{name}_attest"), role, attest::PRIORITY, cpu, span)
        };
        self.configure(&mut pd, &Table::new_zeroed());

        if let Some(secret) = self.model.board.secret {
            self.banked_region(SECRET, Extent::new(secret, PAGE));
            pd.maps.push(device_map(SECRET, attest::SECRET, Perms::R));
        }

        let to = self.region_for::<ToAttest>(format!("{name}_to_attest"), span);
        let from = self.region_for::<FromAttest>(format!("{name}_from_attest"), span);
        pd.maps.extend([
            Map::new(&to, attest::TO_ATTEST, Perms::R),
            Map::new(&from, attest::FROM_ATTEST, Perms::RW),
        ]);
        broker.pd.maps.extend([
            Map::new(to, attest::TO_ATTEST, Perms::RW),
            Map::new(from, attest::FROM_ATTEST, Perms::R),
        ]);
        let channel = broker.channel();
        broker.attest = Some(channel);
        self.connect(
            [end(&broker.pd.name, channel), end(&pd.name, attest::BROKER)],
            span,
        );
        self.system.pds.push(pd);
    }
}
