<!-- A Franka Research 3 with the Franka Hand: published kinematics and limits, simple shapes.
     Only the hand and its fingers collide. The base stands in RLBench's world frame. -->
<mujoco model="fr3">
  <compiler angle="radian" autolimits="true"/>
  <option timestep="0.005" integrator="implicitfast" cone="elliptic" impratio="10"/>

  <default>
    <!-- Stiff contacts: softer ones let a fingertip sink through a thin wall. -->
    <geom solref="0.01 1" solimp="0.98 0.995 0.001"/>
    <default class="link">
      <joint armature="0.1"/>
      <geom type="capsule" contype="0" conaffinity="0" density="500" rgba="0.95 0.95 0.95 1"/>
      <default class="ring">
        <geom type="cylinder" mass="0" rgba="0.25 0.25 0.27 1"/>
      </default>
      <default class="hand">
        <geom type="box" contype="1" conaffinity="0"/>
        <default class="finger">
          <!-- The damping turns the gripper's force into a closing speed of 0.1 m/s a finger. -->
          <joint type="slide" axis="0 1 0" range="0 0.04" armature="1" damping="150"
                 solreflimit="0.01 1" solimplimit="0.98 0.995 0.001"/>
          <geom friction="1.2 0.01 0.0001" rgba="0.12 0.12 0.13 1"/>
        </default>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="fr3_link0" pos="-0.309 0 0.752" childclass="link">
      <geom type="box" pos="-0.04 0 0.03" size="0.11 0.09 0.03"/>
      <geom type="cylinder" fromto="0 0 0.06 0 0 0.14" size="0.07"/>
      <body name="fr3_link1" pos="0 0 0.333" gravcomp="1">
        <joint name="fr3_joint1" range="-2.7437 2.7437" actuatorfrcrange="-87 87"/>
        <geom class="ring" fromto="0 0 -0.195 0 0 -0.18" size="0.063"/>
        <geom type="cylinder" fromto="0 0 -0.18 0 0 0" size="0.06"/>
        <body name="fr3_link2" quat="1 -1 0 0" gravcomp="1">
          <joint name="fr3_joint2" range="-1.7837 1.7837" actuatorfrcrange="-87 87"/>
          <geom fromto="0 0 -0.06 0 0 0.06" size="0.062"/>
          <geom type="cylinder" fromto="0 0 0 0 -0.19 0" size="0.057"/>
          <body name="fr3_link3" pos="0 -0.316 0" quat="1 1 0 0" gravcomp="1">
            <joint name="fr3_joint3" range="-2.9007 2.9007" actuatorfrcrange="-87 87"/>
            <geom class="ring" fromto="0 0 -0.13 0 0 -0.115" size="0.06"/>
            <geom fromto="0 0 -0.1 0.0825 0 0" size="0.055"/>
            <body name="fr3_link4" pos="0.0825 0 0" quat="1 1 0 0" gravcomp="1">
              <joint name="fr3_joint4" range="-3.0421 -0.1518" actuatorfrcrange="-87 87"/>
              <geom fromto="0 0 -0.055 0 0 0.055" size="0.055"/>
              <geom fromto="0 0 0 -0.0825 0.1 0" size="0.053"/>
              <body name="fr3_link5" pos="-0.0825 0.384 0" quat="1 -1 0 0" gravcomp="1">
                <joint name="fr3_joint5" range="-2.8065 2.8065" actuatorfrcrange="-12 12"/>
                <geom class="ring" fromto="0 0 -0.27 0 0 -0.255" size="0.057"/>
                <geom fromto="0 0 -0.24 0 0.07 -0.02" size="0.042"/>
                <body name="fr3_link6" quat="1 1 0 0" gravcomp="1">
                  <joint name="fr3_joint6" range="0.5445 4.5169" actuatorfrcrange="-12 12"/>
                  <geom fromto="0 0 -0.07 0 0 0.01" size="0.047"/>
                  <geom fromto="0 0 0 0.088 0.02 0" size="0.043"/>
                  <body name="fr3_link7" pos="0.088 0 0" quat="1 1 0 0" gravcomp="1">
                    <joint name="fr3_joint7" range="-3.0159 3.0159" actuatorfrcrange="-12 12"/>
                    <geom type="cylinder" fromto="0 0 -0.02 0 0 0.09" size="0.043"/>
                    <geom class="ring" fromto="0 0 0.09 0 0 0.107" size="0.035"/>
                    <body name="fr3_hand" pos="0 0 0.107" euler="0 0 -0.7853981634" gravcomp="1"
                          childclass="hand">
                      <geom pos="0 0 0.033" size="0.028 0.1 0.033" mass="0.7"/>
                      <site name="fr3_hand_tcp" pos="0 0 0.1034" group="5"/>
                      <!-- On the hand's far side, and tilted to see the fingertips. -->
                      <site name="wrist_camera" pos="0.06 0 0.035" xyaxes="0 -1 0 1 0 0.36" group="5"/>
                      <body name="fr3_leftfinger" pos="0 0 0.0584" gravcomp="1" childclass="finger">
                        <joint name="fr3_finger_joint1"/>
                        <geom pos="0 0.007 0.027" size="0.01 0.007 0.027" mass="0.015"/>
                      </body>
                      <body name="fr3_rightfinger" pos="0 0 0.0584" quat="0 0 0 1" gravcomp="1"
                            childclass="finger">
                        <joint name="fr3_finger_joint2"/>
                        <geom pos="0 0.007 0.027" size="0.01 0.007 0.027" mass="0.015"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <equality>
    <joint joint1="fr3_finger_joint1" joint2="fr3_finger_joint2" solref="0.01 1"
           solimp="0.98 0.995 0.001"/>
  </equality>
  <tendon>
    <fixed name="gap">
      <joint joint="fr3_finger_joint1" coef="1"/>
      <joint joint="fr3_finger_joint2" coef="1"/>
    </fixed>
  </tendon>
  <actuator>
    <position joint="fr3_joint1" kp="2400" kv="120"/>
    <position joint="fr3_joint2" kp="2400" kv="120"/>
    <position joint="fr3_joint3" kp="2400" kv="120"/>
    <position joint="fr3_joint4" kp="2400" kv="120"/>
    <position joint="fr3_joint5" kp="600" kv="30"/>
    <position joint="fr3_joint6" kp="600" kv="30"/>
    <position joint="fr3_joint7" kp="300" kv="15"/>
    <!-- 1 opens and -1 closes, with 15 N on each finger. -->
    <motor name="gripper" tendon="gap" gear="15" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
