"""A real system, booted in QEMU and stopped, from which a proof takes its first state."""

import os
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pygdbmi.gdbmiparser import parse_response

from proofs.engine.program import Program
from proofs.engine.state import Notes, State

PAGE = 0x1000
ROOT = Path(__file__).parent.parent
SECONDS_TO_BOOT = 120


class Snapshot:
    """The board, through GDB. Its addresses are those of the program in which it has stopped."""

    def __init__(self, gdb: subprocess.Popen[str]):
        self._gdb = gdb
        self._pages: dict[int, bytes] = {}
        self._printed = ""

    def ask(self, command: str, until: str = "") -> Any:
        assert self._gdb.stdin and self._gdb.stdout
        print(command, file=self._gdb.stdin, flush=True)
        self._printed = ""
        for line in self._gdb.stdout:
            reply = parse_response(line.rstrip())
            if reply["type"] == "target":
                self._printed += reply["payload"]
            elif reply["message"] == "error":
                raise RuntimeError(f"GDB, at `{command}`: {reply['payload']['msg']}")
            elif reply["message"] == until if until else reply["type"] == "result":
                return reply["payload"]
        raise RuntimeError(f"GDB has ended, at `{command}`")

    def register(self, name: str) -> int:
        return int(self.ask(f'-data-evaluate-expression "(unsigned long long) ${name}"')["value"])

    def memory(self, address: int, size: int) -> bytes:
        return bytes.fromhex(self.ask(f"-data-read-memory-bytes {address} {size}")["memory"][0]["contents"])

    def byte(self, address: int) -> int:
        page, offset = divmod(address, PAGE)
        if page not in self._pages:
            self._pages[page] = self.memory(page * PAGE, PAGE)
        return self._pages[page][offset]

    def physical(self, address: int) -> int:
        """Where the first core finds an address."""
        self.ask(f'-interpreter-exec console "monitor gva2gpa {address:#x}"')
        return int(self._printed.split()[-1], 16)

    def run_to(self, addresses: list[int], is_wanted: Callable[[], bool]) -> None:
        for address in addresses:
            self.ask(f"-break-insert *{address}")
        while True:
            if "thread-id" not in self.ask("-exec-continue", until="stopped"):
                raise RuntimeError("the board has ended before the proof's first state")
            if is_wanted():
                return

    def run_to_call(self, program: Program, pd: str, numbers: list[int]) -> None:
        """Stops a PD at its first system call with one of these numbers."""
        name, number = pd.encode() + b"\0", program.arch.arguments[7]

        def is_wanted() -> bool:
            is_call = self.register(number) - 2**64 in numbers
            return is_call and self._has(program.symbol("microkit_name"), name)

        self.run_to(program.system_calls(), is_wanted)

    def _has(self, address: int, contents: bytes) -> bool:
        try:
            return self.memory(address, len(contents)) == contents
        except RuntimeError:
            # PDs share addresses, and a smaller one has stopped here.
            return False

    def state(self, program: Program, notes: Notes) -> State[Notes]:
        """The stopped program, which must be the one in that file."""
        pc = self.register("pc")
        offset = pc - program.start
        assert self._has(pc, program.code[offset : offset + 64])
        state = State(pc, self.byte, notes)
        for name, in_gdb in program.arch.registers.items():
            state[name] = self.register(in_gdb)
        state["zero"] = 0
        return state


@contextmanager
def boot(home: Path, system: str, board: str) -> Iterator[Snapshot]:
    """Starts one of `systems/` with the programs in `home`. It waits at its first instruction."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    run = [str(ROOT / "target/release/septum"), "run", str(ROOT / "proofs/systems" / system)]
    run += [f"--board={board}", f"--gdb={port}", "--allow-faults"]
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    environment = os.environ | {"SEPTUM_HOME": str(home)}
    with (
        subprocess.Popen(
            run, stdin=nothing, stdout=nothing, stderr=pipe, text=True, env=environment
        ) as septum,
        subprocess.Popen(["gdb-multiarch", "-nx", "-i=mi"], stdin=pipe, stdout=pipe, text=True) as gdb,
    ):
        try:
            assert septum.stderr
            said = ""
            while "waiting for GDB" not in said:
                if not (line := septum.stderr.readline()):
                    raise RuntimeError(f"`septum run` has failed:\n{said}")
                said += line
            snapshot = Snapshot(gdb)
            snapshot.ask(f"-gdb-set remotetimeout {SECONDS_TO_BOOT}")
            snapshot.ask(f"-target-select remote 127.0.0.1:{port}")
            yield snapshot
        finally:
            gdb.kill()
            septum.terminate()
