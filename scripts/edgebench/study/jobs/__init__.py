"""Each rule's job: its request, its environments and the code that it depends on.

A module here plans the rules of the file of its name in rules/. A method named after a rule takes
that rule's wildcards and returns its Job.
"""
