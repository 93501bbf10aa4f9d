//! QEMU's interface for plugins, version 4, as far as the model uses it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::{Mutex, OnceLock};

use crate::arguments::Arguments;
use crate::paths::{Kind, Paths};
use crate::{Model, PARTIES};

/// A block, an instruction or an access, which only QEMU looks into.
type Handle = *mut c_void;

const NO_REGISTERS: c_int = 0;
const LOADS_AND_STORES: c_int = 3;
/// An instruction's address leaves these bits free for its party.
const PARTY_BITS: usize = 3;
/// Tells a mark from an instruction that is counted.
const MARK: usize = 1 << 8;

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: unsafe extern "C" fn(u64, Handle));
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    fn qemu_plugin_insn_vaddr(instruction: Handle) -> u64;
    fn qemu_plugin_insn_data(instruction: Handle, bytes: *mut u8, size: usize) -> usize;
    fn qemu_plugin_insn_haddr(instruction: Handle) -> usize;
    fn qemu_plugin_register_vcpu_insn_exec_cb(
        instruction: Handle,
        callback: extern "C" fn(c_uint, usize),
        flags: c_int,
        argument: usize,
    );
    fn qemu_plugin_register_vcpu_mem_cb(
        instruction: Handle,
        callback: unsafe extern "C" fn(c_uint, u32, u64, usize),
        flags: c_int,
        kinds: c_int,
        argument: usize,
    );
    fn qemu_plugin_get_hwaddr(access: u32, address: u64) -> Handle;
    fn qemu_plugin_hwaddr_is_io(target: Handle) -> bool;
    fn qemu_plugin_hwaddr_phys_addr(target: Handle) -> u64;
}

static MODEL: Mutex<Option<Model>> = Mutex::new(None);
static PATHS: Mutex<Option<Paths>> = Mutex::new(None);
/// What to take from a host address in the board's RAM to get the physical one. QEMU tells only the
/// former of an instruction, but the first to run is in RAM, with the MMU off.
static HOST_OFFSET: OnceLock<u64> = OnceLock::new();

#[unsafe(export_name = "qemu_plugin_version")]
static VERSION: c_int = 4;

fn with<T>(place: &Mutex<Option<T>>, action: impl FnOnce(&mut T)) {
    if let Ok(Some(it)) = place.lock().as_deref_mut() {
        action(it);
    }
}

fn fill<T>(place: &Mutex<Option<T>>, value: T) {
    if let Ok(mut place) = place.lock() {
        *place = Some(value);
    }
}

/// # Safety
/// Only QEMU calls it, with `count` C strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn qemu_plugin_install(
    id: u64,
    _: Handle,
    count: c_int,
    arguments: *const *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    let argument = |index| unsafe { CStr::from_ptr(*arguments.add(index)) }.to_string_lossy();
    let arguments = (0..count as usize).map(|index| argument(index).into_owned());
    let arguments = Vec::from_iter(arguments);
    let arguments = Arguments::new(&arguments);
    let outcome = match arguments.text("paths") {
        Ok(_) => Paths::new(&arguments).map(|paths| fill(&PATHS, paths)),
        Err(_) => Model::new(&arguments).map(|model| fill(&MODEL, model)),
    };
    if let Err(why) = outcome {
        eprintln!("cache model: {why}");
        return 1;
    }
    // SAFETY: the id is the one that QEMU has just given.
    unsafe { qemu_plugin_register_vcpu_tb_trans_cb(id, translated) };
    0
}

/// Asks to hear of a block's data accesses, and of one fetch for each of its lines.
///
/// # Safety
/// Only QEMU calls it, as the callback that it was registered as.
unsafe extern "C" fn translated(_: u64, block: Handle) {
    // SAFETY: QEMU keeps the block and its instructions valid during this callback.
    with(&MODEL, |model| unsafe {
        for index in 0..qemu_plugin_tb_n_insns(block) {
            let it = qemu_plugin_tb_get_insn(block, index);
            qemu_plugin_register_vcpu_mem_cb(it, accessed, NO_REGISTERS, LOADS_AND_STORES, 0);
            let (address, host) = (
                qemu_plugin_insn_vaddr(it),
                qemu_plugin_insn_haddr(it) as u64,
            );
            if host != 0 && (index == 0 || address % model.line == 0) {
                let offset = HOST_OFFSET.get_or_init(|| host.wrapping_sub(address));
                let physical = host.wrapping_sub(*offset) as usize & !PARTY_BITS;
                let argument = physical | model.party(address) as usize;
                qemu_plugin_register_vcpu_insn_exec_cb(it, fetched, NO_REGISTERS, argument);
            }
        }
    });
    // SAFETY: likewise.
    with(&PATHS, |paths| unsafe {
        for index in 0..qemu_plugin_tb_n_insns(block) {
            let (it, mut word) = (qemu_plugin_tb_get_insn(block, index), [0; 4]);
            let address = qemu_plugin_insn_vaddr(it);
            qemu_plugin_insn_data(it, word.as_mut_ptr(), word.len());
            if !paths.is_guests(address) {
                qemu_plugin_register_vcpu_mem_cb(it, on_path, NO_REGISTERS, LOADS_AND_STORES, 0);
                if index == 0 || address.is_multiple_of(paths.line) {
                    let host = qemu_plugin_insn_haddr(it);
                    qemu_plugin_register_vcpu_insn_exec_cb(it, fetched_on_path, NO_REGISTERS, host);
                }
            }
            let argument = match paths.kind(address, u32::from_le_bytes(word)) {
                Some(Kind::Counted(at)) => usize::from(at),
                Some(Kind::Mark(path)) => MARK | usize::from(path),
                None => continue,
            };
            qemu_plugin_register_vcpu_insn_exec_cb(it, executed, NO_REGISTERS, argument);
        }
    });
}

extern "C" fn executed(_: c_uint, argument: usize) {
    let kind = if argument & MARK != 0 {
        Kind::Mark
    } else {
        Kind::Counted
    };
    with(&PATHS, |paths| paths.execute(kind(argument as u8)));
}

extern "C" fn fetched_on_path(_: c_uint, host: usize) {
    with(&PATHS, |paths| paths.fetch(host as u64));
}

/// # Safety
/// Only QEMU calls it, as the callback that it was registered as.
unsafe extern "C" fn on_path(_: c_uint, access: u32, address: u64, _: usize) {
    // SAFETY: this is the callback for that access.
    let target = || unsafe { physical(access, address) };
    with(&PATHS, |paths| paths.data(target));
}

extern "C" fn fetched(_: c_uint, argument: usize) {
    with(&MODEL, |model| {
        model.access(PARTIES[argument & PARTY_BITS].0, argument as u64)
    });
}

/// # Safety
/// Only QEMU calls it, as the callback that it was registered as.
unsafe extern "C" fn accessed(_: c_uint, access: u32, address: u64, _: usize) {
    // SAFETY: this is the callback for that access.
    let target = || unsafe { physical(access, address) };
    with(&MODEL, |model| model.data(address, target));
}

/// The physical address of an access, unless it is a device's.
///
/// # Safety
/// QEMU's callback for the access is under way.
unsafe fn physical(access: u32, address: u64) -> Option<u64> {
    // SAFETY: QEMU keeps its description valid during that.
    unsafe {
        let target = qemu_plugin_get_hwaddr(access, address);
        let is_ram = !target.is_null() && !qemu_plugin_hwaddr_is_io(target);
        is_ram.then(|| qemu_plugin_hwaddr_phys_addr(target))
    }
}
