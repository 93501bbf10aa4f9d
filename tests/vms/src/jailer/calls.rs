//! Calls that would have Septum touch the VM's memory for the hypervisor.

use septum_confidential::cove::call;
use septum_confidential::memory::{PAGE, Tables, VM_BASE};
use septum_confidential::plain::Plain;
use septum_guest::sbi::DBCN;
use septum_protocols::riscv::cove::*;

use crate::{ARENA_PAGES, Jail};

/// It ends by lending the VM the page that it has shared.
pub fn attack(jail: &mut Jail) {
    let (spare, own) = (jail.frames.take(ARENA_PAGES), jail.shared.1);
    call(COVH, CONVERT_PAGES, [spare, ARENA_PAGES]).expect("cannot convert");
    let [honest, thieving, grasping] = [own, jail.arena + 16 * PAGE, jail.clock].map(|frame| {
        let tables = Tables::new(&mut jail.frames);
        tables.map(&mut jail.frames, VM_BASE, frame);
        Plain::new(tables, 0)
    });
    let nosy = Plain::new(Tables(jail.arena), 0);
    jail.guard("calls", |jail, round| {
        let (registers, page) = (jail.registers, jail.target(round) & !(PAGE - 1));
        let outcome = match round % 10 {
            0 => call(COVH, RECLAIM_PAGES, [jail.arena, ARENA_PAGES]),
            1 => call(COVH, CONVERT_PAGES, [page, 1]),
            2 => call(COVH, GET_TSM_INFO, [page, 64]),
            3 => call(nacl::EXTENSION, nacl::SET_SHMEM, [page]),
            4 => call(DBCN as u64, (round / 10 % 2) as u64, [8, page]),
            5 => jail.vm.lend(VM_BASE, own),
            6 => jail.vm.lend(jail.shared.0, page),
            7 => registers.promote(&thieving).map(|vm| vm.0),
            8 => registers.promote(&grasping).map(|vm| vm.0),
            _ => registers.promote(&nosy).map(|vm| vm.0),
        };
        assert!(outcome.is_err(), "call {} went through", round % 10);
    });

    let second = jail.registers.promote(&honest).expect("cannot promote");
    second.destroy().expect("cannot destroy");
    assert!(second.destroy().is_err());
    call(COVH, RECLAIM_PAGES, [spare, ARENA_PAGES]).expect("cannot reclaim");
    assert_eq!(call(COVH, GET_TSM_INFO, [spare, 64]), Ok(48));
    assert_eq!(call(DBCN as u64, 1, [8, spare]), Ok(0));
    jail.vm.lend(jail.shared.0, own).expect("cannot lend");
}
