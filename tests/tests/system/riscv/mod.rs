//! What only RISC-V has. The `surveyor` guest does the checking.

mod services;
