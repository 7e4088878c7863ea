"""What hil asks of the operating system: files, folders and child processes."""
