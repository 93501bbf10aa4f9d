<!--
  A VMM that forges, replays, reorders and lies, beside a neighbour that must not notice.
  Its guest counts what gets through and prints the score; health then lists the refusals by reason.
  Run `make build`, then `septum run examples/hostile-vmm.xml`. See docs/threat-model.md.
-->
<system board="qemu_virt_aarch64">
  <partition name="neighbour" cpus="0" memory="8MiB" critical="true">
    <kernel path="../target/test-guests/bystander.elf"/>
    <device name="rtc0"/>
  </partition>

  <partition name="victim" cpus="1" memory="8MiB">
    <kernel path="../target/test-guests/witness.elf"/>
    <vmm path="../target/test-guests/hostile-vmm.elf"/>
    <!-- The board's gpio0, described here to make its line edge-triggered. -->
    <device name="gpio" phys_addr="0x903_0000" size="0x1000">
      <irq irq="39" trigger="edge"/>
    </device>
  </partition>

  <!-- Only for the two guests to agree on when the trials start and end. -->
  <shared_memory name="signals" size="4KiB" cached="false">
    <member partition="neighbour"/>
    <member partition="victim"/>
  </shared_memory>
</system>
