"""Infrastructure that every feature uses: jobs, the scheduler, events, logging, HTTP and subprocesses."""
