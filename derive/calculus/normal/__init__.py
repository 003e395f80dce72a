"""The normal form: a polynomial over atoms, in which equal expressions usually become the same thing.

`normaliser` is the entry; each other file has the rules for one kind of node. Every rule keeps this promise:
wherever an expression is defined, sets of measure zero aside, its normal form has the same value. In the form, `log`
means log |·|, and a factor that is undefined counts as some number, which cancels or is multiplied by zero.
Forms that differ refute nothing.
"""
