"""The normal form: a polynomial over atoms, in which equal expressions usually become the same thing.

`normaliser` is the entry; each other file has the rules for one kind of node. Every rule keeps this promise:
wherever an expression is defined, sets of measure zero aside, its normal form has the same value. The form may be
defined in more places, and `log` in it means log |·|. Forms that differ refute nothing.
"""
