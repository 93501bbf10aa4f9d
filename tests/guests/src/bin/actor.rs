//! The actor, at the usual address.

#![no_std]
#![no_main]

septum_guest::entry!(septum_test_guests::actor::main);
