"""Threads, processes and queues that run a checked line of stages."""
