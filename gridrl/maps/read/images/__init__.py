"""Plans that are pictures: drawings, and ROS occupancy maps."""
