
  <protection_domain name="meter" cpu="@PD_CORE@" priority="100">
    <program_image path="pd.elf"/>
  </protection_domain>

  <!-- The guest has its MMU off, so it bypasses the cache, and all members must agree. -->
  <shared_memory name="mailbox" size="4KiB" cached="false">
    <member partition="hello"/>
    <member pd="meter" vaddr="0x2000_0000" id="0"/>
  </shared_memory>
