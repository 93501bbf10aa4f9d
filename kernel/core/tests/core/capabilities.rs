//! What the tool's tables mean.

use septum_kernel_core::{Capability, ChannelId, State};
use septum_protocols::boot::{Cap, cap, flag};
use septum_protocols::irq::WiredIrq;

use crate::rig::{Rig, id, pd};

#[test]
fn each_kind_in_a_table_is_its_own_capability() {
    let (vcpu, line, channel) = (id(7), WiredIrq::field(7), ChannelId::field(3));
    for (kind, capability) in [
        (cap::NONE, Capability::None),
        (cap::SMC, Capability::Smc),
        (cap::MONITOR, Capability::Monitor),
        (cap::DEVICE, Capability::Device { candidate: 7 }),
        (cap::VSPACE, Capability::Vspace),
        (cap::COUNTER, Capability::Counter { line }),
        (cap::PENDING, Capability::Pending { line }),
        (cap::RUN, Capability::Run { vcpu }),
        (cap::FELLOW, Capability::Fellow { vcpu }),
        (cap::ALARM, Capability::Alarm { channel }),
    ] {
        let table = [Cap {
            kind,
            channel: 3,
            target: 7,
        }];
        assert_eq!(
            [0, 1].map(|slot| Capability::at(&table, slot)),
            [capability, Capability::None]
        );
    }
}

#[test]
fn a_core_knows_each_threads_home_and_which_one_it_runs() {
    let mut rig = Rig::new(&[pd(1, 9).flag(flag::WINDOWED), pd(0, 1).flag(flag::FPU)]);
    assert_eq!(rig.running(0), Some(1));
    let core = &rig.cores[0];
    assert_eq!(core.current(), id(1));
    assert_eq!([0, 1].map(|it| core.home_of(id(it)).index()), [1, 0]);
    assert_eq!([0, 1].map(|it| core.is_windowed(id(it))), [true, false]);
}

#[test]
fn a_vcpu_and_a_held_pd_wait_to_be_started() {
    let rig = Rig::new(&[pd(0, 9), pd(0, 5).flag(flag::HELD), pd(0, 1).vcpu_of(0)]);
    assert_eq!(
        [0, 1, 2].map(|it| rig.state(it)),
        [State::Running, State::Stopped, State::Stopped]
    );
}
