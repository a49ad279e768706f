"""What happens beside the loop, after a commit: rendering, launching, slow background jobs and logs."""
