//! Checks, builds and runs partitioned systems.
