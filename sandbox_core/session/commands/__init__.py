"""Running commands, and following the jobs that they leave."""
