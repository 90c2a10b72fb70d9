<?xml version="1.0" encoding="UTF-8"?>
<!-- A process that joins the graph is sent everything at once, and its socket drops a part. It then
     learns of a node only at that node's next announcement, which Fast DDS makes every 3 s. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="mvmwm_node" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <leaseAnnouncement>
            <sec>0</sec>
            <nanosec>250000000</nanosec>
          </leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
