"""The official scores of KITTI, nuScenes and Waymo."""
