def check_ties(reader, steps):
    return []
