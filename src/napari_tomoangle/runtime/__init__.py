"""What every job runs on: progress, threads, devices, compiling and checks of arguments."""
