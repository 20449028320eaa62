"""What every feature runs on: jobs, the scheduler, events, logs and subprocesses."""
