//! Guests for the whole-system tests.
