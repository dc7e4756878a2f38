"""One module for each rule, under the rule's name. requests.py has what each is given."""
