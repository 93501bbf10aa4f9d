//! A small library for bare-metal guests.
