rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    mvmwm_format_version: '1'
  duration:
    nanoseconds: 53059311979
  files:
  - duration:
      nanoseconds: 53059311979
    message_count: 473
    path: 20270102-120443-960998.db3
    starting_time:
      nanoseconds_since_epoch: 1798891483902629705
  message_count: 473
  relative_file_paths:
  - 20270102-120443-960998.db3
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1798891483902629705
  storage_identifier: sqlite3
  topics_with_message_count:
  - message_count: 118
    topic_metadata:
      name: /recorded/mvmwm/policy_input
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 118
    topic_metadata:
      name: /recorded/mvmwm/step
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 118
    topic_metadata:
      name: /recorded/mvmwm/report
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
      type_description_hash: 
        RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
  - message_count: 119
    topic_metadata:
      name: /recorded/mvmwm/status
      offered_qos_profiles: ''
      serialization_format: cdr
      type: diagnostic_msgs/msg/DiagnosticStatus
      type_description_hash: 
        RIHS01_b0e3e692ea2d54a8af2f4ef1930e81556a2db55216b771f8a7d2724ed47bf0e4
  version: 8
