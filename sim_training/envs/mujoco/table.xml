<!-- The room that every task shares: a grey table in the dark, as in the paper's sim-to-real scene. -->
<mujoco model="table">
  <include file="fr3.xml"/>
  <statistic extent="2" center="0 0 1"/>
  <visual>
    <global offwidth="96" offheight="96"/>
    <quality offsamples="0" numslices="10" numstacks="4" numquads="1" shadowsize="0"/>
    <map zfar="4"/>
    <headlight ambient="0.4 0.4 0.4" diffuse="0.25 0.25 0.25" specular="0 0 0"/>
  </visual>
  <default>
    <default class="seen"><geom contype="0" conaffinity="0" mass="0"/></default>
    <default class="felt"><geom group="3"/></default>
    <site group="5"/>
  </default>
  <worldbody>
    <light type="directional" dir="-0.3 0.2 -1" diffuse="0.5 0.5 0.5" specular="0 0 0"
           castshadow="false"/>
    <camera name="camera"/>
    <geom name="table" type="box" pos="0.1 0 0.727" size="0.6 0.6 0.025" rgba="0.769 0.769 0.769 1"
          contype="0" conaffinity="0"/>
    <!-- Contacts are with a plane, which is far cheaper to collide with than the box. -->
    <geom name="table_top" type="plane" pos="0 0 0.752" size="1 1 1" group="3" friction="0.5"
          contype="0" conaffinity="3"/>
  </worldbody>
</mujoco>
