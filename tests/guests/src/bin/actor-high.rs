//! The actor, linked far above the board's usual RAM base.

#![no_std]
#![no_main]

septum_guest::entry!(septum_test_guests::actor::main);
