<?xml version="1.0" encoding="UTF-8"?>
<!-- Shared memory that holds whole frames. Fast DDS's own 512 KB overflows with one of 640 x 480,
     and sending the lost part again takes 10 ms. Its other transports stay as they are. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>frames</transport_id>
      <type>SHM</type>
      <segment_size>8388608</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="mvmwm_camera" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>frames</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
