"""What happens beside the loop, after a commit: rendering, launching, slow errands and logs."""
