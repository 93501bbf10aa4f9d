<!-- Linux beside the control loop, with no device of the board: it runs on any that has two cores. -->
<system board="raspi4b">
  <partition name="linux" cpus="0" memory="192MiB">
    <kernel path="builtin:linux" cmdline="quiet"/>
  </partition>

  <partition name="control" cpus="1" memory="16MiB" critical="true" delivery="fast">
    <kernel path="builtin:control-loop"/>
  </partition>
</system>
