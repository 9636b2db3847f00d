"""Readers of floor plans: text, tables, pictures, Moving AI and ROS files."""
