"""Each rule's job: what it calls, where, and the slice of the config that it may see.

A method named after a stage takes that rule's wildcards and returns its Job.
"""
