<?xml-model href="septum.xsd"?>
<system board="@BOARD@">
  <partition name="hello" cpus="@GUEST_CORE@" memory="16MiB">
    <kernel path="guest.elf"/>
  </partition>
@PD@</system>
