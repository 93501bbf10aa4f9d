# How a guest in C is compiled. Before including this, set ARCH, START, and the UART's layout in BOARD.

RUNTIME := $(dir $(lastword $(MAKEFILE_LIST)))
CROSS_COMPILE ?= $(ARCH)-linux-gnu-

# With the MMU off, every access on Arm must be aligned.
flags.aarch64 := -mstrict-align -mgeneral-regs-only -mfix-cortex-a53-835769 -mfix-cortex-a53-843419
flags.riscv64 := -march=rv64imac_zicsr -mabi=lp64 -mcmodel=medany

CFLAGS ?= -O2 -g
COMPILE = $(CROSS_COMPILE)gcc $(flags.$(ARCH)) -ffreestanding -fno-pie -fno-stack-protector \
	-fno-asynchronous-unwind-tables -ffile-prefix-map="$$PWD"=. -I$(RUNTIME) $(BOARD:%=-D%) $(CFLAGS)
LINK = -nostdlib -static -no-pie -Wl,--build-id=none,--defsym=START=$(START) -T $(RUNTIME)guest.ld
WARNINGS := -Wall -Wextra
RUNTIME_SOURCES := $(addprefix $(RUNTIME),start-$(ARCH).S runtime.c)
